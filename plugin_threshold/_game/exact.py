"""The game as one sparse linear program. It is exact, and slow beyond a few dozen rows."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from .._types import Array
from .game import Games, Solution, Strategy

MAX_ROWS = 64
_HIGHS_OPTIONS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def solve_exactly(games: Games) -> Solution:
    """Solve each game, and certify the result in the same way as the fast solver's."""
    solved = [_solve_one(games, index) for index in range(len(games.potentials))]
    parts = [np.array(part) for part in zip(*solved, strict=True)]
    return games.certify(Strategy(*parts[:2]), Strategy(*parts[2:4]), parts[4])


def _solve_one(games: Games, index: int) -> tuple[Array, ...]:
    """Return the adversary's strategy, the predictor's, and the constraints' multipliers.

    The program minimises the predictor's best reply. The sum of the k largest entries of a vector x is
    the least ``k * level + sum(above)`` with ``x <= level + above`` and ``above >= 0``.
    """
    n = games.n
    ones = np.arange(n + 1.0)
    n_cells = (n + 1) * n
    each_cell = sparse.identity(n_cells)
    each_count = sparse.diags(ones)
    over_rows = sparse.kron(sparse.identity(n + 1), np.ones((1, n)))
    slope = sparse.kron(games.tables.slope, sparse.identity(n))
    reward = np.kron(games.reward[index], games.labels[index]).T
    blocks = [
        # joint, count, above, multipliers, level, value
        [slope, None, -each_cell, reward, -over_rows.T, None],
        [None, games.tables.intercept, over_rows, games.margin[index].T, each_count, -np.ones((n + 1, 1))],
        [each_cell, -over_rows.T, None, None, None, None],
        # The rows from here on are equalities.
        [over_rows, -each_count, None, None, None, None],
        [None, np.ones((1, n + 1)), None, None, None, None],
    ]

    rows = sparse.bmat(blocks, format="csr")
    n_inequalities = 2 * n_cells + n + 1
    starts = np.cumsum([n_cells, n + 1, n_cells, games.n_constraints])
    cost = np.zeros(rows.shape[1])
    cost[:n_cells] = -np.tile(games.potentials[index], n + 1)
    cost[-1] = 1
    result = linprog(
        cost,
        A_ub=rows[:n_inequalities],
        b_ub=np.zeros(n_inequalities),
        A_eq=rows[n_inequalities:],
        b_eq=np.r_[np.zeros(n + 1), 1],
        bounds=[(0, None)] * starts[-1] + [(None, None)] * (n + 2),
        options=_HIGHS_OPTIONS,
    )
    if not result.success:
        raise RuntimeError(f"The linear program of the game failed: {result.message} Try solver='fast'.")

    joint, count, _, multipliers, _ = np.split(result.x, starts)
    # The predictor's strategy is the price of the first two blocks of rows.
    reply_joint, reply_count, _ = np.split(-result.ineqlin.marginals, starts[:2])
    return count, joint.reshape(n + 1, n), reply_count, reply_joint.reshape(n + 1, n), np.maximum(multipliers, 0)
