"""Comparing models, each at its own best threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._counts.table import is_table
from .._errors import InfeasibleError, ReversedScores, argument, check_share, noting_warnings
from .._evidence.findings import NO_RULE, UNKNOWN, Estimate, Standing, Target
from .._evidence.intervals import evaluator_of
from .._evidence.resampling import seed_from, using_jobs
from .._evidence.sentences import (
    ENOUGH_RARE_ROWS,
    about,
    formatter,
    on_positive_rate,
    on_target,
    per_rows,
    show_level,
    too_few_rows,
)
from .._evidence.tuned import TunedRuleOnSample, as_rows
from .._inputs.names import column_names, require_same_order
from .._inputs.options import Options
from .._inputs.sample import Inputs, Layout, Sample
from .._json import as_json_value, as_records
from .._pictures.findings import comparison_height, plot_comparison
from .._progress import progress, verbosely
from .._report.markup import decision, paragraph, section
from .._report.page import Figure, Page, Part, render_for_notebook, render_page
from .._report.tables import models
from .._rule.result import ThresholdResult
from .._stored import Stored
from .._tuning.functions import verify_function
from .._tuning.read import read_for_tuning
from .._tuning.tune import tune
from .._types import Matrix
from ..forms._base import FormLike, Plan
from ..metrics._constraints import ConstraintsLike
from ..metrics._metric import MetricLike
from ..search._base import SearchLike
from .assess import evaluate_targets

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CAPTION = (
    " Grey bars are each model's own interval. A blue line is the interval of its distance from the leader, "
    "which allows for both being judged on the same rows. "
    "A model is clearly behind if that line does not reach the dotted one."
)


class Comparison(Stored):
    """Models side by side, each at its own tuned threshold. It prints as sentences.

    Get one from :func:`compare_models`.

    Attributes
    ----------
    best : str
        The name of the model with the best estimate, among those that do not clearly miss a target.
    clearly_best : bool
        Whether its lead over every other model is more than chance would give.
    results : dict of str to ThresholdResult
        Each model's rule, tuned on all rows. A model that cannot meet the constraints has none.
    metric : str
        The name of the metric.
    warnings : list of str
        Every reason to doubt the comparison.
    level : float
        The coverage that the intervals aim for.
    """

    __module__ = "plugin_threshold"

    _positive_rate: float | None = None

    def __init__(
        self, standings: list[Standing], tuned: dict[Any, TunedRuleOnSample], level: float, doubts: list[str]
    ) -> None:
        leader, *others = standings
        best = tuned[leader.name]
        self.best = leader.name
        self.clearly_best = leader.fault is None and all(other.fault or other.behind.low > 0 for other in others)
        self.results: dict[Any, ThresholdResult] = {name: each.result for name, each in tuned.items()}
        self.metric = best.metric_name
        self.level = level
        tuning_warnings = [warning for each in tuned.values() for warning in each.warnings]
        self.warnings = [*dict.fromkeys(tuning_warnings), *doubts]

        self._standings = standings
        self._n_rows = best.n_rows
        self._targets = " and ".join(constraint.text for constraint in best.plan.objective.constraints)
        self._per = per_rows(best, best.plan.metric)
        self._positive_rate = best.plan.task.positive_rate
        self._is_loss = best.plan.metric.sign < 0
        self._rules = {}
        for standing in standings:
            if standing.name in tuned:
                each = tuned[standing.name]
                self._rules[standing.name] = each.rule._form.describe(each.rule, each.numbers)

    def table(self) -> dict[str, list[Any]]:
        """Return a row for each model, the best first, as columns that are ready for ``pandas.DataFrame``.

        They are ``"model"``, ``"threshold"``, the ``"estimate"`` with its ``"low"`` and ``"high"``, and how far the
        model is ``"behind"`` the best, with ``"behind_low"`` and ``"behind_high"``. That is positive for a loss too.
        """
        columns = ("model", "threshold", "estimate", "low", "high", "behind", "behind_low", "behind_high")
        thresholds = {name: result.threshold for name, result in self.results.items()}
        rows = [(each.name, thresholds.get(each.name), *each.estimate, *each.behind) for each in self._standings]
        return {name: [row[index] for row in rows] for index, name in enumerate(columns)}

    def to_dict(self) -> dict[str, Any]:
        """Return the findings and the table as plain JSON values. A number that is not finite is None."""
        fields = {name: getattr(self, name) for name in ("best", "clearly_best", "metric", "level", "warnings")}
        if self._positive_rate is not None:
            fields["positive_rate"] = self._positive_rate
        return as_json_value(fields | {"table": as_records(self.table())})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each model's estimate, and its distance from the best, on `ax` or in a new figure. Return the axes."""
        return plot_comparison(ax, self._standings, self.metric, self.level, is_loss=self._is_loss)

    def to_html(self, source: str | None = None) -> str:
        """Write one self-contained page, as from :meth:`Assessment.to_html`."""
        return render_page(self._page(), source)

    def _repr_html_(self) -> str | None:
        return render_for_notebook(self._page())

    def __repr__(self) -> str:
        return "\n".join(
            [self._conclusion(), *self.warnings, *map(self._describe_model, self._standings), self._method()]
        )

    def _page(self) -> Page:
        """The report."""
        tone = "good" if self.clearly_best and not self.warnings else "doubtful"
        if self._standings[0].fault:
            tone = "bad"
        height = comparison_height(self._standings)
        picture = Figure(self.plot, height, f"The {self.metric}{self._per} to expect", _CAPTION)
        note = f"{self._method()} In small print are {show_level(self.level)} intervals."
        rules = "".join(paragraph(f"{name}: {rule}") for name, rule in self._rules.items())
        parts: list[Part] = [
            *(paragraph(sentence, "warning") for sentence in self.warnings),
            decision(self._rules[self.best], f"That is the rule for {self.best!r}."),
            picture,
            section("Each model", note, models(self._standings, self.metric)),
            section("Each rule", "Tuned on all rows.", rules),
        ]
        return Page(tone, self._conclusion(), f"Models compared by {self.metric}", f"{self._n_rows:,} rows", parts)

    def _conclusion(self) -> str:
        """Say which model is best, and whether clearly."""
        leader, *others = self._standings
        rivals = [other for other in others if other.fault is None]
        if leader.fault is not None:
            return "No model meets the targets on new rows."
        if not rivals:
            return f"{self.best!r} is the only model that can meet the targets."
        if self.clearly_best:
            return f"{self.best!r} is clearly best."
        close = [repr(rival.name) for rival in rivals if not rival.behind.low > 0]
        return f"No model is clearly best: {self.best!r} leads, but {' and '.join(close)} may be as good."

    def _describe_model(self, standing: Standing) -> str:
        """Say what to expect of one model, and how far behind it is."""
        if standing.name not in self.results:
            return f"{standing.name!r} {standing.fault}."
        show = formatter(self._standings[0].estimate)
        text = f"{standing.name!r}: expect {self.metric} of {about(standing.estimate, self.level, self._per, show)}"
        if standing.fault is not None:
            return f"{text}, but it {standing.fault}."
        if standing.name == self.best:
            return f"{text}."
        behind = standing.behind
        return f"{text}, which is {show(behind.value)} behind ({show(behind.low)} to {show(behind.high)})."

    def _method(self) -> str:
        kept = f" for the target {self._targets}" if self._targets else ""
        judged = f"is judged by cross-validation on the same {self._n_rows:,} rows"
        return f"Each model has its own rule{kept}, and {judged}.{on_positive_rate(self._positive_rate)}"


