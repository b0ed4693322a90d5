"""From the `cv` argument to pairs of training and held-out rows."""

import numbers
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import GroupShuffleSplit, StratifiedGroupKFold, StratifiedKFold, StratifiedShuffleSplit
from sklearn.utils import check_random_state

from .._errors import check_count, check_share
from .._inputs.labels import Task
from .._types import Array, Matrix

Fold = tuple[Array, Array]

DEFAULT_FOLDS = 5
_GROUP_SPLIT_TRIES = 20
# Of five folds of a time series, this keeps the last two.
_SMALL_FOLD = 0.75
_ENOUGH_OF_A_CLASS = 30


def is_splitter(cv: Any) -> bool:
    """Say whether `cv` is one of scikit-learn's splitter objects, or acts like one."""
    return hasattr(cv, "split") and not isinstance(cv, str)


def make_folds(
    cv: Any,
    X: Any,
    y: Any,
    task: Task,
    truth: Matrix,
    random_state: Any,
    split_params: dict[str, Any],
    groups: Array | None,
) -> list[Fold]:
    """Return the folds that can train a model. `split_params` are for a splitter object, and `groups` are numbered."""
    if cv is None:
        cv = DEFAULT_FOLDS
    n_rows = truth.shape[0]
    if isinstance(cv, numbers.Integral):
        check_count("cv, as a number of folds,", cv, 2)
        folds = _k_folds(int(cv), task, truth, groups, random_state)
    elif isinstance(cv, numbers.Real):
        check_share("cv, as the share of rows to hold out,", cv)
        folds = [_single_split(float(cv), task, truth, groups, random_state)]
    elif is_splitter(cv):
        folds = list(cv.split(X, y, **split_params))
    elif hasattr(cv, "__iter__") and not isinstance(cv, str):
        folds = [_as_fold(pair, n_rows) for pair in cv]
    else:
        raise ValueError(
            f"cv must be a number of folds, a share to hold out, a splitter or a list of index pairs; got {cv!r}. "
            "For a model that is already fitted, wrap it in sklearn.frozen.FrozenEstimator."
        )
    if groups is not None:
        _require_whole_groups(folds, groups, cv)
    return _trainable(folds, task, truth)


def without_small_folds(folds: list[Fold], task: Task, truth: Matrix) -> list[Fold]:
    """Leave out the folds whose model would see far fewer rows than the others, as at the start of a time series."""
    sizes = np.array([len(train) for train, _ in folds])
    # A fold that is small only because it holds out a large group is the one chance to tune on that group.
    uses_all_rows = np.array([len(train) + len(held_out) == truth.shape[0] for train, held_out in folds])
    is_large = sizes >= sizes.max() * np.where(uses_all_rows, 0.5, _SMALL_FOLD)
    largest_first = np.argsort(-sizes, kind="stable")
    return [folds[index] for index in with_enough_rows(is_large, largest_first, folds, task, truth)]


def with_enough_rows(is_chosen: Array, order: Array, folds: list[Fold], task: Task, truth: Matrix) -> list[int]:
    """Return the indices of the chosen folds.

    Others join them, in `order`, while too few rows are held out to tune a rule.
    """
    if is_chosen.all():
        return list(range(len(folds)))
    is_chosen = is_chosen.copy()
    counts = np.array([_count_classes(task, truth[held_out]) for _, held_out in folds])  # (folds, classes)
    counts = counts[:, counts.any(axis=0)]
    for index in order:
        kept = counts[is_chosen].sum(axis=0)
        if kept.size == 0:
            break
        has_every_class = kept.all()
        median_count = np.quantile(kept, 0.5, method="lower")
        if has_every_class and median_count >= _ENOUGH_OF_A_CLASS:
            break
        is_chosen[index] = True
    return np.flatnonzero(is_chosen).tolist()


def once_each(rows: Array | None, weight: Array | None) -> Array | None:
    """Weight pooled held-out rows so that, in a total, a row counts once however often it was held out."""
    if rows is None:
        return weight
    times = np.bincount(rows)[rows]
    if times.max() == 1:
        return weight
    if weight is None:
        return 1 / times
    return weight / times


def _count_classes(task: Task, truth: Matrix) -> Array:
    if task.kind == "multilabel":
        return np.asarray(truth.sum(axis=0)).ravel()
    return np.bincount(truth, minlength=len(task.classes))


def _k_folds(n_folds: int, task: Task, truth: Matrix, groups: Any, random_state: Any) -> list[Fold]:
    """Make stratified folds: as many as were asked for, or as the classes and groups allow."""
    if task.kind == "multilabel" and groups is None:
        return _folds_of(_iterative_stratification(truth, np.full(n_folds, 1 / n_folds), random_state), range(n_folds))
    strata = _strata(task, truth)
    n_folds = min(n_folds, np.bincount(strata).max())
    if groups is not None:
        n_folds = min(n_folds, len(np.unique(groups)))
    if n_folds < 2:
        raise ValueError(
            f"With n_samples={len(strata)} there are too few rows of each class, or too few groups, to hold "
            "any out. Collect more, or wrap a fitted model in FrozenEstimator."
        )
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    with warnings.catch_warnings():
        # Held-out scores are pooled, so a fold without the rare class does no harm.
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter(n_folds, shuffle=True, random_state=random_state).split(strata, strata, groups))


