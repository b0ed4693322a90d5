"""The adversarial prediction loss.

Fathony and Kolter, "AP-Perf: Incorporating Generic Performance Metrics in Differentiable Learning", AISTATS 2020.
A metric of a whole batch has no useful gradient, but the value of a game about it has. For a network's outputs, which
are called potentials here:

1. Write the metric as tables over the numbers of predicted and of actual positives (`payoff.py`).
2. Solve the game between a predictor, which wants a high metric, and an adversary, which chooses the labels and earns
   the potential of each positive (`game.py`). `exact.py` is the paper's linear program, and `fast.py` our own solver.
3. The loss is minus the game's value, minus the potentials of the rows whose label is 1. Its gradient is the
   adversary's probability of each positive, minus the true label.
"""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._errors import InfeasibleError, check_choice, check_count
from .._inputs.labels import TWO_CLASSES
from .._types import Array
from ..metrics._averaged_metric import average_metric
from ..metrics._constraints import Constraint, ConstraintsLike, read_constraints
from ..metrics._expression import Values
from ..metrics._losses import require_plain_columns, require_several_columns
from ..metrics._metric import Metric, MetricLike, get_metric
from ..metrics._objective import make_objective
from . import exact, fast
from .game import Games
from .payoff import Payoff, unsupported_error

# Stacking games saves calls only while their arrays stay in the processor's cache.
_STACKED_CELLS = 50_000


def adversarial_loss(options: "AdversarialLoss", potentials: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Return the loss, its gradient and its duality gap. Each row of `potentials` and `labels` is one game."""
    # Step 1.
    tables = options.payoff.tables(potentials.shape[1])
    # Step 2. Clipping large potentials keeps the solvers precise. The excess changes only the value.
    bounded = potentials.clip(-2 * tables.unit, 2 * tables.unit)
    games = Games(tables, bounded / tables.unit, labels, *options._constraint_rows(labels))
    if options.solver == "exact":
        lower, upper, marginals = exact.solve_exactly(games)
    else:
        lower, upper, marginals = fast.solve_fast(games, options.tol / tables.unit, options.max_iter)
    # Step 3.
    beyond = (potentials - bounded) * ((potentials > 0) - labels)
    value = -upper * tables.unit + (beyond - bounded * labels).sum(axis=1)
    return value, marginals - labels, np.maximum(upper - lower, 0) * tables.unit


class Loss(NamedTuple):
    """For each column, a loss that is at most `gap` below the exact one, and its gradient in the potentials."""

    value: Array  # (columns,)
    gradient: Array  # (n, columns)
    gap: Array  # (columns,)


@dataclass(frozen=True)
class AdversarialLoss:
    """The loss ``-value of the game - potentials @ labels``. Build it with `make_loss`."""

    payoff: Payoff
    constraints: Sequence[tuple[Constraint, Payoff]]
    solver: str
    tol: float
    max_iter: int

    def __call__(self, potentials: Array, labels: Array) -> Loss:
        """Solve a game for each column of two float64 matrices: finite potentials, and 0/1 labels."""
        n, n_columns = potentials.shape
        self._check_shape(n, n_columns)
        width = max(1, _STACKED_CELLS // (n * (n + 1)))
        parts = []
        for start in range(0, n_columns, width):
            stack = slice(start, start + width)
            parts.append(adversarial_loss(self, potentials.T[stack], labels.T[stack]))
        value, gradient, gap = map(np.concatenate, zip(*parts, strict=True))
        return Loss(value, gradient.T, gap)

    def _constraint_rows(self, labels: Array) -> tuple[Array, Array]:
        """Return the `reward` and `margin` of `Games`: each constraint's tables at the true number of positives."""
        n_games, n = labels.shape
        reward, margin = np.empty((2, n_games, len(self.constraints), n + 1))
        for index, (constraint, payoff) in enumerate(self.constraints):
            tables = payoff.tables(n)
            actual = labels.sum(axis=1).astype(int)
            all_right = tables.slope[actual, actual] * actual + tables.intercept[actual, actual]
            reached = payoff.sign * tables.unit * all_right
            broken = ~constraint.holds(Values(reached, np.False_))
            if broken.any():
                raise InfeasibleError(
                    f"The true labels of this batch break the constraint {constraint.text!r}: they give "
                    f"{reached[broken][0]:.6g}. The loss needs constraints that a perfect prediction meets. "
                    "Relax this one, or apply it after training with find_threshold."
                )
            reward[:, index] = tables.slope.T[actual]
            margin[:, index] = tables.intercept.T[actual] - payoff.sign * constraint.bound / tables.unit
        return reward, margin

    def _check_shape(self, n: int, n_columns: int) -> None:
        """Refuse a batch that is too long for the solver, or too narrow for the average."""
        limit = exact.MAX_ROWS if self.solver == "exact" else fast.MAX_ROWS
        if n > limit:
            if self.solver == "exact":
                other = f", or solver='fast', which takes {fast.MAX_ROWS}"
            else:
                other = ""
            raise ValueError(
                f"A batch of {n} rows is past the limit of {limit} for solver={self.solver!r}, since the work "
                f"grows at least with the square of the rows. Use smaller batches{other}."
            )
        if self.payoff.metric.average == "macro":
            require_several_columns(n_columns)


def make_loss(
    metric: MetricLike,
    constraints: ConstraintsLike = None,
    special_cases: str = "auto",
    solver: str = "fast",
    tol: float = 0.01,
    max_iter: int = 50,
) -> AdversarialLoss:
    """Check the options, and refuse a metric or a constraint that the game cannot express."""
    check_choice("solver", solver, ("fast", "exact"))
    check_count("max_iter", max_iter, 1)
    if not isinstance(tol, numbers.Real) or not 0 <= float(tol) < np.inf:
        raise ValueError(f"tol must be a finite number, at least 0; got {tol!r}.")
    goal = _as_metric_of_counts(get_metric(metric))
    targets = read_constraints(constraints)
    payoff = Payoff(goal, 1.0 if goal.greater_is_better else -1.0, special_cases)
    target_payoffs = []
    for target in targets:
        target_payoffs.append((target, Payoff(_as_metric_of_counts(target.metric), target.sign)))
    make_objective(average_metric(goal, TWO_CLASSES), targets).check()
    return AdversarialLoss(payoff, tuple(target_payoffs), solver, float(tol), int(max_iter))


def _as_metric_of_counts(given: Metric) -> Metric:
    """Return the metric as a function of one confusion matrix whose positive class is 1."""
    metric = require_plain_columns(given, "The adversarial loss")
    if metric._style != "counts":
        raise unsupported_error(metric, "it is a function of labels, and the loss needs one of tp, fp, fn and tn")
    return metric
