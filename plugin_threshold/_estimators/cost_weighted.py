"""A classifier fitted with the class costs that are best for a metric."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._errors import check_count
from .._inputs.arrays import read_weights
from .._inputs.labels import Task
from .._inputs.names import warn_if_reordered
from .._inputs.sample import take_params
from .._tuning.costs import search_costs
from .._tuning.plan import make_plan
from .._tuning.positive import orient
from .._types import Array
from ..metrics._constraints import ConstraintsLike
from ..metrics._measure import make_measure
from ..metrics._metric import MetricLike, get_metric
from .base import model_has
from .costs import CostedModel, costed_model
from .fitting import TrainingData, run_fits, training_data
from .folds import Fold, make_folds, once_each
from .held_out import CrossValidated, held_out_rows
from .routing import route_fit, route_score


class CostWeightedClassifier(CrossValidated):
    """A binary classifier fitted with the class costs that are best for a metric.

    For each candidate δ the model is fitted with weight 1 − δ on positives and δ on negatives, and its
    own ``predict`` is judged on held-out rows. The best δ is then used on all rows. This needs no scores,
    and can turn the decision boundary where a threshold only shifts it, but it takes many fits.

    Parameters
    ----------
    estimator : classifier
        Any model that takes ``sample_weight`` or has a ``class_weight``, also as the last step of a Pipeline.
    metric : str, callable or Metric, default="f1"
        A name, a formula over the counts, a function of the counts or of labels, or a scorer.
    average : {"auto", "binary", "micro", "macro", "weighted"}, default="auto"
        As for :func:`find_threshold`.
    constraints : str or list of str, optional
        Targets that must hold on the held-out rows, such as ``"recall >= 0.9"``.
    cv : int, float, splitter or list of index pairs, optional
        As for :class:`ThresholdedClassifier`: 5 stratified folds by default, whose predictions are pooled.
    n_candidates : int, default=17
        The most values of δ to try, each with a fit per fold. Half form a grid in logit(δ), and the
        rest close in on its best point.
    pos_label : label, optional
        The positive class. The default is the metric's own, and else ``classes_[1]``.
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
    Performance Metrics", NeurIPS 2014.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import RidgeClassifier
    >>> X, y = make_classification(1000, weights=[0.9], flip_y=0.1, random_state=0)
    >>> clf = CostWeightedClassifier(RidgeClassifier(), metric="f1", cv=3).fit(X, y)
    >>> clf.delta_ < 0.5
    True
    """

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
        task, truth = self._read_target(y)
        if task.kind != "binary":
            raise ValueError(
                f"Only binary classification is supported, but the labels are {task.kind}. "
                "Wrap this classifier in OneVsRestClassifier, or use ThresholdedClassifier."
            )
        model = costed_model(self.estimator)
        options = self._copy_options()
        plan = make_plan(task, **options)
        task, truth = plan.task, orient(plan, truth)
        routed = route_fit(self, X, y, sample_weight, groups, fit_params)
        data = training_data(self.estimator, X, task, truth, routed.model)
        folds = make_folds(self.cv, data.X, data.y, task, truth, self.random_state, routed.splitter)
        rows = held_out_rows(folds, plan, len(truth))
        weight = read_weights(routed.weight, len(truth))
        weight = None if weight is None else weight[rows]
        weight = once_each(rows, weight) if plan.reads_counts else weight
        held_out = truth[rows], weight, take_params(routed.metric, rows, len(truth))

        def decide(deltas: Array) -> Array:
            jobs = [(model, data, fold, delta) for delta in deltas for fold in folds]
            return np.concatenate(run_fits(_fit_and_decide, jobs, self.n_jobs, self.verbose)).reshape(len(deltas), -1)

        # With so few candidates, a scorer may as well be called as it was given.
        deltas, scores, best = search_costs(decide, plan.as_given or plan.objective, *held_out, self.n_candidates)
        self.estimator_ = model.fit(data, deltas[best])
        self.delta_, self.best_score_ = float(deltas[best]), float(scores[best])
        self.cv_results_ = {"delta": deltas, "score": scores}
        self.classes_, self._pos_label, self._fitted_with = task.classes, task.pos_label, options
        return self

    def predict(self, X: Any) -> Array:
        """The weighted model's own predictions.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.

        Returns
        -------
        ndarray of shape (n_rows,)
            The labels.
        """
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(model_has("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """The weighted model's probabilities. The costs tilt them, so they are not calibrated.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            As the model returns them.
        """
        return self._model_probabilities(X)

    @available_if(model_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """The weighted model's decision scores.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.

        Returns
        -------
        ndarray of shape (n_rows,)
            As the model returns them.
        """
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """The tuned metric on given rows, negated for a loss so that more is better.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.
        y : array-like of shape (n_rows,)
            The true labels.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.
        **params : dict
            What a scorer requests through metadata routing.

        Returns
        -------
        float
            The metric.
        """
        predicted, metric = self.predict(X), get_metric(self._fitted_with["metric"])
        warn_if_reordered(X=X, y=y, sample_weight=sample_weight, **params)
        task = Task("binary", self.classes_).with_pos_label(self._pos_label)
        metric_params, weight = route_score(self, sample_weight, params)
        truth, decided = task.encode(y, "y"), task.encode(predicted, "The model's prediction")
        if len(truth) != len(decided):
            raise ValueError(f"X has {len(decided)} rows but y has {len(truth)}. Pass one row for each label.")
        measure = make_measure(metric, task, self._fitted_with["average"])
        value = measure.of_decisions(truth, decided, read_weights(weight, len(truth)), metric_params)
        return value if metric.greater_is_better else -value

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _fit_and_decide(model: CostedModel, data: TrainingData, fold: Fold, delta: float) -> Array:
    predicted = model.fit(data.take(fold[0]), delta).predict(data.features(fold[1], fold[0]))
    return data.task.encode(predicted, "The model's prediction")
