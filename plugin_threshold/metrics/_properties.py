"""What kind of metric one is. A metric may be any function, so each property is found by trying it on some counts."""

import warnings
from collections.abc import Sequence

import numpy as np

from .._counts.confusion import Confusion, confusion_of, flipped
from .._inputs.labels import UNDECIDED, Task
from .._types import Array
from ._averaged_metric import AveragedMetric
from ._base import BaseMetric
from ._expression import operations_in

# Three sets (columns) of tp, fp, fn, tn, and undecided positives and negatives. No two simple metrics agree on them.
_UNEVEN_COUNTS = np.array([[7.0, 2, 310], [3, 11, 47], [2, 5, 130], [19, 13, 1700], [5, 3, 23], [11, 17, 61]])

# Some extreme predictions. The classes are of equal size, so a term that only counts the flags cancels out.
_EXTREMES = {
    "right": (20, 0, 0, 20),
    "wrong": (0, 20, 20, 0),
    "mostly right": (19, 1, 1, 19),
    "mostly wrong": (1, 19, 19, 1),
    "everybody": (20, 20, 0, 0),
    "nobody": (0, 0, 20, 20),
    "one positive": (1, 0, 19, 20),
    "all but one negative": (20, 19, 0, 1),
}
_EXTREME_COUNTS = np.array(list(_EXTREMES.values()), dtype=np.float64).T
_TRIVIAL = {
    "everybody": "flagging every row",
    "nobody": "flagging no row",
    "one positive": "flagging only the surest row",
    "all but one negative": "flagging all rows but the surest negative",
}
_MOST_CLASSES_TRIED = 20
# A grid of true positive and true negative rates.
_TPR, _TNR = (rates.ravel() for rates in np.meshgrid(np.linspace(0.05, 0.95, 7), np.linspace(0.1, 0.9, 7)))


# What a metric depends on.


def is_total(metric: AveragedMetric) -> bool:
    """Say whether a metric of the counts changes with the number of rows, as a cost does and a rate does not."""
    if metric.is_black_box or metric.average == "instance":
        return False
    counts = _uneven_counts(metric)
    once, twice = metric.base._values(confusion_of(np.outer(counts, [1, 2]))).value
    return not np.isclose(once, twice, rtol=1e-9, atol=0, equal_nan=True)


def growth(metric: AveragedMetric, weight: float) -> float:
    """Find by how much a metric's values grow when every row has this weight."""
    if metric.average == "instance" or not 0 < weight < np.inf:
        return 1.0
    if metric.is_black_box:
        return min(1.0, weight) ** 2
    if not is_total(metric):
        return 1.0

    def size_at(factor: float) -> float:
        value, undefined = metric.of_counts(Confusion(*(factor * _EXTREME_COUNTS)))
        distance = np.abs(value - metric.base._affine().shift)
        return float(distance.max(where=np.isfinite(value) & ~undefined, initial=0.0))

    unweighted = size_at(1.0)
    if not unweighted:
        return 1.0
    return min(size_at(weight) / unweighted, max(1.0, weight) ** 4)


def treats_classes_alike(metric: AveragedMetric) -> bool:
    """Say whether it makes no difference which of two classes is the positive one."""
    # A scorer and a cost matrix name their classes themselves.
    if metric.task.kind != "binary" or metric.base._style == "scorer":
        return True
    if metric.is_black_box:
        return False
    if metric.name == "mean_cost":
        return True
    counts = confusion_of(_uneven_counts(metric))
    return bool(np.isclose(metric.of_counts(counts).value, metric.of_counts(flipped(counts)).value, atol=0))


def needs_one_class(metric: AveragedMetric, positive: bool) -> bool:
    """Say whether a metric stays the same when rows of the other class join this one's, or take the place of some."""
    if metric.is_black_box:
        return False
    # Three rows in ten are flagged, of either class.
    other = np.array([0.0, 1, 0.5])
    own = np.array([1.0, 1, 0.5])
    counts = Confusion(3 * other, 3 * own, 7 * other, 7 * own)
    value, undefined = metric.of_counts(flipped(counts) if positive else counts)
    return not undefined.any() and bool(np.isclose(value[1:], value[0]).any())


