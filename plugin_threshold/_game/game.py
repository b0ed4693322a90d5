"""The adversarial game on one batch, and the bounds on its value that any pair of strategies proves.

A predictor draws a 0/1 vector h. An adversary draws a stand-in z for the labels, and earns a row's
potential for each 1 in z. The value is the minimum over the adversary of the maximum over the predictor
of ``E[metric(h, z) - potentials @ z]``. Constraints bind the predictor, against the true labels.

The first axis of every array runs over independent games of one size, which are solved side by side.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._types import Array
from .payoff import Tables

# Guards 0/0, and is still a normal number in float32.
_TINY = 1e-30


class Strategy(NamedTuple):
    """All that matters of a law of 0/1 vectors.

    ``by_count[j]`` is the chance of j ones, and ``joint[j, i]`` that of j ones with one of them in row i.
    """

    by_count: Array  # (games, n + 1)
    joint: Array  # (games, n + 1, n)


class Solution(NamedTuple):
    """Bounds on each game's value, and each row's chance of a 1 under the adversary that proves `upper`."""

    lower: Array  # (games,)
    upper: Array  # (games,)
    marginals: Array  # (games, n)


@dataclass(frozen=True)
class Games:
    """Games with one payoff.

    A prediction with k ones, tp of them right, meets constraint c if ``reward[c, k] * tp + margin[c, k] >= 0``.
    Predicting the labels themselves must meet every constraint.
    """

    tables: Tables
    potentials: Array  # (games, n)
    labels: Array  # (games, n)
    reward: Array  # (games, constraints, n + 1)
    margin: Array  # (games, constraints, n + 1)

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.potentials.shape[1]

    @property
    def n_constraints(self) -> int:
        """The number of constraints."""
        return self.reward.shape[1]

    def slack(self, count: Array, hits: Array) -> Array:
        """Say by how much a predictor meets each constraint, given the part of its expected tp at each count."""
        return (self.reward @ hits[..., None] + self.margin @ count[..., None])[..., 0]

    def certify(self, adversary: Strategy, predictor: Strategy, multipliers: Array) -> Solution:
        """Return the bounds from the best reply to each strategy. They hold however rough the strategies are."""
        adversary = _feasible(adversary)
        predictor = _feasible(predictor)
        slope = self.tables.slope
        intercept = self.tables.intercept
        per_row = slope @ adversary.joint
        per_count = adversary.by_count @ intercept.T
        if self.n_constraints:
            predictor = self._within_constraints(predictor)
            per_row += np.einsum("gc,gck->gk", multipliers, self.reward)[..., None] * self.labels[:, None]
            per_count += np.einsum("gc,gck->gk", multipliers, self.margin)
        marginals = adversary.joint.sum(axis=1)
        upper = _best_reply(per_row, per_count) - (self.potentials * marginals).sum(axis=1)
        lower = -_best_reply(self.potentials[:, None] - slope.T @ predictor.joint, -predictor.by_count @ intercept)
        return Solution(lower, upper, marginals)

    def _within_constraints(self, predictor: Strategy) -> Strategy:
        """Mix in as little of the true labels as meets every constraint."""
        n_positive = self.labels.sum(axis=1, keepdims=True)
        true_count = (np.arange(self.n + 1) == n_positive).astype(np.float64)
        hits = (predictor.joint @ self.labels[..., None])[..., 0]
        # Without the allowance, rounding would count against a constraint that has no room at all.
        lacking = np.maximum(-self.slack(predictor.by_count, hits) - 1e-12, 0)
        room = np.maximum(self.slack(true_count, n_positive * true_count), 0)
        share = (lacking / (lacking + room + _TINY)).max(axis=1, keepdims=True)
        true_joint = true_count[..., None] * self.labels[:, None]
        return Strategy(
            (1 - share) * predictor.by_count + share * true_count,
            (1 - share[..., None]) * predictor.joint + share[..., None] * true_joint,
        )


def _best_reply(per_row: Array, per_count: Array) -> Array:
    """Return the most that one vector earns: with j ones, ``per_count[j]`` and the j largest of ``per_row[j]``."""
    n = per_row.shape[-1]
    largest = np.tri(n + 1, n, -1)[:, ::-1]
    return (np.einsum("gji,ji->gj", np.sort(per_row), largest) + per_count).max(axis=1)


def _feasible(rough: Strategy) -> Strategy:
    """Return a strategy that some law has, near one that may be unnormalised and off by a solver's tolerance."""
    count = np.maximum(rough.by_count, 0, dtype=np.float64)
    chances = (rough.joint / (count[..., None] + _TINY)).clip(0, 1)
    fit_sums(chances, chances.sum(axis=-1), np.arange(count.shape[1]))
    count /= count.sum(axis=1, keepdims=True)
    chances *= count[..., None]
    return Strategy(count, chances)


def fit_sums(chances: Array, sums: Array, wanted: Array) -> None:
    """Make vectors in [0, 1] add up to `wanted`, in place: shrink their chances of a 1, or else of a 0."""
    n = chances.shape[-1]
    shrink = np.minimum(wanted / (sums + _TINY), (n - wanted) / (n - sums + _TINY))
    chances *= shrink[..., None]
    chances += ((wanted - shrink * sums) / n)[..., None]
