"""Fitting the folds' models and the final one, so that the held-out scores suit the model that will predict.

A model that is refitted on all rows is the better one, but nothing is held out from it. The folds' scores stand in for
its own if they are on its scale, or can be put there. If not, a fold's model predicts in its place.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from .._calibration.alignment import USUAL_DOUBT, Aligned, FoldScores, on_final_scale
from .._inputs.labels import Task
from .._types import Array, Matrix
from .fitting import TrainingData, fit_copy, run_fits
from .folds import Fold, with_enough_rows
from .log_odds import log_odds_of, may_be_rounded
from .responses import are_probabilities, model_scores, response_method_of

_COMMON_ROWS = 1000
# Models that share this much of their rows need no comparison.
_NEARLY_ALL = 0.95
# A target holds only if the threshold is right to a few hundredths of the rows. A metric is flat near its optimum, so
# without a target the refit is worth more than all but a gross gap.
_GAP_WITH_TARGETS = 0.05
_GAP_WITHOUT_TARGETS = 0.2
# Rank correlations. A map is precise from the first, and from the second it is still better than a gross gap.
_SAME_ORDER = 0.95
_SIMILAR_ORDER = 0.8
# A model that remembers its rows changes more than those rows can show, if the folds saw a smaller share than this.
_SHARE_WITH_TARGETS = 0.75


class Settings(Protocol):
    """What an estimator says of its fits."""

    estimator: Any
    cv: Any
    random_state: Any
    refit: bool | str
    response_method: str
    n_jobs: int | None
    verbose: int


class Scored(NamedTuple):
    """A model's scores of some rows, and their log odds if the scores seem to be rounded."""

    scores: Matrix
    log_odds: Array | None

    def as_log_odds(self, task: Task) -> Array:
        """Return the log odds, which probabilities that lost no digits can give themselves."""
        if self.log_odds is None:
            return log_odds_of(self.scores, task)
        return self.log_odds


class Fitted(NamedTuple):
    """The model that will predict, the method that gives its scores, and the held-out scores of the `folds` that count.

    `is_refit` says that the model was fitted on all rows. `doubt` is 0 if the scores are its own, and else as in
    `Aligned`.
    """

    model: Any
    method: str
    folds: list[Fold]
    held_out: list[Scored]
    is_refit: bool
    doubt: float


class _Fit(NamedTuple):
    """One model, if it is to be kept, and its scores of any held-out rows and of some common rows.

    `knows` marks those that it was trained on or held out. Others may have values that its encoders refuse.
    """

    model: Any
    method: str
    held_out: Any  # a `Scored`, or None
    common: Any  # likewise
    knows: Array
    was_trained: Array


class _Matched(NamedTuple):
    """Some folds' held-out scores on the scale of one model. The other fields are as in `Aligned`."""

    held_out: list[Scored]
    gap: float
    follows: bool
    doubt: float


def fit_folds(
    settings: Settings,
    data: TrainingData,
    truth: Matrix,
    weight: Array | None,
    folds: list[Fold],
    *,
    refit: bool,
    has_targets: bool,
) -> Fitted:
    """Fit a model on each fold and, with `refit`, one on all rows. Choose the one that will predict."""
    n_rows = truth.shape[0]
    shares = [len(train) / n_rows for train, _ in folds]
    compares = refit and min(shares) < _NEARLY_ALL
    common = _common_rows(data.task, truth, weight) if compares else np.arange(0)
    spare = _spare_fold(folds, data.task, truth)
    fits = _fit_each(settings, data, [*folds, None] if refit else [*folds], common, spare)
    final = fits[-1]
    fold_fits = fits[: len(folds)]

    # Without dense scores of common rows, there is nothing to match the scales by.
    if any(fit.common is None or sparse.issparse(fit.common.scores) for fit in fits):
        held_out = [fit.held_out for fit in fold_fits]
        return Fitted(final.model, final.method, folds, held_out, is_refit=refit, doubt=USUAL_DOUBT if refit else 0.0)

    # Put the folds' scores on the final model's scale. Without targets, a rough match will do.
    matched = _match(fold_fits, final, data.task)
    if not has_targets and matched.gap > _GAP_WITHOUT_TARGETS:
        rough = _match(fold_fits, final, data.task, _SIMILAR_ORDER)
        matched = rough._replace(doubt=matched.doubt)

    # Where that fails, a model whose own scores were held out predicts instead.
    is_off_scale = matched.gap > (_GAP_WITH_TARGETS if has_targets else _GAP_WITHOUT_TARGETS)
    is_unchecked = has_targets and max(shares) < _SHARE_WITH_TARGETS and not matched.follows
    # A fold's model cannot take a kernel over all rows.
    may_keep_a_fold = settings.refit == "auto" and not data.pairwise
    if may_keep_a_fold and (is_off_scale or is_unchecked):
        return _keep_a_fold(fold_fits, folds, spare, data.task, truth)
    return Fitted(final.model, final.method, folds, matched.held_out, is_refit=True, doubt=matched.doubt)


def score_rows(model: Any, X: Any, method: str, wanted: str, task: Task) -> Scored:
    """Return a model's scores by `method`.

    Log odds are an alternative only if the method that the user asked for, `wanted`, is "auto".
    """
    scores = model_scores(model, X, method, task)
    if wanted == "auto" and method == "predict_proba" and may_be_rounded(scores):
        return Scored(scores, model_scores(model, X, "log_odds", task))
    return Scored(scores, None)


