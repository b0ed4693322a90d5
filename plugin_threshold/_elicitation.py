"""Finding a user's metric from their choices between pairs of confusion matrices.

Hiranandani, Boodaghians, Mehta and Koyejo, "Performance Metric Elicitation from Pairwise Classifier Comparisons",
AISTATS 2019. The best classifier for a linear or linear-fractional metric is a corner of the ROC curve's convex hull,
so comparisons of corners can reveal the metric. The paper halves an interval, which never recovers from a wrong answer.
We keep a probability for each of a grid of metrics instead:

1. Ask about the pair of corners whose answer is expected to tell most about which corner is best.
2. Update the probabilities by Bayes' rule, allowing for wrong answers.
3. Stop when some corner is expected to be nearly as good as the user's best.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr, expit, softmax

from ._counts.cells import Cells
from ._counts.confusion import Confusion, total
from ._counts.cuts import run_starts
from ._counts.tally import Tally
from ._errors import argument, check_count, either, warn
from ._inputs.options import Options
from ._inputs.sample import Inputs
from ._rule.result import ThresholdResult
from ._rule.rule import DecisionRule
from ._stored import Stored
from ._tuning.checks import warn_if_doubtful
from ._tuning.direction import check_direction
from ._tuning.planning import make_plan
from ._tuning.read import read_for_tuning, read_task
from ._tuning.tune import find_rule, make_result
from ._types import Array
from .forms._base import Plan
from .metrics._metric import Metric

_MOST_CORNERS = 30
# How often an answer is wrong, and the difference in the metric below which it is mostly a guess. Both that and
# the regret are for metrics on the scale of `_values_at`.
_ERROR_RATE = 0.1
_BLUR = 0.005
_SMALL_REGRET = 0.003


@dataclass(frozen=True)
class ElicitedMetric(Stored):
    """What :func:`elicit_metric` found.

    Attributes
    ----------
    metric : Metric
        A metric that fits the answers. It prints as a formula.
    rule : DecisionRule
        The best rule for that metric.
    confusion : Confusion
        That rule's counts on the rows.
    n_questions : int
        How many questions were asked.
    converged : bool
        False if the questions ran out before the answers settled the threshold.
    """

    __module__ = "plugin_threshold"

    metric: Metric
    rule: DecisionRule
    confusion: Confusion
    n_questions: int
    converged: bool


def elicit_metric(
    y_true: Any,
    y_score: Any,
    ask: Callable[[Confusion, Confusion], bool],
    *,
    max_questions: int = 40,
    direction: str | None = None,
    sample_weight: Any = None,
    pos_label: Any = None,
) -> ElicitedMetric:
    """Find a threshold for a user who cannot name a metric, but can say which of two outcomes is better.

    It takes about a dozen questions, and some answers may be wrong. The answers settle the threshold. They do not
    settle the formula, since many formulas choose the same threshold, so it may not suit a very different model.

    Parameters
    ----------
    y_true, y_score : array-like
        Labels of two classes and held-out scores, as for :func:`find_threshold`.
    ask : callable
        ``ask(a, b)`` gets two confusion matrices, each with ``tp``, ``fp``, ``fn`` and ``tn``, and returns True if the
        user prefers `a`. If it raises an error or is interrupted, a note on that error has the best formula so far.
    max_questions : int, default=40
        The most questions to ask.
    direction, sample_weight, pos_label
        As for :func:`find_threshold`.

    Returns
    -------
    ElicitedMetric
        The metric that fits the answers, and its rule.

    References
    ----------
    Hiranandani, Boodaghians, Mehta and Koyejo, "Performance Metric Elicitation from Pairwise Classifier Comparisons",
    AISTATS 2019.

    Examples
    --------
    >>> y, scores = [0, 1, 0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6, 7, 8]
    >>> found = elicit_metric(y, scores, lambda a, b: a.fp + 5 * a.fn < b.fp + 5 * b.fn)
    >>> found.rule.threshold
    1.5
    """
    if not callable(ask):
        raise TypeError(f"ask must be a function of two confusion matrices; got {ask!r}.")
    inputs = Inputs(y_true, y_score, sample_weight)
    dialogue = Dialogue(inputs, Options(direction=direction, pos_label=pos_label), max_questions)
    try:
        while (question := dialogue.question()) is not None:
            answer = ask(*question)
            if not isinstance(answer, bool | np.bool_):
                raise TypeError(f"ask must return True if the user prefers a, and else False; got {answer!r}.")
            dialogue.answer(bool(answer))
    except BaseException as error:
        if dialogue.answers:
            error.add_note(f"After {len(dialogue.answers)} answers, the best guess is metric={dialogue.formula()!r}.")
        raise
    dialogue.warn_if_doubtful()
    result = dialogue.result()[1]
    metric = Metric(dialogue.formula())
    metric.pos_label = pos_label
    return ElicitedMetric(metric, result.rule, result.confusion, len(dialogue.answers), dialogue.is_settled)


class Dialogue:
    """The questions and answers so far. Each of `answers` is a pair's index, and whether its first corner won."""

    def __init__(self, inputs: Inputs, options: Options, max_questions: int) -> None:
        check_count("max_questions", max_questions, 1)
        kind = read_task(inputs.y_true, "y_true", options).task.kind
        if kind != "binary":
            raise ValueError(
                f"The questions are about two classes, but the labels are {kind}. Take one against the rest."
            )
        sample, plan = read_for_tuning(inputs, options)
        if sample.truth.all() or not sample.truth.any():
            raise ValueError("The rows that count hold only one class. Choosing a threshold needs rows of both.")
        if options.direction is None:
            check_direction(sample)
        self.sample = sample
        self.max_questions = max_questions
        self.direction = plan.direction
        self.answers: list[tuple[int, bool]] = []
        self.corners = hull_corners(Cells.of(sample.upright(self.direction)))
        # By metric and corner.
        self._w, self._k, self._log_prior = _grid_of_metrics(self.corners)
        self._values = _values_at(self._w[:, None], self._k[:, None], self.corners)
        self._regrets = self._values.max(axis=1, keepdims=True) - self._values
        self._choices = self._values.argmax(axis=1)
        shown = np.unique(np.linspace(0, self._values.shape[1] - 1, _MOST_CORNERS).round().astype(np.intp))
        self._pairs = shown[np.transpose(np.triu_indices(len(shown), 1))]
        # By metric and pair: the chance that the first corner is preferred.
        lead = self._values[:, self._pairs[:, 0]] - self._values[:, self._pairs[:, 1]]
        self._chances = _ERROR_RATE + (1 - 2 * _ERROR_RATE) * expit(lead / _BLUR)
        # Rounded scores should be pointed out before any question.
        warn_if_doubtful(sample, *self.result())

    @property
    def is_settled(self) -> bool:
        """Step 3."""
        return bool((self._belief() @ self._regrets).min() < _SMALL_REGRET)

    def question(self) -> tuple[Confusion, Confusion] | None:
        """Return the next two outcomes to compare, of which the first flags fewer rows. None at the end."""
        if self.is_settled or len(self.answers) >= self.max_questions:
            return None
        first, second = self._pairs[self._most_telling()]
        return total(self.corners[first]), total(self.corners[second])

    def answer(self, prefers_first: bool) -> None:
        """Take the answer to the current question."""
        self.answers.append((self._most_telling(), prefers_first))

    def formula(self) -> str:
        """Return the likeliest metric among those that choose the corner with the least expected regret."""
        belief = self._belief()
        candidates = np.unique(self._choices)
        corner = candidates[(belief @ self._regrets)[candidates].argmin()]
        # Among equally likely ones, the most nearly linear is the simplest.
        best = np.argmax((self._choices == corner) * belief * (1 - 1e-6 * np.abs(self._k)))
        return _formula(self._w[best], self._k[best], self.corners[0])

    def result(self) -> tuple[Plan, ThresholdResult]:
        """Return the best threshold for the formula."""
        task = self.sample.task
        plan = make_plan(task, Options(self.formula(), direction=self.direction, pos_label=task.pos_label))
        return plan, make_result(self.sample, plan, find_rule(self.sample, plan))

    def warn_if_doubtful(self) -> None:
        """Warn of a dialogue that ended early, or whose answers fit no metric."""
        likeliest = self._chances[self._belief().argmax()]
        n_against = sum((likeliest[pair] > 0.5) != first for pair, first in self.answers)
        if n_against >= max(3, len(self.answers) / 5):
            warn(
                f"{n_against} of the {len(self.answers)} answers contradict the others, so check the rule's counts. "
                f"If you have a fixed target or budget, tune with {either('constraints=', '--constraint')} instead."
            )
        if not self.is_settled:
            if len(self.answers) >= self.max_questions:
                more = f" Raise {argument('max_questions')} to go on."
            else:
                more = ""
            warn(f"The answers so far do not settle the threshold, so this rule is only a best guess.{more}")

    def _most_telling(self) -> int:
        """Take step 1. Asking what tells most about the metric instead misleads when the user's is not on the grid."""
        belief = self._belief()
        # By corner and metric.
        joint = belief * (self._choices == np.unique(self._choices[belief > 0])[:, None])
        is_best = joint.sum(axis=1)
        given_best = (joint / is_best[:, None]) @ self._chances
        information = _entropy(belief @ self._chances) - is_best @ _entropy(given_best)
        # People tire of a repeated question, and may repeat a mistake.
        times_asked = np.bincount([pair for pair, _ in self.answers], minlength=len(self._pairs))
        return int(np.argmax(information / (1 + times_asked)))

    def _belief(self) -> Array:
        """Take step 2: weigh each metric of the grid by the answers so far."""
        log_belief = self._log_prior
        for pair, prefers_first in self.answers:
            chance = self._chances[:, pair]
            log_belief = log_belief + np.log(chance if prefers_first else 1 - chance)
        return softmax(log_belief)


