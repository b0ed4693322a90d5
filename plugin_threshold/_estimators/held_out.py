"""Getting a model's scores of rows that it was not trained on, and the model whose scores those stand for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from .._errors import check_choice, check_count
from .._inputs.arrays import read_weights
from .._inputs.labels import Labels, Task
from .._inputs.sample import Sample, sample_to_tune, take_params
from .._inputs.scores import label_is_taken
from .._types import Array, Matrix
from ..metrics._objective import Constraints
from .fitting import training_data
from .folds import Fold, make_folds, without_small_folds
from .log_odds import has_sure_errors
from .refit import Fitted, Scored, Settings, fit_folds, score_rows
from .responses import check_response_method, response_method_of
from .routing import Routed

_GUARANTEE_SHARE = 0.3
# Makes the held-out sample, given its scores.
_SampleOf = Callable[[Matrix], Sample]


class HeldOut(NamedTuple):
    """The fitted model with its held-out scores, and the sample of those.

    Where rounding has tied probabilities at 0 or 1, `of_log_odds` is the same sample with the model's log odds.
    """

    fitted: Fitted
    sample: Sample
    of_log_odds: Sample | None


def hold_out(
    settings: Settings, X: Any, labels: Labels, routed: Routed, constraints: Constraints, segments: Array | None = None
) -> HeldOut:
    """Fit an estimator's model, and score the held-out rows. `segments` are the names of each row's."""
    check_response_method(settings.response_method)
    check_choice("refit", settings.refit, ("auto", True, False))
    check_count("verbose", settings.verbose, 0)
    if isinstance(settings.estimator, FrozenEstimator):
        _require_no_column(labels.task, settings.estimator)
        return _score_all_rows(settings, X, labels, routed, segments)
    _require_no_column(labels.task, None)
    return _cross_fit(settings, X, labels, routed, constraints, segments)


def _require_no_column(task: Task, frozen: Any) -> None:
    """Refuse to abstain with a class that the model will learn, or that a frozen one has learnt."""
    if task.unscored is not None and (frozen is None or task.abstention in list(getattr(frozen, "classes_", ()))):
        raise label_is_taken(task.abstention)


def _score_all_rows(settings: Settings, X: Any, labels: Labels, routed: Routed, segments: Array | None) -> HeldOut:
    """Score the rows with a frozen model, for which all are held out."""
    model = settings.estimator
    method = response_method_of(model, settings.response_method, graded=labels.task.graded)
    scored = score_rows(model, X, method, settings.response_method, labels.task)
    fitted = Fitted(model, method, [], [scored], is_refit=False, doubt=0.0)

    def sample_of(scores: Matrix) -> Sample:
        return sample_to_tune(
            labels, scores, routed.weight, groups=routed.groups, segments=segments, metric_params=routed.metric
        )

    return _with_samples(fitted, sample_of)


def _cross_fit(
    settings: Settings, X: Any, labels: Labels, routed: Routed, constraints: Constraints, segments: Array | None
) -> HeldOut:
    """Fit the model on folds, and pool the scores of the rows that each held out."""
    task = labels.task
    truth = labels.truth
    n_rows = truth.shape[0]
    data = training_data(settings.estimator, X, task, truth, routed.model)
    data = replace(data, unknown=labels.unknown)

    # Split the rows. A guarantee needs the very model that was tuned, so by default it takes one split.
    is_guaranteed = constraints.confidence is not None
    cv = settings.cv
    if cv is None and is_guaranteed:
        cv = _GUARANTEE_SHARE
    y = task.decode(truth) if task.graded else data.y
    folds = make_folds(cv, data.X, y, task, truth, settings.random_state, routed.splitter, routed.groups)
    refit = _refits(settings.refit, is_needed=len(folds) > 1 or data.pairwise, is_guaranteed=is_guaranteed)
    folds = without_small_folds(folds, task, truth)

    # Fit the models, and choose the one that will predict.
    weight = read_weights(routed.weight, n_rows)
    fitted = fit_folds(settings, data, truth, weight, folds, refit=refit, has_targets=bool(constraints))

    # Pool the held-out rows of the folds that count.
    rows, held_weight = held_out_rows(fitted.folds, weight, constraints, n_rows)
    has_repeats = np.bincount(rows).max() > 1

    # A metric may read the order of the rows, so they go back into their own.
    order = _original_order(rows)
    rows = rows[order]

    def sample_of(scores: Matrix) -> Sample:
        return sample_to_tune(
            labels.take(rows),
            scores[order],
            None if held_weight is None else held_weight[order],
            groups=None if routed.groups is None else routed.groups[rows],
            segments=None if segments is None else segments[rows],
            metric_params=take_params(routed.metric, rows, n_rows),
            row_ids=rows if has_repeats else None,
        )

    return _with_samples(fitted, sample_of)


def _refits(wanted: bool | str, *, is_needed: bool, is_guaranteed: bool) -> bool:
    """Say whether to refit. A refit is needed where no single split's model could predict for new rows."""
    refit = is_needed if wanted == "auto" else bool(wanted)
    if is_guaranteed and (is_needed or refit):
        raise ValueError(
            "confidence holds only for the very model whose scores were tuned, so it allows neither several "
            "folds nor a refit. Pass cv=0.3 and refit='auto', or a FrozenEstimator with rows that it never saw."
        )
    if is_needed and not refit:
        raise ValueError(
            "refit=False keeps the model of a single split, but cv gives several, or X is a kernel "
            "that such a model could not take. Pass cv=0.3, or refit=True."
        )
    return refit


def held_out_rows(
    folds: list[Fold], weight: Array | None, constraints: Constraints, n_rows: int
) -> tuple[Array, Array | None]:
    """Return the rows of all folds that tune the rule, and their weights.

    A limit on a count is for all the rows of `fit`, so under one the held-out rows stand for all of them.
    """
    rows = np.concatenate([held_out for _, held_out in folds])
    if constraints.on_totals():
        distinct = np.unique(rows)
        if len(distinct) < n_rows:
            weight = np.ones(n_rows) if weight is None else weight
            held_total = weight[distinct].sum()
            if held_total > 0:
                weight = weight * (weight.sum() / held_total)
    return rows, None if weight is None else weight[rows]


def _original_order(rows: Array) -> Array:
    """Sort the held-out rows by their index. Rows that were held out again follow in further passes."""
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    n_earlier_copies = np.arange(len(rows)) - ordered.searchsorted(ordered)
    return order[np.argsort(n_earlier_copies, kind="stable")]


def _with_samples(fitted: Fitted, sample_of: _SampleOf) -> HeldOut:
    scores = [part.scores for part in fitted.held_out]
    sample = sample_of(sparse.vstack(scores, format="csr") if sparse.issparse(scores[0]) else np.concatenate(scores))
    return HeldOut(fitted, sample, _with_log_odds(sample, fitted.held_out, sample_of))


def _with_log_odds(sample: Sample, parts: Sequence[Scored], sample_of: _SampleOf) -> Sample | None:
    """Return the sample of all parts' log odds, if rounding has made errors in any part that no threshold can mend."""
    if all(part.log_odds is None for part in parts) or not has_sure_errors(sample):
        return None
    return sample_of(np.concatenate([part.as_log_odds(sample.task) for part in parts]))
