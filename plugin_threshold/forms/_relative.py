"""A label is given when its probability is high beside that of the row's best label.

Dividing each row by a power of its top score turns this into the search for one shared threshold. We try a few powers,
from 0, which is the plain shared threshold, to 1.
"""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._counts.cuts import centre_threshold
from .._counts.sparse import stored_rows, stored_values
from .._errors import InfeasibleError, argument
from .._inputs.arrays import dense
from .._inputs.sample import Sample
from .._progress import progress
from .._types import Array, Matrix
from ..metrics._averaged_metric import AveragedMetric
from ..search._problem import Found, Problem
from ._base import Form, Plan, Rule
from ._multilabel import SharedThreshold, give_labels, pool_labels, tune_shared_threshold
from ._words import short_threshold, show_number

_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
# Ratios are compared to this many bits, so that equal ones do not come apart in the last digit.
_BITS = 40


class Relative(SharedThreshold):
    """A label is given when ``score >= threshold * top ** power``; ``form="relative"``.

    Here ``top`` is the row's highest score, so a row that the model is unsure of still gets its best labels. The scores
    must not be negative. It suits instance averages, such as ``"f1_samples"``.

    Parameters
    ----------
    power : float, optional
        From 0, which is one plain threshold, to 1. By default the best of 0, 1/4, 1/2, 3/4 and 1 is taken, and the
        rule has it as ``rule.form.power``.

    Examples
    --------
    >>> from plugin_threshold import DecisionRule
    >>> DecisionRule(0.5, n_labels=3, form=Relative(1)).predict([[0.9, 0.4, 0.1], [0.2, 0.1, 0.05]])
    array([[1, 0, 0],
           [1, 1, 0]])
    """

    __module__ = "plugin_threshold.forms"

    name = "relative"
    takes_direction = False
    cuts_scores = False
    rounds = len(_POWERS)

    def __init__(self, power: float | None = None) -> None:
        self.power = power

    def check(self) -> None:
        if self.power is not None and not (isinstance(self.power, numbers.Real) and 0 <= self.power <= 1):
            raise ValueError(
                f"{argument('power')} must be a number from 0 to 1, or None to tune it; got {self.power!r}."
            )

    def tune(self, sample: Sample, plan: Plan) -> Found:
        rated: list[tuple[float, Found]] = []
        failure = None
        for power in progress(_POWERS if self.power is None else (float(self.power),), "power"):
            ratios = replace(sample, scores=_ratios(sample.scores, power))
            try:
                found = tune_shared_threshold(ratios, plan)
            except InfeasibleError as error:
                failure = failure or error
                continue
            decided = give_labels(ratios.scores, found.threshold, plan.options.min_labels, plan.options.max_labels)
            utility = np.nan_to_num(plan.metric.sign * plan.metric.on_sample(sample, decided), nan=-np.inf)
            if not rated or utility - plan.objective.tolerance(utility) > rated[-1][0]:
                threshold = _clear_of(found.threshold, stored_values(ratios.scores)) if power else found.threshold
                rated.append((utility, found._replace(threshold=threshold, fields={"form": Relative(power)})))
        if not rated:
            assert failure is not None
            raise failure
        return rated[-1][1]._replace(exact=rated[-1][1].exact and self.power is not None)

    def problem(self, sample: Sample, plan: Plan, also: Sequence[AveragedMetric] = ()) -> Problem:
        return pool_labels(replace(sample, scores=_ratios(sample.scores, self.power or 0.0)), plan, also)

    def problems_in_blocks(self, sample: Sample, plan: Plan) -> list[Problem]:
        return Form.problems_in_blocks(self, sample, plan)

    def is_stuck(self, sample: Sample, threshold: Any) -> bool:
        return False

    def settle(self, rule: Rule) -> None:
        if self.power is None or not isinstance(rule.threshold, float) or rule.n_labels is None:
            raise ValueError("A relative rule needs one threshold, n_labels or label_names, and form=Relative(power).")

    def thresholds(self, rule: Rule, scores: Matrix) -> Array:
        scale = _scales(scores, self.power or 0.0)
        return rule.threshold * (scale[stored_rows(scores)] if sparse.issparse(scores) else scale[:, None])

    def needs_probabilities(self, rule: Rule) -> bool:
        return True

    def short_numbers(self, rule: Rule, scores: Matrix) -> float:
        return short_threshold(rule.threshold, stored_values(_ratios(scores, self.power or 0.0)))

    def describe(self, rule: Rule, numbers: float) -> str:
        if not self.power:
            return super().describe(rule, numbers)
        top = "the row's top score" + ("" if self.power == 1 else f" to the power {show_number(self.power)}")
        return f"Give a label when its score is at least {show_number(numbers)} times {top}."

    def describe_columns(self, rule: Rule, numbers: float, columns: Sequence[str], *, percent: bool) -> list[str]:
        pairs = zip(rule.label_names or (), columns, strict=True)
        return [self.describe(rule, numbers), *(f"  {name!r} has the score {column}" for name, column in pairs)]

    def thresholds_to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> Any:
        top = graph.add("ReduceMax", scores, axes=[1])
        top = graph.add("Where", graph.add("Greater", top, np.array(0.0)), top, np.array(1.0))
        scale = (
            top
            if self.power == 1
            else graph.add("Sqrt", top)
            if self.power == 0.5
            else graph.add("Pow", top, np.array(self.power, np.float64))
        )
        return graph.add("Mul", scale, np.array(rule.threshold)) if self.power else adjust(rule.threshold)

    def thresholds_to_sql(self, sql: Any, rule: Rule) -> list[Any]:
        sql.rule_out_negatives()
        top = sql.call("COALESCE", sql.call("NULLIF", sql.greatest(sql.scores), 0.0), 1.0)
        scale = (
            top
            if self.power == 1
            else sql.call("SQRT", top)
            if self.power == 0.5
            else sql.call("POWER", top, self.power)
        )
        return [scale * sql.number(rule.threshold) if self.power else rule.threshold] * len(sql.scores)


def _scales(scores: Matrix, power: float) -> Array:
    """Each row's top score to the power. A row of zeros takes 1, or else it would get every label."""
    values = stored_values(scores)
    if values.min(initial=0) < 0:
        raise ValueError(
            f"The relative form takes probabilities, but a score is {values.min():g}. Pass the sigmoid of logits."
        )
    top = dense(scores.max(axis=1)).ravel().astype(np.float64)
    return np.where(top > 0, top, 1.0) ** power


def _ratios(scores: Matrix, power: float) -> Matrix:
    scale = _scales(scores, power)
    if not power:
        return scores
    fractions, exponents = np.frexp(
        stored_values(scores) / (scale[stored_rows(scores)] if sparse.issparse(scores) else scale[:, None])
    )
    ratios = np.ldexp(np.round(fractions * 2**_BITS), exponents - _BITS)
    return (
        sparse.csr_array((ratios, scores.indices, scores.indptr), scores.shape) if sparse.issparse(scores) else ratios
    )


def _clear_of(threshold: float, ratios: Array) -> float:
    """A threshold that decides alike, and does not stand on a ratio, where rounding would decide."""
    threshold = centre_threshold(ratios, threshold)
    return float(threshold * (1 - 1e-9 * (threshold <= ratios.min()) + 1e-9 * (threshold > ratios.max())))
