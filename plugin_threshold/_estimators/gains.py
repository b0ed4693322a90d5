"""What each outcome gains on each row, and which rows are worth flagging under constraints and a budget."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import count_decisions
from .._counts.cuts import threshold_of_cut
from .._counts.tally import Tally
from .._errors import InfeasibleError, check_count, did_you_mean
from .._inputs.arrays import read_scores, shape_of
from .._inputs.names import column_names, require_same_order
from .._types import Array, Numbers
from ..metrics._objective import Constraints
from ..metrics._ties import TIE, best_candidate

OUTCOMES = ("tp", "fp", "fn", "tn")
# In units of a row's mean stake. The last ranks the rows by their probability alone.
_BONUSES = np.r_[0.0, 2.0 ** np.arange(-4, 7), 1e9]


@dataclass(frozen=True, eq=False)
class Gains:
    """The gain of each row as a true positive, a false positive, a false negative or a true negative."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array

    def advantage(self, probability: Array) -> Array:
        """Say how much more flagging a row is expected to gain than leaving it."""
        return probability * (self.tp - self.fn) + (1 - probability) * (self.fp - self.tn)

    def realised(self, truth: Array, flagged: Array) -> Array:
        """Return the gain of each row, given its class and the decision."""
        return np.where(truth, np.where(flagged, self.tp, self.fn), np.where(flagged, self.fp, self.tn))

    def treat_classes_alike(self) -> bool:
        """Say whether it makes no difference which class is the positive one."""
        return np.array_equal(self.tp, self.tn) and np.array_equal(self.fp, self.fn)

    def require_unscaled(self) -> None:
        """Refuse amounts that a scaler has standardised, as one does before this estimator in a Pipeline."""
        for outcome in OUTCOMES:
            amounts = getattr(self, outcome)
            is_standard = abs(amounts.mean()) < 1e-5 and abs(amounts.var() - 1) < 1e-4
            # As many gains of 1 as of -1 are standard by chance.
            if is_standard and (np.abs(amounts) != 1).any():
                raise ValueError(
                    f"gains[{outcome!r}] has the mean 0 and the variance 1, so a scaler seems to have changed those "
                    "amounts. Put the scaler inside: ExpectedGainClassifier(make_pipeline(scaler, model), gains)."
                )

    def check_direction(self) -> None:
        """Refuse costs that were given as gains."""
        remedy = "Give a cost as a negative gain, as in {'fp': -5, 'fn': lambda X: -X['amount']}."
        rewards = {"fn": self.fn - self.tp, "fp": self.fp - self.tn}
        if sum(reward.mean() for reward in rewards.values()) > 0:
            raise ValueError(f"These gains rate all-wrong predictions above all-right ones. {remedy}")
        for error, reward in rewards.items():
            if reward.min() > 0:
                raise ValueError(f"On every row {error!r} gains more than the right decision. {remedy}")


def total_gain(y_true: Array, y_pred: Array, *, gains: Array, sample_weight: Array | None = None) -> float:
    """Return the metric of an assessment. `gains` has a row for each label, and a column for each outcome."""
    realised = Gains(*gains.T).realised(y_true, y_pred)
    return float(realised.sum() if sample_weight is None else sample_weight @ realised)


def read_gains(standing: Any, per_row: Any, X: Any, n_rows: int) -> Gains:
    """Give the gains of the rows of X. `per_row`, a method's argument, overrides the estimator's outcome by outcome."""
    standing = by_outcome(standing)
    per_row = by_outcome(per_row)
    for outcome, gain in standing.items():
        if not (isinstance(gain, str | numbers.Real) or callable(gain)):
            raise ValueError(
                f"gains[{outcome!r}] must be a number, a column name of X or a function of X; got a "
                f"{type(gain).__name__}. Pass per-row arrays as gains= to fit, predict and score."
            )
    given = standing | per_row
    if not given:
        raise ValueError("No gains were given. Pass some, such as gains={'tp': 'amount', 'fp': -5}.")
    return Gains(*(_read_amounts(outcome, given.get(outcome, 0.0), X, n_rows) for outcome in OUTCOMES))


def by_outcome(gains: Any) -> dict[str, Any]:
    """Return a dict, a frame or a structured array of gains, as a dict."""
    if gains is None:
        return {}
    outcomes = list(gains) if isinstance(gains, Mapping) else _names_of_columns(gains)
    if outcomes is None:
        raise ValueError(
            f"gains must be a dict such as {{'tp': 'amount', 'fp': -5}}, or a frame with a column for each outcome; "
            f"got a {type(gains).__name__}."
        )
    for outcome in outcomes:
        if outcome not in OUTCOMES:
            raise ValueError(f"gains has an entry {outcome!r}, but the outcomes are {', '.join(map(repr, OUTCOMES))}.")
    return {outcome: gains[outcome] for outcome in outcomes}