def needs_no_labels(metric: AveragedMetric) -> bool:
    """Say whether a metric depends only on the decisions, as the flag rate does."""
    counts = _uneven_counts(metric)
    # As many rows get each decision, but a tenth of them are positive.
    relabelled = np.outer(counts.reshape(-1, 2).sum(axis=1), [0.1, 0.9]).ravel()
    first, second = metric.of_counts(confusion_of(np.column_stack([counts, relabelled]))).value
    return bool(np.isclose(first, second, rtol=1e-9, atol=0))


def needs_only_flagged_rows(metric: AveragedMetric) -> bool:
    """Say whether a metric stays the same whatever the rows that are not flagged, as precision does."""
    # A total is for some number of rows, and that is unknown too.
    if metric.is_black_box or is_total(metric):
        return False
    counts = np.outer(_uneven_counts(metric), [1, 1])
    counts[2:, 1] = _UNEVEN_COUNTS[2 : len(counts), 2]
    first, second = metric.of_counts(confusion_of(counts)).value
    return bool(np.isclose(first, second, rtol=1e-9, atol=0))


def trials_of(metric: AveragedMetric, n_counts: int) -> Array | None:
    """Mark which of the four or six counts make up the denominator, if the metric is a proportion of them."""
    # A single row gives a proportion of 1 or 0 if it is a trial, and else 0 / 0.
    value, undefined = metric.of_counts(confusion_of(np.eye(n_counts)))
    is_trial = ~undefined
    if not is_trial.any():
        return None
    is_hit = is_trial & (value == 1)
    counts = _UNEVEN_COUNTS[:n_counts]
    proportion = is_hit @ counts / (is_trial @ counts)
    if np.allclose(metric.of_counts(confusion_of(counts)).value, proportion):
        return is_trial
    return None


def is_ratio_of(metric: BaseMetric, numerator: str, denominator: str) -> bool:
    """Say whether a metric is one count divided by another, such as "tp" by "ap"."""
    counts = Confusion(*_UNEVEN_COUNTS[:4])
    ratio = getattr(counts, numerator) / getattr(counts, denominator)
    return bool(np.allclose(metric._values(counts).value, ratio, rtol=1e-12))


# Where its optimum is.


def extreme_utilities(metric: AveragedMetric) -> dict[str, float]:
    """Evaluate the signed metric on some extreme predictions. It is NaN where it is undefined or cannot be had."""
    if metric.of_matrix is not None and metric.of_matrix.costs is None:  # a kappa
        return dict.fromkeys(_EXTREMES, 0.0) | {"right": 1.0}
    utilities = _utilities(metric, Confusion(*_EXTREME_COUNTS))
    return dict(zip(_EXTREMES, utilities.tolist(), strict=True))


def lead_of_right_over_wrong(extremes: dict[str, float]) -> float:
    """Find how much better right predictions are rated than wrong ones, given the `extreme_utilities`."""
    lead = extremes["right"] - extremes["wrong"]
    if np.isnan(lead):
        return extremes["mostly right"] - extremes["mostly wrong"]
    return lead


def rises_with_accuracy(metric: BaseMetric) -> bool | None:
    """Say whether a formula is higher for mostly right predictions than for mostly wrong ones. None for a tie."""
    counts = np.column_stack([_EXTREMES["mostly right"], _EXTREMES["mostly wrong"]]).astype(np.float64)
    right, wrong = metric._values(Confusion(*counts)).value
    if not abs(right - wrong) > 1e-9 * abs(right):
        return None
    return bool(right > wrong)


def trivial_optimum(metric: AveragedMetric, extremes: dict[str, float]) -> str | None:
    """Say how to reach the metric's best value without a model, if that is possible."""
    if metric.task.undecided is not None and _is_best_undecided(metric):
        return "leaving all rows but the surest undecided"
    if metric.task.kind == "multiclass":
        return _best_single_class(metric)
    suspects = [name for name in _TRIVIAL if extremes[name] >= extremes["right"]]
    # What is best for even classes may not be for others, as when twice as many flags as positives are wanted.
    for n_negatives in (20, 80):
        if suspects:
            suspects = _unbeaten(metric, suspects, n_negatives)
    return _TRIVIAL[suspects[0]] if suspects else None


