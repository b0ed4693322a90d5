"""The solver for training: the players take turns, and their average strategies approach the optimum.

Each keeps, for every count j, the chance of j ones and each row's chance of a 1 given j ones. The first
moves by regret matching, the second by a projected gradient step. Convergence is measured and not
proved, but the bounds hold regardless.

At the usual batch sizes the time goes into NumPy's calls rather than their arithmetic. So games are
stacked, and all that a step depends on is gathered into one product of two thin matrices.
"""

import numpy as np

from .._types import Array
from .game import Games, Solution, Strategy, fit_sums

MAX_ROWS = 1024


def solve_fast(games: Games, tol: float, max_iter: int) -> Solution:
    """Play until each game's bounds are within `tol`, or for `max_iter` turns."""
    dtype = np.float32 if tol >= 1e-4 else np.float64
    tables = games.tables
    left, right = games.tables.factors
    adversary = _Player(games, tables.slope.T, (right.T, left.T), tables.intercept.T, games.potentials, dtype)
    predictor = _Player(games, -tables.slope, (-left, right), -tables.intercept, games.labels, dtype)
    adversary.bonus[:] = 1
    prices = _Prices(games)
    n_games = len(games.potentials)
    best = Solution(np.full(n_games, -np.inf), np.full(n_games, np.inf), np.zeros_like(games.potentials))
    # The bounds need full matrix products, which cost several turns once batches are large.
    check_every = 10 if games.n <= 64 else 25
    for turn in range(1, max_iter + 1):
        adversary.move(predictor, turn)
        if games.n_constraints:
            reward, margin = prices.update(predictor, turn)
            predictor.move(adversary, turn, reward, margin)
        else:
            predictor.move(adversary, turn)

        if turn % check_every == 0 or turn == max_iter:
            found = games.certify(adversary.total, predictor.total, prices.average())
            # A finished game is left alone, so that its result does not depend on those stacked with it.
            unfinished = best.upper - best.lower > tol
            improved = unfinished & (found.upper < best.upper)
            best.marginals[improved] = found.marginals[improved]
            np.minimum(best.upper, found.upper, out=best.upper, where=unfinished)
            np.maximum(best.lower, found.lower, out=best.lower, where=unfinished)
            if (best.upper - best.lower <= tol).all():
                break
    return best


def _importance(turn: int) -> float:
    """Return a turn's weight in the averages. Early turns are poor, and soon count for nothing."""
    return float(turn**3)