def hull_corners(cells: Cells) -> Confusion:
    """Count at the corners of the ROC curve's upper convex hull that no other beats, from fewest flagged to most."""
    from sklearn.isotonic import isotonic_regression  # slow to import

    tally = Tally.of(cells)
    weight = tally.positives + tally.negatives
    # Each step of the isotonic curve is one straight stretch of the hull.
    rates = isotonic_regression(tally.positives / weight, sample_weight=weight).round(12)
    cuts = np.append(run_starts(rates), len(rates))

    # It never pays to flag a stretch of only negatives, or to clear one of only positives.
    if rates[0] == 0:
        cuts = cuts[1:]
    if rates[-1] >= 1:
        cuts = cuts[:-1]
    return tally.counts()[cuts[::-1]]


def _grid_of_metrics(corners: Confusion) -> tuple[Array, Array, Array]:
    """List the metrics that the user may have, as w, k and the logarithm of their prior.

    Each has a share w of the errors' cost on the false negatives, and a bend k: 0 is linear, and 1 is F-beta. The
    shares reach far enough to choose every corner, and to cover the F-betas however rare a class is.
    """
    ap = corners.ap[0]
    an = corners.an[0]
    equal_costs = np.log(ap / an)

    # The logits of w at which two neighbouring corners tie, and those at which a miss costs 1/20 or 20 false alarms.
    ties = np.log(np.diff(corners.fp) / an) - np.log(np.diff(corners.tp) / ap)
    needed = np.r_[-4, 4, ties, equal_costs - 3, equal_costs + 3].clip(-25, 25)
    logits = np.arange(np.floor(needed.min()) - 1, needed.max() + 1, 1 / 8)
    logit, k = np.meshgrid(logits, np.linspace(-1, 1, 9))

    # Most users lie between equal costs for the two errors and equal weights for the two classes.
    middle = equal_costs / 2
    beyond = np.abs(logit - middle) - abs(middle) - 2
    log_prior = -np.maximum(beyond, 0)
    return expit(logit).ravel(), k.ravel(), log_prior.ravel()


