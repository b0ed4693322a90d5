"""A classifier whose threshold is tuned on held-out scores."""

import copy
import math
from dataclasses import replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._assessment.assess import assess
from .._assessment.assessment import Assessment
from .._assessment.check_drift import drift_of
from .._assessment.drift import Drift
from .._assessment.given import result_on
from .._counts.confusion import Confusion
from .._errors import check_share, noting_warnings
from .._evidence.resampling import using_jobs
from .._evidence.subgroups import read_subgroups
from .._evidence.tuned import TunedRuleOnSample, rule_on_sample
from .._inputs.labels import Task, read_vector
from .._inputs.options import OPTION_NAMES, Options
from .._inputs.sample import Inputs, Sample, encode_segments, length_of
from .._progress import verbosely
from .._rule.result import NOT_TUNED, ThresholdResult
from .._rule.rule import DecisionRule
from .._stored import State
from .._tuning.curve import named_metrics, plans_for_curves, sweep_metrics
from .._tuning.functions import with_formula
from .._tuning.planning import make_plan
from .._tuning.positive import check_estimators_guess
from .._tuning.read import plan_for_labels
from .._tuning.tune import scale_for, tune, value_of
from .._types import Array
from ..forms import Segments, read_form
from ..forms._base import FormLike, Plan
from ..metrics._constraints import ConstraintsLike
from ..metrics._metric import MetricLike
from ..search._base import SearchLike
from .base import Wrapper, check_rows_or_none, classes_of
from .folds import once_each
from .held_out import HeldOut, hold_out
from .kept import NO_ROWS, Kept, are_counts, keep_excerpt, open_kept, without_rows
from .log_odds import gains_from_log_odds, warn_if_still_rounded
from .responses import are_probabilities, is_margin_of_negatives, own_threshold, segments_of
from .routing import route_fit
from .with_rule import options_for, rule_in_place_of


def _not_ours(name: str, instead: str) -> property:
    """Refuse an attribute of scikit-learn's tuner. Setting it would otherwise change nothing, without a word."""

    def refuse(*_: Any) -> NoReturn:
        raise AttributeError(f"ThresholdedClassifier has no {name}, which is TunedThresholdClassifierCV's. {instead}")

    return property(refuse, refuse, doc="Not available. Using it raises an error that says what to use instead.")