class _Player:
    """One side of the game. Both minimise a cost that is linear in their strategy.

    With j ones, a 1 in row i costs ``(slope @ rival's joint)[j, i] - bonus[j] * favoured[i]``. The
    adversary is paid for the potentials, and the predictor, under constraints, for the true labels.
    """

    def __init__(
        self, games: Games, slope: Array, factors: tuple[Array, Array], intercept: Array, favoured: Array, dtype: type
    ) -> None:
        n_games, n = games.potentials.shape
        self.mixer: Array = factors[1].astype(dtype)
        n_terms = len(self.mixer) + 2
        # The cost of a 1 is count_terms @ row_terms. The last two terms are the bonus and an offset for each count. An
        # offset changes no choice, but it adds up the projections' shifts, so that each starts near its answer.
        self.count_terms: Array = np.zeros((n_games, n + 1, n_terms), dtype)
        self.row_terms: Array = np.full((n_games, n_terms, n), -1, dtype)
        self.count_terms[..., :-2] = factors[0]
        self.row_terms[:, -2] = -favoured
        self.bonus = self.count_terms[..., -2]
        self.offset = self.count_terms[..., -1]
        self.paid_terms: Array = (np.arange(n_terms) < n_terms - 1).astype(dtype)
        self.intercept: Array = intercept.T.astype(dtype)
        self.steepness: Array = (np.abs(slope.T) + 1 / n).astype(dtype)

        # At first all counts are as likely, and j ones go to the j highest potentials.
        self.ones: Array = np.tile(np.arange(n + 1, dtype=dtype), (n_games, 1))
        place = np.argsort(np.argsort(-games.potentials, kind="stable"))
        self.chances: Array = (place[:, None] < self.ones[..., None]).astype(dtype)
        self.count = np.full_like(self.ones, 1 / (n + 1))
        self.regret = np.zeros_like(self.ones)
        self.total = Strategy(np.zeros_like(self.count), np.zeros_like(self.chances))
        # Newton's step would overshoot where nearly all chances are clipped.
        self.damping = min(4, n / 4)

        self.scratch = np.empty_like(self.chances)
        self.unclipped = np.empty_like(self.chances)
        # A product with these is NumPy's quickest way to sum short vectors.
        self.over_rows: Array = np.ones(n, dtype)
        self.over_counts: Array = np.ones((n + 1, 1), dtype)

    def move(self, rival: "_Player", turn: int, reward: Array | None = None, margin: Array | None = None) -> None:
        """Answer the rival's last move. `reward` and `margin` are those of the constraints, at their prices."""
        np.matmul(self.mixer * rival.count[:, None], rival.chances, out=self.row_terms[:, :-2])
        steepness = rival.count.dot(self.steepness)
        cost = rival.count.dot(self.intercept)
        if reward is not None:
            self.bonus[:] = reward
            steepness += np.abs(reward)
            cost -= margin

        # Move the chances by a projected gradient step, in place.
        step = np.matmul(self.count_terms / steepness[..., None], self.row_terms, out=self.scratch)
        points = np.subtract(self.chances, step, out=step)
        self.offset += steepness * self._project(points)

        # Move towards the counts that cost least with the new chances.
        cost += (self.chances @ self.row_terms.swapaxes(1, 2) * self.count_terms) @ self.paid_terms
        self._match_regret(cost, turn)

        # Add this turn to the average strategy.
        count_total, joint_total = self.total
        weight = _importance(turn) * self.count
        count_total += weight
        joint_total += np.multiply(self.chances, weight[..., None], out=self.scratch)

    def _project(self, points: Array) -> Array:
        """Move to chances near `points` that add up to each count, and return the shift that this took.

        The nearest are the points, shifted and clipped to [0, 1]. One Newton step on the shift and an exact
        repair of the sums take as few turns to converge as solving for the shift does, in far fewer calls.
        """
        chances = points.clip(0, 1, out=self.chances)
        slope = np.equal(points, chances, out=self.unclipped) @ self.over_rows
        shift = (self.ones - chances @ self.over_rows) / (slope + self.damping)
        points += shift[..., None]
        points.clip(0, 1, out=chances)
        fit_sums(chances, chances @ self.over_rows, self.ones)
        return shift

    def _match_regret(self, cost: Array, turn: int) -> None:
        """Take a step of regret matching: play each count in proportion to the regret of not having played it."""
        regret = self.regret
        regret += (self.count * cost).dot(self.over_counts) - cost
        total = np.maximum(regret, 0, out=regret).dot(self.over_counts)
        np.divide(regret, total, out=self.count, where=total > 0)
        regret *= turn / (turn + 0.5)


class _Prices:
    """The multipliers of the constraints, which rise while the predictor falls short (AdaGrad)."""

    def __init__(self, games: Games) -> None:
        self.games = games
        self.current, self.total, self.squares = np.zeros((3, *games.reward.shape[:2]))
        self.importance = 0.0

    def update(self, predictor: _Player, turn: int) -> tuple[Array, Array]:
        """Answer the predictor's last move, and return the constraints' reward and margin at the new prices."""
        games = self.games
        hits = predictor.count * (predictor.chances @ games.labels[..., None])[..., 0]
        slack = games.slack(predictor.count, hits)
        self.squares += slack**2
        self.current = np.maximum(self.current - slack / np.sqrt(self.squares + 1e-12), 0)
        self.total += _importance(turn) * self.current
        self.importance += _importance(turn)
        prices = self.current[:, None]
        return (prices @ games.reward)[:, 0], (prices @ games.margin)[:, 0]

    def average(self) -> Array:
        return self.total / (self.importance or 1.0)
