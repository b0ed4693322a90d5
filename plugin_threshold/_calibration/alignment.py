"""Putting the scores of each fold's model on the scale of the final model, which was refitted on all rows.

A model that is held back by its penalty gives wider scores on all rows than on four fifths of them. A threshold that
was tuned on the folds' scores then flags other rows than it should. So every model also scores some common rows:

1. Compare a fold's model with the final one on the rows that both were trained on. If their scores are spread alike,
   nothing needs to change.
2. Else map each quantile of the fold's scores there to the same quantile of the final model's.
3. Keep the map only if it also brings the fold's held-out rows into the final model's order. A model that remembers its
   training rows fails that, and those rows say little about its scores of new ones.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._types import Array

# A gap is the most by which the share of flagged rows can differ, at any threshold. A smaller one is left alone.
_NEGLIGIBLE_GAP = 0.04
_FEWEST_ROWS = 40
# On new rows, the gap between two models can be larger than on their training rows: by this much, and by this factor.
USUAL_DOUBT = 0.05
_DOUBT_PER_GAP = 1.5
# Many rows share a tree's score, or a share of votes. A map would split those ties by fold.
_MOST_TIED = 0.05
# Boosting gives its training rows probabilities of 1e-5 or of 1e-7, which makes no difference to a decision.
_TAIL = 0.01
_LEVELS = np.sin(np.linspace(0, np.pi / 2, 101)) ** 2


class FoldScores(NamedTuple):
    """A fold's scores of its `held_out` rows, and its `own` and the `final` model's scores of some common rows.

    Each has one or more columns. `was_trained` says which common rows the fold trained on. It held out the others.
    """

    held_out: Array
    own: Array
    final: Array
    was_trained: Array

    def column(self, index: int) -> "FoldScores":
        """Return the scores of one column."""
        held_out = _columns(self.held_out)[:, index]
        own = _columns(self.own)[:, index]
        final = _columns(self.final)[:, index]
        return FoldScores(held_out, own, final, self.was_trained)


class Aligned(NamedTuple):
    """Each fold's held-out scores, and how well they stand for the final model's in a typical column.

    `gap` is one that could not be closed, or else 0. `follows_final` says that they are in the final model's order.
    `doubt` is the largest gap to the final model's scores of new rows that the refit alone may explain.
    """

    scores: list[Array]
    gap: float
    follows_final: bool
    doubt: float


def on_final_scale(folds: Sequence[FoldScores], *, are_probabilities: bool, add_up: bool, same_order: float) -> Aligned:
    """Align each column on its own.

    `add_up` says that the scores of a row must add up to 1. `same_order` is the rank correlation that step 3 asks for.
    """
    if min(fold.was_trained.sum() for fold in folds) < _FEWEST_ROWS:
        return Aligned([fold.held_out for fold in folds], 0.0, False, USUAL_DOUBT)
    n_columns = _columns(folds[0].held_out).shape[1]
    columns = [
        _align_column([fold.column(index) for fold in folds], are_probabilities, same_order)
        for index in range(n_columns)
    ]
    scores = []
    for index, fold in enumerate(folds):
        moved = np.column_stack([column.scores[index] for column in columns]).reshape(fold.held_out.shape)
        if add_up and not np.array_equal(moved, fold.held_out):
            moved = moved / moved.sum(axis=1, keepdims=True)
        scores.append(moved.astype(fold.held_out.dtype))
    gap = float(np.median([column.gap for column in columns]))
    follows_final = bool(np.mean([column.follows_final for column in columns]) > 0.5)
    return Aligned(scores, gap, follows_final, max(column.doubt for column in columns))


def _align_column(folds: list[FoldScores], are_probabilities: bool, same_order: float) -> Aligned:
    """Take the three steps for one column of scores."""
    # Step 1.
    own = np.concatenate([fold.own[fold.was_trained] for fold in folds])
    theirs = np.concatenate([fold.final[fold.was_trained] for fold in folds])
    whole_gap = _gap(own, theirs)
    gap = _gap(*_without_tails(own, theirs)) if are_probabilities else whole_gap
    by_chance = 1 / np.sqrt(max(len(fold.own) for fold in folds))
    if gap < max(_NEGLIGIBLE_GAP, by_chance):
        gap = 0.0

    # Step 2.
    maps = [_quantile_map(fold, are_probabilities) for fold in folds]

    # Step 3.
    mapped = [to_final(fold.own[~fold.was_trained]) for fold, to_final in zip(folds, maps, strict=True)]
    actual = [fold.final[~fold.was_trained] for fold in folds]
    correlation = _rank_correlation(np.concatenate(mapped), np.concatenate(actual))
    follows_final = correlation >= same_order and not _are_tied(own, theirs)
    unchanged = [fold.held_out for fold in folds]
    doubt = USUAL_DOUBT + _DOUBT_PER_GAP * whole_gap
    if not follows_final:
        return Aligned(unchanged, gap, False, doubt)
    if gap == 0:
        # A stable model changes on new rows about as it does on its own.
        return Aligned(unchanged, 0.0, True, min(doubt, 3 * whole_gap))
    moved = [to_final(fold.held_out) for fold, to_final in zip(folds, maps, strict=True)]
    return Aligned(moved, 0.0, True, USUAL_DOUBT)


def _gap(first: Array, second: Array) -> float:
    """Give the Kolmogorov-Smirnov distance between as many scores of two models."""
    both = np.concatenate([first, second])
    below_first = np.sort(first).searchsorted(both, "right")
    below_second = np.sort(second).searchsorted(both, "right")
    return float(np.abs(below_first - below_second).max() / len(first))


def _without_tails(first: Array, second: Array) -> tuple[Array, Array]:
    """Tie the probabilities that lie next to 0, and those next to 1."""
    low = _TAIL * max(first.max(), second.max())
    high = 1 - _TAIL * (1 - min(first.min(), second.min()))
    return first.clip(low, high), second.clip(low, high)


def _quantile_map(fold: FoldScores, are_probabilities: bool) -> Callable[[Array], Array]:
    """Return a broken line from the fold's scale to the final model's."""
    own_knots = _knots(fold.own[fold.was_trained], are_probabilities)
    final_knots = _knots(fold.final[fold.was_trained], are_probabilities)

    def to_final(scores: Array) -> Array:
        moved = np.interp(scores, own_knots, final_knots)
        # Probabilities that were rounded to 0 or 1 must still be known as such.
        if are_probabilities:
            return np.where(np.isin(scores, (0, 1)), scores, moved)
        return moved

    return to_final


def _knots(scores: Array, are_probabilities: bool) -> Array:
    """Place knots at quantiles, and one beyond each end so that the map ties no scores."""
    quantiles = np.quantile(scores.astype(np.float64), _LEVELS)
    if are_probabilities:
        return np.r_[0.0, quantiles, 1.0]
    reach = 1e6 * np.ptp(quantiles)
    return np.r_[quantiles[0] - reach, quantiles, quantiles[-1] + reach]


def _are_tied(own: Array, final: Array) -> bool:
    """Say whether many rows have one score, or both models give scores from one grid."""
    _, sizes = np.unique(final, return_counts=True)
    largest_tie = sizes.max() / len(final)
    on_one_grid = np.isin(own, final).mean()
    return bool(max(largest_tie, on_one_grid) > _MOST_TIED)


def _rank_correlation(first: Array, second: Array) -> float:
    if len(first) == 0 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1])


def _columns(scores: Array) -> Array:
    return scores.reshape(len(scores), -1)
