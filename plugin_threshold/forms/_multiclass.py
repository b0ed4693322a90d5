"""Several classes: a weight for each, and the class with the highest weighted score is predicted.

Probabilities are multiplied by `class_weights`, and logits get `class_offsets` added. They are tuned by coordinate
ascent from equal weights. So among the classes that the rows have, the result is never worse than the highest score.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, remainder
from .._inputs.sample import Sample
from .._types import Array
from ..search._base import Search
from ..search._coordinate_ascent import ascend
from ..search._problem import Found, Problem
from ._base import Form, Plan, Rule
from ._thresholds import FEWEST_ROUNDED, TAIL
from ._words import DIGITS, rounded, show_number

# Keeps every weight, and every ratio of two, an ordinary float.
_MAX_LOG_WEIGHT = 300.0


class ClassWeights(Form):
    """The form for several classes."""

    kind = "multiclass"
    takes_direction = False
    title = "Class weights"
    rounds = 10

    def tune(self, sample: Sample, plan: Plan) -> Found:
        observed = _ClassCoordinates(sample, plan, sample.truth[:, None] == np.arange(len(sample.task.classes)))
        search, probabilities = plan.search.for_classes(sample)
        if probabilities is None:
            n_rounds, converged = ascend(observed, search)
            return Found(
                None, observed.search_name, False, converged, n_rounds, fields=observed.fields(observed.offsets)
            )
        expected = _ClassCoordinates(sample, plan, probabilities)
        n_rounds, converged = ascend(expected, search)
        steps = (share * expected.offsets for share in (1, 0.5, 0.25, 0))
        offsets = next(step for step in steps if observed.utility_of(step) >= observed.utility)
        return Found(None, plan.search.name, False, converged, n_rounds, fields=observed.fields(offsets))

    def is_stuck(self, sample: Sample, threshold: Any) -> bool:
        """Whether half the rows in a wrong class have the probability 0 for their own, which no weight can raise."""
        scores = sample.scores
        own = scores[np.arange(len(scores)), sample.truth]
        n_lost, n_wrong = np.count_nonzero(own == 0), np.count_nonzero(own < scores.max(axis=1))
        is_rounded = scores.min() == 0 and scores.min(where=scores > 0, initial=1) < TAIL
        return bool(is_rounded and n_lost >= max(n_wrong / 2, FEWEST_ROUNDED))

    def count_classes(self, rule: Rule) -> int:
        if rule.class_weights is not None and (rule.class_weights <= 0).any():
            raise ValueError(f"class_weights must be positive; got {rule.class_weights.tolist()}.")
        return len(rule.class_offsets if rule.class_weights is None else rule.class_weights)

    def decide(self, rule: Rule, scores: Array) -> Array:
        return _weigh(scores, rule.class_weights, rule.class_offsets).argmax(axis=1)

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        return _weigh(columns, rule.class_weights, rule.class_offsets)

    def needs_probabilities(self, rule: Rule) -> bool:
        return rule.class_weights is not None or super().needs_probabilities(rule)

    def numbers(self, rule: Rule) -> Array:
        return np.exp(rule.class_offsets) if rule.class_weights is None else rule.class_weights

    def name_of_numbers(self) -> str:
        return "weight"

    def short_numbers(self, rule: Rule, scores: Array) -> Array:
        weights, decided = self.numbers(rule), self.decide(rule, scores)
        for digits in DIGITS:
            short = np.array([rounded(weight, digits) for weight in weights.tolist()])
            with np.errstate(divide="ignore"):
                weighed = scores + np.log(short) if rule.class_weights is None else scores * short
            if (weighed.argmax(axis=1) == decided).all():
                return short
        return weights

    def describe(self, rule: Rule, numbers: Array) -> str:
        return f"Predict the class with the highest score, after weighting the {len(rule.classes)} classes."

    def describe_columns(self, rule: Rule, numbers: Array, columns: Sequence[str], *, percent: bool) -> list[str]:
        change = "{} + log({})" if rule.class_weights is None else "{} * {}"
        lines = zip(rule.classes.tolist(), columns, map(show_number, numbers), strict=True)
        return [
            "Decide the class with the highest of these:",
            *(f"  {c!r}: {change.format(*rest)}" for c, *rest in lines),
        ]

    def name_baseline(self, rule: Rule, scores: Array) -> str:
        return "taking the highest score"

    def scores_to_onnx(self, graph: Any, rule: Rule, model_scores: str, columns: list[int]) -> str:
        if rule.response_method == "log_odds":
            model_scores = graph.add("LogSoftmax", model_scores, axis=1)
        return graph.columns(model_scores, columns)

    def to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> str:
        operator, numbers = ("Add", rule.class_offsets) if rule.class_weights is None else ("Mul", rule.class_weights)
        return graph.labels(rule.classes, graph.add("ArgMax", graph.add(operator, scores, numbers), axis=1, keepdims=0))

    def to_sql(self, sql: Any, rule: Rule) -> Any:
        if rule.class_weights is None:
            adjusted = [score + sql.number(n) for score, n in zip(sql.scores, rule.class_offsets, strict=True)]
        else:
            adjusted = [score * sql.number(n) for score, n in zip(sql.scores, rule.class_weights, strict=True)]
        return sql.argmax(adjusted, sql.labels(rule.classes))


def _weigh(scores: Array, class_weights: Array | None = None, class_offsets: Array | None = None) -> Array:
    """The adjusted scores, whose largest is predicted."""
    if class_weights is None:
        return scores + class_offsets
    if scores.size and scores.min() < 0:
        raise ValueError("This rule weighs probabilities, but some scores are negative. Pass predict_proba's output.")
    return scores * class_weights


class _ClassCoordinates:
    """An offset per class, on the scale of logits or of log probabilities.

    `membership` says how far each row belongs to each class: its label, or its probabilities. A class
    that no row has takes no part, since the search would only suppress it, and gets the others' median offset.
    """

    def __init__(self, sample: Sample, plan: Plan, membership: Array) -> None:
        self.sample, self.plan, self.membership = sample, plan, membership
        self.are_probabilities = bool(sample.scores.min() >= 0 and sample.scores.max() <= 1)
        scores = sample.scores.astype(np.float64)
        with np.errstate(divide="ignore"):
            self.logits = np.log(scores) if self.are_probabilities else scores
        self.seen = np.bincount(sample.truth, minlength=scores.shape[1]) > 0
        self.logits[:, ~self.seen] = -np.inf
        self.weight = np.ones(len(sample)) if sample.weight is None else sample.weight
        self.support = self.weight @ membership
        self.offsets = np.zeros(scores.shape[1])
        self.utility = self.utility_of(self.offsets)
        self.search_name = plan.search.name

    def __len__(self) -> int:
        return len(self.offsets)

    def fields(self, offsets: Array) -> dict[str, Array]:
        """The fields of the rule with these offsets, scaled so that the largest weight is 1."""
        if not self.seen.all():
            offsets = np.where(self.seen, offsets, np.median(offsets[self.seen]))
        offsets = offsets - offsets.max()
        if self.are_probabilities:
            return {"class_weights": np.exp(np.maximum(offsets, -2 * _MAX_LOG_WEIGHT))}
        return {"class_offsets": offsets}

    def improve(self, index: int, search: Search, *, must_move: bool) -> bool:
        """Search one class's offset. The move is judged by the rule itself, rounding included."""
        problem = self._problem(index)
        if problem is None:
            return False
        found = search.find(problem)
        self.search_name = found.search
        offsets = self._moved(index, found.threshold, problem.cells.scores)
        utility = self.utility_of(offsets)
        if utility == -np.inf or utility - self.plan.objective.tolerance(utility) <= self.utility:
            return False
        self.offsets, self.utility = offsets, utility
        return True

    def _moved(self, index: int, threshold: float, leads: Array) -> Array:
        # The two outer cuts stand on a score, where rounding would decide the row.
        clearance = 1e-6 * (1 + abs(threshold))
        threshold += clearance * ((threshold > leads.max()) * 1 - (threshold <= leads.min()) * 1)
        return np.where(np.arange(len(self)) == index, -threshold, self.offsets)

    def utility_of(self, offsets: Array) -> float:
        """The utility of the rule with these offsets."""
        utility = self.plan.objective.sign * self._value(offsets)
        return -np.inf if np.isnan(utility) else utility

    def _value(self, offsets: Array) -> float:
        sample = self.sample
        weighed = _weigh(sample.scores, **self.fields(offsets))
        weighed[:, ~self.seen] = -np.inf
        decided = weighed.argmax(axis=1)
        if self.plan.metric.is_black_box:
            return self.plan.metric.on_sample(sample, decided)
        return float(self.plan.metric.of_parts(self._count(decided)).value)

    def _count(self, decided: Array) -> Confusion:
        right = self.membership[np.arange(len(decided)), decided]
        tp, fp = (np.bincount(decided, self.weight * share, len(self)) for share in (right, 1 - right))
        fn = remainder(self.support, tp)
        return Confusion(tp, fp, fn, remainder(self.weight.sum(), tp + fp + fn))

    def _problem(self, index: int) -> Problem | None:
        """A row goes to this class, and not to its best rival, when its lead reaches minus the offset."""
        others = self.logits + self.offsets
        others[:, index] = -np.inf
        rival = others.argmax(axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            lead = self.logits[:, index] - others[np.arange(len(rival)), rival]
        rows = np.flatnonzero(np.isfinite(lead))
        if len(rows) == 0:
            return None
        rows = rows[np.argsort(-lead[rows])]
        # Equal ratios of probabilities must not come apart in the logarithm's last digit.
        leads = lead[rows].round(11) if self.are_probabilities else lead[rows]
        cells = Cells(leads, self.sample.truth[rows] == index, self.weight[rows])
        objective = self.plan.objective
        if self.plan.metric.is_black_box:
            return Problem(cells, objective, call=lambda threshold: self._value(self._moved(index, threshold, leads)))
        start = self._count(np.where(lead == np.inf, index, rival))
        starts, gains = self._sums(start, index, rows, rival[rows])
        return Problem(replace(cells, gains=tuple(gains)), objective, summed=(objective.metric,), starts=starts)

    def _sums(self, start: Confusion, index: int, rows: Array, rivals: Array) -> tuple[Array, Array]:
        """What each row, in turn, changes by joining class `index` and leaving its rival."""
        terms = self.plan.metric.combine.terms
        at_start = np.array(terms(start)).sum(axis=1)
        gains = np.zeros((len(at_start), len(rows)))
        for label in (index, *np.unique(rivals)):
            movers = np.arange(len(rows)) if label == index else np.flatnonzero(rivals == label)
            weight, hit = self.weight[rows[movers]], self.membership[rows[movers], label]
            right, wrong = (np.r_[0.0, np.cumsum(weight * side)] for side in (hit, 1 - hit))
            tp, fp, fn, tn = start[label]
            if label == index:
                counts = Confusion(tp + right, fp + wrong, remainder(fn, right), remainder(tn, wrong))
            else:
                counts = Confusion(remainder(tp, right), remainder(fp, wrong), fn + right, tn + wrong)
            gains[:, movers] += np.diff(terms(counts), axis=1)
        return at_start, gains
