"""Rows that the sample might have had. An outcome that was not seen is not certain to be absent.

In half of the bootstrap's draws, each cell of the confusion matrix gets one more row. For a single count that gives the
mid-p interval (Lancaster, 1961). Such a pseudo-row goes where a row would matter most: to a rare label, to a costly
error, or among the heavy rows.
"""

import copy
import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._counts.confusion import Confusion, confusion_of, remainder
from .._counts.outcomes import count_sample
from .._inputs.labels import UNDECIDED
from .._inputs.sample import Sample
from .._types import Array, Matrix, Numbers
from ..metrics._averaged_metric import AveragedMetric
from .jackknife import undefined_parts

_CHANCE = 0.5
# That chance, split by the decisions of two rules. Most of it goes to rows on which they disagree, or two rules that
# happen to agree on the sample would be certain to.
_BY_BOTH_DECISIONS = _CHANCE * np.array([[0.2, 0.8], [0.8, 0.2]])
# With fewer places where the class changes from one score to the next, the classes' weights cannot be compared.
_FEWEST_SWITCHES = 3
# So many rows of one weight are taken for a stratum, whose outcomes may be unlike those of other rows.
_FEWEST_IN_A_STRATUM = 5


class PseudoRows:
    """The pseudo-rows of each draw. They are the same for any decisions, so that two rules' draws are paired.

    In each method, `which` picks some draws, and `as_rival` is for the rule that another is compared with.
    """

    def __init__(self, sample: Sample, n_draws: int, random: np.random.Generator) -> None:
        self.sample = sample
        # The axes are the class, the rule's decision, the rival's decision, and the draw.
        self._decided = _draw_rows(_BY_BOTH_DECISIONS[:, :, None], (2, 2, 2, n_draws), random)
        self._undecided = _draw_rows(_CHANCE, (2, n_draws), random)
        self._seed = int(random.integers(2**32))
        self._n_draws = n_draws

    def in_each_part(self, decided: Matrix, which: slice, *, as_rival: bool = False) -> Confusion:
        """Count pseudo-rows for parts that are judged on their own, in a shape that fits (n_draws, n_parts)."""
        weights = self._weights(decided)
        # Each part starts at another draw, since segments that are compared must be independent.
        draws = (np.arange(self._n_draws)[which, None] + np.arange(weights.shape[-1])) % self._n_draws
        return self._as_counts(self._masses(as_rival)[:, :, draws] * weights[:, :, None, :])

    def in_one_part(self, metric: AveragedMetric, decided: Matrix, which: slice, *, as_rival: bool) -> Confusion:
        """Count pseudo-rows for an average over parts, in shape (n_draws, n_parts).

        Each draw puts them in one part. A set for every part would add a bias that does not shrink with more parts.
        """
        counts = count_sample(self.sample, decided)
        sizes = np.atleast_1d(counts.n)
        chances = self._rarity(metric, counts) if metric.is_mean_of_parts else sizes
        part = self._choose(chances, which)
        weights = self._weights(decided).take(part, axis=-1, mode="clip")
        pseudo_counts = self._as_counts(self._masses(as_rival)[:, :, which] * weights)
        is_chosen = part[:, None] == np.arange(len(sizes))
        return pseudo_counts._map(lambda count: count[:, None] * is_chosen)

    def of_classes(
        self, metric: AveragedMetric, decided: Array, which: slice, *, as_rival: bool
    ) -> tuple[Confusion, Array]:
        """Make a right, a wrong and any undecided pseudo-row of one of several classes.

        Give each class's counts against the rest (n_draws, n_classes), and the rows' total cost (n_draws,).
        """
        classes = np.arange(len(self.sample.task.classes))
        costs = np.zeros((len(classes), len(classes)))
        if metric.of_matrix is not None:
            costs = metric.of_matrix.costs_for(len(classes))

        # Choose the true class, and the one that it is taken for.
        chances = 1 - np.eye(len(classes))
        if metric.is_mean_of_parts:
            chances *= self._rarity(metric, count_sample(self.sample, decided))[:, None]
        elif metric.of_matrix is not None and metric.of_matrix.costs is not None:
            chances *= np.abs(costs - costs.diagonal()[:, None]) + np.finfo(np.float64).tiny
        true, other = np.divmod(self._choose(chances.ravel(), which), len(classes))

        # The row is a positive of its class, so the decision "no" is the wrong one.
        wrong, right, undecided = self._masses(as_rival)[1, :, which] * self._weight_of_classes[true]
        n_rows = self._rows_per_unit[true]
        most_rows = self._most_rows_per_decision(decided)
        right = right * n_rows
        wrong = wrong * np.minimum(n_rows, most_rows[other])
        undecided = undecided * np.minimum(n_rows, most_rows[UNDECIDED])
        total_cost = right * costs[true, true] + wrong * costs[true, other]

        is_true = true[:, None] == classes
        tp = right[:, None] * is_true
        fp = wrong[:, None] * (other[:, None] == classes)
        fn = wrong[:, None] * is_true
        tn = remainder((right + wrong)[:, None], tp + fp + fn)
        if self.sample.task.undecided is None:
            return Confusion(tp, fp, fn, tn), total_cost
        return confusion_of([tp, fp, fn, tn, undecided[:, None] * is_true, undecided[:, None] * ~is_true]), total_cost

    def of_instances(self, which: slice, *, as_rival: bool) -> tuple[Confusion, Array]:
        """Make a right and a wrong pseudo-row of a label matrix. Give their counts (2,) and weights (n_draws, 2)."""
        n_labels = len(self.sample.task.classes)
        # Each has one label. The wrong row is given another.
        counts = Confusion(*np.array([[1.0, 0, 0, n_labels - 1], [0, 1, 1, max(n_labels - 2, 0)]]).T)
        wrong, right, _ = self._masses(as_rival)[1, :, which]  # as for a positive
        instances_per_unit = _mean_size(self._units[self.sample.instance_starts()])
        return counts, np.column_stack([right, wrong]) * (self._weight_of_row * instances_per_unit)

    def none(self) -> "PseudoRows":
        """Make a copy that has no rows in any draw."""
        empty = copy.copy(self)
        empty._decided = np.zeros_like(self._decided)
        empty._undecided = np.zeros_like(self._undecided)
        return empty

    def _masses(self, as_rival: bool) -> Array:
        """Give the numbers of pseudo-rows by class, by decision (no, yes, undecided), and by draw."""
        decided = self._decided.sum(axis=1 if as_rival else 2)
        undecided = self._undecided * (self.sample.task.undecided is not None)
        return np.concatenate([decided, undecided[:, None]], axis=1)

    def _as_counts(self, weights: Array) -> Confusion:
        """Name the cells of an array whose first axes are the class and the decision."""
        (tn, fp, un), (fn, tp, up) = weights
        if self.sample.task.undecided is None:
            return Confusion(tp, fp, fn, tn)
        return confusion_of([tp, fp, fn, tn, up, un])

    def _choose(self, chances: Array, which: slice) -> Array:
        """Choose an index for each draw, in proportion to `chances`."""
        return np.random.default_rng(self._seed).choice(len(chances), self._n_draws, p=chances / chances.sum())[which]

    def _rarity(self, metric: AveragedMetric, counts: Confusion) -> Array:
        """Say how much one more row would matter to each part of an average."""
        # A part that has no value is allowed any, and needs no pseudo-rows.
        has_value = (counts.n > 0) & ~undefined_parts(metric, counts)
        takes_rows = has_value if has_value.any() else counts.n > 0
        return takes_rows / (counts.ap + self.sample.weights().mean())

    def _weights(self, decided: Matrix) -> Array:
        """Give the weight of a pseudo-row by class, by decision and by part. The last axis may have length 1."""
        sample = self.sample
        most_rows = self._most_rows_per_decision(decided)
        if sample.task.kind == "multiclass":
            # A class is judged against the rest, and "no" stands for any other class.
            most_rows = np.stack(np.broadcast_arrays(np.inf, most_rows[:UNDECIDED], most_rows[UNDECIDED]))
            of_the_rest = self._weight_of_row * np.minimum(_mean_size(self._units), most_rows)
            return np.array([of_the_rest, self._weight_of_classes * np.minimum(self._rows_per_unit, most_rows)])
        n_rows = np.minimum(self._rows_per_unit[:, None], most_rows)[:, :, None]
        if sample.task.kind == "multilabel" or sample.weight is None:
            n_segments = 1 if sample.task.segments is None else len(sample.task.segments)
            return n_rows * np.full(n_segments, self._weight_of_row)
        return n_rows * self._row_weights_of_two_classes(decided)

    def _most_rows_per_decision(self, decided: Matrix) -> Array:
        """Say how many rows of one group could get each decision: no and yes, or each class, and last undecided.

        A rule that flags a few pixels of every image does not flag all of the next one. So it is the most that any
        group has, or as many as a group has of the rarest class.
        """
        n_decisions = len(self._rows_per_unit) + 1
        if not self._has_groups:
            return np.ones(n_decisions)
        if self.sample.task.kind == "multilabel":
            most_flagged = np.bincount(self._unit_and_label(decided)).max(initial=0)
            most = np.array([np.inf, most_flagged, 0])
        else:
            codes = decided.astype(np.intp) % n_decisions
            most = self._count_in_units(codes, n_decisions).max(axis=0)
        return np.maximum(most, self._rows_per_unit.min())

    def _row_weights_of_two_classes(self, decided: Array) -> Array:
        """Give the weight that a row would have, by class, by decision and by segment."""
        sample = self.sample
        weight = sample.weights()
        true_class = sample.truth.astype(np.intp)
        decision = np.where(decided == UNDECIDED, 2, decided)
        segment = np.zeros(len(sample), np.intp) if sample.segments is None else sample.segments
        n_segments = 1 if sample.task.segments is None else len(sample.task.segments)
        of_own_class = _heavy_weight_in(weight, (true_class, decision, segment), (2, 3, n_segments))

        # Any row with that decision could have been of this class, and would then have this class's weight.
        class_factors = np.array([1.0, self._class_ratio])
        as_negatives = weight / class_factors[true_class]
        with_decision = _heavy_weight_in(as_negatives, (decision, segment), (3, n_segments))
        in_segment = _heavy_weight_in(as_negatives, (segment,), (n_segments,))
        of_any_class = np.where(with_decision > 0, with_decision, in_segment)
        return np.maximum(of_own_class, class_factors[:, None, None] * of_any_class)

    def _count_in_units(self, codes: Array, n_codes: int) -> Array:
        """Count the rows that have each code in each group, in shape (n_groups, n_codes)."""
        n_units = self._units.max() + 1
        return np.bincount(self._units * n_codes + codes, minlength=n_units * n_codes).reshape(n_units, n_codes)

    def _unit_and_label(self, marked: Matrix) -> Array:
        """Give each marked cell of a label matrix one number for its group and its label."""
        rows, labels = marked.nonzero()
        return self._units[rows] * len(self.sample.task.classes) + labels

    @cached_property
    def _units(self) -> Array:
        return self.sample.units()

    @cached_property
    def _has_groups(self) -> bool:
        """Whether some rows belong together, as a group or as repeats of one example."""
        return bool(self._units.max() + 1 < len(self.sample))

    @cached_property
    def _rows_per_unit(self) -> Array:
        """How many rows of each class a group has if it has any. They may all share one outcome.

        For a label matrix, the classes are a label's negatives and its positives.
        """
        sample = self.sample
        is_matrix = sample.task.kind == "multilabel"
        n_classes = 2 if is_matrix else len(sample.task.classes)
        if not self._has_groups:
            return np.ones(n_classes)
        if is_matrix:
            return np.array([_mean_size(self._units), _mean_size(self._unit_and_label(sample.truth))])
        counts = self._count_in_units(sample.truth, n_classes)
        return counts.sum(axis=0).clip(1) / np.count_nonzero(counts, axis=0).clip(1)

    @cached_property
    def _weight_of_row(self) -> float:
        return 1.0 if self.sample.weight is None else _heavy_weight(self.sample.weight)

    @cached_property
    def _weight_of_classes(self) -> Array:
        """The weight of a pseudo-row of each of several classes, which may each have a weight of their own."""
        sample = self.sample
        weights = np.full(len(sample.task.classes), self._weight_of_row)
        if sample.weight is not None and not sample.has_amounts():
            weights[sample.truth] = sample.weight
        return weights

    @cached_property
    def _class_ratio(self) -> float:
        """How many times as heavy a positive is as a negative of the same score.

        Positives are lighter where negatives were downsampled, but only look so where high scores were oversampled.
        Neighbours in the order of the scores tell the two apart.
        """
        sample = self.sample
        order = np.lexsort((np.random.default_rng(self._seed).random(len(sample)), sample.scores))
        truth = sample.truth[order]
        log_weight = np.log(sample.weights()[order])
        switches = np.flatnonzero(truth[1:] != truth[:-1])
        if len(switches) < _FEWEST_SWITCHES:
            return 1.0
        steps = np.diff(log_weight)[switches]
        among_neighbours = np.median(np.where(truth[switches], -steps, steps))

        # Few neighbours are noisy, so they only say how much of the overall difference is due to the class.
        overall = log_weight[truth].mean() - log_weight[~truth].mean()
        return float(np.exp(np.clip(among_neighbours, min(overall, 0), max(overall, 0))))


