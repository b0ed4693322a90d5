"""An assessment, as users see it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from .._types import Matrix
from .findings import Findings, status_of
from .intervals import evaluator_of, threshold_range
from .sentences import describe, judge
from .table import metric_table
from .tuned import TunedRuleOnSample


class Assessment:
    """What to expect from a rule on new data, and whether tuning helped. It prints as sentences.

    Get one from :func:`assess_threshold`, :func:`assess_rule`, or an estimator's ``assess``.

    Attributes
    ----------
    result : ThresholdResult
        The rule that is assessed, and how it did on the rows that tuned it. For a given rule, on those assessed.
    estimate : float
        The metric to expect on new data, with its own sign. A total, such as a cost, is for as many
        rows as were assessed.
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
    """

    # A pickle has no decisions, which can be made again from the seed. One of release 0.1.0 has no seed either.
    _seed = 0
    _decisions: Sequence[Matrix] | None = None

    def __init__(
        self, tuned: TunedRuleOnSample, findings: Findings, level: float, seed: int, decisions: Sequence[Matrix]
    ) -> None:
        estimate, gain = findings.estimate, findings.gain
        self.result, self.level = tuned.result, level
        self.estimate, self.interval = estimate.value, (estimate.low, estimate.high)
        self.baseline = findings.baseline
        self.gain = None if gain is None else gain.value
        self.gain_interval = None if gain is None else (gain.low, gain.high)
        self._tuned, self._findings, self._sentences = tuned, findings, describe(tuned, findings, level).lines()
        self._seed, self._decisions = seed, decisions

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_decisions"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_tuned" if name == "_case" else name: value for name, value in state.items()})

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

    @property
    def targets(self) -> dict[str, str]:
        """For each constraint, ``"met"``, ``"missed"`` or ``"unclear"``, by where its interval lies.

        A constraint on each label is met if it is for all of them, and missed if it is for any. Labels
        that are never given are left out, and a target that has no other label is missed.
        """
        # An assessment that release 0.1.0 stored has only the estimates, and none for constraints on each label.
        known = {target.number: target.status for target in self._findings.targets}
        constraints, estimates = self._tuned.plan.objective.constraints, self._findings.constraints
        pairs = zip(constraints, () if known else estimates, strict=False)
        earlier = {number: status_of(*pair) for number, pair in enumerate(pairs)}
        if self.result.infeasible:
            earlier = dict.fromkeys(range(len(constraints)), "missed")
        return {c.written or c.text: (earlier | known).get(number, "unclear") for number, c in enumerate(constraints)}

    @property
    def warnings(self) -> list[str]:
        """Every reason to doubt the rule, as sentences: missed targets, the warnings of tuning, and too few rows."""
        sentences = describe(self._tuned, self._findings, self.level)
        return [*sentences.missed, *sentences.warnings]

    @property
    def verdict(self) -> str:
        """``"good"``, ``"doubtful"`` or ``"bad"``.

        It is bad if a target is clearly missed, or the rule is clearly worse than no tuning or than ignoring the
        scores. It is good if there are no warnings, and all targets are clearly met or guaranteed. Without targets,
        any gain must be clear.
        """
        return judge(self._tuned, self._findings, self.targets.values())[0]

    def table(self, metrics: Any = None) -> dict[str, list[Any]]:
        """Any metrics with their intervals, for all rows and for each label, class or segment.

        Parameters
        ----------
        metrics : metric, sequence of metrics or dict, optional
            What to estimate. A dict gives the names. For two classes the default is sensitivity, specificity, PPV,
            NPV, both likelihood ratios and the flag rate, and otherwise it is precision, recall and F1.

        Returns
        -------
        dict of str to list
            The columns ``"metric"``, ``"estimate"``, ``"low"`` and ``"high"``, ready for ``pandas.DataFrame``. Labels
            and classes add ``"label"``, and segments ``"segment"``, which is None in the rows that are for all of
            them. Those take the assessed metric's average unless they name their own. An undefined value is NaN.
        """
        evaluator = evaluator_of(self._tuned, self.level, self._seed, self._decisions)
        self._decisions = evaluator.decisions
        return metric_table(self._tuned, evaluator, metrics)

    def to_html(self, source: str | None = None) -> str:
        """One self-contained page: the verdict, the targets, the table and the pictures. Needs the ``plot`` extra.

        `source` says where the rows came from, such as a file and its columns, and is shown beside the date.
        """
        from .._report import render_page

        return render_page(self, source)

    def _repr_html_(self) -> str | None:
        from .._report import render_for_notebook

        return render_for_notebook(self)

    def __repr__(self) -> str:
        return "\n".join(self._sentences)
