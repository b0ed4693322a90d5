"""A threshold that follows a stream of scores and labels."""

from dataclasses import replace
from typing import Any, Self

from .._errors import check_choice
from .._inputs.arrays import shape_of
from .._inputs.ignored import AllIgnored, without_ignored
from .._inputs.labels import Task, encode_labels, read_labels, read_vector
from .._inputs.sample import Inputs, Layout, Sample
from .._inputs.scores import DIRECTIONS
from .._inputs.shapes import flatten, naming_rows_of
from .._rule.rule import DecisionRule
from .._rule.scale import Scale, join_scales
from .._stored import Stored
from .._tuning.direction import check_direction
from .._tuning.positive import check_positive_class
from .._tuning.tune import scale_for
from .._types import Matrix
from ..metrics._constraints import ConstraintsLike, read_constraints
from ..metrics._metric import MetricLike, get_metric
from ..search import read_search
from ..search._base import SearchLike
from .stream import Stream, check_online_options, known_task, options_of, supposed_tasks, usual_task
from .summary import SummaryState

# The recorded scale follows the stream, at these steps.
_ROWS_PER_SCALE = 4000
_FEWEST_ROWS_FOR_SCALE = 100


class OnlineThreshold(Stored):
    """The best threshold for a stream of scores, kept current as their labels arrive.

    Memory does not grow with the stream, and a pickle carries on exactly as the original would.
    Labels may be two classes or a 0/1 matrix, and rows may have cells, as masks do.

    Parameters
    ----------
    metric : str, callable or Metric, default="f1"
        Any metric of the counts. A function of labels must be one of scikit-learn's.
    half_life : float, optional
        After this many further rows, a row counts half as much. By default all count alike, except
        that gradient search weighs row i by i, to leave its first decisions behind.
    constraints : str or list of str, optional
        Targets that hold on the rows so far, such as ``"recall >= 0.9"``. While no threshold meets them,
        the one that comes nearest is used, with a warning, and `feasible` is False.
    pos_label : label, optional
        The positive class of two. As for :func:`find_threshold`, where the first batch must show which is the rarer.

    Other Parameters
    ----------------
    search : {"auto", "exhaustive", "gradient"} or search object, default="auto"
        ``"exhaustive"`` tries every threshold of a bounded summary of the scores, whatever their range, and is
        what ``"auto"`` does today. ``"gradient"`` is OCMO (Yan et al., 2016), which needs calibrated
        probabilities; ``GradientSearch(step=0.1)`` sets its first step, and has no other option here.
    direction : {"higher", "lower"}, optional
        As for :func:`find_threshold`. By default, the rows so far are checked each time that their number doubles.
    classes : array-like of shape (2,), optional
        The two labels. They are needed only to predict before both have arrived, and not for 0 and 1.
    average, per_label, min_labels
        For a label matrix, as in :func:`find_threshold`. A threshold per label needs a macro or weighted average.
    ignore_label, label_axis
        The shape of the input, likewise.

    Examples
    --------
    >>> online = OnlineThreshold("f1")
    >>> online.update([0, 0, 1], [-3.0, 1.0, 2.0]).threshold
    1.5
    >>> online.update([1, 1], [0.0, 0.5]).predict([-2.0, 0.2])
    array([0, 1])
    """

    __module__ = "plugin_threshold"

    def __init__(
        self,
        metric: MetricLike = "f1",
        *,
        search: SearchLike = "auto",
        half_life: float | None = None,
        average: str = "auto",
        per_label: bool | str = "auto",
        constraints: ConstraintsLike = None,
        direction: str | None = None,
        min_labels: int = 0,
        ignore_label: Any = None,
        label_axis: int | None = None,
        classes: Any = None,
        pos_label: Any = None,
    ) -> None:
        get_metric(metric)
        check_choice("direction", direction, (None, *DIRECTIONS))
        check_online_options(search, half_life)
        read_search(search, constrained=bool(read_constraints(constraints)))
        self.metric = metric
        self.search = search
        self.half_life = half_life
        self.average = average
        self.per_label = per_label
        self.constraints = constraints
        self.direction = direction
        self.min_labels = min_labels
        self.ignore_label = ignore_label
        self.label_axis = label_axis
        self.classes = classes
        self.pos_label = pos_label
        # While only one label has arrived, there is a stream in which it sorts first and one in which it sorts last.
        self._streams: list[Stream] = []
        self._had_two_columns = False

    def update(self, y_true: Any, y_score: Any, sample_weight: Any = None) -> Self:
        """Take in a batch of any size, oldest row first.

        Parameters
        ----------
        y_true : array-like of shape (n_rows,), or 0/1 matrix of shape (n_rows, n_labels)
            The labels. They may all be of one class. With further axes, the size of those may differ between batches.
        y_score : array-like or sparse matrix
            The scores that the model gave before it knew those labels, as for :func:`find_threshold`.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.

        Returns
        -------
        self
            This object. A failed call leaves it as it was.
        """
        for stream in self._streams:
            stream.require_options(options_of(self), "start a new OnlineThreshold")
        inputs = Inputs(y_true, y_score, sample_weight, layout=Layout(self.label_axis))
        inputs = flatten(inputs, self._streams[0].plan.task if self._streams else None)
        try:
            inputs, _ = without_ignored(inputs, self.ignore_label)
        except AllIgnored:
            return self

        # Until both classes are known there are two streams, one for each class that the lone label may be.
        streams = self._streams if len(self._streams) == 1 else self._open(inputs)
        with naming_rows_of(inputs.instances):
            samples = [stream.read(encode_labels(stream.plan.task, inputs.y_true), inputs) for stream in streams]
        scale = streams[0].start.scale
        if len(streams) == 1:
            (stream,) = streams
            (sample,) = samples
            is_first = streams is not self._streams or stream.state.n_rows == 0
            if is_first and sample is not None:
                check_positive_class(sample, inputs.y_score, stream.plan.objective, stream.plan.direction)
            scale = self._check_recent_rows(stream, sample) or scale

        # Nothing changes until every step that can fail has passed.
        states = [stream.after(sample) for stream, sample in zip(streams, samples, strict=True)]
        for stream, state, sample in zip(streams, states, samples, strict=True):
            stream.adopt(state, None if sample is None else sample.task)
            stream.start.scale = scale
        self._streams = streams
        if len(streams) == 2 and shape_of(inputs.y_score)[1:] == (2,):
            self._had_two_columns = True
        return self

    @property
    def threshold(self) -> Any:
        """The current threshold: a float, or an array with one per label. It is 0.5 before any row."""
        return self._stream.threshold

    @property
    def feasible(self) -> bool:
        """Whether the current threshold meets the constraints on the rows so far."""
        return self._stream.feasible

    @property
    def rule(self) -> DecisionRule:
        """The current rule, to save or deploy. Later batches do not change it."""
        if not self._streams and self.classes is None and self.pos_label not in (None, 0, 1):
            raise ValueError("No label has arrived, so none can be predicted yet. Pass both labels as classes=[...].")
        if len(self._streams) < 2:
            return self._stream.rule
        usual = usual_task([self._only_label], "y_true")
        if usual is None:
            raise ValueError(
                f"Only the class {self._only_label!r} has arrived, so the other cannot be predicted yet. "
                "Pass both labels as classes=[...]."
            )
        return self._settle(usual).rule

    def predict(self, y_score: Any) -> Matrix:
        """Turn scores like those given to :meth:`update` into labels, as :meth:`DecisionRule.predict` does."""
        return self.rule.predict(y_score)

    def __repr__(self) -> str:
        usual = OnlineThreshold.__init__.__kwdefaults__ or {}
        given = {name: getattr(self, name) for name in usual}
        shown = "".join(f", {name}={value!r}" for name, value in given.items() if repr(value) != repr(usual[name]))
        return f"OnlineThreshold({self.metric!r}{shown})"

    @property
    def _only_label(self) -> Any:
        return self._streams[0].start.classes.tolist()[0]

    @property
    def _stream(self) -> Stream:
        """The stream to read from. A lone label is taken to sort first, unless it is 1."""
        if len(self._streams) == 2:
            return self._streams[self._only_label == 1]
        if self._streams:
            return self._streams[0]
        # Before any row the task may be unknown, and only the classes and the constraints have a bearing.
        task = read_labels([0, 1] if self.classes is None else self.classes, "classes")[0]
        pos_label = self.pos_label if self.pos_label in task.classes.tolist() else None
        return Stream(
            task,
            options_of(OnlineThreshold(constraints=self.constraints, direction=self.direction, pos_label=pos_label)),
        )

    def _check_recent_rows(self, stream: Stream, batch: Sample | None) -> Scale | None:
        """Refuse scores that run the wrong way, and return their scale. This looks only now and then."""
        if batch is None:
            return None
        before = stream.state.n_rows
        after = before + batch.count_instances()
        # Testing after every batch would, on a long stream, find reversed scores by chance.
        has_doubled = after.bit_length() > before.bit_length()
        if not has_doubled and after // _ROWS_PER_SCALE == before // _ROWS_PER_SCALE:
            return None
        if isinstance(stream.state, SummaryState):
            rows = stream.state.recent_rows(batch)
        else:
            rows = batch
        if has_doubled and self.direction is None:
            check_direction(rows, has_all_rows=False)
        if len(rows) < _FEWEST_ROWS_FOR_SCALE:
            return None
        recent = scale_for(stream.start, rows)
        earlier = stream.start.scale
        if recent is None or earlier is None or self.half_life is not None:
            return recent
        # All rows tune the rule, and the recent ones may be a narrow slice of a ranked list.
        return join_scales(earlier, recent)

    def _open(self, inputs: Inputs) -> list[Stream]:
        """Return the streams for a batch that arrives before both classes are known."""
        seen = [self._only_label] if self._streams else []
        others = (*seen, self.pos_label, get_metric(self.metric).pos_label)
        task = known_task(inputs.y_true, "y_true", self.classes, *others, ignore_label=self.ignore_label)
        if self._streams:
            return self._streams if task is None else [self._settle(task)]
        if task is None:
            tasks = supposed_tasks(read_vector(inputs.y_true, "y_true")[:1].tolist()[0])
        else:
            tasks = [task]
        return [Stream(inputs.layout.on(each), options_of(self)) for each in tasks]

    def _settle(self, task: Task) -> Stream:
        """Return the stream for the real classes, with the rows of the one that supposed the right order."""
        classes = task.classes.tolist()
        if task.kind != "binary" or self._only_label not in classes:
            found = "a label matrix" if task.kind == "multilabel" else classes[:10]
            raise ValueError(
                f"y_true holds {found} after earlier batches of {self._only_label!r}, but a stream has "
                "two classes. Correct the stray labels."
            )
        earlier = self._streams[0].plan.task
        task = replace(task, has_cells=earlier.has_cells, label_axis=earlier.label_axis)
        stream = Stream(task, options_of(self))
        is_positive = stream.plan.task.pos_label == self._only_label
        # A single column is the positive class's, wherever that sorts. Of two, the right one must have been read.
        fitting = [
            each
            for each in self._streams
            if (each.plan.task.pos_label == self._only_label) == is_positive
            and (each.plan.task.positive == stream.plan.task.positive or not self._had_two_columns)
        ]
        if not fitting:
            raise ValueError(
                f"Earlier batches did not show that {stream.plan.task.pos_label!r} is the positive class. "
                "Start again, with both labels as classes=[...]."
            )
        stream.adopt(fitting[0].state, fitting[0].start._task)
        return stream
