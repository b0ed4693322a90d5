"""A classifier fitted with the class costs that are best for a metric."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._errors import check_count, warn
from .._inputs.arrays import read_weights
from .._inputs.labels import Task
from .._inputs.models import unwrap
from .._inputs.options import Options
from .._inputs.sample import take_params
from .._rule.rule import DecisionRule
from .._tuning.planning import make_plan
from .._tuning.positive import check_estimators_guess
from .._tuning.read import plan_for_labels
from .._types import Array
from ..forms._base import Plan
from ..metrics._constraints import ConstraintsLike
from ..metrics._metric import MetricLike
from ..search._costs import search_costs
from .base import Wrapper, model_has
from .fitting import TrainingData, fit_copy, run_fits, training_data
from .folds import Fold, make_folds, once_each, without_small_folds
from .held_out import held_out_rows
from .routing import route_fit, weight_parameter

# Under metadata routing, a name of their own keeps the costs from reaching a scaler or a scorer.
_ALIAS = "cost_weight"


class CostWeightedClassifier(Wrapper):
    """A binary classifier fitted with the class costs that are best for a metric.

    For each candidate δ the model is fitted with weight 1 − δ on positives and δ on negatives, and its
    own ``predict`` is judged on held-out rows. The best δ is then used on all rows. This needs no scores,
    and can turn the decision boundary where a threshold only shifts it, but it takes many fits.
    The costs tilt the model's probabilities, so those are not calibrated.

    Parameters
    ----------
    estimator : classifier
        Any model that takes ``sample_weight`` or has a ``class_weight``, also as the last step of a Pipeline.
    metric : str, callable or Metric, default="f1"
        A name, a formula over the counts, a function of the counts or of labels, or a scorer.
    constraints : str or list of str, optional
        Targets that must hold on the held-out rows, such as ``"recall >= 0.9"``.
    cv : int, float, splitter or list of index pairs, optional
        As for :class:`ThresholdedClassifier`: 5 stratified folds by default, whose predictions are pooled.
    pos_label : label, optional
        The positive class. The default is as for :class:`~plugin_threshold.ThresholdedClassifier`.

    Other Parameters
    ----------------
    average : {"auto", "binary", "micro", "macro", "weighted"}, default="auto"
        As for :func:`find_threshold`.
    n_candidates : int, default=17
        The most values of δ to try, each with a fit per fold. Half form a grid in logit(δ), and the
        rest close in on its best point.
    n_jobs : int, optional
        How many models joblib fits at once, across candidates and folds.
    random_state : int, RandomState or None, default=0
        Seeds the split when `cv` is a number.
    verbose : int, default=0
        Above 0, report each finished fit.

    Attributes
    ----------
    delta_ : float
        The best δ. It plays the part of a threshold on the true probability: lower flags more.
    best_score_ : float
        The metric on the held-out rows, negated for a loss. New data will tend to give a little less.
    cv_results_ : dict of ndarray
        Each ``"delta"`` that was tried, ascending, and its held-out ``"score"``.
    estimator_ : classifier
        The model that predicts, fitted on all rows with the costs of `delta_`.
    classes_ : ndarray of shape (2,)
        The classes.

    References
    ----------
    Koyejo, Natarajan, Ravikumar and Dhillon, "Consistent Binary Classification with Generalized
    Performance Metrics", NeurIPS 2014 (Algorithm 2).

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import RidgeClassifier
    >>> X, y = make_classification(1000, weights=[0.9], flip_y=0.1, random_state=0)
    >>> clf = CostWeightedClassifier(RidgeClassifier(), metric="f1", cv=3).fit(X, y)
    >>> clf.delta_ < 0.5
    True
    """

    __module__ = "plugin_threshold"

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    _DESCRIBED = ("metric", "average", "constraints", "pos_label")

    def __init__(
        self,
        estimator: Any,
        metric: MetricLike = "f1",
        *,
        average: str = "auto",
        constraints: ConstraintsLike = None,
        cv: Any = None,
        n_candidates: int = 17,
        pos_label: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.average = average
        self.constraints = constraints
        self.cv = cv
        self.n_candidates = n_candidates
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **fit_params: Any) -> Self:
        """Search δ on held-out rows, and fit the model with it.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.
        y : array-like of shape (n_rows,)
            Labels of two classes.
        sample_weight : array-like of shape (n_rows,), optional
            Weights for the metric, which also multiply the model's costs.
        groups : array-like of shape (n_rows,), optional
            Rows of one group stay on the same side of each split.
        **fit_params : dict
            Passed on as by :meth:`ThresholdedClassifier.fit`.

        Returns
        -------
        self
            The fitted classifier. A failed call leaves it as it was.
        """
        check_count("n_candidates", self.n_candidates, 3)
        check_count("verbose", self.verbose, 0)
        labels = self._read_y(y, "Wrap this classifier in OneVsRestClassifier, or use ThresholdedClassifier.")
        model = costed_model(self.estimator)
        options = self._copy_options()
        plan = plan_for_labels(labels, y, Options(**options))
        task = plan.task
        truth = labels.for_task(task).truth
        check_estimators_guess(task, truth, plan.objective)
        routed = route_fit(self, X, y, sample_weight, groups, fit_params)
        data = training_data(self.estimator, X, task, truth, routed.model)
        folds = make_folds(self.cv, data.X, data.y, task, truth, self.random_state, routed.splitter, routed.groups)
        folds = without_small_folds(folds, task, truth)
        weight = read_weights(routed.weight, len(truth))
        rows, weight = held_out_rows(folds, weight, plan.objective.constraints, len(truth))
        if plan.reads_counts:
            weight = once_each(rows, weight)
        held_out = truth[rows], weight, take_params(routed.metric, rows, len(truth))

        def fit_and_predict(deltas: Array) -> Array:
            jobs = [(model, data, fold, delta) for delta in deltas for fold in folds]
            return np.concatenate(run_fits(_fit_and_predict, jobs, self.n_jobs, self.verbose)).reshape(len(deltas), -1)

        # With so few candidates, a scorer may as well be called as it was given.
        deltas, scores, best = search_costs(
            fit_and_predict, plan.as_given or plan.objective, *held_out, self.n_candidates
        )
        self.estimator_ = model.fit(data, deltas[best])
        self.delta_ = float(deltas[best])
        self.best_score_ = float(scores[best])
        self.cv_results_ = {"delta": deltas, "score": scores}
        self.classes_ = task.classes
        self._pos_label = task.pos_label
        self._fitted_with = options
        return self

    def predict(self, X: Any) -> Array:
        """Return the weighted model's own label for each row of `X`."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(model_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Return the weighted model's decision score for each row of `X`."""
        check_is_fitted(self)
        scores = self.estimator_.decision_function(X)
        # It is the score of the model's second class, and a model may keep its classes in another order.
        is_turned = getattr(self.estimator_, "classes_", self.classes_)[1] != self.classes_[1]
        return -scores if is_turned else scores

    def _scores_and_rule(self, X: Any) -> tuple[Array, DecisionRule]:
        """Return the model's decisions as scores, and a rule that keeps them. It has no threshold of ours."""
        predicted = self.predict(X)
        task = self._tuned_plan().task
        flagged = task.encode(predicted, "The model's prediction")
        return flagged.astype(np.float64), DecisionRule(0.5, classes=task.classes, pos_label=task.pos_label)

    def _tuned_plan(self) -> Plan:
        task = Task("binary", self.classes_).with_pos_label(self._pos_label)
        return make_plan(task, Options(**self._fitted_with))


