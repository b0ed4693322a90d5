"""Asking for labels in rounds."""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np

from ._assessment.assess import assess
from ._assessment.assessment import Assessment
from ._errors import InfeasibleError, check_count, check_share, listed, noting_warnings
from ._evidence.resampling import seed_from
from ._evidence.tuned import rule_on_population
from ._inputs.arrays import as_array, chunks_of, read_scores
from ._inputs.labels import Labels, Task, is_ignored, task_of_classes
from ._inputs.options import Options
from ._inputs.sample import Sample, sample_to_tune
from ._inputs.scores import upright_scores
from ._population.guarantee import Guarantee, Round
from ._population.pool import Pool, sort_upright
from ._population.population import Population, check_plan_for_population
from ._population.rounds import choose_ranks, draw_evenly, indices_of, rows_at
from ._population.tune import check_labels, tune_population, tune_within
from ._rule.result import ThresholdResult
from ._stored import State, Stored
from ._tuning.functions import with_formula
from ._tuning.planning import check_goal, make_plan
from ._types import Array
from .forms._base import Plan
from .metrics._constraints import ConstraintsLike
from .metrics._metric import MetricLike

_N_ROUNDS = 5
_SMALLEST_ROUND = 10
_ROWS_TO_CHECK_A_FUNCTION = 500