def compare_models(
    y_true: Any,
    y_scores: Any,
    metric: MetricLike = "f1",
    *,
    average: str = "auto",
    per_label: bool | str = "auto",
    form: FormLike = "auto",
    search: SearchLike | None = None,
    constraints: ConstraintsLike = None,
    confidence: float | None = None,
    direction: str | None = None,
    min_labels: int = 0,
    max_labels: int | None = None,
    on_infeasible: str = "raise",
    ignore_label: Any = None,
    label_axis: int | None = None,
    batches: bool = False,
    positive_rate: float | None = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    groups: Any = None,
    segments: Any = None,
    level: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Comparison:
    """Say which model is best at its own tuned threshold, and whether its lead is more than chance.

    Each threshold is tuned on some rows and judged on the others. All models get the same folds and the same
    resamples, so a difference is known much better than the two values are.

    Parameters
    ----------
    y_true : array-like
        The true labels, as for :func:`find_threshold`.
    y_scores : dict or frame
        Each model's scores for those same rows, under its name. No model may have been trained on them.
    metric, constraints, confidence, search, pos_label
        As for :func:`find_threshold`.

    Other Parameters
    ----------------
    sample_weight, positive_rate
        What the rows stand for, as in :func:`find_threshold`.
    form, direction, segments
        The kind of rule, likewise.
    average, per_label, min_labels, max_labels, on_infeasible
        For several labels or classes, likewise.
    ignore_label, label_axis, batches
        The shape of the input, likewise.
    groups, level, random_state, n_jobs, verbose
        As for :func:`assess_threshold`.

    Returns
    -------
    Comparison
        The findings, which print as plain sentences.

    Raises
    ------
    InfeasibleError
        If no model can meet the constraints.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> p = random.beta(1, 4, size=2000)
    >>> comparison = compare_models(random.random(2000) < p, {"exact": p, "noisy": p + random.random(2000)})
    >>> comparison.best, comparison.clearly_best
    ('exact', True)
    """
    options = Options(
        metric=metric,
        average=average,
        per_label=per_label,
        form=form,
        search=search,
        constraints=constraints,
        confidence=confidence,
        direction=direction,
        min_labels=min_labels,
        max_labels=max_labels,
        on_infeasible=on_infeasible,
        ignore_label=ignore_label,
        pos_label=pos_label,
        positive_rate=positive_rate,
    )
    check_share("level", level)
    with noting_warnings() as noted:
        inputs = Inputs(y_true, y_scores, sample_weight, groups, segments, layout=Layout(label_axis, batches))
        prepared = _read_each_model(inputs, options)
    with verbosely(verbose, "Comparing"), using_jobs(n_jobs):
        return _compare(prepared, level, random_state, noted)


def _read_each_model(inputs: Inputs, options: Options) -> dict[Any, tuple[Sample, Plan]]:
    """Read the sample and the plan of each model in `inputs.y_score`. An error names the model, unless all have it."""
    by_name = _scores_by_model(inputs.y_score)
    require_same_order(**{f"The model {name!r}": scores for name, scores in by_name.items()})
    prepared = {}
    errors = {}
    for name, scores in by_name.items():
        try:
            prepared[name] = read_for_tuning(inputs._replace(y_score=scores), options)
        except ValueError as error:
            errors[name] = error
    if not errors:
        return prepared

    name, first_error = next(iter(errors.items()))
    if not prepared and len(set(map(str, errors.values()))) == 1:
        raise first_error
    raise ValueError(f"For the model {name!r}: {first_error}") from first_error


class _Judged(NamedTuple):
    """How one model's rule does under cross-validation."""

    decisions: Sequence[Matrix]
    estimate: Estimate
    targets: list[Target]
    fault: str | None


def _compare(
    prepared: Mapping[Any, tuple[Sample, Plan]], level: float, random_state: Any, noted: list[str]
) -> Comparison:
    """Compare samples that differ only in their scores. `noted` are the warnings of reading them."""
    tuned, refusals = _tune_each(prepared, noted)
    # One seed gives all models the same folds and the same resamples.
    seed = seed_from(random_state)
    judged = {name: _judge_model(each, level, seed) for name, each in progress(tuned.items(), "model")}

    # Models that miss a target come after the others.
    def place_of(name: Any) -> tuple[bool, float]:
        loss = -tuned[name].plan.metric.sign * judged[name].estimate.value
        return judged[name].fault is not None, np.nan_to_num(loss, nan=np.inf)

    leader, *others = sorted(tuned, key=place_of)
    best = tuned[leader]
    evaluator = evaluator_of(best, level, seed, judged[leader].decisions)
    are_exact = not best.plan.search_for(best.sample).smooths
    standings = [Standing(leader, judged[leader].estimate, Estimate(0.0, 0.0, 0.0), judged[leader].fault)]
    for name in others:
        behind = evaluator.lead(best.plan.metric, judged[name].decisions, both_exact=are_exact)
        standings.append(Standing(name, judged[name].estimate, behind, judged[name].fault))
    standings += [Standing(name, UNKNOWN, UNKNOWN, NO_RULE) for name in refusals]

    doubts = []
    if evaluator.n_rare < ENOUGH_RARE_ROWS:
        doubts.append(too_few_rows(best.sample, evaluator.n_rare))
    for target in judged[leader].targets:
        if target.status == "unclear" and best.confidence is None:
            doubts.append(f"For the model {leader!r}: {on_target(best, target, level)}")
    return Comparison(standings, tuned, level, doubts)


def _judge_model(tuned: TunedRuleOnSample, level: float, seed: int) -> _Judged:
    """Cross-validate one model's search, and note the first target that it misses."""
    tuned.require_rows()
    evaluator = evaluator_of(tuned, level, seed)
    targets = list(evaluate_targets(evaluator, tuned))
    constraints = list(tuned.plan.objective.constraints)
    missed = [constraints[target.number] for target in targets if target.status == "missed"]
    fault = f"misses the target {missed[0].text} on new rows" if missed else None
    return _Judged(evaluator.decisions, evaluator.estimate(tuned.plan.metric), targets, fault)


def _tune_each(
    prepared: Mapping[Any, tuple[Sample, Plan]], noted: list[str]
) -> tuple[dict[Any, TunedRuleOnSample], dict[Any, InfeasibleError]]:
    """Return the rule of each model, or else why it has none."""
    tuned = {}
    refusals = {}
    is_counted = _is_joint_table([*prepared.values()])
    for name, (sample, plan) in progress(prepared.items(), "model"):
        with noting_warnings(about=f"For the model {name!r}: ") as own:
            try:
                result = tune(sample, plan)
            except InfeasibleError as error:
                refusals[name] = error
                continue
            except ReversedScores as error:
                raise ValueError(
                    f"For the model {name!r}: {str(error).partition('. ')[0]}. Negate that model's scores. Only if low "
                    f"scores mean yes for every model, pass {argument('direction', 'lower')}. To compare them as they "
                    f"are, pass {argument('direction', 'higher')}."
                ) from None
        plan = verify_function(sample, plan, result.rule)
        warnings: Sequence[str] = [*noted, *own]
        if is_counted:
            sample, warnings = as_rows(sample, warnings)
        tuned[name] = TunedRuleOnSample(
            sample, plan, result, baseline=None, tuned_on_sample=True, warnings=tuple(warnings)
        )
    if not tuned:
        raise InfeasibleError(" ".join(f"For the model {name!r}: {error}" for name, error in refusals.items()))
    if len({tuple(each.sample.task.classes.tolist()) for each in tuned.values()}) > 1:
        raise ValueError("The models have scores for different classes. Give each a column for every class.")
    return tuned, refusals


def _is_joint_table(prepared: list[tuple[Sample, Plan]]) -> bool:
    """Say whether each row is the total for one label and one score of every model."""
    first, plan = prepared[0]
    if first.weight is None or first.scores.ndim > 1 or plan.objective.constraints.confidence is not None:
        return False
    joint = np.unique(np.column_stack([sample.scores for sample, _ in prepared]), axis=0, return_inverse=True)[1]
    return is_table(replace(first, scores=joint.ravel()))


def _scores_by_model(y_scores: Any) -> dict[Any, Any]:
    """Split a dict or a frame into the scores of each model."""
    names = column_names(y_scores) or (list(y_scores.keys()) if hasattr(y_scores, "keys") else None)
    if names is None or len(set(names)) < max(len(names), 2):
        raise ValueError(
            "y_scores must hold two or more models under different names, as in {'boosting': scores, 'logistic': "
            "others}, or as the columns of a frame. For one model, use assess_threshold."
        )
    # A frame's column is named after its model, so a name such as pred_0 says nothing of its class.
    has_model_names = not isinstance(y_scores, Mapping) and hasattr(y_scores, "rename")
    if has_model_names:
        return {name: y_scores[name].rename("score") for name in names}
    return {name: y_scores[name] for name in names}