def never_gain_by_abstaining(metrics: Sequence[AveragedMetric]) -> bool:
    """Say whether giving the undecided rows some fixed decision would do no harm to any of these metrics."""
    task = metrics[0].task
    truth = _rows_of_each_class(task, 40)
    random = np.random.default_rng(0)
    wrong = (truth.astype(np.intp) + 1) % len(task.classes)
    decided = np.choose(random.choice(3, len(truth), p=[0.5, 0.2, 0.3]), [truth, wrong, UNDECIDED])

    def does_no_harm(instead: Array | int) -> bool:
        # A gain on the rows of one class must not hide a loss on another's.
        for is_of_side in (truth == 0, truth != 0):
            changed = np.where(is_of_side & (decided == UNDECIDED), instead, decided)
            if not all(
                _utility_of_rows(metric, truth, changed) >= _utility_of_rows(metric, truth, decided) - 1e-12
                for metric in metrics
            ):
                return False
        return True

    if task.kind == "multiclass":
        return does_no_harm(wrong)
    return does_no_harm(0) or does_no_harm(1)


# Its shape, as a function of the true positive and true negative rates.


def is_linear_fractional(metric: AveragedMetric) -> bool:
    """Say whether the metric is one linear function of the counts, divided by another that keeps its sign."""
    term = metric.base._term()
    if term is None or not operations_in(term) <= {"+", "-", "*", "/", "neg"}:
        return False
    values = _at_rates(metric, _TPR, _TNR)
    if not np.isfinite(values).all():
        return False

    # If value = A / B, then A - value * B = 0 at every point, which is linear in their six coefficients.
    values = (values - values.mean()) / (np.ptp(values) or 1.0)
    terms = np.column_stack([np.ones_like(_TPR), _TPR, _TNR])
    _, singular_values, solutions = np.linalg.svd(np.hstack([terms, values[:, None] * terms]), full_matrices=False)
    has_solution = singular_values[-1] < 1e-9

    denominator = solutions[-1, 3:]
    at_corners = np.array([[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]]) @ denominator
    keeps_its_sign = at_corners.min() > -1e-9 or at_corners.max() < 1e-9
    return bool(has_solution and keeps_its_sign)


def is_bounded_ratio(metric: AveragedMetric) -> bool:
    """Say whether the metric is linear-fractional and has no pole, as tp / fp has where fp is 0."""
    if not is_linear_fractional(metric):
        return False
    corner_tpr, corner_tnr = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]).clip(1e-9, 1 - 1e-9)
    near_corners = _at_rates(metric, corner_tpr, corner_tnr).max()
    inside = np.abs(_at_rates(metric, _TPR, _TNR)).max()
    # Near a pole, the value dwarfs all those inside the square.
    return bool(near_corners <= 1e4 * inside)


def is_kinked(metric: AveragedMetric) -> bool:
    """Say whether the metric has a minimum, a maximum or an absolute value in it."""
    return bool(operations_in(metric.base._term()) & {"min", "max", "abs"})


def is_concave(metric: AveragedMetric) -> bool:
    """Say whether the signed metric midway between any two points of a grid is at least the mean of theirs."""
    ends = _at_rates(metric, _TPR, _TNR)
    middles = _at_rates(metric, (_TPR + _TPR[:, None]) / 2, (_TNR + _TNR[:, None]) / 2)
    chords = (ends + ends[:, None]) / 2
    return bool(np.isfinite(ends).all() and (middles >= chords - 1e-9 * np.ptp(ends)).all())


def is_same_shape(metric: AveragedMetric, other: AveragedMetric) -> bool:
    """Say whether two signed metrics differ only by a positive factor and an added constant."""
    ours = _at_rates(metric, _TPR, _TNR)
    theirs = _at_rates(other, _TPR, _TNR)
    varies = np.isfinite(ours).all() and np.ptp(ours) > 0
    return bool(varies and np.corrcoef(ours, theirs)[0, 1] > 1 - 1e-12)


