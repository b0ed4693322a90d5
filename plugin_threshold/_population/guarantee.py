"""Targets that hold for a pool with a given confidence, by exact tests. The curve only decides where to spend labels.

1. The first rounds find the window of rows that could pass: the top ones for precision, and the bottom ones for NPV.
2. The last round is drawn evenly and afresh from the window's unlabelled rows. Recall and specificity need all rows.
3. Nested windows are tested in an order that was fixed before that round, up to the first failure. The earlier labels
   count as known, and the fresh ones are a hypergeometric sample of the rest.

A row that was asked for and has no label counts against the target. So labels that are still missing cannot help, and
it is safe to look at the result before they are all in.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc, ndtri

from .._counts.cuts import sum_below, sum_from
from .._errors import InfeasibleError, argument
from .._types import Array
from ..metrics._constraints import Constraint
from ..metrics._guarantee import fewest_trials, rate_of, walk
from ..metrics._objective import Constraints
from .pool import Pool, count_in_bins
from .rounds import N_CURVES

_SHARE_TO_EXPLORE = 1 / 3
# The window is wide enough for this share of the curves.
_WINDOW_QUANTILE = 0.6
# The tests start at these shares of the widest window that is likely to pass. Such a window must hold this many times
# the fewest fresh rows that could pass.
_STARTS = np.array([0.25, 0.5])
_TRIALS_TO_START = 2
# A sample often has fewer rows of a class than expected.
_MARGIN = 1.25


@dataclass(frozen=True, eq=False)
class Target:
    """One constraint, turned round if need be so that it reads "successes / trials >= share"."""

    constraint: Constraint
    alpha: float

    @cached_property
    def trials(self) -> str:
        """The count that the rate is a share of."""
        return rate_of(self.constraint).trials

    @property
    def share(self) -> float:
        """The least share of successes."""
        return self.constraint.bound if self.constraint.at_least else 1 - self.constraint.bound

    @property
    def is_of_window(self) -> bool:
        """Whether the trials are the rows on one side of the threshold, whose number is known."""
        return self.trials in ("pp", "pn")

    @property
    def wants_positives(self) -> bool:
        """For a window, whether a success is a positive row."""
        return (rate_of(self.constraint).hits in ("tp", "fn")) == self.constraint.at_least

    @property
    def wants_flagged(self) -> bool:
        """For a class, whether a success is a flagged row."""
        return (rate_of(self.constraint).hits in ("tp", "fp")) == self.constraint.at_least

    def in_windows(self, counts: Array) -> Array:
        """Add up a count of each bin over the window of each cut, along the last axis."""
        below = np.insert(np.cumsum(counts, axis=-1, dtype=np.float64), 0, 0, axis=-1)
        return below[..., -1:] - below if self.trials == "pp" else below

    def split(self, own: Array, unknown: Array) -> tuple[Array, Array]:
        """Count a class's successes and failures at each cut. An unknown row is of the class wherever it would fail."""
        if self.wants_flagged:
            return sum_from(own), sum_below(own + unknown)
        return sum_below(own), sum_from(own + unknown)

    def most_that_miss(self, n_trials: Array) -> Array:
        """Give the most successes in so many trials that still miss the target."""
        # The small step keeps rounding from moving a share that is exactly at the bound.
        step = 1e-9 if self.constraint.strict else -1e-9
        return np.floor(self.share * n_trials + step * np.maximum(n_trials / 1e6, 1))


class Round(NamedTuple):
    """A pool with the labels of one or several rounds, and the index of every row that was `asked` for in those."""

    pool: Pool
    asked: Array

    def outcomes(self) -> tuple[Array, Array, Array]:
        """Count the positives, the negatives, and the rows that were asked for and have no label, in each fine bin."""
        edges = self.pool.fine_edges
        positives, negatives = self.pool.count_labels(edges)
        n_asked = count_in_bins(self.asked, edges)
        return positives, negatives, n_asked - positives - negatives

    def windows(self, target: Target) -> tuple[Array, Array]:
        """Count the rows of the window at each of the curve's edges, and those of them that were not asked for."""
        edges = self.pool.curve_edges
        size = target.in_windows(np.diff(edges))
        return size, size - target.in_windows(count_in_bins(self.asked, edges))


