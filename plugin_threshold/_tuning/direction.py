"""Refusing scores that clearly run the wrong way, where the user has not said which way they run.

This is a one-sided rank test (Mann and Whitney) of each label or class against the rest. The labels are judged
together, since each rare one says little. Under the null hypothesis, the rows' labels are a random permutation.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion
from .._counts.table import expanded
from .._errors import ReversedScores, argument, warn
from .._inputs.arrays import dense
from .._inputs.sample import Sample, one_row_per_group, some_of_each_class
from .._types import Array

# Chance alone goes this far about once in 10,000 samples.
_STANDARD_ERRORS = 3.75
# The out-of-fold scores of a useless model are slightly reversed, which many rows would show.
_REVERSED_AUC = 0.45
# Chance gives this about once in 400 small samples, which is too often to refuse.
_SUSPECT_AUC = 0.35
_SUSPECT_STANDARD_ERRORS = 2.8
_CLEAR_INFORMEDNESS = 0.2
_ROWS_OF_A_CLASS = 2000
_MOST_LABELS = 50


class _RankTest(NamedTuple):
    """The ROC AUC, and how many standard errors it lies above 1/2."""

    auc: float
    z: float

    @property
    def is_clear(self) -> bool:
        """Whether the scores are reversed beyond doubt."""
        return self.auc < _REVERSED_AUC and self.z < -_STANDARD_ERRORS


def check_direction(
    sample: Sample, counts: Confusion | None = None, *, may_be_lower: bool = True, has_all_rows: bool = True
) -> None:
    """Refuse scores that are clearly lower where a label applies. A rule's `counts` may show at once that they are not.

    `may_be_lower` says that the form of the rule takes ``direction="lower"``. A stream, which will see more rows,
    gets no warning of mere suspicion.
    """
    # Among sparse scores, flagging all that are stored may do well whichever way they run.
    if counts is not None and not sparse.issparse(sample.scores) and _separates_well(counts):
        return
    test = _test_direction(sample)
    is_suspect = has_all_rows and test.auc < _SUSPECT_AUC and test.z < -_SUSPECT_STANDARD_ERRORS
    if not test.is_clear and not is_suspect:
        return
    task = sample.task
    if task.kind == "binary":
        whose = f"the positive class {task.pos_label!r}"
        other_cause = f" If you look for {task.neg_label!r}, pass {argument('pos_label', task.neg_label)} instead."
    elif task.graded:
        whose = "higher grades"
        other_cause = " Check the order of the grades too."
    else:
        whose = "a column's own label or class"
        other_cause = " Check the order of the columns too."
    if may_be_lower:
        remedy = f"pass {argument('direction', 'lower')}"
    else:
        remedy = "turn them into probabilities"
    finding = (
        f"rows of {whose} tend to score lower (ROC AUC about {test.auc:.2f}), but a rule favours high scores. "
        f"If low scores mean yes, {remedy}.{other_cause} If high scores do, pass {argument('direction', 'higher')}."
    )
    if test.is_clear:
        raise ReversedScores(f"The scores run the wrong way: {finding}")
    warn(f"The scores may run the wrong way, though these rows are too few to be sure: {finding}")


def reversed_auc(sample: Sample) -> float | None:
    """Return the ROC AUC of upright scores if it is clearly below 1/2, and else None."""
    test = _test_direction(sample)
    return test.auc if test.is_clear else None


def _test_direction(sample: Sample) -> _RankTest:
    """Run the rank test on a bounded number of independent rows."""
    # The rows that a detector missed are all positives, and say nothing of which way its scores run.
    sample = expanded(sample.scored())
    if len(sample) == 0:
        return _RankTest(0.5, 0.0)
    if sample.groups is not None:
        # The test needs independent rows.
        sample = sample.take(one_row_per_group(sample))
    sample = some_of_each_class(sample, _ROWS_OF_A_CLASS)
    return _rank_test(*_columns(sample), sample.segments)


def _separates_well(counts: Confusion) -> bool:
    """Say whether recall exceeds the false positive rate by a clear margin, over all labels, classes or segments."""
    lead = np.sum(counts.tp * counts.an - counts.fp * counts.ap)
    return bool(lead > _CLEAR_INFORMEDNESS * np.sum(counts.ap * counts.an))


def _columns(sample: Sample) -> tuple[Array, Array, Array]:
    """Say which cells are positive, their scores, and which have both a label and a score.

    Each is (n_rows, n_labels).
    """
    task = sample.task
    truth = sample.truth
    if task.has_one_score:
        is_high = truth > truth.mean() if task.graded else truth
        return is_high[:, None], sample.scores[:, None], np.ones((len(sample), 1), dtype=bool)
    if task.kind == "multiclass":
        truth = truth[:, None] == task.scored_codes
    commonest = np.argsort(-np.asarray(truth.sum(axis=0)), kind="stable")[:_MOST_LABELS]
    scores = sample.scores[:, commonest]
    is_known = np.ones(scores.shape, dtype=bool)
    if sparse.issparse(scores):
        is_known = sparse.csr_array((np.ones(scores.nnz, bool), scores.indices, scores.indptr), scores.shape).toarray()
    if sample.unknown is not None:
        is_known &= ~sample.unknown[:, commonest].toarray()
    return dense(truth[:, commonest]), dense(scores), is_known


def _rank_test(truth: Array, scores: Array, is_known: Array, segments: Array | None) -> _RankTest:
    """Test the known cells of all columns at once. Rows are compared only within their segment."""
    if segments is None:
        segments = np.zeros(len(truth), np.intp)

    # Step 1: centre the labels, and the ranks scaled to (0, 1), within each column.
    labels = np.zeros(truth.shape, order="F")
    ranks = np.zeros(truth.shape, order="F")
    for segment in np.unique(segments):
        counts_here = is_known & (segments == segment)[:, None]
        for column in np.flatnonzero(counts_here.any(axis=0)):
            rows = np.flatnonzero(counts_here[:, column])
            own = truth[rows, column]
            labels[rows, column] = own - own.mean()
            ranks[rows, column] = _centred_ranks(scores[rows, column])

    # Step 2: their product is the Mann-Whitney statistic, less its mean.
    statistic = np.sum(labels * ranks)
    if abs(statistic) < 1e-9:  # as where the labels or the scores are constant
        return _RankTest(0.5, 0.0)
    auc = 0.5 + statistic / np.sum(labels**2)

    # Step 3: its variance allows for correlated labels. Ranks count as if untied, with the variance 1/12, since with
    # many ties and few positives the normal tail would be too thin.
    sizes = np.linalg.norm(ranks, axis=0)
    unit_ranks = ranks / np.where(sizes > 0, sizes, 1.0)
    variance = np.sum((labels.T @ labels) * (unit_ranks.T @ unit_ranks)) / 12
    return _RankTest(float(auc), float(statistic / np.sqrt(variance)))


def _centred_ranks(scores: Array) -> Array:
    """Rank the scores from -1/2 to 1/2. Tied scores share their mean rank."""
    ordered = np.sort(scores)
    below = ordered.searchsorted(scores, "left")
    up_to = ordered.searchsorted(scores, "right")
    return (below + up_to - len(scores)) / (2 * len(scores))