@dataclass(frozen=True, eq=False)
class CostedModel:
    """An unfitted model, and how costs reach it.

    They are the argument `argument` of its ``fit``, or else its parameter `class_weight`. `user_weight`
    is the argument that holds the user's own row weights, and `shares` says that other steps want those too.
    """

    model: Any
    argument: str | None
    class_weight: str | None
    user_weight: str | None
    shares: bool = False

    def fit(self, data: TrainingData, delta: float) -> Any:
        """Return a copy fitted with weight 1 - delta on positives and delta on negatives.

        They are scaled to leave the total weight as it was, so that delta does not also change the regularisation.
        """
        task = data.task
        positive = data.y == data.task.pos_label
        given = data.params.get(self.user_weight or "")
        weight = np.ones(len(positive)) if given is None else np.asarray(given)
        costs = np.array([delta, 1 - delta])
        costs *= weight.sum() / (weight @ costs[1 * positive])
        if self.argument is not None:
            params = {name: value for name, value in data.params.items() if name != self.user_weight or self.shares}
            return fit_copy(self.model, replace(data, params=params | {self.argument: weight * costs[1 * positive]}))
        by_class = {label: float(costs[1 * (label == task.pos_label)]) for label in task.classes.tolist()}
        return fit_copy(clone(self.model).set_params(**{str(self.class_weight): by_class}), data)


def costed_model(estimator: Any) -> CostedModel:
    """Find the way in: row weights if the model takes them, and else class weights."""
    if isinstance(estimator, FrozenEstimator):
        raise TypeError("A frozen model cannot be fitted with costs. Use ThresholdedClassifier to tune its threshold.")
    model = clone(estimator)
    _, final, prefix, _, resampled = unwrap(model, fitted=False)
    has_class_weight = "class_weight" in final.get_params(deep=False)
    if has_class_weight and final.class_weight is not None:
        # "balanced" would even undo the costs.
        warn(f"The costs take the place of class_weight={final.class_weight!r}. Leave class_weight out of the model.")
        final.set_params(class_weight=None)
    argument = user_weight = weight_parameter(model)
    if get_config()["enable_metadata_routing"]:
        argument = user_weight = argument and "sample_weight"
        if argument and final is not model and not resampled and hasattr(final, "set_fit_request"):
            final.set_fit_request(sample_weight=_ALIAS)
            shares = get_routing_for_object(model).consumes("fit", ["sample_weight"])
            return CostedModel(model, _ALIAS, None, user_weight, bool(shares))
    if argument is not None and not resampled:
        return CostedModel(model, argument, None, user_weight)
    if has_class_weight:
        return CostedModel(model, None, f"{prefix}class_weight", user_weight)
    if resampled:
        fault = "follows a sampler and has no class_weight"
    else:
        fault = "takes neither sample_weight nor class_weight"
    raise TypeError(f"{type(final).__name__} {fault}, so it cannot be fitted with costs. Use ThresholdedClassifier.")


def _fit_and_predict(model: CostedModel, data: TrainingData, fold: Fold, delta: float) -> Array:
    train, held_out = fold
    fitted = model.fit(data.take(train), delta)
    predicted = fitted.predict(data.features(held_out, train))
    return data.task.encode(predicted, "The model's prediction")
