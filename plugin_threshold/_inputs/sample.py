"""Labels, scores and weights that are known to belong together."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._errors import listed, plural, warn
from .._types import Array, Matrix
from .arrays import dense, narrow_type, read_weights
from .labels import Labels, Task, number_labels, read_groups, read_vector
from .names import class_key
from .scores import choose_difference, read_columns, task_scores


class Layout(NamedTuple):
    """How the user's arrays are laid out. The user gives the first two fields, and `flatten` finds the rest."""

    label_axis: int | None = None
    batches: bool = False
    has_cells: bool = False
    score_type: str | None = None

    def on(self, task: Task) -> Task:
        """Note the layout in a task."""
        return replace(task, has_cells=self.has_cells, label_axis=self.label_axis, score_type=self.score_type)


class Inputs(NamedTuple):
    """The user's arguments that have an entry for each row, as they were given, and their layout.

    `by` is numbered already. `instances` come from `flatten`.
    """

    y_true: Any
    y_score: Any
    sample_weight: Any = None
    groups: Any = None
    segments: Any = None
    by: Array | None = None
    instances: Array | None = None
    layout: Layout = Layout()

    def by_name(self) -> dict[str, Any]:
        """Give all that has an entry for each row."""
        return {name: values for name, values in self._asdict().items() if name != "layout"}


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a threshold is tuned or judged on. Every weight is positive.

    `truth` is encoded as by `Task.encode`. For two classes `scores` is the positive class's score.
    `row_ids` tells which rows are the same example, held out more than once, and `groups` which belong together.
    `metric_params` are further arguments of a user's scorer. `segments` index those of the task.
    `unknown` is a CSR array of the cells whose label is not known. `by` numbers each row's subgroup.

    Where the user's rows had cells, each cell is a row here, and a run of equal `instances` is a row of the user's.
    `has_missed` says that some scores of two classes are infinite, which marks a row that is never flagged.
    """

    task: Task
    truth: Matrix
    scores: Matrix
    weight: Array | None = None
    row_ids: Array | None = None
    metric_params: dict[str, Any] = field(default_factory=dict)
    groups: Array | None = None
    segments: Array | None = None
    unknown: Matrix | None = None
    by: Array | None = None
    instances: Array | None = None
    has_missed: bool = False

    def __len__(self) -> int:
        return int(self.truth.shape[0])

    def weights(self) -> Array:
        """Give the weight of each row, which is 1 where there are no weights."""
        return np.ones(len(self)) if self.weight is None else self.weight

    def instance_starts(self) -> Array:
        """Find the first row of each instance. Without cells, a row of a label matrix is one, and so is a vector."""
        if self.instances is None:
            return np.arange(len(self) if self.truth.ndim == 2 else 1)
        return np.append(0, np.flatnonzero(self.instances[1:] != self.instances[:-1]) + 1)

    def instance_weight(self) -> Array | None:
        """Give the weight of each instance, which all its cells share."""
        return None if self.weight is None else self.weight[self.instance_starts()]

    def count_instances(self) -> int:
        """Count the rows that the user gave."""
        return len(self) if self.instances is None else len(self.instance_starts())

    def scored(self) -> "Sample":
        """Take the rows that the model did not miss."""
        if not self.has_missed:
            return self
        return replace(self.take(np.flatnonzero(np.isfinite(self.scores))), has_missed=False)

    def units(self) -> Array:
        """Number each row by the independent unit that it is part of: its group, or else its example."""
        ids = self.row_ids if self.groups is None else self.groups
        if ids is None:
            return np.arange(len(self))
        return number_labels(ids, "groups")[1]

    def has_amounts(self) -> bool:
        """Say whether a row has a number of its own: a weight unlike others' in its class, or a metric's argument."""
        for values in self.metric_params.values():
            if length_of(values) == len(self) and (np.asarray(values) != np.asarray(values)[0]).any():
                return True
        if self.weight is None:
            return False
        classes = self.truth if self.truth.ndim == 1 else np.zeros(len(self))
        return any(np.ptp(self.weight[classes == each]) > 0 for each in np.unique(classes))

    def upright(self, direction: str) -> "Sample":
        """Return the sample with scores in which higher means yes."""
        if direction == "higher":
            return self
        return replace(self, scores=-self.scores)

    def take(self, rows: Array) -> "Sample":
        """Return the sample at some row indices."""
        return replace(
            self,
            truth=self.truth[rows],
            scores=self.scores[rows],
            weight=None if self.weight is None else self.weight[rows],
            row_ids=None if self.row_ids is None else self.row_ids[rows],
            metric_params=take_params(self.metric_params, rows, len(self)),
            groups=None if self.groups is None else self.groups[rows],
            segments=None if self.segments is None else self.segments[rows],
            unknown=None if self.unknown is None else self.unknown[rows],
            by=None if self.by is None else self.by[rows],
            instances=None if self.instances is None else self.instances[rows],
        )


def make_sample(
    labels: Labels,
    scores: Matrix,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    segments: Array | None = None,
    metric_params: dict[str, Any] | None = None,
    row_ids: Array | None = None,
    by: Array | None = None,
    instances: Array | None = None,
    has_missed: bool = False,
) -> Sample:
    """Pair labels with checked scores and encoded segments. Check the weights, and keep only the rows that count."""
    truth = labels.truth
    require_same_length(y_true=truth, y_score=scores)
    n_rows = truth.shape[0]
    require_same_length(y_true=truth, by=by)
    # The cells of one row belong together.
    groups = instances if groups is None else read_groups(groups, n_rows)
    weight = read_weights(sample_weight, n_rows)

    # The labels take the layout of the scores.
    if sparse.issparse(scores) and not sparse.issparse(truth):
        truth = sparse.csr_array(truth)
    elif not sparse.issparse(scores):
        truth = dense(truth)
    sample = Sample(labels.task, truth, scores, weight, row_ids, metric_params or {}, groups, segments, labels.unknown)
    sample = replace(sample, by=by, instances=instances, has_missed=has_missed)

    # A row counts if it has some weight, and some label that is known.
    counts = np.True_ if weight is None else weight > 0
    if labels.unknown is not None:
        n_unknown = np.diff(labels.unknown.indptr)
        counts = counts & (n_unknown < labels.unknown.shape[1])
    if not counts.all():
        sample = sample.take(np.flatnonzero(counts))
    return at_known_rate(sample)


def at_known_rate(sample: Sample) -> Sample:
    """Weight the two classes to the task's positive rate, if it has one. Their total weight stays."""
    rate = sample.task.positive_rate
    if rate is None:
        return sample
    return at_rate(sample, rate, sample.weights().sum())


