"""Getting a model's scores of rows that it was not trained on."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRouter

from .._calibration.alignment import common_rows, on_final_scale
from .._errors import check_choice, check_count
from .._inputs.arrays import read_weights
from .._inputs.labels import Task
from .._inputs.sample import Sample, make_sample, take_params
from .._types import Array, Matrix
from ..metrics._objective import Constraints
from .base import Wrapper
from .fitting import TrainingData, fit_copy, run_fits, training_data
from .folds import Fold, make_folds
from .responses import are_probabilities, check_response_method, model_scores, response_method_of
from .routing import Routed, make_router

_GUARANTEE_SHARE = 0.3


class CrossValidated(Wrapper):
    """A wrapper that fits its model on the folds of `cv`."""

    cv: Any
    n_jobs: int | None
    random_state: Any
    verbose: int

    def get_metadata_routing(self) -> MetadataRouter:
        """The routing of metadata to the model, the splitter and a scorer."""
        return make_router(self)


class HoldsOutScores(CrossValidated):
    """A wrapper that learns from its model's held-out scores."""

    refit: bool | str
    response_method: str
    # Whether the size of the scores matters, and not only their order.
    _NEEDS_FINAL_SCALE: ClassVar[bool] = False

    def _hold_out(
        self, X: Any, task: Task, truth: Matrix, routed: Routed, constraints: Constraints, **by_row: Matrix | None
    ) -> tuple[Any, str, Sample]:
        """The model that will predict, the method that gives its scores, and the held-out sample.

        `by_row` may have the rows' `segments`, and the cells whose label is `unknown`.
        """
        check_response_method(self.response_method)
        check_choice("refit", self.refit, ("auto", True, False))
        check_count("verbose", self.verbose, 0)
        if not isinstance(self.estimator, FrozenEstimator):
            return self._cross_fit(X, task, truth, routed, constraints, by_row)
        method = response_method_of(self.estimator, self.response_method, graded=task.graded)
        scores = model_scores(self.estimator, X, method, task)
        sample = make_sample(
            task,
            truth,
            scores,
            routed.weight,
            metric_params=routed.metric,
            groups=routed.groups,
            to_tune=True,
            **by_row,
        )
        return self.estimator, method, sample

    def _refits(self, *, needed: bool, guaranteed: bool) -> bool:
        """Whether to refit. It is `needed` where no one split's model could predict for new rows."""
        refit = needed if self.refit == "auto" else bool(self.refit)
        if guaranteed and (needed or refit):
            raise ValueError(
                "confidence holds only for the very model whose scores were tuned, so it allows neither several "
                "folds nor a refit. Pass cv=0.3 and refit='auto', or a FrozenEstimator with rows that it never saw."
            )
        if needed and not refit:
            raise ValueError(
                "refit=False keeps the model of a single split, but cv gives several, or X is a kernel "
                "that such a model could not take. Pass cv=0.3, or refit=True."
            )
        return refit

    def _cross_fit(
        self, X: Any, task: Task, truth: Matrix, routed: Routed, constraints: Constraints, by_row: dict[str, Any]
    ) -> tuple[Any, str, Sample]:
        guaranteed = constraints.confidence is not None
        data = replace(training_data(self.estimator, X, task, truth, routed.model), unknown=by_row.get("unknown"))
        cv = _GUARANTEE_SHARE if self.cv is None and guaranteed else self.cv
        y = task.decode(truth) if task.graded else data.y
        groups = routed.groups
        folds = make_folds(cv, data.X, y, task, truth, self.random_state, routed.splitter, groups)
        refit = self._refits(needed=len(folds) > 1 or data.pairwise, guaranteed=guaranteed)
        # With one model to fit, the jobs go to its labels instead.
        jobs: list[Fold | None] = [*folds, None] if refit else [*folds]
        outer, inner = (self.n_jobs, None) if len(folds) > 1 else (None, self.n_jobs)
        common = common_rows(truth.shape[0]) if self._NEEDS_FINAL_SCALE and refit and not data.pairwise else None
        arguments = [(self.estimator, data, fold, self.response_method, inner, not refit, common) for fold in jobs]
        models, methods, scores, on_common = zip(*run_fits(_fit_and_score, arguments, outer, self.verbose), strict=True)
        if len(set(methods)) > 1:
            raise ValueError("Only some of the fitted models have predict_proba. Name a response_method that all have.")
        held = list(scores[: len(folds)])
        weight = read_weights(routed.weight, truth.shape[0])
        rows, held_weight = held_out_rows(folds, weight, constraints, truth.shape[0])
        if common is not None:
            worth = np.ones(len(common)) if weight is None else weight[common]
            seen = [np.isin(common, train) & (worth > 0) for train, _ in folds]
            pairs = [(own[at], on_common[-1][at], worth[at]) for own, at in zip(on_common, seen, strict=False)]
            held = on_final_scale(held, pairs, as_logits=are_probabilities(methods[-1], task, np.concatenate(held)))
        sample = make_sample(
            task,
            truth[rows],
            sparse.vstack(held) if sparse.issparse(held[0]) else np.concatenate(held),
            held_weight,
            row_ids=rows if np.bincount(rows).max() > 1 else None,
            metric_params=take_params(routed.metric, rows, truth.shape[0]),
            groups=None if groups is None else groups[rows],
            to_tune=True,
            **{name: values[rows] for name, values in by_row.items() if values is not None},
        )
        return models[-1], methods[-1], sample


def held_out_rows(
    folds: list[Fold], weight: Array | None, constraints: Constraints, n_rows: int
) -> tuple[Array, Array | None]:
    """The rows of all folds that tune the rule, and their weights.

    A limit on a count is for all the rows of `fit`, so under one the held-out rows stand for all of them.
    """
    rows = np.concatenate([held_out for _, held_out in folds])
    if constraints.on_totals() and len(distinct := np.unique(rows)) < n_rows:
        weight = np.ones(n_rows) if weight is None else weight
        held_total = weight[distinct].sum()
        weight = weight * (weight.sum() / held_total if held_total else 1.0)
    return rows, None if weight is None else weight[rows]


def _fit_and_score(
    estimator: Any,
    data: TrainingData,
    fold: Fold | None,
    wanted: str,
    n_jobs: int | None,
    keep: bool,
    common: Array | None,
) -> tuple[Any, str, Matrix, Matrix]:
    """Fit on a fold's training rows, or on all rows. Score the fold's held-out rows, and any `common` ones."""
    model = fit_copy(estimator, data if fold is None else data.take(fold[0]), n_jobs)
    method = response_method_of(model, wanted, graded=data.task.graded)
    held_out = None if fold is None else model_scores(model, data.features(fold[1], fold[0]), method, data.task)
    on_common = None if common is None else model_scores(model, data.features(common, common), method, data.task)
    return model if keep or fold is None else None, method, held_out, on_common
