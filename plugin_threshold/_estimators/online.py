"""A classifier that learns from a stream, and keeps its threshold current."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from .._errors import check_choice, check_count, warn
from .._inputs.arrays import read_weights
from .._inputs.labels import Labels, Task, require_same_classes
from .._inputs.names import require_same_order
from .._inputs.sample import Inputs, require_same_length, take_params
from .._online.stream import Stream, is_weightless, known_task, options_of, usual_task
from .._rule.rule import DecisionRule
from .._tuning.positive import check_estimators_guess
from .._types import Matrix
from ..forms._base import Plan
from ..metrics._constraints import ConstraintsLike
from ..metrics._metric import MetricLike, get_metric
from ..search._base import SearchLike
from .base import Wrapper, classes_of
from .fitting import first_partial_fit, partial_fit_model, takes_weights, training_data
from .responses import check_response_method, is_margin_of_negatives, model_scores, response_method_of, scores_if_ready

# Row i of n counts (i / n) ** 3, so the last sixth of the stream has half of the weight.
_FORGETTING_POWER = 3.0
_FEWEST_BATCHES = 50
_LARGEST_BATCH = 1000


class OnlineThresholdedClassifier(Wrapper):
    """A classifier that learns from a stream, with the decision threshold that is best for a metric.

    Each batch is scored before the model learns from it, so every row tunes the threshold as held-out
    data. The model's early scores fade: row i of n counts ``(i / n) ** 3``. Memory does not grow with the
    stream. Labels may be two classes or a 0/1 matrix, for which a binary model is kept once per label.

    Parameters
    ----------
    estimator : classifier
        Any model with ``partial_fit``, and ``predict_proba`` or ``decision_function``. A fitted one
        inside a :class:`~sklearn.frozen.FrozenEstimator` never learns, and its scores fade only by `half_life`.
    metric : str, callable or Metric, default="f1"
        Any metric of the counts. A function of labels must be one of scikit-learn's.
    half_life : float, optional
        After this many further rows, a row counts half as much. Set it to follow drift.
    constraints : str or list of str, optional
        Targets that hold on the scored rows as they now count, such as ``"recall >= 0.9"``. While no
        threshold meets them, the one that comes nearest is used, with a warning.
    pos_label : label, optional
        The positive class of two. The default is as for :class:`~plugin_threshold.ThresholdedClassifier`.

    Other Parameters
    ----------------
    search : {"auto", "exhaustive", "gradient"} or search object, default="auto"
        As for :class:`OnlineThreshold`. ``"gradient"`` is OCMO, which needs calibrated probabilities.
    response_method : {"auto", "predict_proba", "decision_function", "log_odds"}, default="auto"
        Which scores to threshold. ``"auto"`` takes the first that the model has.
    average, per_label, min_labels
        For a label matrix, as in :func:`find_threshold`. A threshold per label needs a macro or weighted average.
    batch_size : int, optional
        The rows per batch in :meth:`fit`. The default is a fiftieth of them, and at most 1,000.
    shuffle : bool, default=True
        Whether :meth:`fit` takes the rows in a random order. Pass False if later rows should count more.
    random_state : int, RandomState or None, default=0
        Seeds that order.

    Attributes
    ----------
    threshold_ : float or ndarray of shape (n_labels,)
        The current threshold on the positive class's score. Until a batch has been scored it is 0.5 or 0.
    rule_ : DecisionRule
        The current rule, which takes the scores of `estimator_` as they come, as for :class:`ThresholdedClassifier`.
    feasible_ : bool
        Whether the current threshold meets the constraints.
    estimator_ : classifier
        The model that learns and predicts.
    classes_ : ndarray
        The classes, or the indices of the labels.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import SGDClassifier
    >>> X, y = make_classification(5000, weights=[0.9], flip_y=0.1, random_state=0)
    >>> model = SGDClassifier("log_loss", alpha=0.01, random_state=0)
    >>> clf = OnlineThresholdedClassifier(model, metric="f1")
    >>> for start in range(0, 5000, 250):
    ...     clf = clf.partial_fit(X[start : start + 250], y[start : start + 250], classes=[0, 1])
    >>> clf.threshold_ < 0.5
    True
    """

    __module__ = "plugin_threshold"

    _stream: Stream
    _KINDS = ("binary", "multilabel")

    __metadata_request__fit: ClassVar = {"sample_weight": True}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        estimator: Any,
        metric: MetricLike = "f1",
        *,
        search: SearchLike = "auto",
        half_life: float | None = None,
        average: str = "auto",
        per_label: bool | str = "auto",
        constraints: ConstraintsLike = None,
        min_labels: int = 0,
        response_method: str = "auto",
        pos_label: Any = None,
        batch_size: int | None = None,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.search = search
        self.half_life = half_life
        self.average = average
        self.per_label = per_label
        self.constraints = constraints
        self.min_labels = min_labels
        self.response_method = response_method
        self.pos_label = pos_label
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.random_state = random_state

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """Score a batch, update the threshold, and then let the model learn from the batch.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes; any number of rows, oldest first.
        y : array-like of shape (n_rows,), or 0/1 matrix of shape (n_rows, n_labels)
            The labels. They may all be of one class.
        classes : array-like of shape (2,), optional
            The two labels. The first call needs them if its batch has one class that is not 0, 1 or -1.
        sample_weight : array-like of shape (n_rows,), optional
            Weights for both the model and the metric.
        **params : dict
            Passed to the model's ``partial_fit``.

        Returns
        -------
        self
            The classifier. A bad batch leaves it as it was.
        """
        fitted = self.__sklearn_is_fitted__()
        stream = self._stream if fitted else self._open(self._first_task(y, classes))
        stream.require_options(options_of(self), "call fit, or clone the classifier")
        if fitted and classes is not None and stream.plan.task.kind == "binary":
            require_same_classes(classes, self.classes_)
        truth = stream.plan.task.encode(y, "y")
        require_same_length(X=X, y=truth)
        require_same_order(X=X, y=y, sample_weight=sample_weight)
        if not fitted:
            check_estimators_guess(stream.plan.task, truth, stream.plan.objective, is_batch=True)
        elif is_weightless(sample_weight, truth.shape[0]):
            return self
        weight = read_weights(sample_weight, truth.shape[0])
        params = self._model_params("partial_fit", weight, params)
        model = self._learn(self.estimator_ if fitted else None, stream, X, truth, weight, params)
        self._adopt(model, stream, X, is_first=not fitted)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Start afresh, and stream the rows once, in a random order unless `shuffle` is False.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.
        y : array-like of shape (n_rows,), or 0/1 matrix of shape (n_rows, n_labels)
            The labels.
        sample_weight : array-like of shape (n_rows,), optional
            Weights for both the model and the metric.
        **params : dict
            Passed to the model's ``partial_fit``; those with an entry per row are sliced with the rows.

        Returns
        -------
        self
            The fitted classifier. A failed call leaves it as it was.
        """
        check_choice("shuffle", self.shuffle, (True, False))
        labels = self._read_y(y)
        stream = self._open(labels.task)
        task = stream.plan.task
        truth = labels.for_task(task).truth
        check_estimators_guess(task, truth, stream.plan.objective)

        n_rows = truth.shape[0]
        require_same_order(X=X, y=y, sample_weight=sample_weight)
        weight = read_weights(sample_weight, n_rows)
        data = training_data(self.estimator, X, task, truth, self._model_params("fit", weight, params))

        # Feed the rows that have weight to the stream, a batch at a time.
        counted = np.arange(n_rows) if weight is None else np.flatnonzero(weight)
        if self.shuffle:
            counted = check_random_state(self.random_state).permutation(counted)
        size = self.batch_size or min(math.ceil(len(counted) / _FEWEST_BATCHES), _LARGEST_BATCH)
        model = None
        for rows in np.split(counted, range(size, len(counted), size)):
            features = data.features(rows, rows)
            own_weight = None if weight is None else weight[rows]
            own_params = take_params(data.params, rows, n_rows)
            model = self._learn(model, stream, features, truth[rows], own_weight, own_params)
        self._adopt(model, stream, features, is_first=True)
        return self

    @property
    def threshold_(self) -> Any:
        """The current threshold, or one per label."""
        check_is_fitted(self)
        return self._stream.threshold

    @property
    def rule_(self) -> DecisionRule:
        """The current rule. Later batches do not change it."""
        check_is_fitted(self)
        if self._is_turned:
            return self._stream.rule._mirrored()
        return self._stream.rule

    @property
    def feasible_(self) -> bool:
        """Whether the current threshold meets the constraints."""
        check_is_fitted(self)
        return self._stream.feasible

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of metadata to the model's ``partial_fit``."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        calls = MethodMapping().add(caller="fit", callee="partial_fit").add(caller="partial_fit", callee="partial_fit")
        if self._is_frozen:
            return router
        return router.add(estimator=self.estimator, method_mapping=calls)

    def _tuned_plan(self) -> Plan:
        plan = self._stream.plan
        if self._is_turned:
            return replace(plan, options=replace(plan.options, direction="lower"))
        return plan

    def _adopt(self, model: Any, stream: Stream, X: Any, *, is_first: bool) -> None:
        """Take a model and a stream that have learnt from `X`."""
        task = stream.plan.task
        if is_first:
            method = stream.response_method
            self._is_turned = is_margin_of_negatives(model, method, task, lambda: model_scores(model, X, method, task))
        self.estimator_ = model
        self.classes_ = classes_of(task, model)
        self._stream = stream

    @property
    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    def _first_task(self, y: Any, classes: Any) -> Task:
        """Find the task from the first batch, or from the classes that the user or a frozen model names."""
        if self._is_frozen and classes is None:
            classes = getattr(self.estimator, "classes_", None)
        task = known_task(y, "y", classes, self.pos_label, get_metric(self.metric).pos_label) or usual_task(y, "y")
        if task is None:
            raise ValueError("The first batch holds only one class. Pass both labels as partial_fit(classes=[...]).")
        return task

    def _open(self, task: Task) -> Stream:
        check_response_method(self.response_method)
        if self.batch_size is not None:
            check_count("batch_size", self.batch_size, 1)
        return Stream(task, options_of(self), power=0.0 if self._is_frozen else _FORGETTING_POWER)

    def _model_params(self, method: str, weight: Any, params: dict[str, Any]) -> dict[str, Any]:
        """Choose the arguments that reach the model's `partial_fit`."""
        given = params if weight is None else {"sample_weight": weight, **params}
        if self._is_frozen or not given:
            return {}
        if get_config()["enable_metadata_routing"]:
            return dict(process_routing(self, method, **given)["estimator"]["partial_fit"])
        if weight is None or takes_weights(self.estimator):
            return given
        warn(f"{type(self.estimator).__name__} takes no sample_weight, so the weights reach only the metric.")
        return params

    def _learn(self, model: Any, stream: Stream, X: Any, truth: Matrix, weight: Any, params: dict[str, Any]) -> Any:
        """Return the model after a batch. All checks of the batch run before anything changes."""
        task = stream.plan.task
        if model is None:
            if self._is_frozen:
                model = self.estimator
            else:
                model = first_partial_fit(self.estimator, X, task, truth, params)
            stream.read_scores_from(response_method_of(model, self.response_method))
            if not self._is_frozen:
                return model
        scores = (model_scores if self._is_frozen else scores_if_ready)(model, X, stream.response_method, task)
        sample = None if scores is None else stream.read(Labels(task, truth), Inputs(truth, scores, weight))
        state = stream.after(sample)
        if not self._is_frozen:
            partial_fit_model(model, X, task, truth, params)
        stream.adopt(state, None if sample is None else sample.task)
        return model