def at_rate(sample: Sample, rate: float, total_weight: float) -> Sample:
    """Weight rows of two classes to stand for so many rows with this positive rate."""
    class_weights = np.bincount(sample.truth, sample.weight, minlength=2)
    if not class_weights.all():
        raise ValueError(
            f"The rows hold only one class, so they cannot have a positive rate of {rate:g}. Add rows of the other."
        )
    factors = total_weight * np.array([1 - rate, rate]) / class_weights
    return replace(sample, weight=sample.weights() * factors[sample.truth.astype(np.intp)])


def sample_to_tune(
    labels: Labels,
    y_score: Any,
    sample_weight: Any = None,
    *,
    segments: Any = None,
    direction: str = "higher",
    **by_row: Any,
) -> Sample:
    """Make the sample for a new rule. Its rows settle how two columns of scores are read, and which segments there are.

    `by_row` are the other arguments of `make_sample`.
    """
    task = labels.task
    columns, has_missed = read_columns(task, y_score, direction, labels.unknown)
    by_row["has_missed"] = has_missed
    if columns.shape[0]:
        task = choose_difference(task, columns)
        task = replace(task, score_type=task.score_type or narrow_type(y_score))
    labels = replace(labels, task=task)
    scores = task_scores(task, columns)
    if segments is None:
        return make_sample(labels, scores, sample_weight, **by_row)

    require_same_length(y_true=labels.truth, y_score=scores)
    names, codes = read_segments(segments, labels.shape[0])
    sample = make_sample(labels, scores, sample_weight, segments=codes, **by_row)
    if len(sample) < len(codes):
        # A segment may have lost all its rows.
        kept, codes = np.unique(np.asarray(sample.segments), return_inverse=True)
        names = names[kept]
    return replace(sample, task=replace(task, segments=names), segments=codes)


def read_segments(segments: Any, n_rows: int) -> tuple[Array, Array]:
    """Return the sorted names of the segments, and each row's index among them."""
    values = read_vector(segments, "segments")
    if len(values) != n_rows:
        raise ValueError(f"segments has {len(values)} entries for {n_rows} rows. Give one segment for each row.")
    names, codes = number_labels(values, "segments")
    if names.dtype.kind not in "biufUO" or not all(isinstance(name, str | int | float) for name in names.tolist()):
        raise ValueError(f"Segments must be text, numbers or booleans; got {names[0]!r}. Convert them to text.")
    return names, codes


def encode_segments(task: Task, segments: Any, n_rows: int, *, has_shared: bool = True) -> tuple[Task, Array]:
    """Give each row's index among a task's segments. Any that tuning never saw join the task, after the others."""
    assert task.segments is not None
    if n_rows == 0:
        return task, np.zeros(0, np.intp)
    names, codes = read_segments(segments, n_rows)
    places = match_segments(task.segments, names)
    is_unseen = places == len(task.segments)
    unseen = names[is_unseen].tolist()
    check_unseen_segments(task.segments, unseen, any_seen=not is_unseen.all(), has_shared=has_shared)
    if unseen:
        places[is_unseen] += np.arange(len(unseen))
        task = replace(task, segments=np.array([*task.segments.tolist(), *unseen], dtype=object))
    return task, places[codes]


