"""What the estimators that wrap a model share."""

import copy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import ClassifierChain
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._inputs.arrays import as_array
from .._inputs.ignored import refuse_padding
from .._inputs.labels import Labels, Task, encode_labels, is_label_matrix, ordered_categories, warn_if_column_vector
from .._inputs.models import unwrap
from .._inputs.names import require_same_order
from .._inputs.options import Options
from .._inputs.sample import Sample, make_sample, require_same_length
from .._inputs.scores import task_scores, upright_scores
from .._rule.rule import DecisionRule
from .._stored import Stored
from .._tuning.read import read_task
from .._tuning.score import score_under_targets
from .._types import Array, Kind, Matrix
from ..forms import Abstain, Grades, read_form
from ..forms._base import FormLike, Plan
from ..metrics._metric import Metric
from ..search._base import HasOptions
from .responses import model_scores, positive_column
from .routing import make_router, route_score


def model_has(method: str) -> Any:
    """Make a test for `available_if`: whether the fitted model has a method, or else the unfitted one."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class Wrapper(Stored, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier around `estimator`, to which X is passed untouched.

    It predicts by applying its `rule_` to the model's scores. A subclass that decides in another way overrides that.
    """

    estimator: Any
    estimator_: Any
    classes_: Array
    _fitted_with: dict[str, Any]
    # The options that methods need after `fit`, which keeps them in `_fitted_with`.
    _DESCRIBED: ClassVar[tuple[str, ...]] = ()
    _KINDS: ClassVar[tuple[Kind, ...]] = ("binary",)
    # Some models' `predict_proba` returns margins.
    _has_probabilities = True
    # Whether the rule takes the negative class's margin, as the model gives it.
    _is_turned: bool

    @property
    def n_features_in_(self) -> int:
        """The number of features that the fitted model saw."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features that the fitted model saw."""
        return self.estimator_.feature_names_in_

    def predict(self, X: Any) -> Matrix:
        """Give the tuned rule's label for each row of `X`, or a 0/1 matrix that is sparse if the model's scores are."""
        scores, rule = self._scores_and_rule(X)
        _, segments = self._segments(rule._task, X)
        decided = rule._decide(scores, segments)
        return rule._task.decode(decided)

    def decision_function(self, X: Any) -> Matrix:
        """Return the margin of each score over the threshold, in logits for probabilities.

        It is positive exactly where :meth:`predict` gives ``classes_[1]``, or a 1, and is ranked as the model's scores
        are. There is a column for each of several labels. Several classes get a column each, with the weighted scores.
        """
        rule, columns = self._rule_and_columns(X)
        are_probabilities = self._has_probabilities and rule.response_method == "predict_proba" and not rule.difference
        as_logits = are_probabilities and rule.direction == "higher"
        _, segments = self._segments(rule._task, X)
        upright = rule._upright(segments)
        return rule._form.margins(upright, upright_scores(columns, rule.direction), as_logits=as_logits)

    @available_if(model_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Return the model's own probabilities for the rows of `X`, in the order of `classes_`. They are not tuned."""
        check_is_fitted(self)
        output = self.estimator_.predict_proba(X)
        known = getattr(self.estimator_, "classes_", self.classes_)
        if _has_column_per_class(output, known) and not np.array_equal(known, self.classes_):
            # The model may keep its classes in another order, or lack one, such as a grade that is only listed.
            return as_array(output) @ (np.asarray(known)[:, None] == self.classes_)
        if not isinstance(output, list) or self.classes_.ndim == 1:
            return output

        # In a list of one block per label, each needs the two columns of `classes_`.
        blocks = []
        for label, block in enumerate(output):
            if block.shape[1] == 1:
                positive = positive_column(block, self.estimator_, label)
                block = np.column_stack([1 - positive, positive])
            blocks.append(block)
        return blocks

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Return the tuned metric on given rows, negated for a loss so that more is better.

        It never rewards a missed target. A rule that misses one on these rows scores at most what the nearest threshold
        that meets it does or, if it has several thresholds, the best such rule. If none does, the score is the worst.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            Whatever the model takes.
        y : array-like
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
        scores, rule = self._scores_and_rule(X)
        plan = self._tuned_plan()
        require_same_order(X=X, y=y, sample_weight=sample_weight, **params)
        metric_params, weight = route_score(self, sample_weight, params)
        sample = self._sample_to_judge(plan.task, X, y, scores, weight, metric_params=metric_params)
        return score_under_targets(sample, plan, rule)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of metadata to the model, the splitter and a scorer."""
        return make_router(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = "multiclass" in self._KINDS
        tags.classifier_tags.multi_label = "multilabel" in self._KINDS
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    @property
    def _fitted_pos_label(self) -> Any:
        task = self._tuned_plan().task
        return task.pos_label if task.kind == "binary" else None

    def _tuned_plan(self) -> Plan:
        """Make the plan of the last fit."""
        raise NotImplementedError

    def _segments(self, task: Task, X: Any) -> tuple[Task, Array | None]:
        """Do as `encode_segments` does, if the rule has segments."""
        return task, None

    def _sample_to_judge(
        self,
        task: Task,
        X: Any,
        y: Any,
        scores: Matrix,
        sample_weight: Any,
        groups: Any = None,
        metric_params: dict[str, Any] | None = None,
        by: Array | None = None,
    ) -> Sample:
        """Make the sample of some labelled rows, given the fitted model's scores for them."""
        labels = encode_labels(task, y, "y")
        require_same_order(X=X, y=y, sample_weight=sample_weight, groups=groups)
        require_same_length(X=scores, y=labels)
        task, segments = self._segments(task, X)
        labels = replace(labels, task=task)
        return make_sample(
            labels, scores, sample_weight, groups=groups, segments=segments, metric_params=metric_params, by=by
        )

    def _scores_and_rule(self, X: Any) -> tuple[Matrix, DecisionRule]:
        """Get scores in the shape of the task, and the rule that turns them into the predictions."""
        rule, columns = self._rule_and_columns(X)
        return task_scores(rule._task, columns), rule

    def _rule_and_columns(self, X: Any) -> tuple[DecisionRule, Matrix]:
        """Get the rule, and the model's scores as the rule takes them."""
        check_is_fitted(self)
        rule = self.rule_
        columns = model_scores(self.estimator_, X, str(rule.response_method), rule._task)
        return rule, -columns if self._is_turned else columns

    def _copy_options(self) -> dict[str, Any]:
        """Copy the options, since `set_params` must not change what a fitted estimator says of itself."""
        options = {}
        for name in self._DESCRIBED:
            value = getattr(self, name)
            is_mutable = isinstance(value, Metric | HasOptions | list | dict)
            options[name] = copy.copy(value) if is_mutable else value
        return options

    def _read_y(self, y: Any, instead: str = "", *, form: FormLike = "auto", ignore_label: Any = None) -> Labels:
        """Find the task and encode the labels. For a task that is not served, say what to do `instead`."""
        if not hasattr(self.estimator, "fit") or isinstance(self.estimator, type):
            raise TypeError(f"estimator must be a classifier object, with a fit method; got {self.estimator!r}.")
        options = Options(form=form, ignore_label=ignore_label)
        if isinstance(self.estimator, FrozenEstimator):
            options = replace(options, pos_label=getattr(self, "pos_label", None))
            labels = _read_target_of_frozen(self.estimator, y, options)
        else:
            labels = read_task(y, "y", options)
        task = labels.task
        warn_if_column_vector(task, y)
        refuse_padding(task)
        if instead and task.kind not in self._KINDS:
            raise ValueError(f"Only binary classification is supported, but the labels are {task.kind}. {instead}")
        return labels


def _read_target_of_frozen(model: FrozenEstimator, y: Any, options: Options) -> Labels:
    """Read the labels by a frozen model's classes, which may be more, unless they bring an order of grades."""
    check_is_fitted(model)
    has_order = ordered_categories(y) is not None and isinstance(read_form(options.form), Grades)
    if not hasattr(model, "classes_") or is_label_matrix(y) or has_order:
        return read_task(y, "y", options)
    form = read_form(options.form)
    classes = form.with_label_in(y, model.classes_) if isinstance(form, Abstain) else model.classes_
    task = read_task(classes, "the frozen model's classes_", options).task
    return encode_labels(task, y, "y")


def classes_of(task: Task, model: Any) -> Array:
    """Return `classes_`. scikit-learn expects each label's own classes beside a block of probabilities for each."""
    gives_blocks = task.kind == "multilabel" and isinstance(getattr(model, "classes_", None), list)
    gives_blocks = gives_blocks and not isinstance(unwrap(model).model, ClassifierChain)
    if gives_blocks:
        return np.tile([0, 1], (len(task.classes), 1))
    return np.sort(task.classes)


def _has_column_per_class(output: Any, classes: Any) -> bool:
    """Say whether a model's output is one table over its `classes`.

    A label matrix may have a list of classes per label.
    """
    return np.ndim(classes[0]) == 0 and getattr(output, "shape", ())[1:] == (len(classes),)


def check_rows_or_none(X: Any, y: Any, **further: Any) -> None:
    """Refuse arguments of `assess` that are for rows which were not given."""
    has_rows = X is not None and y is not None
    has_any = any(value is not None for value in (X, y, *further.values()))
    if has_any and not has_rows:
        raise ValueError(f"Pass both X and y, with any {' and '.join(further)}, or none of them.")