class ThresholdedClassifier(Wrapper):
    """A classifier with the decision threshold that is best for a metric.

    The model is fitted on some rows and scores the others, and the threshold is tuned on those
    held-out scores. Labels may be two classes, several classes (which get a weight each), or a 0/1
    matrix. A binary model is fitted once per label.

    Most jobs need only a model and a metric. The other parameters choose, in this order, the kind of rule, how labels
    are averaged, which model and scores are used, and how the work runs.

    Parameters
    ----------
    estimator : classifier
        Any model with ``predict_proba`` or ``decision_function``. One inside a
        :class:`~sklearn.frozen.FrozenEstimator` is never fitted, and all rows tune the threshold.
        With ``form="grades"`` it may be a regressor, and a classifier gives its expected grade.
    metric : str, callable or Metric, default="f1"
        A name, a formula over the counts, a function of the counts or of labels, or a scorer.
    constraints : str, list of str or dict, optional
        Targets that must hold on the held-out rows, such as ``"recall >= 0.9"``.
    confidence : float, optional
        Make the constraints hold on new data with this probability. The guarantee is for the very
        model whose scores were tuned, so it takes a single split (0.3 by default) and no refit.
    cv : int, float, splitter or list of index pairs, optional
        An int is that many stratified, shuffled folds, whose held-out scores are pooled; the default
        is 5. A float is a single split with that share held out.
    pos_label : label, optional
        The positive class of two. The default is as for :func:`find_threshold`. For plain F1, ``classes_[1]`` is
        also taken where the classes are about even.

    Other Parameters
    ----------------
    search : {"auto", "smooth", "exhaustive", "gradient"} or search object, default="auto"
        ``"auto"`` is the best we know for new data, and may choose differently in a later release.
    form : str or form object, default="auto"
        The kind of rule, as for :func:`find_threshold`. For segments, pass ``Segments(column)``.
    direction : {"higher", "lower"}, optional
        Which scores mean yes, as in :func:`find_threshold`.
    positive_rate : float, optional
        The share of positives where the rule will run, if these rows have another, as after downsampling. The classes
        are weighted to it in tuning, :meth:`score` and :meth:`assess`. The model never sees those weights.
    average, per_label, min_labels, max_labels, on_infeasible
        For several labels or classes, as in :func:`find_threshold`.
    ignore_label : number, optional
        Cells of a label matrix with this value are unknown. The model is then fitted for each label on its known rows.
    refit : bool or "auto", default="auto"
        Whether to fit the final model on all rows. ``"auto"`` keeps the model of a single split,
        whose scores were tuned, and refits after several. But if the folds' scores cannot be put on the scale of the
        refitted model, it keeps a fold's model.
    response_method : {"auto", "predict_proba", "decision_function", "log_odds"}, default="auto"
        Which scores to threshold. ``"log_odds"`` keeps apart the probabilities that round to 0 or 1, as those of naive
        Bayes do. ``"auto"`` takes the first that the model has, or log odds where rounding holds the threshold back.
    n_jobs : int, optional
        How many models joblib fits at once, and how many slow searches :meth:`assess` repeats at once.
    random_state : int, RandomState or None, default=0
        Seeds the split when `cv` is a number.
    verbose : int, default=0
        Above 0, report each finished fit, and how far tuning and :meth:`assess` have come.

    Attributes
    ----------
    threshold_ : float or ndarray
        The threshold on the score of the positive class, or those of the labels, segments, grades or undecided zone.
    class_weights_ : ndarray of shape (n_classes,)
        For several classes, in place of `threshold_`: the class with the largest weight times
        probability is predicted.
    best_score_ : float
        The metric on the held-out rows, negated for a loss. New data will tend to give a little less.
    result_ : ThresholdResult
        The whole result of the search.
    rule_ : DecisionRule
        The deployable rule, which takes the scores of `estimator_` as they come. A model's ``decision_function`` and
        log odds are those of its second class, so if `pos_label` is the first, the rule's direction is ``"lower"``,
        and its threshold is minus `threshold_`.
    estimator_ : classifier
        The fitted model that predicts.
    refitted_ : bool
        Whether that model was fitted on all rows. If not, it is one whose own held-out scores were used.
    classes_ : ndarray
        The classes, or the indices of the labels. Around a model that returns a list of probabilities,
        such as a forest, it has the row ``[0, 1]`` for each label, as scikit-learn expects.

    References
    ----------
    Koyejo, Natarajan, Ravikumar and Dhillon, "Consistent Binary Classification with Generalized Performance
    Metrics", NeurIPS 2014 (Algorithm 1), and "Consistent Multilabel Classification", NeurIPS 2015.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_classification(2000, weights=[0.9], flip_y=0.1, random_state=0)
    >>> clf = ThresholdedClassifier(LogisticRegression(), metric="f1").fit(X, y)
    >>> clf.threshold_ < 0.5
    True
    """

    __module__ = "plugin_threshold"

    # The wrapper itself uses these, so an outer search may pass them without being asked to.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    _held_out: dict[str, Any] | None
    _DESCRIBED = OPTION_NAMES
    _KINDS = ("binary", "multiclass", "multilabel")

    def __init__(
        self,
        estimator: Any,
        metric: MetricLike = "f1",
        *,
        average: str = "auto",
        per_label: bool | str = "auto",
        form: FormLike = "auto",
        search: SearchLike = "auto",
        constraints: ConstraintsLike = None,
        confidence: float | None = None,
        direction: str = "higher",
        min_labels: int = 0,
        max_labels: int | None = None,
        on_infeasible: str = "raise",
        ignore_label: Any = None,
        positive_rate: float | None = None,
        cv: Any = None,
        refit: bool | str = "auto",
        response_method: str = "auto",
        pos_label: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.average = average
        self.per_label = per_label
        self.form = form
        self.search = search
        self.constraints = constraints
        self.confidence = confidence
        self.direction = direction
        self.min_labels = min_labels
        self.max_labels = max_labels
        self.on_infeasible = on_infeasible
        self.ignore_label = ignore_label
        self.positive_rate = positive_rate
        self.cv = cv
        self.refit = refit
        self.response_method = response_method
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **fit_params: Any) -> Self:
        """Fit the model, and tune its threshold on held-out scores.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.
        y : array-like of shape (n_rows,), or 0/1 matrix of shape (n_rows, n_labels)
            The labels.
        sample_weight : array-like of shape (n_rows,), optional
            Weights for both the model and the metric.
        groups : array-like of shape (n_rows,), optional
            Rows of one group stay on the same side of each split. `confidence` and :meth:`assess`
            take the groups to be independent, and not the rows.
        **fit_params : dict
            Passed to the model's ``fit``; those with an entry per row are sliced with the rows. With
            metadata routing on, the requests of the model, the splitter and the scorer decide.

        Returns
        -------
        self
            The fitted classifier. A failed call leaves it as it was.
        """
        options = self._copy_options()
        with noting_warnings() as noted, verbosely(self.verbose, "Fitting"):
            labels = self._read_y(y, form=self.form, ignore_label=self.ignore_label)
            plan = plan_for_labels(labels, y, Options(**options))
            labels = labels.for_task(plan.task)
            check_estimators_guess(plan.task, labels.truth, plan.objective)
            routed = route_fit(self, X, y, sample_weight, groups, fit_params)
            held_out = hold_out(self, X, labels, routed, plan.objective.constraints, _raw_segments(X, self.form))
            method, result, sample = self._tune_on(held_out, plan)
        options["metric"] = plan.options.metric
        fitted = held_out.fitted
        result.rule.response_method = method

        # The rule takes the model's scores as they come, which may be the margins of the negative class.
        is_turned = is_margin_of_negatives(fitted.model, method, sample.task, lambda: fitted.held_out[0].scores)
        if is_turned:
            sample = replace(sample, scores=-sample.scores)
            result = replace(result, rule=result.rule._mirrored())
            result.rule.scale = scale_for(result.rule, sample)
            options["direction"] = result.rule.direction

        self._held_out = keep_excerpt(sample, result.rule)
        self._fitted_with = options
        self._warnings = tuple(noted)
        self._has_groups = sample.groups is not None
        self._has_probabilities = are_probabilities(method, sample.task, sample.scores)
        self._is_turned = is_turned
        self._doubt = fitted.doubt
        self.estimator_ = fitted.model
        self.refitted_ = fitted.is_refit
        self.classes_ = classes_of(plan.task, fitted.model)
        self.result_ = result
        self.best_score_ = plan.objective.sign * result.value
        return self

    @property
    def rule_(self) -> DecisionRule:
        """The deployable rule."""
        return self.result_.rule

    @property
    def threshold_(self) -> Any:
        """The tuned threshold or thresholds."""
        if self.result_.threshold is None:
            raise AttributeError("Several classes have class_weights_ in place of threshold_.")
        if self._is_turned:
            return self.rule_._mirrored().threshold
        return self.result_.threshold

    @threshold_.setter
    def threshold_(self, threshold: Any) -> None:
        raise AttributeError("threshold_ cannot be set. clf.with_rule(threshold) gives a copy that uses another.")

    best_threshold_ = _not_ours("best_threshold_", "Read threshold_, or change it with clf.with_rule(threshold).")
    cv_results_ = _not_ours("cv_results_", "clf.threshold_curve() has the metrics at every threshold.")

    @property
    def class_weights_(self) -> Array:
        """The tuned weight of each of several classes."""
        if self.result_.class_weights is None:
            raise AttributeError(
                "This classifier has no class_weights_. Its threshold_ or its rule_ has what was tuned."
            )
        return self.result_.class_weights

    def assess(
        self,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        by: Any = None,
        level: float = 0.95,
    ) -> Assessment:
        """Say what to expect on new data, and whether tuning helped. No model is fitted.

        Without data this uses the held-out scores of `fit`, of which at most 50,000 rows and a
        million scores are kept. With data it judges the fitted rule on those rows. A pickle keeps only counts, which
        serve two classes with no groups, segments or amounts. For others, pass `X` and `y` after loading one.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list, optional
            Rows that neither the model nor the threshold has seen.
        y : array-like, optional
            Their true labels.
        sample_weight : array-like of shape (n_rows,), optional
            Their weights.
        groups : array-like of shape (n_rows,), optional
            Which of them belong together, and are resampled together. Without X, those of `fit` are used.
        by : array-like of shape (n_rows,), optional
            Their subgroups or periods, in each of which the rule is also judged.
        level : float, default=0.95
            The coverage of the intervals.

        Returns
        -------
        Assessment
            The findings, which print as plain sentences.
        """
        check_is_fitted(self)
        check_share("level", level)
        with verbosely(self.verbose, "Assessing"), using_jobs(self.n_jobs):
            return assess(self._tuned(X, y, sample_weight, groups, by), level, self.random_state)

    def check_drift(
        self, X_new: Any, X: Any = None, y: Any = None, *, groups: Any = None, level: float = 0.95
    ) -> Drift:
        """Say whether the scores of new rows have changed, as :func:`check_drift` does. The estimator stays as it is.

        Parameters
        ----------
        X_new : array-like, sparse matrix, frame or list
            Rows that the model was not fitted on. They need no labels.
        X, y, groups : optional
            Labelled rows to compare with, as for :meth:`assess`. The default is the held-out rows of `fit`. After a
            refit those were scored by other models, so a change that the refit could explain needs these rows.
        level : float, default=0.95
            The coverage of the intervals.

        Returns
        -------
        Drift
            The findings, with the rule for any new positive rate.
        """
        check_share("level", level)
        scores, _ = self._scores_and_rule(X_new)
        doubt = self._doubt if X is None else 0.0
        return drift_of(self._tuned(X, y, None, groups), scores, level, self.random_state, doubt)

    def with_rule(self, rule: Any) -> Self:
        """Return a fitted copy that decides by another rule. It shares the model, and nothing is fitted.

        Parameters
        ----------
        rule : DecisionRule, ThresholdResult, path, float or array-like
            A rule for the scores that `rule_` takes, such as that of :meth:`check_drift`, or a value for `threshold_`.

        Returns
        -------
        ThresholdedClassifier
            The copy. Its `result_` and `best_score_` are what the rule reaches on the held-out rows, or NaN if those
            were not kept. The metric and the targets still judge it. To fit or clone it tunes a rule afresh.
        """
        check_is_fitted(self)
        rule = rule_in_place_of(self.rule_, rule, is_turned=self._is_turned)
        twin = copy.copy(self)
        twin._fitted_with = vars(options_for(rule, Options(**self._fitted_with)))
        twin._warnings = ()
        twin.result_ = ThresholdResult(rule, math.nan, Confusion(*[math.nan] * 4), NOT_TUNED, False, True, 0)
        plan = twin._plan_for_kept_rows()

        # The held-out rows serve only a rule with their own segments.
        has_same_segments = np.array_equal(rule.segments, self.rule_.segments)
        twin._held_out = None
        if self._held_out is not None and has_same_segments:
            twin._held_out = self._held_out | {"printed": None}
            twin.result_ = result_on(rule, open_kept(twin._task_to_judge(plan), twin._held_out).sample, plan)
        twin.best_score_ = plan.objective.sign * twin.result_.value
        return twin

    def threshold_curve(
        self, metrics: Any = ("precision", "recall", "f1"), X: Any = None, y: Any = None, *, sample_weight: Any = None
    ) -> dict[str, Array]:
        """Evaluate metrics at every threshold, as :func:`threshold_curve` does. No model is fitted.

        Parameters
        ----------
        metrics : metric, sequence of metrics or dict, default=("precision", "recall", "f1")
            What to evaluate. All labels or segments share each threshold.
        X, y, sample_weight : optional
            Rows that the model has not seen. The default is what :meth:`assess` keeps of the held-out rows of `fit`.

        Returns
        -------
        dict of str to ndarray
            ``"threshold"``, ascending and in the units of `threshold_`, and an array for each metric.
        """
        check_is_fitted(self)
        check_rows_or_none(X, y, sample_weight=sample_weight)
        task = self._task_to_judge(self._plan_for_kept_rows() if X is None else self._tuned_plan())
        if X is None:
            sample = open_kept(task, self._held_out).sample
        else:
            sample = self._sample_to_judge(task, X, y, self._scores_and_rule(X)[0], sample_weight)
        direction = self.rule_.direction
        if self._is_turned:
            sample = replace(sample, scores=-sample.scores)
            direction = self.rule_._mirrored().direction

        # One plain threshold decides every row, whatever the rule's own form.
        task = replace(task, undecided=None, segments=None)
        sample = replace(sample, task=task, segments=None, metric_params={})
        shared = {name: self._fitted_with[name] for name in ("min_labels", "max_labels", "ignore_label")}
        plans = plans_for_curves(task, Options(per_label=False, **shared), named_metrics(metrics))
        return sweep_metrics(sample, {name: with_formula(sample, plan) for name, plan in plans.items()}, direction)

    def _tune_on(self, held_out: HeldOut, plan: Plan) -> tuple[str, ThresholdResult, Sample]:
        """Give the method, the result and the sample, of the held-out scores or of log odds that do clearly better."""
        fitted, sample, log_odds_sample = held_out
        method = fitted.method
        if plan.reads_counts:
            sample = replace(sample, weight=once_each(sample.row_ids, sample.weight))
        plan = with_formula(sample, plan)
        if log_odds_sample is not None:
            log_odds_sample = replace(log_odds_sample, weight=sample.weight)
            if gains_from_log_odds(sample, log_odds_sample, plan):
                method = "log_odds"
                sample = log_odds_sample
        result = tune(sample, plan, may_be_rounded=self.response_method != "auto")
        if self.response_method == "log_odds":
            warn_if_still_rounded(sample, result.rule)
        return method, result, sample

    def _tuned_plan(self) -> Plan:
        return make_plan(self.rule_._task, Options(**self._fitted_with), tunes=self.result_.search != NOT_TUNED)

    def _plan_for_kept_rows(self) -> Plan:
        """Make the plan that judges the rule on the rows of `fit`. After drift, those stand for the new rate."""
        plan = self._tuned_plan()
        if self.rule_.estimated_rate is None:
            return plan
        return make_plan(self.rule_._task, replace(plan.options, positive_rate=self.rule_.estimated_rate), tunes=False)

    def _task_to_judge(self, plan: Plan) -> Task:
        """Give the rule's task, with the options that say how rows are counted."""
        return replace(self.rule_._task, ignore_label=plan.task.ignore_label, positive_rate=plan.task.positive_rate)

    def _segments(self, task: Task, X: Any) -> tuple[Task, Array | None]:
        segments = _raw_segments(X, self._fitted_with["form"])
        if segments is None:
            return task, None
        return encode_segments(task, segments, len(segments))

    def _state_to_pickle(self) -> State:
        state = super()._state_to_pickle()
        if self.__sklearn_is_fitted__():
            state["_held_out"] = without_rows(self.rule_._task, self._held_out, self.rule_)
        return state

    def _tuned(self, X: Any, y: Any, sample_weight: Any, groups: Any = None, by: Any = None) -> TunedRuleOnSample:
        """Return the fitted rule on given rows, or else on the held-out rows that were kept."""
        check_rows_or_none(X, y, sample_weight=sample_weight, groups=groups, by=by)
        plan = self._plan_for_kept_rows() if X is None else self._tuned_plan()
        task = self._task_to_judge(plan)
        subgroups, inputs, _ = read_subgroups(by, Inputs(y, None, sample_weight, groups), Options())
        with noting_warnings() as noted:
            if X is None:
                rows = self._kept_rows(task, plan)
            else:
                rows = self._given_rows(task, X, inputs)
        plan = with_formula(rows.sample, plan)
        untuned = own_threshold(self.rule_.response_method, task)
        warnings = (*self._warnings, *noted)
        # A rule that was put in place of the tuned one is judged as any given rule is.
        result = self.result_ if plan.tunes else result_on(self.rule_, rows.sample, plan)
        tuned = rule_on_sample(rows.sample, plan, result, untuned, warnings, tuned_on_sample=X is None and plan.tunes)
        return replace(tuned, stands_for=rows.stands_for, printed=rows.printed, subgroups=subgroups)

    def _kept_rows(self, task: Task, plan: Plan) -> Kept:
        """Get the held-out rows of `fit`, unless what is kept of them cannot serve the metric."""
        kept = open_kept(task, self._held_out)
        if not plan.metric.needs_calls:
            return kept
        if kept.stands_for is not None:
            raise ValueError(
                f"Only {len(kept.sample):,} of the {kept.stands_for:,} held-out rows are kept, and a function of "
                "labels cannot be judged on a part. Pass X and y, or write the metric as a formula over the counts."
            )
        # Counts do not serve a function that reads the order of the rows.
        if are_counts(self._held_out) and not math.isclose(
            value_of(self.rule_, kept.sample, plan.metric), self.result_.value
        ):
            raise ValueError(NO_ROWS)
        return kept

    def _given_rows(self, task: Task, X: Any, inputs: Inputs) -> Kept:
        """Score the rows that the user has given to judge the rule."""
        if self._has_groups and inputs.groups is None:
            raise ValueError(
                "fit was given groups, but these rows have none, so the intervals would be too narrow. Pass "
                "groups, or groups=range(len(y)) if the rows are independent."
            )
        scores, _ = self._scores_and_rule(X)
        sample = self._sample_to_judge(
            task, X, inputs.y_true, scores, inputs.sample_weight, inputs.groups, by=inputs.by
        )
        return Kept(sample, None, None)


def _raw_segments(X: Any, form: FormLike) -> Array | None:
    """Return the name of each row's segment, if the form has segments."""
    named = read_form(form)
    if not isinstance(named, Segments):
        return None
    segments = read_vector(segments_of(X, named.column), "segments")
    if len(segments) != length_of(X):
        raise ValueError(
            f"The function gave {len(segments)} segments for {length_of(X)} rows. Return one for each row."
        )
    return segments