class LabelSampler(Stored):
    """Choose which rows to label, in a few rounds, and find the threshold for all the rows.

    Each round asks for rows near the thresholds that the labels so far leave open, and for a few at all scores.

    Parameters
    ----------
    y_score : array-like of shape (n_rows,)
        The score of the positive class, for every row. It is not copied, and must not change between rounds.
    metric : str, callable or Metric, default="f1"
        Any metric of the confusion matrix of two classes.
    budget : int
        The most rows to ask for.
    constraints : str or list of str, optional
        Targets for all these rows, such as ``"precision >= 0.9"``.
    confidence : float, optional
        Make the constraints hold on all these rows with this probability, by exact tests that put no trust in the
        scores. It applies to recall, specificity, precision, NPV and their complements.

    Other Parameters
    ----------------
    direction : {"higher", "lower"}, optional
        Which scores mean yes. The default is the higher ones.
    pos_label : label, optional
        The positive class. It must be given unless the labels are a pair such as 0/1 or no/yes.
    random_state : int, RandomState or None, default=0
        Seeds the choice of rows.

    Attributes
    ----------
    labels : dict
        The label of each row that was told, by its position. It is None where nobody could label the row.

    Raises
    ------
    InfeasibleError
        If the budget is too small for the guarantee.

    Notes
    -----
    A sampler can be pickled between rounds. Unlike our other pickles, it then holds all the scores and the labels.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> p = random.beta(0.2, 4, size=20_000)
    >>> y = random.random(20_000) < p
    >>> sampler = LabelSampler(p, "f1", budget=200)
    >>> while len(rows := sampler.ask()):
    ...     sampler.tell(rows, y[rows])
    >>> 0.1 < sampler.result().threshold < 0.3
    True
    """

    __module__ = "plugin_threshold"

    def __init__(
        self,
        y_score: Any,
        metric: MetricLike = "f1",
        *,
        budget: int,
        constraints: ConstraintsLike = None,
        confidence: float | None = None,
        direction: str | None = None,
        pos_label: Any = None,
        random_state: Any = 0,
    ) -> None:
        check_count("budget", budget, 1)
        self._scores = _read_pool(y_score)
        self._checksum = checksum_of(self._scores)
        self._budget = min(int(budget), len(self._scores))
        self._options = {
            "metric": metric,
            "constraints": constraints,
            "confidence": confidence,
            "direction": direction,
            "pos_label": pos_label,
        }
        self._seed = seed_from(random_state)
        self._rounds: list[_Asked] = []
        self._labels: dict[int, Any] = {}

        plan = self._plan()
        check_goal(plan)
        check_plan_for_population(plan)
        self._sorted = sort_upright(self._scores, plan.direction)
        if confidence is not None:
            Guarantee(plan.objective.constraints, self._seed).require_budget(self._budget, self._sorted)

    @property
    def labels(self) -> dict[int, Any]:
        """The label of each row that was told, by its position."""
        return dict(self._labels)

    def ask(self) -> Array:
        """Return the positions of the rows to label next, in random order.

        They stay the same until they are told. The array is empty when the budget is spent.
        """
        self._require_same_pool()
        asked = self._next_round()
        if asked is not None:
            self._rounds.append(asked)
        return np.array(self._waiting(), np.intp)

    def tell(self, rows: Any, labels: Any) -> None:
        """Take the labels of some of the rows that were asked for. If any is refused, nothing changes.

        Parameters
        ----------
        rows : array-like of int
            Their positions.
        labels : array-like
            The label of each. None or NaN says that nobody could label the row, which still counts toward the budget.
        """
        self._require_same_pool()
        asked = {row for each in self._rounds for row in each.rows.tolist()}
        told = dict(self._labels)
        for row, label in _pair(rows, labels):
            if row not in asked:
                raise ValueError(
                    f"Row {row} was not asked for. Tell only the positions that ask returns. For rows that you "
                    "chose, use find_threshold with population."
                )
            earlier = told.get(row)
            if None not in (earlier, label) and label != earlier:
                raise ValueError(
                    f"Row {row} has the label {earlier!r} already, so it cannot be {label!r}. If the first was wrong, "
                    "correct a copy of the sampler's labels, and pass those to find_threshold with population."
                )
            if earlier is None:
                told[row] = label
        self._task_of(told)
        self._labels = told

    def result(self) -> ThresholdResult:
        """Find the threshold for all the rows, from the labels so far.

        Raises
        ------
        InfeasibleError
            If no label is positive, if no threshold meets the constraints, or if these labels guarantee none.
        """
        plan = self._plan()
        return self._tune(self._population(plan), plan)

    def assess(self, *, baseline_threshold: Any = "auto", level: float = 0.95) -> Assessment:
        """Say what the rule of :meth:`result` reaches on all the rows, with intervals.

        The arguments are those of :func:`assess_threshold`.
        """
        check_share("level", level)
        plan = self._plan()
        population = self._population(plan)
        with noting_warnings() as noted:
            result = self._tune(population, plan)
        tuned = rule_on_population(population, plan, result, baseline_threshold, noted)
        return assess(tuned, level, self._seed)

    def __repr__(self) -> str:
        return f"<LabelSampler of {len(self._scores):,} rows: {len(self._labels):,} of {self._budget:,} told>"

    def _waiting(self) -> list[int]:
        """List the rows that were asked for, and not told."""
        return [row for each in self._rounds for row in each.rows.tolist() if row not in self._labels]

    def _next_round(self) -> "_Asked | None":
        """Draw the next round, once all earlier rows are told and if the budget has room. This changes nothing."""
        taken = _indices(self._rounds)
        n_left = self._budget - len(taken)
        if self._waiting() or n_left <= 0 or any(each.is_fresh for each in self._rounds):
            return None
        plan = self._plan()
        pool = self._pool(self._rounds, plan.task)
        random = np.random.default_rng([self._seed, len(self._rounds)])
        guarantee = Guarantee(plan.objective.constraints, self._seed)
        n_to_explore = guarantee.n_to_explore(self._budget) - len(taken)

        is_fresh = n_to_explore <= 0
        if is_fresh:
            first, stop = guarantee.window(Round(pool, taken), n_left)
            indices = draw_evenly(first, stop, taken, n_left, random)
        elif guarantee.needs_all_rows:
            indices = draw_evenly(0, len(pool), taken, n_to_explore, random)
        else:
            size = max(math.ceil(guarantee.n_to_explore(self._budget) / _N_ROUNDS), _SMALLEST_ROUND)
            objective = plan.objective.without_confidence()
            indices = choose_ranks(pool, objective, taken, min(size, n_to_explore), random)

        # In this order, a round that is only partly labelled is still spread like the whole.
        indices = random.permutation(indices)
        return _Asked(rows_at(indices, pool, self._scores, plan.direction), indices, is_fresh)

    def _resume(self, rows: list[int], *, is_fresh: bool) -> None:
        """Add a round that an earlier sampler drew from the same scores."""
        plan = self._plan()
        positions = np.array(rows, np.intp)
        indices = indices_of(positions, self._pool([], plan.task), self._scores, plan.direction)
        self._rounds.append(_Asked(positions, indices, is_fresh))

    def _tune(self, population: Population, plan: Plan) -> ThresholdResult:
        guarantee = Guarantee(plan.objective.constraints, self._seed)
        if not guarantee.targets:
            return tune_population(population, plan)
        explored = self._as_round([each for each in self._rounds if not each.is_fresh], plan.task)
        fresh = self._as_round([each for each in self._rounds if each.is_fresh], plan.task)
        check_labels(population, plan)
        allowed = guarantee.allowed(explored, fresh)
        if not allowed.any():
            n_to_come = len(self._waiting()) if len(fresh.asked) else self._budget - len(self._labels)
            raise InfeasibleError(guarantee.why_not(n_to_come, has_fresh_round=len(fresh.asked) > 0))
        return tune_within(population, plan, allowed)

    def _plan(self) -> Plan:
        """Make the plan for the classes that were told so far."""
        plan = make_plan(self._task_of(self._labels), Options(search=None, **self._options))
        if not plan.metric.needs_calls:
            return plan
        # No labels are needed to see whether a function depends only on the confusion matrix.
        scores = self._scores[:_ROWS_TO_CHECK_A_FUNCTION]
        return with_formula(Sample(plan.task, np.arange(len(scores)) % 3 == 0, scores), plan)

    def _task_of(self, labels: dict[int, Any]) -> Task:
        """Find the two classes. Until both are seen, the other is the one that usually goes with the first."""
        classes = [*dict.fromkeys(label for label in labels.values() if label is not None)]
        if len(classes) > 2:
            raise ValueError(
                f"The label {classes[2]!r} is a third class beside {listed(classes[:2])}. Correct it, or tell None "
                "for a row that nobody could label."
            )
        return task_of_classes(classes, self._options["pos_label"])

    def _pool(self, rounds: list["_Asked"], task: Task) -> Pool:
        """Put the labels of some rounds among the sorted scores."""
        labels = [self._labels.get(row) for each in rounds for row in each.rows.tolist()]
        has_label = np.array([label is not None for label in labels], dtype=bool)
        truth = np.array([label == task.pos_label for label in labels], dtype=bool)
        ranks = self._sorted.searchsorted(self._sorted[_indices(rounds)])
        return Pool(self._sorted, ranks[has_label], truth[has_label], is_covered=True)

    def _as_round(self, rounds: list["_Asked"], task: Task) -> Round:
        return Round(self._pool(rounds, task), _indices(rounds))

    def _population(self, plan: Plan) -> Population:
        pool = self._pool(self._rounds, plan.task)
        if len(pool.labelled) == 0:
            raise ValueError("No row has a label yet. Label some of the rows that were asked for.")
        scores = upright_scores(pool.scores[pool.labelled], plan.direction)
        labelled = sample_to_tune(Labels(plan.task, pool.truth), scores)
        return Population(labelled, {0: pool}, plan.direction)

    def _require_same_pool(self) -> None:
        if checksum_of(self._scores) != self._checksum:
            raise ValueError(
                "The scores have changed since the sampler was made, so its positions may mean other rows. Put them "
                "back as they were. No label is lost, and result still gives the threshold for the old scores."
            )

    def _state_to_pickle(self) -> State:
        self._require_same_pool()
        state = self._attributes()
        del state["_sorted"]
        return state

    def __setstate__(self, stored: State) -> None:
        super().__setstate__(stored)
        self._sorted = sort_upright(self._scores, self._options["direction"] or "higher")