def _common_rows(task: Task, truth: Matrix, weight: Array | None) -> Array:
    """Return the rows that every model scores.

    Two classes get as many each, since a threshold often lies among the rarer.
    """
    rows = np.random.default_rng(0).permutation(truth.shape[0])
    if weight is not None:
        rows = rows[weight[rows] > 0]
    if task.kind != "binary":
        return np.sort(rows[:_COMMON_ROWS])
    rows_by_class = [rows[truth[rows] == label][: _COMMON_ROWS // 2] for label in (False, True)]
    return np.sort(np.concatenate(rows_by_class))


def _spare_fold(folds: list[Fold], task: Task, truth: Matrix) -> int:
    """Give the fold whose model could predict: the one that saw the most classes, then the most rows, then the last."""

    def merit(index: int) -> tuple[int, int, int]:
        train, _ = folds[index]
        n_classes = len(np.unique(truth[train])) if task.kind == "multiclass" else 0
        return n_classes, len(train), index

    return max(range(len(folds)), key=merit)


def _fit_each(
    settings: Settings, data: TrainingData, folds: list[Fold | None], common: Array, spare: int
) -> list[_Fit]:
    """Fit on each fold, where None stands for all rows. That model is kept, and so is that of the `spare` fold."""
    # With one split, the jobs go to the model's labels instead.
    has_one_split = sum(fold is not None for fold in folds) == 1
    outer_jobs = None if has_one_split else settings.n_jobs
    inner_jobs = settings.n_jobs if has_one_split else None
    jobs = [
        (settings.estimator, data, fold, settings.response_method, inner_jobs, fold is None or index == spare, common)
        for index, fold in enumerate(folds)
    ]
    fits = run_fits(_fit_and_score, jobs, outer_jobs, settings.verbose)
    if len({fit.method for fit in fits}) > 1:
        raise ValueError("Only some of the fitted models have predict_proba. Name a response_method that all have.")
    return fits


def _fit_and_score(
    estimator: Any,
    data: TrainingData,
    fold: Fold | None,
    wanted: str,
    n_jobs: int | None,
    keep: bool,
    common: Array,
) -> _Fit:
    """Fit a model on a fold's training rows, or on all. Score its held-out rows, and the `common` rows of its fold."""
    if fold is None:
        train = np.arange(data.y.shape[0])
        model = fit_copy(estimator, data, n_jobs)
    else:
        train, test = fold
        model = fit_copy(estimator, data.take(train), n_jobs)
    method = response_method_of(model, wanted, graded=data.task.graded)

    was_trained = np.isin(common, train)
    knows = was_trained
    held_out = None
    if fold is not None:
        held_out = score_rows(model, data.features(test, train), method, wanted, data.task)
        knows = was_trained | np.isin(common, test)
    common_scores = None
    if knows.any():
        common_scores = score_rows(model, data.features(common[knows], train), method, wanted, data.task)
    return _Fit(model if keep else None, method, held_out, common_scores, knows, was_trained)


def _keep_a_fold(fits: list[_Fit], folds: list[Fold], spare: int, task: Task, truth: Matrix) -> Fitted:
    """Let one fold's model predict. Its own scores tune the rule, with those of the folds that are on its scale."""
    kept = fits[spare]
    matched = [_match([fit], kept, task) for fit in fits]
    matched[spare] = _Matched([kept.held_out], gap=0.0, follows=True, doubt=0.0)
    gaps = np.array([each.gap for each in matched])
    chosen = with_enough_rows(gaps <= _GAP_WITH_TARGETS, np.argsort(gaps, kind="stable"), folds, task, truth)
    return Fitted(
        kept.model,
        kept.method,
        [folds[index] for index in chosen],
        [matched[index].held_out[0] for index in chosen],
        is_refit=False,
        doubt=max(matched[index].doubt for index in chosen),
    )


def _match(fits: list[_Fit], reference: _Fit, task: Task, same_order: float = _SAME_ORDER) -> _Matched:
    """Put some folds' scores on the scale of another model. Any log odds may tune the rule, so they must fit too."""
    is_probability = are_probabilities(reference.method, task, reference.common.scores)
    aligned = [_align(fits, reference, lambda part: part.scores, task, is_probability, same_order)]
    log_odds: list[Any] = [None] * len(fits)
    if any(fit.held_out.log_odds is not None for fit in fits):
        aligned.append(_align(fits, reference, lambda part: part.as_log_odds(task), task, False, same_order))
        log_odds = aligned[-1].scores
    return _Matched(
        [Scored(*pair) for pair in zip(aligned[0].scores, log_odds, strict=True)],
        gap=max(each.gap for each in aligned),
        follows=aligned[-1].follows_final,
        doubt=max(each.doubt for each in aligned),
    )


def _align(
    fits: list[_Fit],
    reference: _Fit,
    read: Callable[[Scored], Array],
    task: Task,
    is_probability: bool,
    same_order: float,
) -> Aligned:
    """Align one kind of scores, which `read` picks, on the common rows that the reference was trained on."""
    reference_scores = read(reference.common)
    folds = []
    for fit in fits:
        # Each model has scores only for the common rows that it knows.
        is_shared = fit.knows & reference.was_trained
        shared_in_fold = is_shared[fit.knows]
        shared_in_reference = is_shared[reference.knows]
        own = read(fit.common)[shared_in_fold]
        final = reference_scores[shared_in_reference]
        folds.append(FoldScores(read(fit.held_out), own=own, final=final, was_trained=fit.was_trained[is_shared]))
    add_up = is_probability and task.kind != "multilabel" and reference_scores.ndim == 2
    return on_final_scale(folds, are_probabilities=is_probability, add_up=add_up, same_order=same_order)