def _names_of_columns(table: Any) -> list[Any] | None:
    if isinstance(table, np.ndarray):
        names = table.dtype.names
    else:
        names = column_names(table) or getattr(table, "columns", None)
    return None if names is None else list(names)


def _read_amounts(outcome: str, gain: Any, X: Any, n_rows: int) -> Array:
    """Read one outcome's gain, from a number, an array, a column's name or a function of X, as (n_rows,)."""
    name = f"gains[{outcome!r}]"
    if isinstance(gain, str):
        column = gain
        gain = _take_column(X, column, name)
        name = f"The gain column {column!r}"
    elif callable(gain):
        gain = gain(X)
    require_same_order(**{"X": X, name: gain})
    if shape_of(gain) == ():
        (amount,) = read_scores([gain], name)
        gain = np.full(n_rows, amount)
    amounts = read_scores(gain, name)
    if not isinstance(amounts, np.ndarray) or amounts.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} must hold one number for each of {n_rows} rows; got shape {amounts.shape}. Cross-validation "
            "cannot split a dict of arrays with the rows: there, pass gains as a frame or a structured array."
        )
    return amounts.astype(np.float64).reshape(n_rows)


def _take_column(X: Any, column: str, name: str) -> Any:
    """Take a column of X. `name` is what an error calls the gain."""
    columns = _names_of_columns(X)
    if columns is None:
        raise ValueError(
            f"{name} is the column {column!r}, but X is a {type(X).__name__} with no column names. Pass a frame, "
            "with any Pipeline inside this estimator, or give a function such as lambda X: X[:, 0]."
        )
    if column not in columns:
        raise ValueError(
            f"{name} is the column {column!r}, which X does not have.{did_you_mean(column, map(str, columns))} "
            "Pass an amount that is not a feature as gains= to fit, predict and score."
        )
    return X[column]


class GainRule(NamedTuple):
    """Flag a row whose advantage, plus `bonus` times its probability, is above `threshold`.

    A constraint on the counts puts a price on each positive and each negative that is flagged: its
    Lagrange multiplier. Those two prices come to a bonus and a threshold.
    """

    bonus: float = 0.0
    threshold: float = 0.0

    def margins(self, gains: Gains, probability: Array) -> Array:
        """Return a margin for each row, which is positive for those to flag."""
        return gains.advantage(probability) + self.bonus * probability - self.threshold


def constrained_rule(held_out: Cells, gains: Gains, constraints: Constraints) -> GainRule:
    """Find the rule of highest expected gain that meets the constraints, on rows whose scores are probabilities."""
    constraints = constraints.for_weight(held_out.weight)
    advantage = gains.advantage(held_out.scores)
    unconstrained = count_decisions(held_out.truth, advantage > 0, held_out.weight)
    if constraints.test_counts(unconstrained).met:
        return GainRule()

    # Gains are compared in units of a typical row's stake, so that no scale makes them all tie.
    stakes = np.abs(gains.tp - gains.fn) + np.abs(gains.tn - gains.fp)
    stake = float(np.average(stakes, weights=held_out.weight)) or 1.0
    weight = 1.0 if held_out.weight is None else held_out.weight
    expected = advantage * weight / (stake * np.mean(weight))

    # Each bonus for a true positive ranks the rows in another way. Sweep each ranking.
    best = None
    best_gain = -np.inf
    for bonus in (_BONUSES * stake).tolist():
        margins = GainRule(bonus).margins(gains, held_out.scores)
        tally = Tally.of(replace(held_out, scores=margins, gains=(expected,)))
        counts = tally.counts()
        (gain,) = tally.gained()
        test = constraints.test_counts(counts)
        cut = best_candidate(gain, counts.fp + counts.fn, test.met, _tolerance)
        if cut is not None and gain[cut] - _tolerance(gain[cut]) > best_gain:
            # A cut flags the scores that reach its threshold, and this rule only those above its own.
            threshold = float(np.nextafter(threshold_of_cut(tally.scores, cut), -np.inf))
            best = GainRule(bonus, threshold)
            best_gain = gain[cut]
    if best is None:
        # The last ranking, by probability, shows best what is reachable.
        raise InfeasibleError(test.why_not())
    return best


def _tolerance(gain: Numbers) -> Numbers:
    return TIE * np.maximum(np.abs(gain), 1.0)


def within_budget(margins: Array, budget: int | None) -> Array:
    """Flag the positive margins, but at most `budget` of them: the largest, and then the earliest."""
    flagged = margins > 0
    if budget is not None:
        check_count("budget, the most rows to flag,", budget, 0)
        wanted = np.flatnonzero(flagged)
        flagged[wanted[np.argsort(-margins[wanted], kind="stable")[budget:]]] = False
    return flagged