class Guarantee:
    """The constraints that need a test: none without a confidence, and never a flag rate, which the scores tell.

    The `seed` draws the curves that plan the tests.
    """

    def __init__(self, constraints: Constraints, seed: int) -> None:
        self.confidence = constraints.confidence
        self.seed = seed
        self.targets = []
        if self.confidence is not None:
            tested = [constraint for constraint in constraints if rate_of(constraint).trials != "n"]
            # The constraints share the chance of an error equally (Bonferroni).
            self.targets = [Target(constraint, (1 - self.confidence) / len(tested)) for constraint in tested]

    @property
    def needs_all_rows(self) -> bool:
        """Whether the fresh round must be drawn from all scores, since no one window serves every target."""
        return {target.trials for target in self.targets} not in (set(), {"pp"}, {"pn"})

    def n_to_explore(self, budget: int) -> int:
        """Say how many labels come before the fresh round."""
        return math.ceil(self._share_to_explore * budget)

    def require_budget(self, budget: int, scores: Array) -> None:
        """Refuse a budget with which even a perfect model would hardly pass. `scores` are upright and sorted."""
        for target in self.targets:
            needed, reason = _fresh_labels_needed(target, scores, from_all_rows=self.needs_all_rows)
            needed = min(len(scores), math.ceil(needed / (1 - self._share_to_explore)))
            if budget < needed:
                raise InfeasibleError(
                    f"A budget of {budget:,} cannot guarantee {target.constraint.text!r} with confidence "
                    f"{self.confidence:g}: that takes about {needed:,} labels or more.{reason} Raise "
                    f"{argument('budget')}, relax the target, or leave {argument('confidence')} out for an estimate."
                )

    def window(self, explored: Round, n_fresh: int) -> tuple[int, int]:
        """Choose the first index and the stop of the rows that the fresh round is drawn from."""
        pool = explored.pool
        if self.needs_all_rows or len(pool.labelled) == 0:
            return 0, len(pool)
        size, n_free = explored.windows(self.targets[0])

        # Each window is judged as if the whole round were drawn from it.
        sampled_share = n_fresh / np.maximum(n_free, 1)
        widest = np.min([self._widest_to_pass(target, explored, sampled_share) for target in self.targets], axis=0)
        wanted = np.quantile(widest, _WINDOW_QUANTILE, method="higher")

        n_rows = int(size[(size >= wanted) & (n_free >= n_fresh)].min())
        if self.targets[0].trials == "pp":
            return len(pool) - n_rows, len(pool)
        return 0, n_rows

    def allowed(self, explored: Round, fresh: Round) -> Array:
        """Mark the pool's `fine_edges` at which every target is shown to hold."""
        allowed = np.ones(len(fresh.pool.fine_edges), dtype=bool)
        for target in self.targets:
            if target.is_of_window:
                passed = self._walk(target, explored, fresh)
            else:
                passed = _test_class(target, explored, fresh) <= target.alpha
            allowed &= passed | _is_certain(target, explored, fresh)
        return allowed

    def why_not(self, n_to_come: int, *, has_fresh_round: bool) -> str:
        """Word the error for labels that guarantee no threshold."""
        wanted = " and ".join(repr(target.constraint.text) for target in self.targets)
        finding = f"These labels guarantee {wanted} with confidence {self.confidence:g} at no threshold"
        if n_to_come > 0:
            return f"{finding} yet. Label the remaining {n_to_come:,} rows first."
        if not has_fresh_round:
            return f"{finding}, since none was drawn for a guarantee. Raise {argument('budget')} to draw some."
        return (
            f"{finding}. The model may not reach the target, or it may take a new start with a larger budget to show "
            f"that it does. For an estimate, tune on these labels with {argument('population')}."
        )

    @property
    def _share_to_explore(self) -> float:
        if not self.targets:
            return 1.0
        return _SHARE_TO_EXPLORE if any(target.is_of_window for target in self.targets) else 0.0

    def _widest_to_pass(self, target: Target, explored: Round, sampled_share: Any) -> Array:
        """Draw curves, and give for each the widest window that should pass if this share of its rows is sampled."""
        pool = explored.pool
        bins = pool.bins(pool.curve_edges)
        rates = pool.curve.draw(N_CURVES, np.random.default_rng(self.seed))
        n_rows = np.diff(pool.curve_edges)
        positives = bins.positives + bins.unlabelled * rates
        successes = positives if target.wants_positives else n_rows - positives
        spare = target.in_windows(successes - target.share * n_rows)  # (curves, cuts)

        size, n_free = explored.windows(target)
        variance = target.share * (1 - target.share) * n_free * (1 / sampled_share - 1)
        would_pass = spare >= -ndtri(target.alpha) * np.sqrt(np.maximum(variance, 0))
        return (size * would_pass).max(axis=1)

    def _walk(self, target: Target, explored: Round, fresh: Round) -> Array:
        """Pass ever wider windows, from each start up to the first that fails."""
        pool = explored.pool
        edges = pool.fine_edges
        if len(fresh.asked) == 0:
            return np.zeros(len(edges), dtype=bool)
        # A window that reaches past the last fresh row may reach past all that the round was drawn from.
        if target.trials == "pp":
            is_sampled = edges >= pool.starts_of(fresh.asked).min()
        else:
            is_sampled = edges <= pool.ends_of(fresh.asked).max()
        p_values = np.where(is_sampled, _test_windows(target, explored, fresh), 1.0)

        # With many ties, a start may fall between two windows. It then takes the smaller.
        size = target.in_windows(np.diff(edges))
        sizes = np.unique(size[size > 0])
        places = sizes.searchsorted(self._starts(target, explored, len(fresh.asked)), "right") - 1
        return walk(p_values, size, sizes[np.unique(places.clip(0))], target.alpha)

    def _starts(self, target: Target, explored: Round, n_fresh: int) -> Array:
        """Choose the sizes of the windows at which the tests start, without a look at the fresh round's labels.

        Smaller windows pass only if they are known exactly.
        """
        first, stop = self.window(explored, n_fresh)
        sampled_share = n_fresh / (stop - first)
        smallest = _TRIALS_TO_START * fewest_trials(target.share, target.alpha) / sampled_share
        likely = float(stop - first)
        if len(explored.pool.labelled):
            likely = float(np.median(self._widest_to_pass(target, explored, sampled_share)))
        return np.maximum(_STARTS * likely, smallest)


