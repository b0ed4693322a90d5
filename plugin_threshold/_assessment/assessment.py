"""The findings of an assessment."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._tuning.plan import Plan


class Estimate(NamedTuple):
    """A value to expect on new data, and the ends of its interval."""

    value: float
    low: float
    high: float


class Evidence(NamedTuple):
    """What an assessment rests on, for its sentences and its report.

    `constraints` holds an estimate of each constraint's metric, where it binds a single value.
    `beats_constant` says whether the rule clearly beats giving every row the same class, for two classes.
    """

    sample: Sample
    plan: Plan
    tuned_on_sample: bool
    baseline_rule: DecisionRule | None
    baseline_meets_constraints: bool
    constraints: tuple[Estimate, ...]
    beats_constant: bool
    n_rows: int
    n_rare: float


@dataclass(frozen=True, repr=False, eq=False)
class Assessment:
    """What to expect from a tuned rule on new data, and whether tuning helped. It prints as sentences.

    Attributes
    ----------
    result : ThresholdResult
        The rule that is assessed, and how it did on the rows that tuned it.
    threshold_interval : tuple
        The range of cuts that tuning on other such rows would choose. Its ends are arrays for a
        threshold per label, and bound the class weights for several classes.
    estimate : float
        The metric to expect on new data, with its own sign. A total, such as a cost, is for as many
        rows as were assessed.
    interval : tuple of float
        The interval around `estimate`.
    baseline : float or None
        The metric at the model's own cut. None if that cut is unknown, and then so is the gain.
    gain : float or None
        How much better `estimate` is than `baseline`. Positive is better, for a loss too.
    gain_interval : tuple of float or None
        The interval around `gain`. Tuning has clearly helped only if it lies above zero.
    level : float
        The coverage that the intervals aim for.
    """

    result: ThresholdResult
    threshold_interval: tuple[Any, Any]
    estimate: float
    interval: tuple[float, float]
    baseline: float | None
    gain: float | None
    gain_interval: tuple[float, float] | None
    level: float
    _sentences: tuple[str, ...]
    _evidence: Evidence = field(compare=False)

    @property
    def threshold(self) -> Any:
        """The cut that is assessed: a float, or one per label. None for several classes."""
        return self.result.threshold

    def to_html(self) -> str:
        """One self-contained page with the decision, its pictures and alternatives. Needs the ``plot`` extra.

        Returns
        -------
        str
            The page.
        """
        from .._report import render_page

        return render_page(self)

    def _repr_html_(self) -> str | None:
        from .._report import render_for_notebook

        return render_for_notebook(self)

    def __repr__(self) -> str:
        return "\n".join(self._sentences)