def swap_labels(sample: Sample, random: np.random.Generator) -> Sample:
    """Let a few rows trade labels, which gives a function of labels the errors that pseudo-rows give the counts."""
    n_swaps = round(float(_draw_rows(_CHANCE, (), random)))
    if n_swaps == 0:
        return sample
    # Rows of one class would trade nothing.
    classes = sample.truth if sample.truth.ndim == 1 else np.arange(len(sample))
    labels_from = np.arange(len(sample))
    for row in random.integers(len(sample), size=n_swaps):
        others = np.flatnonzero(classes != classes[row])
        if len(others):
            pair = np.array([row, random.choice(others)])
            labels_from[pair] = labels_from[pair[::-1]]
    # A class's weight goes with its label.
    swapped = sample.take(labels_from)
    return replace(sample, truth=swapped.truth, weight=swapped.weight)


def _draw_rows(chance: Numbers, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Draw rows that are there with some chance. One that is gets a random weight, as the real rows do."""
    return (random.random(shape) < chance) * random.exponential(size=shape)


def _heavy_weight(weight: Array) -> float:
    """Give the weight of a row in which an outcome could hide: a typical heavy row, or one of the heaviest stratum."""
    return _heavy_weight_in(weight, (np.zeros(len(weight), np.intp),), (1,)).item()


def _heavy_weight_in(weight: Array, indices: tuple[Array, ...], shape: tuple[int, ...]) -> Array:
    """Do the same in each place of an array, given each row's indices there. A place with no rows gets 0."""
    place = np.ravel_multi_index(indices, shape)

    # The mean that counts each row by its own weight.
    share = weight / weight.max()  # so that the products cannot overflow
    totals = np.bincount(place, share, math.prod(shape))
    heavy = np.bincount(place, share * weight, len(totals)) / np.where(totals > 0, totals, 1.0)

    # A few heavy rows among many light ones hardly move that mean.
    _, level, n_rows = np.unique(weight, return_inverse=True, return_counts=True)
    is_in_stratum = n_rows[level] >= _FEWEST_IN_A_STRATUM
    np.maximum.at(heavy, place[is_in_stratum], weight[is_in_stratum])
    return heavy.reshape(shape)


def _mean_size(units: Array) -> float:
    """Count the rows of an average group or example, given the unit of each row."""
    return max(len(units), 1) / max(len(np.unique(units)), 1)