def match_segments(known: Array, names: Array) -> Array:
    """Find each name among the known ones: as it is spelt, or else as classes match, so that north is North."""
    by_name = {name: place for place, name in enumerate(known.tolist())}
    by_key = {class_key(name): place for name, place in by_name.items()}
    places = []
    for name in names.tolist():
        if name in by_name:
            places.append(by_name[name])
        else:
            places.append(by_key.get(class_key(name), len(known)))
    return np.array(places, np.intp)


def check_unseen_segments(known: Array, unseen: list[Any], *, any_seen: bool, has_shared: bool) -> None:
    """Say that some segments take the shared threshold. Where all do, the column is likely the wrong one."""
    if not unseen:
        return
    if not has_shared:
        raise ValueError(f"The rule has no threshold for {listed(unseen)}. Add one, or give it a shared_threshold.")
    if not any_seen:
        raise ValueError(
            f"No row has one of the rule's segments, {listed(known.tolist())}; they have {listed(unseen)}. "
            f"Pass the segments as they were tuned. If these are new ones, decide them "
            "in one batch with rows of known segments, or by the rule's shared_threshold."
        )
    warn(
        f"Tuning never saw the segment{plural(len(unseen))} {listed(unseen)}, so such rows take the best "
        f"shared threshold. The rule's segments are {listed(known.tolist())}."
    )


def length_of(values: Any) -> int | None:
    """Say how many rows an array, frame or list has; None for anything else."""
    if hasattr(values, "shape"):
        return int(values.shape[0]) if len(values.shape) else None
    return len(values) if isinstance(values, list | tuple) else None


def require_same_length(**pair: Any) -> None:
    """Refuse two inputs with different numbers of rows, where both can be counted."""
    first, second = pair
    n_first = length_of(pair[first])
    n_second = length_of(pair[second])
    if None not in (n_first, n_second) and n_first != n_second:
        raise ValueError(f"{first} has {n_first} rows but {second} has {n_second}. They must have the same length.")


def take_params(params: dict[str, Any], rows: Array, n_rows: int) -> dict[str, Any]:
    """Slice the arguments that have an entry per row, and pass the others as they are."""
    if not params:
        return {}
    from sklearn.utils import _safe_indexing  # slow to import

    return {
        name: _safe_indexing(value, rows) if length_of(value) == n_rows else value for name, value in params.items()
    }


def some_of_each_class(sample: Sample, most: int) -> Sample:
    """Take about `most` positive rows and as many others, spread evenly over the sample.

    In a label matrix a positive row has any label. Several classes are not told apart, since each is some column's.
    """
    if sample.task.kind == "multiclass":
        return sample.take(np.arange(0, len(sample), _stride(len(sample), 2 * most)))
    if sample.truth.ndim == 1:
        is_positive = sample.truth
    else:
        is_positive = np.asarray(sample.truth.sum(axis=1, dtype=bool), bool)
    n_positive = int(np.count_nonzero(is_positive))
    rows = []
    for wanted, n_rows in ((True, n_positive), (False, len(sample) - n_positive)):
        stride = _stride(n_rows, most)
        rows.append(stride * np.flatnonzero(is_positive[::stride] == wanted))
    return sample.take(np.concatenate(rows))


def _stride(n_rows: int, most: int) -> int:
    """Return an odd step, so that rows whose classes alternate show both."""
    return (n_rows // most) | 1


def one_row_per_group(sample: Sample) -> Array:
    """Draw a random row of each group. These are independent, as the tests behind `confidence` need.

    The scores give the seed, and the order of the groups. So the result depends neither on the order of the rows nor
    on the names of the groups, and different data get different draws.
    """
    scores = _row_sums(sample.scores)
    truth = _row_sums(sample.truth)
    groups = sample.units()

    # Sort the rows within each group, and then the groups.
    rows = np.lexsort((truth, scores, groups))
    sizes = np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    truth_sums = np.add.reduceat(truth[rows], starts)
    score_sums = np.add.reduceat(scores[rows], starts)
    order = np.lexsort((sizes, truth_sums, score_sums))

    random = np.random.default_rng(zlib.crc32(np.sort(scores).tobytes()))
    return rows[starts[order] + random.integers(sizes[order])]


def _row_sums(values: Matrix) -> Array:
    if values.ndim == 2:
        values = values.sum(axis=1)
    return np.asarray(values, np.float64)