def call_on_rows(metric: AveragedMetric, truth: Array, decided: Array) -> float:
    """Evaluate the metric on some invented rows. It is NaN where it cannot be had."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return metric.of_decisions(truth, decided)
    except Exception:  # It may need the real rows. A real fault shows again on those.
        return np.nan


def _utility_of_rows(metric: AveragedMetric, truth: Array, decided: Array) -> float:
    return metric.sign * call_on_rows(metric, truth, decided)


def _uneven_counts(metric: AveragedMetric) -> Array:
    return _UNEVEN_COUNTS[: 4 if metric.task.undecided is None else 6, 0]


def _at_rates(metric: AveragedMetric, tpr: Array, tnr: Array) -> Array:
    return _utilities(metric, Confusion(230 * tpr, 770 * (1 - tnr), 230 * (1 - tpr), 770 * tnr))


def _utilities(metric: AveragedMetric, counts: Confusion) -> Array:
    """Evaluate the signed metric on each of some confusion matrices. It is NaN where it has no value."""
    if metric.is_black_box:
        matrices = np.round(np.column_stack([*counts])).astype(int)
        return np.array([_call_on_counts(metric, matrix) for matrix in matrices])
    value, undefined = metric.of_counts(counts)
    return np.where(undefined, np.nan, metric.sign * value)


def rows_with_counts(counts: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Make labels and decisions that have these counts of tp, fp, fn and tn."""
    # In sorted order, all the flags would form one run, which a metric of events takes for one flag.
    outcomes = random.permutation(np.repeat(np.arange(4), counts))
    truth = np.array([True, False, True, False])[outcomes]
    decided = np.array([True, True, False, False])[outcomes]
    return truth, decided


def _call_on_counts(metric: AveragedMetric, counts: Array) -> float:
    """Call a function of labels on rows that have these four counts."""
    truth, decided = rows_with_counts(counts, np.random.default_rng(0))
    if metric.task.kind == "multilabel":
        truth = np.tile(truth[:, None], len(metric.task.classes))
        decided = np.tile(decided[:, None], len(metric.task.classes))
    elif metric.task.kind == "multiclass":
        truth = truth.astype(int)
        decided = decided.astype(int)
    return _utility_of_rows(metric, truth, decided)


def _rows_of_each_class(task: Task, n_rows: int) -> Array:
    """Make encoded labels, with so many rows of each class."""
    classes = np.tile(np.arange(len(task.classes)), n_rows)
    return classes == 1 if task.kind == "binary" else classes


def _is_best_undecided(metric: AveragedMetric) -> bool:
    """Say whether deciding one row of each class is as good as deciding all of them rightly."""
    truth = _rows_of_each_class(metric.task, 20)
    right = truth.astype(np.intp)
    only_surest = np.where(np.arange(len(truth)) < len(metric.task.classes), right, UNDECIDED)
    return _utility_of_rows(metric, truth, only_surest) >= _utility_of_rows(metric, truth, right) - 1e-12


def _best_single_class(metric: AveragedMetric) -> str | None:
    """Name any one of several classes that is as good for every row as the right class."""
    truth = _rows_of_each_class(metric.task, 2)
    right = _utility_of_rows(metric, truth, truth)
    # A function that needs the real rows may give one value for all others.
    if not _utility_of_rows(metric, truth, np.roll(truth, 1)) < right:
        return None
    for index, label in enumerate(metric.task.classes[:_MOST_CLASSES_TRIED].tolist()):
        if _utility_of_rows(metric, truth, np.full_like(truth, index)) >= right:
            return f"giving every row the class {label!r}"
    return None


def _unbeaten(metric: AveragedMetric, suspects: list[str], n_negatives: int) -> list[str]:
    """Keep the trivial predictions that no others beat, on 20 positives and so many negatives."""
    tp_and_fp = {
        "everybody": (20, n_negatives),
        "nobody": (0, 0),
        "one positive": (1, 0),
        "all but one negative": (20, n_negatives - 1),
    }
    steps = np.linspace(0, 1, 6 if metric.is_black_box else 81)
    others = [(20 * recall, n_negatives * fpr) for recall in steps for fpr in steps]
    tp, fp = np.array([*(tp_and_fp[name] for name in suspects), *others], dtype=np.float64).T
    utilities = _utilities(metric, Confusion(tp, fp, 20 - tp, n_negatives - fp))

    defined = utilities[~np.isnan(utilities)]
    # A function that needs the real rows may give one value for all others.
    if len(defined) == 0 or (metric.is_black_box and defined.min() == defined.max()):
        return []
    return [name for name, utility in zip(suspects, utilities, strict=False) if utility >= defined.max() - 1e-9]