def _fresh_labels_needed(target: Target, scores: Array, *, from_all_rows: bool) -> tuple[float, str]:
    """Say about how large the fresh round must be, and why."""
    if target.share >= 1:
        return len(scores), " Without a label for every row, any other could break it."
    n_trials = fewest_trials(target.share, target.alpha)
    if not from_all_rows:
        return n_trials, ""

    # The trials must turn up among rows that are drawn from all scores.
    if scores[0] >= 0 and scores[-1] <= 1:
        positive_share = float(scores.mean(dtype=np.float64))
        source = "by the scores"
    else:
        positive_share = 0.5
        source = "even if"
    share = positive_share if target.trials in ("ap", "pp") else 1 - positive_share
    unit = rate_of(target.constraint).unit
    reason = f" It needs {n_trials:,} {unit} among rows that are drawn at random, and {source} {100 * share:.2g}% are."
    return _MARGIN * n_trials / max(share, 1 / len(scores)), reason


def _test_windows(target: Target, explored: Round, fresh: Round) -> Array:
    """Give the hypergeometric p-value of the window at each fine edge."""
    from scipy.stats import hypergeom  # slow to import

    known = [target.in_windows(counts) for counts in explored.outcomes()]
    drawn = [target.in_windows(counts) for counts in fresh.outcomes()]
    success = 0 if target.wants_positives else 1
    size = target.in_windows(np.diff(fresh.pool.fine_edges))
    n_rest = size - np.sum(known, axis=0)
    n_drawn = np.sum(drawn, axis=0)

    # If the window misses its target, the rest of its rows have at most so many successes.
    most = np.minimum(target.most_that_miss(size) - known[success], n_rest)
    p_values = np.where(drawn[success] > most, 0.0, 1.0)
    is_open = (n_drawn > 0) & (drawn[success] <= most)
    p_values[is_open] = hypergeom.sf(*(each[is_open] for each in (drawn[success] - 1, n_rest, most, n_drawn)))
    return p_values


def _test_class(target: Target, explored: Round, fresh: Round) -> Array:
    """Give the binomial p-value of a share of one class, such as recall, at each fine edge."""
    own = 0 if target.trials == "ap" else 1
    drawn = fresh.outcomes()
    successes, failures = target.split(drawn[own], unknown=drawn[2])

    # The fresh round stands only for the rest of the class. If the earlier rows lack some successes, the rest must have
    # that many more than its share, and it has at least as many rows as the fresh round found.
    known = explored.outcomes()
    known_successes, known_failures = target.split(known[own], unknown=known[2])
    lack = np.maximum(target.share * (known_successes + known_failures) - known_successes, 0)
    share = np.clip(target.share + lack / max(drawn[own].sum(), 1), 0, 1)

    # The draws are without replacement. The binomial tail bounds theirs only well above the mean (Uhlmann, 1966).
    n_trials = (successes + failures).astype(np.int64)
    is_bounded = (successes > 0) & ((successes >= share * n_trials + 1) | (failures == 0))
    return np.where(is_bounded, bdtrc(successes - 1, n_trials, share), 1.0)


def _is_certain(target: Target, explored: Round, fresh: Round) -> Array:
    """Mark the fine edges at which a target holds whatever the unlabelled rows are."""
    positives, negatives, _ = np.add(explored.outcomes(), fresh.outcomes())
    size = np.diff(fresh.pool.fine_edges)
    if target.is_of_window:
        successes = target.in_windows(positives if target.wants_positives else negatives)
        n_trials = target.in_windows(size)
    else:
        own = positives if target.trials == "ap" else negatives
        successes, failures = target.split(own, unknown=size - positives - negatives)
        n_trials = successes + failures
    return (successes > 0) & (successes > target.most_that_miss(n_trials))
