"""A classifier that flags the rows where doing so is expected to pay."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._assessment.assess import assess
from .._assessment.assessment import Assessment
from .._assessment.given import given_rule_on_sample
from .._calibration.probabilities import CALIBRATIONS, Calibration, calibrate
from .._counts.cells import Cells
from .._counts.cuts import flag
from .._errors import check_choice, check_share
from .._evidence.resampling import cross_validate, rescale_weights, seed_from
from .._inputs.options import Options
from .._inputs.sample import Sample
from .._inputs.scores import task_scores
from .._rule.rule import DecisionRule
from .._stored import State
from .._tuning.planning import make_plan
from .._tuning.positive import check_guess, choose_positive
from .._tuning.saturation import is_saturated_at, warn_of_rounding
from .._tuning.score import score_under_targets
from .._types import Array
from ..forms._base import Plan
from ..metrics._constraints import ConstraintsLike, read_constraints
from ..metrics._objective import Constraints, make_constraints
from .base import Wrapper, check_rows_or_none
from .folds import once_each
from .gains import GainRule, Gains, by_outcome, constrained_rule, read_gains, total_gain, within_budget
from .held_out import hold_out
from .kept import keep_excerpt, open_kept, without_rows
from .responses import are_probabilities, model_scores, own_threshold
from .routing import route_fit


class ExpectedGainClassifier(Wrapper):
    """A classifier of two classes for gains and costs that differ from row to row.

    It calibrates the model's scores on held-out rows, and flags a row when that is expected to gain
    more than leaving it. A large amount is thus flagged at a lower probability than a small one.

    Parameters
    ----------
    estimator : classifier
        Any model with ``predict_proba`` or ``decision_function``. Put a whole Pipeline here, since
        gains are read from the X that this estimator receives. One inside a
        :class:`~sklearn.frozen.FrozenEstimator` is never fitted, and all rows calibrate it.
    gains : dict or None
        What the outcomes ``"tp"``, ``"fp"``, ``"fn"`` and ``"tn"`` gain: each a number, a column name
        of X or a function of X. A cost is negative, and an outcome left out gains 0. For amounts that
        are not features, the methods take ``gains=``, which overrides this outcome by outcome.
    constraints : str or list of str, optional
        Targets that must hold on the held-out rows, such as ``"recall >= 0.9"``.
    cv : int, float, splitter or list of index pairs, optional
        As for :class:`ThresholdedClassifier`; the default is 5 folds.
    pos_label : label, optional
        The class that is flagged. The default is as for :func:`find_threshold`.

    Other Parameters
    ----------------
    calibration : {"auto", "sigmoid", "isotonic"} or None, default="auto"
        How scores become probabilities. None keeps the model's own. ``"auto"`` tries None, sigmoid and
        isotonic in that order, and moves on only for a clearly lower cross-validated log loss.
    response_method : {"auto", "predict_proba", "decision_function", "log_odds"}, default="auto"
        Which scores to calibrate. ``"auto"`` takes the first that the model has.
    refit : bool or "auto", default="auto"
        Whether to fit the final model on all rows, as for :class:`ThresholdedClassifier`.
    n_jobs : int, optional
        How many models joblib fits at once.
    random_state : int, RandomState or None, default=0
        Seeds the split when `cv` is a number.
    verbose : int, default=0
        Above 0, report each finished fit.

    Attributes
    ----------
    calibration_ : {"sigmoid", "isotonic"} or None
        The calibration in use.
    threshold_, bonus_ : float
        A row is flagged when its advantage, plus `bonus_` times its probability, exceeds
        `threshold_`. Both are in the unit of the gains, and are 0 unless a constraint binds.
    estimator_ : classifier
        The fitted model.
    refitted_ : bool
        Whether that model was fitted on all rows. If not, it is one whose own held-out scores were used.
    classes_ : ndarray of shape (2,)
        The classes.

    Notes
    -----
    With p the probability of the positive class, the advantage of flagging a row is
    ``p * (tp - fn) + (1 - p) * (fp - tn)``. Under constraints, `bonus_` comes from a grid and
    `threshold_` from an exact search, for the highest expected gain on the held-out rows.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_classification(2000, weights=[0.9], random_state=0)
    >>> gains = {"tp": lambda X: 100 * abs(X[:, 0]) - 5, "fp": -5}
    >>> clf = ExpectedGainClassifier(LogisticRegression(), gains).fit(X[:1000], y[:1000])
    >>> clf.score(X[1000:], y[1000:]) > 0
    True
    >>> int(clf.predict(X[1000:], budget=20).sum())
    20
    """

    __module__ = "plugin_threshold"

    # The estimator itself uses these, so an outer search or Pipeline may pass them without being asked to.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "gains": True}
    __metadata_request__predict: ClassVar = {"budget": True, "gains": True}
    __metadata_request__decision_function: ClassVar = {"gains": True}
    __metadata_request__score: ClassVar = {"sample_weight": True, "budget": True, "gains": True}

    _DESCRIBED = ("gains", "constraints")

    def __init__(
        self,
        estimator: Any,
        gains: Any,
        *,
        calibration: str | None = "auto",
        constraints: ConstraintsLike = None,
        cv: Any = None,
        refit: bool | str = "auto",
        response_method: str = "auto",
        pos_label: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.gains = gains
        self.calibration = calibration
        self.constraints = constraints
        self.cv = cv
        self.refit = refit
        self.response_method = response_method
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, gains: Any = None, **fit_params: Any
    ) -> Self:
        """Fit the model, then calibrate it and meet any constraints on held-out scores.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.
        y : array-like of shape (n_rows,)
            The labels, of two classes.
        sample_weight : array-like of shape (n_rows,), optional
            Weights for the model, the calibration and the constraints.
        groups : array-like of shape (n_rows,), optional
            Rows of one group stay on the same side of each split.
        gains : dict, frame or structured array, optional
            A gain per row for some outcomes, which later calls must then give too. Only a frame or a
            structured array can be split with the rows by an outer cross-validation.
        **fit_params : dict
            Passed to the model's ``fit``, as by :meth:`ThresholdedClassifier.fit`.

        Returns
        -------
        self
            The fitted classifier. A failed call leaves it as it was.
        """
        check_choice("calibration", self.calibration, CALIBRATIONS)
        labels = self._read_y(y, "Gains belong to one yes-or-no decision: fit one class against the rest.")
        task = choose_positive(labels.task, self.pos_label)
        labels = labels.for_task(task)
        truth = labels.truth
        constraints = make_constraints(task, None, read_constraints(self.constraints))
        amounts = read_gains(self.gains, gains, X, len(truth))
        amounts.require_unscaled()
        amounts.check_direction()
        if constraints or not amounts.treat_classes_alike():
            check_guess(task, int(truth.sum()), len(truth), None)
        routed = route_fit(self, X, y, sample_weight, groups, fit_params)
        routed = routed._replace(metric=vars(amounts))
        fitted, sample, log_odds_sample = hold_out(self, X, labels, routed, constraints)
        method = fitted.method
        if log_odds_sample is not None:
            # No calibration could give the tied rows different probabilities.
            method = "log_odds"
            sample = log_odds_sample
        elif self.response_method != "auto" and is_saturated_at(sample, 1.0):
            warn_of_rounding()
        of_probabilities = are_probabilities(method, sample.task, sample.scores)
        calibration, rule = _learn(sample, self.calibration, constraints, method, of_probabilities=of_probabilities)

        self._task = sample.task
        self._method = method
        self._calibration = calibration
        self._held_out = keep_excerpt(sample, None)
        self._outcomes_from_calls = tuple(by_outcome(gains))
        self._fitted_with = self._copy_options()
        self.estimator_ = fitted.model
        self.refitted_ = fitted.is_refit
        self.classes_ = task.classes
        self.calibration_ = calibration.method
        self.bonus_, self.threshold_ = rule
        return self

    def predict(self, X: Any, budget: int | None = None, *, gains: Any = None) -> Array:
        """Flag the rows where that is expected to pay.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.
        budget : int, optional
            The most rows to flag in this call. Those with the most to gain are kept, and ties go by
            row order. The budget comes before any constraint, and is not filled with rows that would lose.
        gains : dict, frame or structured array, optional
            A gain per row for some outcomes.

        Returns
        -------
        ndarray of shape (n_rows,)
            The labels.
        """
        margins, _ = self._margins(X, gains)
        return self._task.decode(within_budget(margins, budget))

    def predict_proba(self, X: Any) -> Array:
        """Return the calibrated probabilities that the decisions rest on, with a column for each of `classes_`."""
        positive = self._probability(X)
        return np.column_stack([1 - positive, positive] if self._task.positive else [positive, 1 - positive])

    def decision_function(self, X: Any, *, gains: Any = None) -> Array:
        """Return how much more each row is expected to gain from ``classes_[1]`` than from ``classes_[0]``.

        `gains` is as for :meth:`predict`. The value is positive exactly where that, with no budget, gives
        ``classes_[1]``. Under constraints it includes `bonus_` and `threshold_`.
        """
        margins, _ = self._margins(X, gains)
        if self._task.positive:
            return margins
        return np.where(margins == 0, np.finfo(np.float64).tiny, -margins)

    def score(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, *, budget: int | None = None, gains: Any = None
    ) -> float:
        """Return the total gain that the predictions realise on given rows.

        It never rewards a missed target: it is at most the gain at the nearest `threshold_` that meets the constraints
        on these rows. A `budget` comes before those.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.
        y : array-like of shape (n_rows,)
            The true labels.
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row's gain counts. A budget counts rows, whatever they weigh.
        budget : int, optional
            The most rows to flag.
        gains : dict, frame or structured array, optional
            A gain per row for some outcomes.

        Returns
        -------
        float
            The sum of the gains.
        """
        sample = self._on_rows(X, y, sample_weight, None, budget, gains)
        rule, on_margins = _as_threshold_rule(sample)
        plan = self._plan(self._fitted_with["constraints"] if budget is None else None)
        return score_under_targets(on_margins, plan, rule)

    def assess(
        self,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        budget: int | None = None,
        gains: Any = None,
        level: float = 0.95,
    ) -> Assessment:
        """Say what total gain to expect on new data, beside that of the model's own threshold. No model is fitted.

        Without data this uses the held-out scores and the gains of `fit`, of which at most 50,000 rows are kept.
        Each of those is decided by a calibration that did not see it. A pickle keeps no gains that differ from row to
        row, so after loading one, pass `X` and `y`.

        Parameters
        ----------
        X, y, sample_weight, groups, level
            As for :meth:`ThresholdedClassifier.assess`.
        budget, gains
            As for :meth:`score`. They go with `X`.

        Returns
        -------
        Assessment
            The findings. The scores of its rule and its pictures are the margins of :meth:`decision_function`.
        """
        check_is_fitted(self)
        check_share("level", level)
        check_rows_or_none(X, y, sample_weight=sample_weight, groups=groups, budget=budget, gains=gains)
        plan = self._plan(self._fitted_with["constraints"])
        if X is None:
            sample, stands_for = self._cross_validated(plan.objective.constraints)
        else:
            sample = self._on_rows(X, y, sample_weight, groups, budget, gains)
            stands_for = None

        # The model's own threshold keeps to the budget too, by its highest scores.
        is_flagged = flag(sample.scores, own_threshold(self._method, self._task))
        priority = 1 + sample.scores - sample.scores.min()
        own_decisions = within_budget(np.where(is_flagged, priority, 0), budget)

        rule, on_margins = _as_threshold_rule(sample)
        tuned = given_rule_on_sample(rule, on_margins, plan, None)
        tuned = replace(
            tuned, words=self._describe_rule(budget), own_decisions=own_decisions, budget=budget, stands_for=stands_for
        )
        return assess(tuned, level, self.random_state)

    def _describe_rule(self, budget: int | None) -> str:
        """Say in a sentence which rows are flagged."""
        words = f"Predict {self._task.pos_label!r} where the expected gain of doing so"
        if self.bonus_:
            words += f", plus {self.bonus_:.3g} times the probability,"
        words += f" is above {self.threshold_:z.3g}"
        if budget is not None:
            words += f", on at most {budget:,} rows"
        return f"{words}."

    def _state_to_pickle(self) -> State:
        state = super()._state_to_pickle()
        if self.__sklearn_is_fitted__():
            state["_held_out"] = without_rows(self._task, self._held_out, None)
        return state

    def _plan(self, constraints: ConstraintsLike) -> Plan:
        options = Options(total_gain, constraints=constraints, pos_label=self._task.pos_label)
        return make_plan(self._task, options, tunes=False)

    def _on_rows(self, X: Any, y: Any, weight: Any, groups: Any, budget: int | None, gains: Any) -> Sample:
        """Make the sample of the model's scores, with the gains and the `margins` of each row."""
        margins, amounts = self._margins(X, gains)
        margins = np.where(within_budget(margins, budget), margins, np.minimum(margins, 0))
        by_row = vars(amounts) | {"margins": margins}
        return self._sample_to_judge(self._task, X, y, self._scores(X), weight, groups, by_row)

    def _cross_validated(self, constraints: Constraints) -> tuple[Sample, int | None]:
        """Make that sample of the held-out rows, and say how many rows they stand for if they are an excerpt."""
        sample, stands_for, _ = open_kept(self._task, self._held_out)
        of_probabilities = self._calibration.of_probabilities

        def fit(rows: Array) -> tuple[Calibration, GainRule]:
            training = sample.take(rows)
            if constraints.on_totals():
                training = rescale_weights(training, sample)
            try:
                return _learn(training, self.calibration_, constraints, self._method, of_probabilities=of_probabilities)
            except ValueError:  # these folds lack a class, or cannot meet the constraints
                return self._calibration, GainRule(self.bonus_, self.threshold_)

        def margins_of(fitted: tuple[Calibration, GainRule], held_out: Sample) -> Array:
            calibration, rule = fitted
            return rule.margins(Gains(**held_out.metric_params), calibration.probability(held_out.scores))

        random = np.random.default_rng(seed_from(self.random_state))
        (margins,) = cross_validate(sample, lambda folds, _: map(fit, folds), margins_of, random)
        by_row = sample.metric_params | {"margins": margins}
        return replace(sample, metric_params=by_row, weight=once_each(sample.row_ids, sample.weight)), stands_for

    @property
    def _fitted_pos_label(self) -> Any:
        return self._task.pos_label

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        return task_scores(self._task, model_scores(self.estimator_, X, self._method, self._task))

    def _probability(self, X: Any) -> Array:
        scores = self._scores(X)
        return self._calibration.probability(scores)

    def _margins(self, X: Any, gains: Any) -> tuple[Array, Gains]:
        """Give each row's margin (n_rows,), which is positive where flagging it pays, and its gains."""
        probability = self._probability(X)
        standing = self.gains
        # Other gains need no new fit, unless constraints were met at the old ones.
        was_constrained = self.bonus_ or self.threshold_
        if was_constrained and by_outcome(self._fitted_with["gains"]) != by_outcome(standing):
            raise ValueError("The constraints were met at the gains of fit, but those have changed. Call fit again.")
        for outcome in self._outcomes_from_calls:
            if outcome not in by_outcome(gains) and outcome not in by_outcome(standing):
                raise ValueError(
                    f"fit was given gains[{outcome!r}], so this call needs it too, as gains=. In cross-validation "
                    "that takes sklearn.set_config(enable_metadata_routing=True)."
                )
        amounts = read_gains(standing, gains, X, len(probability))
        return GainRule(self.bonus_, self.threshold_).margins(amounts, probability), amounts


def _learn(
    sample: Sample, how: str | None, constraints: Constraints, method: str, *, of_probabilities: bool
) -> tuple[Calibration, GainRule]:
    """Calibrate held-out scores, and meet the constraints on them."""
    calibration = calibrate(sample, how, of_probabilities=of_probabilities, of_log_odds=method == "log_odds")
    held_out = Cells(calibration.probability(sample.scores), sample.truth, once_each(sample.row_ids, sample.weight))
    return calibration, constrained_rule(held_out, Gains(**sample.metric_params), constraints)


def _as_threshold_rule(sample: Sample) -> tuple[DecisionRule, Sample]:
    """Return the decisions as a threshold of 0 on the margins, which can be judged like any other."""
    task = sample.task
    by_row = dict(sample.metric_params)
    margins = by_row.pop("margins")
    amounts = np.column_stack([*by_row.values()])
    # A margin of exactly 0 is not flagged.
    scores = np.where(margins == 0, -np.finfo(np.float64).tiny, margins)
    rule = DecisionRule(0.0, classes=task.classes, pos_label=task.pos_label, metric=total_gain.__name__)
    on_margins = replace(sample, scores=scores, metric_params={"gains": amounts})
    return rule, on_margins
