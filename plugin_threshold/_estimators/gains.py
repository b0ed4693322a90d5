"""What each outcome gains on each row."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._errors import did_you_mean, warn
from .._inputs.arrays import read_scores, shape_of
from .._inputs.names import column_names, warn_if_reordered
from .._types import Array

OUTCOMES = ("tp", "fp", "fn", "tn")


@dataclass(frozen=True, eq=False)
class Gains:
    """The gain of each row as a true positive, a false positive, a false negative or a true negative."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array

    def advantage(self, probability: Array) -> Array:
        """How much more flagging a row is expected to gain than leaving it."""
        return probability * (self.tp - self.fn) + (1 - probability) * (self.fp - self.tn)

    def realised(self, truth: Array, flagged: Array) -> Array:
        """The gain of each row, given its class and the decision."""
        return np.where(truth, np.where(flagged, self.tp, self.fn), np.where(flagged, self.fp, self.tn))

    def check_direction(self) -> None:
        """Refuse costs that were given as gains, and warn where just one error seems to be."""
        rewards = {"fn": self.fn - self.tp, "fp": self.fp - self.tn}
        if sum(reward.mean() for reward in rewards.values()) > 0:
            raise ValueError(
                "These gains rate all-wrong predictions above all-right ones. Give a cost as a negative gain, "
                "as in {'fp': -5, 'fn': lambda X: -X['amount']}."
            )
        for error, reward in rewards.items():
            if reward.min() > 0:
                warn(f"On every row {error!r} gains more than the right decision. If it is a cost, make it negative.")


def read_gains(standing: Any, per_row: Any, X: Any, n_rows: int) -> Gains:
    """The gains of the rows of X. `per_row`, a method's argument, overrides the estimator's outcome by outcome."""
    standing, per_row = by_outcome(standing), by_outcome(per_row)
    for outcome, gain in standing.items():
        if not (isinstance(gain, str | numbers.Real) or callable(gain)):
            raise ValueError(
                f"gains[{outcome!r}] must be a number, a column name of X or a function of X; got a "
                f"{type(gain).__name__}. Pass per-row arrays as gains= to fit, predict and score."
            )
    given = standing | per_row
    if not given:
        raise ValueError("No gains were given. Pass some, such as gains={'tp': 'amount', 'fp': -5}.")
    return Gains(*(_amounts(outcome, given.get(outcome, 0.0), X, n_rows) for outcome in OUTCOMES))


def by_outcome(gains: Any) -> dict[str, Any]:
    """A dict, a frame or a structured array of gains, as a dict."""
    if gains is None:
        return {}
    outcomes = list(gains) if isinstance(gains, Mapping) else _columns(gains)
    if outcomes is None:
        raise ValueError(
            f"gains must be a dict such as {{'tp': 'amount', 'fp': -5}}, or a frame with a column for each outcome; "
            f"got a {type(gains).__name__}."
        )
    for outcome in outcomes:
        if outcome not in OUTCOMES:
            raise ValueError(f"gains has an entry {outcome!r}, but the outcomes are {', '.join(map(repr, OUTCOMES))}.")
    return {outcome: gains[outcome] for outcome in outcomes}


def _columns(table: Any) -> list[Any] | None:
    names = (
        table.dtype.names if isinstance(table, np.ndarray) else column_names(table) or getattr(table, "columns", None)
    )
    return None if names is None else list(names)


def _amounts(outcome: str, gain: Any, X: Any, n_rows: int) -> Array:
    name = f"gains[{outcome!r}]"
    if isinstance(gain, str):
        name, gain = f"The gain column {gain!r}", _column(X, gain, name)
    elif callable(gain):
        gain = gain(X)
    warn_if_reordered(**{"X": X, name: gain})
    amounts = read_scores(np.full(n_rows, read_scores([gain], name)[0]) if shape_of(gain) == () else gain, name)
    if not isinstance(amounts, np.ndarray) or amounts.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} must hold one number for each of {n_rows} rows; got shape {amounts.shape}. Cross-validation "
            "cannot split a dict of arrays with the rows: there, pass gains as a frame or a structured array."
        )
    return amounts.astype(np.float64).reshape(n_rows)


def _column(X: Any, column: str, name: str) -> Any:
    columns = _columns(X)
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