def _values_at(w: Array, k: Array, corners: Confusion) -> Array:
    """Evaluate each metric (rows) at each corner (columns)."""
    # The last two columns are for flagging every row, and none.
    fnr = np.r_[corners.fn / corners.ap, 0, 1]
    fpr = np.r_[corners.fp / corners.an, 1, 0]
    loss = w * fnr + (1 - w) * fpr
    gain = np.where(k > 0, w * (1 - fnr), (1 - w) * (1 - fpr))
    shortfall = loss / (1 - np.abs(k) + np.abs(k) * (loss + 2 * gain))

    # Stretch each metric, if need be, so that both of those fall at least 1/2 short of perfect.
    trivial = shortfall[:, -2:].min(axis=1, keepdims=True)
    return -shortfall[:, :-2] / np.minimum(1, 2 * trivial)


def _formula(w: float, k: float, counts: Confusion) -> str:
    """Write the metric of `w` and `k` as a formula in the counts, where a false positive costs 1."""
    miss = w / (1 - w) * counts.an / counts.ap
    bend = abs(k)
    factors = {
        "tp": 2 * miss * max(k, 0),
        "fp": bend,
        "fn": bend * miss,
        "tn": 2 * max(-k, 0),
        "n": (1 - bend) * counts.an / counts.n / (1 - w),
    }
    terms = []
    for name, factor in factors.items():
        if factor == 1:
            terms.append(name)
        elif factor != 0:
            terms.append(f"{factor:.4g} * {name}")
    denominator = " + ".join(terms)
    return f"1 - (fp + {miss:.4g} * fn) / ({denominator})"


def _entropy(chance: Array) -> Array:
    return entr(chance) + entr(1 - chance)
