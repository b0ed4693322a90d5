"""An assessment, as users see it."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .._evidence.findings import Estimate, Findings
from .._evidence.intervals import evaluator_of, threshold_range
from .._evidence.sentences import describe
from .._evidence.table import metric_table
from .._evidence.tuned import TunedRuleOnSample
from .._evidence.verdict import judge
from .._json import as_json_value, as_records
from .._pictures.subgroups import SubgroupPicture, plot_subgroups, subgroup_picture
from .._report.assessment import page_of_assessment
from .._report.page import Page, render_for_notebook, render_page
from .._stored import State, Stored
from .._types import Matrix
from ..metrics._metric import MetricLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_IN_DICT = (
    *("verdict", "estimate", "interval", "baseline", "gain", "gain_interval", "threshold"),
    *("targets", "warnings", "level", "cross_validated"),
)
_OF_ROWS = ("_tuned", "_findings", "_seed", "_decisions")


class Assessment(Stored):
    """What to expect from a rule on new data, and whether tuning helped. It prints as sentences.

    Get one from :func:`assess_threshold`, :func:`assess_rule`, or an estimator's ``assess``.

    Attributes
    ----------
    result : ThresholdResult
        The rule that is assessed, and how it did on the rows that tuned it. For a given rule, on those assessed.
    estimate : float
        The metric to expect on new data, with its own sign. A total, such as a cost, is for as many
        rows as were assessed. An average over rare labels is corrected for its bias. It is NaN if the rows cannot tell.
    interval : tuple of float
        The interval around `estimate`.
    baseline : float or None
        The metric at the model's own threshold. None if that threshold is unknown, and then so is the gain.
    gain : float or None
        How much better `estimate` is than `baseline`. Positive is better, for a loss too.
    gain_interval : tuple of float or None
        The interval around `gain`. Tuning has clearly helped only if it lies above zero.
    level : float
        The coverage that the intervals aim for.
    targets : dict of str to str
        For each constraint, ``"met"``, ``"missed"`` or ``"unclear"``, by where its interval lies, whatever any
        guarantee. A constraint on each label is met if it is for all of them, and missed if it is for any. Labels that
        are never given are left out, and a target that has no other label is missed.
    warnings : list of str
        Missed targets, the warnings of tuning, and any lack of rows, as sentences. An unclear gain or target is none.
    verdict : {"good", "doubtful", "bad"}
        It is bad if a target is clearly missed, or the rule is clearly worse than no tuning or than ignoring the
        scores. It is good if there are no warnings, and all targets are clearly met, guaranteed, or on target on
        average with a narrow interval. Without targets, any gain must be clear.
    cross_validated : bool
        Whether the estimates, and those of :meth:`table`, come from tuning again on folds and deciding the rows that
        each left out. They then differ a little from what the rule itself gives on these rows.

    Notes
    -----
    A pickle holds no rows. It has all these findings, the default :meth:`table` and the report.
    """

    __module__ = "plugin_threshold"

    targets: dict[str, str]
    warnings: list[str]
    verdict: str
    cross_validated: bool
    _subgroups: SubgroupPicture | None
    _reason: str
    _metric_name: str
    _positive_rate: float | None
    _sentences: tuple[str, ...]

    def __init__(
        self, tuned: TunedRuleOnSample, findings: Findings, level: float, seed: int, decisions: Sequence[Matrix] | None
    ) -> None:
        estimate = findings.estimate
        gain = findings.gain
        self.result = tuned.result
        self.level = level
        self.estimate = estimate.value
        self.interval = (estimate.low, estimate.high)
        self.baseline = findings.baseline
        self.gain = None if gain is None else gain.value
        self.gain_interval = None if gain is None else (gain.low, gain.high)
        # Set the attributes that are declared above.
        vars(self).update(conclusions(tuned, findings, level))
        self._tuned = tuned
        self._findings = findings
        self._seed = seed
        self._decisions = decisions

    @property
    def threshold(self) -> Any:
        """The threshold that is assessed: a float or an array. None for class weights."""
        return self.result.threshold

    @cached_property
    def threshold_interval(self) -> tuple[Any, Any]:
        """The range of thresholds that tuning on other such rows would choose. For a given rule both ends are its own.

        For several thresholds, or class weights, its ends are arrays, and they are worked out on first use.
        """
        return self._findings.thresholds or threshold_range(self._tuned, self.level, self._seed)

    def table(self, metrics: Any = None) -> dict[str, list[Any]]:
        """Return any metrics with their intervals, for all rows and for each label, class, segment or subgroup.

        On the rows that tuned the rule, the figures are usually cross-validated: see `cross_validated`.

        Parameters
        ----------
        metrics : metric, sequence of metrics or dict, optional
            What to estimate. A dict gives the names. For two classes the default is sensitivity, specificity, PPV,
            NPV, both likelihood ratios and the flag rate, and otherwise it is precision, recall and F1.

        Returns
        -------
        dict of str to list
            The columns ``"metric"``, ``"estimate"``, ``"low"`` and ``"high"``, ready for ``pandas.DataFrame``. Labels
            and classes add ``"label"``, segments ``"segment"`` and subgroups ``"by"``. Each is None in the rows that
            are for all of them. Metrics take the assessed one's average unless they name their own. An undefined value
            is NaN.
        """
        if metrics is None:
            return copy.deepcopy(self._default_table)
        if not hasattr(self, "_tuned"):
            raise ValueError(
                "A pickled assessment holds no rows, so it has only the default table. For other metrics, call table "
                "before you pickle it, or assess the rows again."
            )
        return self._table_of(metrics)

    def to_dict(self) -> dict[str, Any]:
        """Return the findings and the default table as plain JSON values. A number that is not finite is None."""
        fields = {name: getattr(self, name) for name in _IN_DICT}
        if self._positive_rate is not None:
            fields["positive_rate"] = self._positive_rate
        return as_json_value(fields | {"table": as_records(self._default_table), "metric": self._metric_name})

    def plot(self, metric: MetricLike | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a metric in each subgroup of `by`, on `ax` or in a new figure, and return the axes.

        The default is the assessed metric.
        """
        picture = self._subgroups
        if picture is None:
            raise ValueError(
                "This picture compares subgroups, so assess with by. For the threshold's own, use ThresholdDisplay."
            )
        if metric is not None:
            records = as_records(self.table([metric]))
            estimates = [Estimate(each["estimate"], each["low"], each["high"]) for each in records]
            # The row for all the data comes first, and those of the subgroups last.
            parts = estimates[-len(picture.names) :]
            picture = picture._replace(metric=records[0]["metric"], overall=estimates[0], estimates=parts)
        return plot_subgroups(picture, ax)

    def to_html(self, source: str | None = None) -> str:
        """Write one self-contained page: the verdict, the targets, the table and the pictures.

        Needs the ``plot`` extra.

        `source` says where the rows came from, such as a file and its columns, and is shown beside the date.
        """
        return render_page(self._page, source)

    def _repr_html_(self) -> str | None:
        return render_for_notebook(self._page)

    def __repr__(self) -> str:
        return "\n".join(self._sentences)

    @cached_property
    def _default_table(self) -> dict[str, list[Any]]:
        return self._table_of(None)

    @cached_property
    def _page(self) -> Page:
        """The report, with numbers in place of its pictures."""
        return page_of_assessment(self._tuned, self._findings, self.level, self._default_table, self.targets)

    def _table_of(self, metrics: Any) -> dict[str, list[Any]]:
        evaluator = evaluator_of(self._tuned, self.level, self._seed, self._decisions)
        self._decisions = evaluator.decisions
        return metric_table(self._tuned, evaluator, metrics)

    def _state_to_pickle(self) -> State:
        """Work out all that needs the rows now, and leave them out."""
        from_rows = {
            "threshold_interval": self.threshold_interval,
            "_default_table": self._default_table,
            "_page": self._page.without_rows(),
        }
        return {name: value for name, value in vars(self).items() if name not in _OF_ROWS} | from_rows


def conclusions(tuned: TunedRuleOnSample, findings: Findings, level: float) -> State:
    """Work out the attributes of an assessment that put its findings into words."""
    # A constraint that binds only labels which are never given has no finding.
    statuses = {target.number: target.status for target in findings.targets}
    otherwise = "missed" if tuned.result.infeasible else "unclear"
    targets = {metric.constraint.key: statuses.get(number, otherwise) for number, metric in enumerate(tuned.targets)}
    sentences = describe(tuned, findings, level)
    verdict, reason = judge(tuned, findings, targets.values())
    return {
        "targets": targets,
        "warnings": [*sentences.missed, *sentences.warnings],
        "verdict": verdict,
        "cross_validated": tuned.needs_cross_validation,
        "_subgroups": subgroup_picture(tuned, findings, level),
        "_reason": reason,
        "_metric_name": tuned.metric_name,
        "_positive_rate": tuned.plan.task.positive_rate,
        "_sentences": sentences.lines(),
    }