def _single_split(share: float, task: Task, truth: Matrix, groups: Any, random_state: Any) -> Fold:
    """Hold out a `share` of the rows, as nearly the same in every class as can be."""
    strata = _strata(task, truth)
    sizes = np.bincount(strata)

    def imbalance(fold: Fold) -> float:
        _, held_out = fold
        shares = np.bincount(strata[held_out], minlength=len(sizes)) / sizes
        return float(np.abs(shares - share).sum())

    if groups is not None:
        tries = GroupShuffleSplit(_GROUP_SPLIT_TRIES, test_size=share, random_state=random_state)
        return min(tries.split(strata, groups=groups), key=imbalance)

    fills_both_sides = sizes.min() * min(share, 1 - share) >= 1
    if task.kind != "multilabel" and fills_both_sides:
        splitter = StratifiedShuffleSplit(1, test_size=share, random_state=random_state)
        return next(splitter.split(strata, strata))

    # scikit-learn stratifies neither a label matrix nor a class with so few rows.
    labels = truth if task.kind == "multilabel" else strata[:, None] == np.arange(len(sizes))
    side = _iterative_stratification(labels, np.array([1 - share, share]), random_state)
    return np.flatnonzero(side == 0), np.flatnonzero(side == 1)


def _strata(task: Task, truth: Matrix) -> Array:
    """Number each row's class, or its rarest label, from 0 without gaps."""
    if task.kind == "multilabel":
        labels = sparse.csr_array(truth)
        rarest_last = np.argsort(-labels.sum(axis=0), kind="stable")
        rarity = labels[:, rarest_last].multiply(np.arange(1, labels.shape[1] + 1))
        truth = rarity.max(axis=1).toarray().ravel()
    codes = truth.astype(np.intp)
    numbers = np.cumsum(np.bincount(codes) > 0) - 1
    # Small integers sort several times faster, which the splitters do more than once.
    numbers = numbers.astype(np.min_scalar_type(numbers[-1]))
    return numbers[codes]


def _iterative_stratification(truth: Matrix, shares: Array, random_state: Any) -> Array:
    """Give each row a part, a label at a time (Sechidis, Tsoumakas and Vlahavas, 2011).

    Rare labels go first, each to the parts that lack it most.
    """
    labels = sparse.csc_array(truth)
    random = check_random_state(random_state)
    n_parts = len(shares)
    part = np.full(labels.shape[0], -1)
    sizes = np.zeros(n_parts)
    by_rarity = np.argsort(np.diff(labels.indptr), kind="stable")
    members = [labels.indices[labels.indptr[label] : labels.indptr[label + 1]] for label in by_rarity]

    # The last turn is for the rows that have no label.
    for rows in (*members, np.arange(len(part))):
        is_free = part[rows] < 0
        free = random.permutation(rows[is_free])
        if len(free) == 0:
            continue
        held = np.bincount(part[rows[~is_free]], minlength=n_parts)

        # Each part offers a place to every free row. Take those that leave it with the least of its share.
        label_fullness = (held[:, None] + np.arange(len(free))) / shares[:, None]  # (n_parts, n_free)
        row_fullness = np.repeat(sizes / shares, len(free))
        places = np.lexsort((row_fullness, label_fullness.ravel()))[: len(free)]
        part[free] = places // len(free)
        sizes += np.bincount(part[free], minlength=n_parts)
    return part


def _folds_of(part: Array, held_out: Any) -> list[Fold]:
    return [(np.flatnonzero(part != index), np.flatnonzero(part == index)) for index in held_out]


def _as_fold(pair: Any, n_rows: int) -> Fold:
    """Read a pair of lists of row indices, or of masks."""

    def positions(rows: Any) -> Array:
        if len(rows) == 0:
            return np.arange(0)
        return np.arange(n_rows)[np.asarray(rows)]

    try:
        train, held_out = pair
        return positions(train), positions(held_out)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv must be a list of (train, test) pairs of row indices below {n_rows}: {error}.") from error


def _require_whole_groups(folds: list[Fold], groups: Array, cv: Any) -> None:
    """Refuse splits on which the model has seen the groups that it scores."""
    if any(np.isin(groups[held_out], groups[train]).any() for train, held_out in folds):
        name = type(cv).__name__ if is_splitter(cv) else "cv"
        raise ValueError(
            f"{name} puts rows of one group on both sides, so the held-out scores would be too good. Pass a number "
            "as cv, or a splitter for groups such as GroupKFold."
        )


def _trainable(folds: list[Fold], task: Task, truth: Matrix) -> list[Fold]:
    """Leave out the folds that have a single class to learn from, such as the start of a time series."""
    usable = []
    for train, held_out in folds:
        if len(train) == 0 or len(held_out) == 0:
            continue
        if task.kind == "multilabel" or truth[train].min() < truth[train].max():
            usable.append((train, held_out))
    if not usable:
        raise ValueError(
            "cv gives no split with held-out rows and two classes to train on. Collect more rows of the rare "
            "class, or change cv. A generator of splits is used up by one fit, so pass a list."
        )
    return usable
