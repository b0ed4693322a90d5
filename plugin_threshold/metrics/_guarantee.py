"""Constraints that hold on new data with a given confidence, by exact binomial tests.

Recall, specificity and the flag rate are monotone in the cut, so one test covers all cuts at once.
Precision and NPV are not. Their cuts are tested in an order fixed in advance, as in Learn then Test
(Angelopoulos, Bates, Candès, Jordan and Lei, 2021).

At a known positive rate the two classes have different weights. A target for precision or NPV then stands for another
among the rows themselves, with the odds multiplied by the ratio of the weights. The flag rate is a mixture of each
class's share, and each of those gets an exact bound.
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
from ._properties import is_ratio_of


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
    Rate("tp", "ap", "positives"),
    Rate("fn", "ap", "positives"),
    Rate("tn", "an", "negatives"),
    Rate("fp", "an", "negatives"),
    Rate("tp", "pp", "flagged rows"),
    Rate("fp", "pp", "flagged rows"),
    Rate("tn", "pn", "unflagged rows"),
    Rate("fn", "pn", "unflagged rows"),
    Rate("pp", "n", "rows"),
    Rate("pn", "n", "rows"),
]


def rate_of(constraint: Constraint) -> Rate:
    """Find the rate that a constraint bounds, however its formula is written."""
    if constraint.metric.name == "abstain_rate":
        return Rate("pn", "n", "rows")
    for rate in _RATES:
        if is_ratio_of(constraint.metric, rate.hits, rate.trials):
            return rate
    raise _not_a_rate(constraint)


def check_guarantee(constraint: Constraint, task: Task) -> None:
    """Refuse a constraint that no binomial test covers. Among several classes, a positive is a right decision."""
    rate = rate_of(constraint)
    average = constraint.metric.average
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


def row_weights(
    constraints: Sequence[Constraint], truth: Array, weight: Array | None, *, knows_rate: bool = False
) -> tuple[float, float]:
    """Return the weight of one positive and of one negative row, or an error if the weights void the guarantee.

    The classes may differ in weight if that is what gives them a positive rate that is known.
    """
    if weight is None:
        return 1.0, 1.0
    has_two_sides = truth.ndim == 1 and truth.dtype == bool and truth.any() and not truth.all()
    sides = (weight[truth], weight[~truth]) if has_two_sides else (weight, weight)
    if any(np.ptp(side) > 1e-12 * side[0] for side in sides):
        raise ValueError(
            f"confidence counts rows, and weights that differ within a class void its guarantee. {_weights_advice()}"
        )
    positive = float(sides[0][0])
    negative = float(sides[1][0])
    for constraint in constraints:
        if rate_of(constraint).mixes_classes and not knows_rate and not math.isclose(positive, negative, rel_tol=1e-12):
            raise ValueError(
                f"confidence counts rows, and weights that differ between the classes void its guarantee of "
                f"{constraint.text!r}. If they stand for a known positive rate, pass {argument('positive_rate')} "
                f"in their place. {_weights_advice()}"
            )
    return positive, negative


def _weights_advice() -> str:
    return (
        f"Keep the weights, and leave out {argument('confidence')}: the target then holds on these rows, and "
        f"{either('assess_threshold', 'the report')} says how sure it is on new ones. A guarantee needs rows that were "
        "drawn at random."
    )


class GuaranteeTest(ConstraintTest):
    """Which cuts meet the constraints on new data, given the rows that are counted at each.

    `weights` are those of one positive and of one negative row.
    """

    def __init__(
        self,
        constraints: Sequence[Constraint],
        rows: Confusion,
        confidence: float,
        weights: tuple[float, float] = (1.0, 1.0),
    ) -> None:
        self.confidence = confidence
        # The constraints share the chance of an error equally (Bonferroni).
        alpha = (1 - confidence) / len(constraints)
        self._tests = [_test_of(constraint, rows, alpha, weights) for constraint in constraints]
        reasons = [test.lack_of_rows(confidence) for test in self._tests]
        self._lack_of_rows = next((reason for reason in reasons if reason), None)
        super().__init__(constraints, ())

    def why_not(self) -> str:
        """Return the message for when no cut is guaranteed."""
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
        """Mark those of some bins that may hide a cut which matters, where these cuts are the edges of bins."""
        if self._lack_of_rows:
            return np.zeros(len(bins), dtype=bool)
        return np.logical_or.reduce([test.unsettled(bins) for test in self._tests])

    def deciding(self) -> Array:
        """Mark the cuts without which a test of the others would come out differently."""
        # Those are on both sides of a gap across which a result changes, or in which a walk starts.
        is_gap = np.any([passed[1:] != passed[:-1] for passed in self.each], axis=0)
        if not self._lack_of_rows:
            for test in self._tests:
                is_gap |= test.starts_a_walk()
        return np.append(is_gap, False) | np.append(False, is_gap)

    def _test_each(self) -> list[Array]:
        return [np.zeros(len(test.trials), bool) if self._lack_of_rows else test.passed() for test in self._tests]


def _test_of(constraint: Constraint, rows: Confusion, alpha: float, weights: tuple[float, float]) -> "_BinomialTest":
    """Choose the test of one constraint."""
    is_of_all_rows = rate_of(constraint).trials == "n"
    if is_of_all_rows and not math.isclose(*weights, rel_tol=1e-12):
        return _MixtureTest(constraint, rows, alpha, weights)
    return _BinomialTest(constraint, rows, alpha, weights)


class _BinomialTest:
    """One constraint, turned round if need be so that it reads "successes / trials >= target"."""

    def __init__(self, constraint: Constraint, rows: Confusion, alpha: float, weights: tuple[float, float]) -> None:
        self.constraint = constraint
        self.rate = rate_of(constraint)
        self.alpha = alpha
        self.n_rows = int(rows.n[0])
        self.trials = getattr(rows, self.rate.trials).astype(np.int64)
        self.successes = getattr(rows, self.rate.hits).astype(np.int64)
        self.target = constraint.bound
        if not constraint.at_least:
            self.successes = self.trials - self.successes
            self.target = 1 - self.target

        # Among flagged or unflagged rows, a success is one class and a failure the other.
        self.weight_of_failure = 1.0
        if not self.rate.is_monotone:
            is_success_positive = (self.rate.hits in ("tp", "fn")) == constraint.at_least
            of_positive, of_negative = weights
            if is_success_positive:
                self.weight_of_failure = of_negative / of_positive
            else:
                self.weight_of_failure = of_positive / of_negative

    @property
    def target_of_rows(self) -> float:
        """The share of successes among the rows themselves, at which the weighted rows just meet the target."""
        target = max(self.target, 0.0)
        if self.weight_of_failure == 1:
            return target
        successes = target * self.weight_of_failure
        return successes / (successes + 1 - target)

    def lack_of_rows(self, confidence: float) -> str | None:
        """Say why these rows are too few for any cut to pass, if they are."""
        if self.target >= 1:
            return (
                f"No number of rows can guarantee {self.constraint.text!r}, since one new row could break it. "
                "Allow some errors, or leave confidence out."
            )
        needed = fewest_trials(self.target_of_rows, self.alpha)
        present = int(self.trials.max())
        if present < needed:
            return (
                f"Guaranteeing {self.constraint.text!r} with confidence {confidence:g} needs at least {needed} "
                f"{self.rate.unit} to tune on, and there are {present}; weights do not count as rows. "
                "Collect more, relax the target, or lower the confidence."
            )
        return None

    def passed(self) -> Array:
        """Mark the cuts at which the target is shown to hold."""
        p_value = self._p_value(self.successes, self.trials)
        if self.rate.is_monotone:
            return p_value <= self.alpha

        return walk(p_value, self.trials, self._starts(), self.alpha)

    def unsettled(self, bins: Array) -> Array:
        """Mark the bins whose inner cuts may fare differently. Bin i lies between the cuts i and i + 1."""
        edges = np.array([bins, bins + 1])
        successes = self.successes[edges]
        failures = self.trials[edges] - successes
        most = successes.max(axis=0)
        fewest = successes.min(axis=0)
        best = self._p_value(most, most + failures.min(axis=0))
        worst = self._p_value(fewest, fewest + failures.max(axis=0))
        strictest = self.alpha if self.rate.is_monotone else self.alpha / len(self._starts())
        may_pass_or_fail = (best <= self.alpha) & (worst > strictest)
        return may_pass_or_fail | self.starts_a_walk()[bins]

    def starts_a_walk(self) -> Array:
        """Mark the pairs of neighbouring cuts between which a walk starts."""
        starts = np.zeros(0) if self.rate.is_monotone else self._starts()
        return np.diff(starts.searchsorted(self.trials, "right")) != 0

    def describe_reachable(self) -> str:
        """Say which target these rows could guarantee instead."""
        bound = self._best_lower_bound() if self.rate.is_monotone else self._lower_target()
        word = "highest"
        if not self.constraint.at_least:
            word = "lowest"
            bound = 1 - bound
        return f"The {word} {self.constraint.metric.name} that these rows can support is about {bound:.3g}."

    def _best_lower_bound(self) -> float:
        """Find the highest Clopper-Pearson bound among some thousands of the cuts."""
        cuts = np.flatnonzero(self.successes > 0)
        cuts = cuts[:: len(cuts) // 5000 + 1]
        successes = self.successes[cuts]
        failures = self.trials[cuts] - successes
        return betaincinv(successes, failures + 1, self.alpha).max(initial=0.0)

    def _lower_target(self) -> float:
        """Find the next target down, in steps of 0.01, for which some walk passes its first test."""
        order = np.argsort(self.trials, kind="stable")
        trials = self.trials[order]
        easier = copy.copy(self)
        for percent in range(math.ceil(100 * self.target - 1e-9) - 1, 0, -1):
            easier.target = percent / 100
            starts = easier._starts()
            first_cuts = order[trials.searchsorted(starts[starts <= trials[-1]])]
            p_values = easier._p_value(self.successes[first_cuts], self.trials[first_cuts])
            if (p_values <= self.alpha / len(starts)).any():
                return easier.target
        return 0.0

    def _p_value(self, successes: Array, trials: Array) -> Array:
        return np.where(trials > 0, bdtrc(successes - 1, trials, self.target_of_rows), 1.0)

    def _starts(self) -> Array:
        """Say where the walks start: at doubling numbers of trials, which do not depend on the labels."""
        n_walks = max(1, int(math.log2(self.n_rows / fewest_trials(self.target_of_rows, self.alpha))))
        return fewest_trials(self.target_of_rows, self.alpha / n_walks) * 2 ** np.arange(n_walks)


class _MixtureTest(_BinomialTest):
    """The share of flagged or unflagged rows, where the classes are mixed at another rate than in the rows.

    Each class's share gets a Clopper-Pearson bound, and the two bounds share alpha.
    """

    def __init__(self, constraint: Constraint, rows: Confusion, alpha: float, weights: tuple[float, float]) -> None:
        super().__init__(constraint, rows, alpha, weights)
        is_success_flagged = (self.rate.hits == "pp") == constraint.at_least
        successes = np.array([rows.tp, rows.fp] if is_success_flagged else [rows.fn, rows.tn])  # (2, n_cuts)
        sizes = np.array([[rows.ap[0]], [rows.an[0]]])
        class_shares = sizes * np.array(weights)[:, None]
        class_shares /= class_shares.sum()
        # The class that adds more noise gets more of alpha. That depends only on the sizes.
        noise = class_shares / np.sqrt(sizes)
        alphas = alpha * noise / noise.sum()
        bounds = np.where(successes > 0, betaincinv(np.maximum(successes, 1), sizes - successes + 1, alphas), 0.0)
        self.lower_bounds = (class_shares * bounds).sum(axis=0)

    def passed(self) -> Array:
        return self.lower_bounds >= self.target

    def unsettled(self, bins: Array) -> Array:
        passed = self.passed()
        return passed[bins] != passed[bins + 1]

    def _best_lower_bound(self) -> float:
        return float(self.lower_bounds.max())


def walk(p_values: Array, sizes: Array, starts: Array, alpha: float) -> Array:
    """Mark the cuts that pass when they are tested in the order of their sizes, from each of some ascending `starts`.

    A walk ends at its first failure, so several walks share alpha.
    """
    order = np.argsort(sizes, kind="stable")
    _, *walks = np.split(order, np.searchsorted(sizes[order], starts))
    passed = np.zeros(len(order), dtype=bool)
    level = 0.0
    for cuts in walks:
        level += alpha / len(starts)
        passed[cuts] = np.logical_and.accumulate(p_values[cuts] <= level)
        # A walk that is still going hands its share on to the next (Wiens's fallback procedure).
        if not passed[cuts].all():
            level = 0.0
    return passed


def fewest_trials(target: float, alpha: float) -> int:
    """Say how many successes in a row it takes to show, at level `alpha`, that their share reaches a target."""
    if target > 0:
        return max(1, math.ceil(math.log(alpha) / math.log(target)))
    return 1