class _Asked(NamedTuple):
    """One round: its `rows`, and their `indices` in the sorted scores. A fresh one was drawn for a guarantee."""

    rows: Array
    indices: Array
    is_fresh: bool


def checksum_of(scores: Array) -> int:
    """Sum up the scores and their order in one number."""
    checksum = 0
    for chunk in chunks_of(scores):
        checksum = zlib.crc32(scores[chunk].astype("<f8").tobytes(), checksum)
    return checksum


def _indices(rounds: list[_Asked]) -> Array:
    return np.concatenate([np.zeros(0, np.intp), *(each.indices for each in rounds)])


def _read_pool(y_score: Any) -> Array:
    scores = read_scores(y_score)
    if scores.shape[1:] not in ((), (1,)) or scores.shape[0] == 0:
        raise ValueError(
            f"LabelSampler takes one score for each row, that of the positive class; got shape {scores.shape}. "
            "From predict_proba, pass the column [:, 1]."
        )
    return scores.reshape(-1)


def _pair(rows: Any, labels: Any) -> list[tuple[int, Any]]:
    """Pair positions with labels as plain Python values, with None for a missing label."""
    rows = np.atleast_1d(as_array(rows))
    # In a list, NumPy would turn a NaN that stands beside text into text.
    labels = np.array(labels, dtype=object) if isinstance(labels, list | tuple) else np.atleast_1d(as_array(labels))
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
        raise ValueError(f"rows must be positions, as ask returns them; got {rows.dtype} of shape {rows.shape}.")
    if labels.shape not in (rows.shape, (len(rows), 1)):
        raise ValueError(f"There are {len(rows)} rows, but labels of shape {labels.shape}. Give one for each row.")
    labels = labels.ravel()
    values = [label.item() if hasattr(label, "item") else label for label in labels.tolist()]
    is_missing = is_ignored(labels, None).tolist() if len(labels) else []
    return [
        (row, None if missing else label) for row, label, missing in zip(rows.tolist(), values, is_missing, strict=True)
    ]
