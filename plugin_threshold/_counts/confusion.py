"""The confusion matrix, and counting one from decisions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from .._stored import Stored
from .._types import Array, Matrix, Numbers


@dataclass(frozen=True, eq=False)
class Confusion(Stored):
    """The counts of a confusion matrix, in rows or in weight.

    Each is a float, or an array with an entry per label, class or cut.

    Attributes
    ----------
    tp, fp, fn, tn : float or ndarray
        True positives, false positives, false negatives and true negatives.
    """

    __module__ = "plugin_threshold"

    tp: Numbers = 0.0
    fp: Numbers = 0.0
    fn: Numbers = 0.0
    tn: Numbers = 0.0

    # Only a rule that abstains leaves positives and negatives undecided.
    up = un = cast(Numbers, 0.0)

    @property
    def pp(self) -> Numbers:
        """Predicted positives."""
        return self.tp + self.fp

    @property
    def pn(self) -> Numbers:
        """Predicted negatives."""
        return self.fn + self.tn

    @property
    def ap(self) -> Numbers:
        """Actual positives."""
        return self.tp + self.fn

    @property
    def an(self) -> Numbers:
        """Actual negatives."""
        return self.fp + self.tn

    @property
    def n(self) -> Numbers:
        """All rows; also called ``all``."""
        return self.ap + self.an

    all = n

    def __iter__(self) -> Iterator[Numbers]:
        return iter((self.tp, self.fp, self.fn, self.tn))

    def __getitem__(self, index: Any) -> Self:
        return self._map(lambda count: count[index])

    def __add__(self, other: "Confusion") -> Self:
        return type(self)(*(ours + theirs for ours, theirs in zip(self._counts(), other._counts(), strict=True)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and all(map(np.array_equal, self._counts(), other._counts()))

    def _counts(self) -> tuple[Numbers, ...]:
        return self.tp, self.fp, self.fn, self.tn

    def _map(self, function: Callable[[Numbers], Numbers]) -> Self:
        return type(self)(*map(function, self._counts()))


@dataclass(frozen=True, eq=False)
class ConfusionWithUndecided(Confusion):
    """The counts of a rule that abstains. `up` and `un` are the undecided positives and negatives."""

    __module__ = "plugin_threshold"

    up: Numbers = 0.0
    un: Numbers = 0.0

    @property
    def ap(self) -> Numbers:
        """Actual positives, decided or not."""
        return self.tp + self.fn + self.up

    @property
    def an(self) -> Numbers:
        """Actual negatives, decided or not."""
        return self.fp + self.tn + self.un

    def _counts(self) -> tuple[Numbers, ...]:
        return self.tp, self.fp, self.fn, self.tn, self.up, self.un


def confusion_of(counts: Sequence[Numbers] | Array) -> Confusion:
    """Make a confusion matrix of four counts, or of six with the undecided ones."""
    if len(counts) == 4:
        return Confusion(*counts)
    return ConfusionWithUndecided(*counts)


def flipped(counts: Confusion) -> Confusion:
    """Count the same decisions with the other class as the positive one."""
    if isinstance(counts, ConfusionWithUndecided):
        return ConfusionWithUndecided(counts.tn, counts.fn, counts.fp, counts.tp, up=counts.un, un=counts.up)
    return Confusion(counts.tn, counts.fn, counts.fp, counts.tp)


def total(counts: Confusion) -> Confusion:
    """Return the sum over labels, as plain floats."""
    return counts._map(lambda count: float(count if isinstance(count, float) else np.sum(count)))


def count_decisions(truth: Matrix, flagged: Matrix, weight: Array | None = None, axis: int = 0) -> Confusion:
    """Count boolean decisions: a vector in all, a matrix per label (axis 0) or per row (axis 1).

    `weight` runs along the axis that is summed.
    """
    if sparse.issparse(truth) or sparse.issparse(flagged):
        return _count_sparse(sparse.csr_array(truth), sparse.csr_array(flagged), weight, axis)
    if weight is None:
        tp = _count_true(truth & flagged, axis)
        pp = _count_true(flagged, axis)
        ap = _count_true(truth, axis)
        return Confusion(tp, pp - tp, ap - tp, truth.shape[axis] - pp - ap + tp)
    # Each outcome is summed on its own, so that an empty one is exactly zero.
    outcomes = (truth & flagged, ~truth & flagged, truth & ~flagged, ~(truth | flagged))
    return Confusion(*(np.einsum("i,i...->...", weight, np.moveaxis(flags, axis, 0)) for flags in outcomes))


def count_classes(truth: Array, predicted: Array, n_classes: int, weight: Array | None = None) -> Confusion:
    """Count each class against the rest, from class indices."""
    right = truth == predicted
    if weight is None:
        weight = np.ones(len(truth))
    tp = np.bincount(truth, weight * right, n_classes)
    fp = np.bincount(predicted, weight * ~right, n_classes)
    fn = np.bincount(truth, weight * ~right, n_classes)
    return Confusion(tp, fp, fn, remainder(weight.sum(), tp + fp + fn))


def remainder(whole: Numbers, part: Numbers) -> Numbers:
    """Return `whole - part`, and exactly zero where only rounding is left."""
    rest = whole - part
    return np.where(rest > 1e-13 * whole, rest, 0.0)


def _count_true(flags: Array, axis: int) -> Numbers:
    if flags.ndim == 1:
        return float(np.count_nonzero(flags))
    # The narrowest integers that cannot overflow add up fastest.
    return flags.sum(axis=axis, dtype=np.min_scalar_type(flags.shape[axis])).astype(np.float64)


def _count_sparse(truth: Matrix, flagged: Matrix, weight: Array | None, axis: int) -> Confusion:
    if weight is None:
        weight = np.ones(truth.shape[axis])

    def weigh(outcome: Matrix) -> Array:
        return weight @ outcome if axis == 0 else outcome @ weight

    tp = weigh(truth.multiply(flagged))
    fp = weigh(flagged > truth)
    fn = weigh(truth > flagged)
    return Confusion(tp, fp, fn, remainder(weight.sum(), tp + fp + fn))
