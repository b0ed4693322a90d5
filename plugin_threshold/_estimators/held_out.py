"""Getting a model's scores of rows that it was not trained on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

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
from .log_odds import has_sure_errors, log_odds_of, may_be_rounded
from .responses import are_probabilities, check_response_method, model_scores, response_method_of
from .routing import Routed, make_router

_GUARANTEE_SHARE = 0.3
# Makes the held-out sample, given its scores.
_SampleOf = Callable[[Matrix], Sample]


class CrossValidated(Wrapper):
    """A wrapper that fits its model on the folds of `cv`."""

    cv: Any
    n_jobs: int | None
    random_state: Any
    verbose: int

    def get_metadata_routing(self) -> MetadataRouter:
        """The routing of metadata to the model, the splitter and a scorer."""
        return make_router(self)


class HeldOut(NamedTuple):
    """The model that will predict, and the held-out sample with the method that gave its scores.

    Where rounding has tied probabilities at 0 or 1, `of_log_odds` is the same sample with the model's log odds.
    """

    model: Any
    method: str
    sample: Sample
    of_log_odds: Sample | None


class _Scored(NamedTuple):
    """A model's scores of some rows, and their log odds if the scores seem to be rounded."""

    scores: Matrix
    log_odds: Array | None


class HoldsOutScores(CrossValidated):
    """A wrapper that learns from its model's held-out scores."""

    refit: bool | str
    response_method: str
    # Whether the size of the scores matters, and not only their order.
    _NEEDS_FINAL_SCALE: ClassVar[bool] = False

    def _hold_out(
        self, X: Any, task: Task, truth: Matrix, routed: Routed, constraints: Constraints, **by_row: Matrix | None
    ) -> HeldOut:
        """Fit the model and score the held-out rows. `by_row` may have their `segments` and their `unknown` cells."""
        check_response_method(self.response_method)
        check_choice("refit", self.refit, ("auto", True, False))
        check_count("verbose", self.verbose, 0)
        if not isinstance(self.estimator, FrozenEstimator):
            return self._cross_fit(X, task, truth, routed, constraints, by_row)
        method = response_method_of(self.estimator, self.response_method, graded=task.graded)
        scored = _score(self.estimator, X, method, self.response_method, task)
        further: dict[str, Any] = {"metric_params": routed.metric, "groups": routed.groups, **by_row}
        sample_of: _SampleOf = partial(make_sample, task, truth, sample_weight=routed.weight, to_tune=True, **further)
        sample = sample_of(scored.scores)
        return HeldOut(self.estimator, method, sample, _with_log_odds(sample, [scored], sample_of))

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
    ) -> HeldOut:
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
        models, methods, scored, on_common = zip(*run_fits(_fit_and_score, arguments, outer, self.verbose), strict=True)
        if len(set(methods)) > 1:
            raise ValueError("Only some of the fitted models have predict_proba. Name a response_method that all have.")
        held = [each.scores for each in scored[: len(folds)]]
        weight = read_weights(routed.weight, truth.shape[0])
        rows, held_weight = held_out_rows(folds, weight, constraints, truth.shape[0])
        if common is not None:
            worth = np.ones(len(common)) if weight is None else weight[common]
            seen = [np.isin(common, train) & (worth > 0) for train, _ in folds]
            pairs = [(own[at], on_common[-1][at], worth[at]) for own, at in zip(on_common, seen, strict=False)]
            held = on_final_scale(held, pairs, as_logits=are_probabilities(methods[-1], task, np.concatenate(held)))
        sample_of: _SampleOf = partial(
            make_sample,
            task,
            truth[rows],
            sample_weight=held_weight,
            row_ids=rows if np.bincount(rows).max() > 1 else None,
            metric_params=take_params(routed.metric, rows, truth.shape[0]),
            groups=None if groups is None else groups[rows],
            to_tune=True,
            **{name: values[rows] for name, values in by_row.items() if values is not None},
        )
        sample = sample_of(sparse.vstack(held) if sparse.issparse(held[0]) else np.concatenate(held))
        return HeldOut(models[-1], methods[-1], sample, _with_log_odds(sample, scored[: len(folds)], sample_of))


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
) -> tuple[Any, str, _Scored | None, Matrix]:
    """Fit on a fold's training rows, or on all rows. Score the fold's held-out rows, and any `common` ones."""
    model = fit_copy(estimator, data if fold is None else data.take(fold[0]), n_jobs)
    method = response_method_of(model, wanted, graded=data.task.graded)
    held_out = None if fold is None else _score(model, data.features(fold[1], fold[0]), method, wanted, data.task)
    on_common = None if common is None else model_scores(model, data.features(common, common), method, data.task)
    return model if keep or fold is None else None, method, held_out, on_common


def _score(model: Any, X: Any, method: str, wanted: str, task: Task) -> _Scored:
    scores = model_scores(model, X, method, task)
    if wanted == "auto" and method == "predict_proba" and may_be_rounded(scores):
        return _Scored(scores, model_scores(model, X, "log_odds", task))
    return _Scored(scores, None)


def _with_log_odds(sample: Sample, parts: Sequence[_Scored], sample_of: _SampleOf) -> Sample | None:
    """The sample of all parts' log odds, if rounding has made errors in any part that no threshold can mend."""
    if all(part.log_odds is None for part in parts) or not has_sure_errors(sample):
        return None
    log_odds = [log_odds_of(part.scores, sample.task) if part.log_odds is None else part.log_odds for part in parts]
    return sample_of(np.concatenate(log_odds))
