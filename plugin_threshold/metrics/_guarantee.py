"""Constraints that hold on new data with a given confidence, by exact binomial tests.

Recall, specificity and the flag rate are monotone in the cut, so one test covers all cuts at once.
Precision and NPV are not. Their cuts are tested in an order fixed in advance, as in Learn then Test
(Angelopoulos, Bates, Candès, Jordan and Lei, 2021).
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, betaincinv

from .._counts.confusion import Confusion
from .._errors import argument, either
from .._inputs.labels import Task
from .._types import Array
from ._constraints import Constraint, ConstraintTest
from ._properties import UNEVEN_COUNTS

_SOME_COUNTS = Confusion(*UNEVEN_COUNTS[:4])


class Rate(NamedTuple):
    """The share of `hits` among `trials`, which are counts. `unit` says what a trial is."""

    hits: str
    trials: str
    unit: str

    @property
    def is_monotone(self) -> bool:
        """Whether the trials are the same rows at every cut."""
        return self.trials in ("ap", "an", "n")

    @property
    def mixes_classes(self) -> bool:
        """Whether the rate changes with the balance of the classes."""
        return self.trials not in ("ap", "an")


_RATES = [
    Rate(hits, trials, unit)
    for parts, trials, unit in (
        (("tp", "fn"), "ap", "positives"),
        (("tn", "fp"), "an", "negatives"),
        (("tp", "fp"), "pp", "flagged rows"),
        (("tn", "fn"), "pn", "unflagged rows"),
        (("pp", "pn"), "n", "rows"),
    )
    for hits in parts
]


def rate_of(constraint: Constraint) -> Rate:
    """The rate that a constraint bounds, however its formula is written."""
    if constraint.metric.name == "abstain_rate":
        return Rate("pn", "n", "rows")
    values = constraint.metric._values(_SOME_COUNTS).value
    for rate in _RATES:
        if np.allclose(values, getattr(_SOME_COUNTS, rate.hits) / getattr(_SOME_COUNTS, rate.trials), rtol=1e-12):
            return rate
    raise _not_a_rate(constraint)


def check_guarantee(constraint: Constraint, task: Task) -> None:
    """Refuse a constraint that no binomial test covers. Among several classes, a positive is a right decision."""
    rate, average = rate_of(constraint), constraint.metric.average
    if task.kind == "multiclass":
        if constraint.metric.name != "abstain_rate" and (average, rate.trials) != ("micro", "pp"):
            raise ValueError(
                f"With several classes, confidence can guarantee only precision_micro and abstain_rate, and not "
                f"{constraint.text!r}. Constrain those, or leave confidence out."
            )
    elif average not in (None, "binary") or constraint.across in ("gap", "ratio"):
        raise _not_a_rate(constraint)


def _not_a_rate(constraint: Constraint) -> ValueError:
    return ValueError(
        f"confidence cannot guarantee {constraint.text!r}, because its metric is not a binomial rate. Constrain "
        "recall, specificity, precision, npv, their complements or flag_rate, or leave confidence out."
    )


def row_weights(constraints: Sequence[Constraint], truth: Array, weight: Array | None) -> tuple[float, float]:
    """The weight of one positive and of one negative row, or an error if the weights void the guarantee."""
    if weight is None:
        return 1.0, 1.0
    has_two_sides = truth.ndim == 1 and truth.dtype == bool and truth.any() and not truth.all()
    sides = (weight[truth], weight[~truth]) if has_two_sides else (weight, weight)
    if any(np.ptp(side) > 1e-12 * side[0] for side in sides):
        raise ValueError(
            f"confidence counts rows, and weights that differ within a class void its guarantee. {_keep_weights()}"
        )
    positive, negative = (float(side[0]) for side in sides)
    for constraint in constraints:
        if rate_of(constraint).mixes_classes and not math.isclose(positive, negative, rel_tol=1e-12):
            raise ValueError(
                f"confidence counts rows, and weights that differ between the classes void its guarantee of "
                f"{constraint.text!r}. {_keep_weights()}"
            )
    return positive, negative


def _keep_weights() -> str:
    return (
        f"Keep the weights, and leave out {argument('confidence')}: the target then holds on these rows, and "
        f"{either('assess_threshold', 'the report')} says how sure it is on new ones. A guarantee needs rows that were "
        "drawn at random."
    )


class GuaranteeTest(ConstraintTest):
    """Which cuts meet the constraints on new data, given the rows that are counted at each."""

    def __init__(self, constraints: Sequence[Constraint], rows: Confusion, confidence: float) -> None:
        self.confidence = confidence
        self._tests = [_BinomialTest(c, rows, (1 - confidence) / len(constraints)) for c in constraints]
        self._lack_of_rows = next(filter(None, (test.lack_of_rows(confidence) for test in self._tests)), None)
        super().__init__(constraints, ())

    def why_not(self) -> str:
        """The message for when no cut is guaranteed."""
        if self._lack_of_rows:
            return self._lack_of_rows
        wanted = " and ".join(repr(constraint.text) for constraint in self.constraints)
        alone = [test.describe_reachable() for test, cuts in zip(self._tests, self.each, strict=True) if not cuts.any()]
        reachable = " ".join(alone) or "Each can be guaranteed alone, but not at the same threshold."
        return (
            f"No threshold guarantees {wanted} with confidence {self.confidence:g}. {reachable} "
            "Relax the target, lower the confidence, or tune on more rows."
        )

    def unsettled(self, bins: Array) -> Array:
        """Where these cuts are the edges of bins: which bins may hide a cut that changes the result."""
        return np.logical_or.reduce(
            [test.unsettled(bins) for test in self._tests] * (not self._lack_of_rows) or [bins < 0]
        )

    def deciding(self) -> Array:
        """The cuts without which a test of the others would come out differently."""
        flips = np.any([each[1:] != each[:-1] for each in self.each], axis=0)
        for test in () if self._lack_of_rows else self._tests:
            flips |= test.starts_a_walk()
        return np.r_[flips, False] | np.r_[False, flips]

    def _test_each(self) -> list[Array]:
        return [np.zeros(len(test.trials), bool) if self._lack_of_rows else test.passed() for test in self._tests]


class _BinomialTest:
    """One constraint, turned round if need be so that it reads "successes / trials >= target"."""

    def __init__(self, constraint: Constraint, rows: Confusion, alpha: float) -> None:
        self.constraint, self.rate, self.alpha = constraint, rate_of(constraint), alpha
        hits, self.trials = (getattr(rows, name).astype(np.int64) for name in self.rate[:2])
        self.successes = hits if constraint.at_least else self.trials - hits
        self.target = constraint.bound if constraint.at_least else 1 - constraint.bound
        self.n_rows = int(rows.n[0])

    def lack_of_rows(self, confidence: float) -> str | None:
        """Why these rows are too few for any cut to pass, if they are."""
        if self.target >= 1:
            return (
                f"No number of rows can guarantee {self.constraint.text!r}, since one new row could break it. "
                "Allow some errors, or leave confidence out."
            )
        needed, present = self._fewest_trials(self.alpha), int(self.trials.max())
        if present < needed:
            return (
                f"Guaranteeing {self.constraint.text!r} with confidence {confidence:g} needs at least {needed} "
                f"{self.rate.unit} to tune on, and there are {present}; weights do not count as rows. "
                "Collect more, relax the target, or lower the confidence."
            )
        return None

    def passed(self) -> Array:
        """At which cuts the target is shown to hold."""
        p_value = self._p_value(self.successes, self.trials)
        if self.rate.is_monotone:
            return p_value <= self.alpha
        # A walk from few trials to many ends at its first failure, so several walks share alpha.
        # One that is still going hands its share on to the next (Wiens's fallback procedure).
        order = np.argsort(self.trials, kind="stable")
        starts = self._starts()
        passed, level = np.zeros(len(order), dtype=bool), 0.0
        for stretch in np.split(order, np.searchsorted(self.trials[order], starts))[1:]:
            level += self.alpha / len(starts)
            passed[stretch] = np.logical_and.accumulate(p_value[stretch] <= level)
            level *= passed[stretch].all()
        return passed

    def unsettled(self, bins: Array) -> Array:
        """Whether the cuts inside some bins may fare differently. Bin i lies between the cuts i and i + 1."""
        successes, failures = (
            np.sort([x[bins], x[bins + 1]], axis=0) for x in (self.successes, self.trials - self.successes)
        )
        best, worst = (self._p_value(successes[end], successes[end] + failures[1 - end]) for end in (1, 0))
        strictest = self.alpha / (1 if self.rate.is_monotone else len(self._starts()))
        return ((best <= self.alpha) & (worst > strictest)) | self.starts_a_walk()[bins]

    def starts_a_walk(self) -> Array:
        """Between which neighbouring cuts a walk starts."""
        starts = np.zeros(0) if self.rate.is_monotone else self._starts()
        return np.diff(starts.searchsorted(self.trials, "right")) != 0

    def describe_reachable(self) -> str:
        if self.rate.is_monotone:
            some = np.flatnonzero(self.successes > 0)
            some = some[:: len(some) // 5000 + 1]
            successes, failures = self.successes[some], self.trials[some] - self.successes[some]
            bound = betaincinv(successes, failures + 1, self.alpha).max(initial=0.0)
        else:
            bound = self._lower_target()
        word, bound = ("highest", bound) if self.constraint.at_least else ("lowest", 1 - bound)
        return f"The {word} {self.constraint.metric.name} that these rows can support is about {bound:.3g}."

    def _lower_target(self) -> float:
        """The next target down, in steps of 0.01, for which some walk passes its first test."""
        order, other = np.argsort(self.trials, kind="stable"), copy.copy(self)
        trials = self.trials[order]
        for percent in range(math.ceil(100 * self.target - 1e-9) - 1, 0, -1):
            other.target = percent / 100
            starts = other._starts()
            first = order[trials.searchsorted(starts[starts <= trials[-1]])]
            if (bdtrc(self.successes[first] - 1, self.trials[first], other.target) <= self.alpha / len(starts)).any():
                return other.target
        return 0.0

    def _p_value(self, successes: Array, trials: Array) -> Array:
        return np.where(trials > 0, bdtrc(successes - 1, trials, max(self.target, 0.0)), 1.0)

    def _starts(self) -> Array:
        """Where the walks start: at doubling numbers of trials, which do not depend on the labels."""
        n_walks = max(1, int(math.log2(self.n_rows / self._fewest_trials(self.alpha))))
        return self._fewest_trials(self.alpha / n_walks) * 2 ** np.arange(n_walks)

    def _fewest_trials(self, alpha: float) -> int:
        """How many successes in a row it takes to pass at level `alpha`."""
        return max(1, math.ceil(math.log(alpha) / math.log(self.target))) if self.target > 0 else 1
