"""Training for a metric by weighting the two classes. SPADE, STAMP, DUPLE, DAME and our running form all do this.

Each of them descends a mean loss in which a positive row has the weight c+ and a negative one c-. To first order, a
metric M gains c+ when one more positive is found, and c- when one more negative is cleared:

    c+ = dM/dtp - dM/dfn        c- = dM/dtn - dM/dfp

The methods differ in their loss, and in the counts at which they take these slopes. The arrays here may be NumPy's or
PyTorch's.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ._counts.confusion import Confusion
from ._inputs.labels import Task
from .metrics._averaged_metric import average_metric
from .metrics._metric import MetricLike, get_metric
from .metrics._objective import Objective
from .metrics._properties import is_same_shape
from .metrics._recognise import recognise

# By count and by move: from fn to tp, from fp to tn, and then back.
_MOVES = np.array([[1.0, -1, 0, 0], [0, 0, -1, 1], [-1, 1, 0, 0], [0, 0, 1, -1]])


def class_weights(utility: Callable[[Confusion], Any], counts: Confusion, xp: ModuleType = np, *, kinked: bool) -> Any:
    """Return c+ and c- (2, n_columns), with a mean of 1 over the rows. The counts are vectors of the library `xp`.

    Each cell gets half a row, so that no metric divides by zero. The slopes of a `kinked` metric are taken over a long
    stretch, or else the weights would jump from one class to the other and back.
    """
    # Move a little weight from fn to tp and back, and from fp to tn and back.
    moves = _MOVES if xp is np else xp.tensor(_MOVES, device=counts.tp.device)
    size: Any = 0.05
    if kinked:
        positive_room = xp.minimum(counts.tp, counts.fn) / 2
        negative_room = xp.minimum(counts.fp, counts.tn) / 2
        size = xp.stack([positive_room, positive_room, negative_room, negative_room]) + size
    changes = 0.5 + size * moves[..., None]  # (4 counts, 4 moves, n_columns)
    moved = [count + change for count, change in zip(counts, changes, strict=True)]
    values = utility(Confusion(*moved))

    # Central differences give c+ and c-.
    slopes = xp.nan_to_num(values[::2] - values[1::2], posinf=0.0).clip(0)
    if kinked:
        slopes = slopes / size[::2]

    shares = xp.stack([counts.ap + 1, counts.an + 1]) / (counts.n + 2)
    # Where the metric is flat, both classes count alike.
    slopes = xp.where(slopes.sum(0) > 0, slopes, 1 / shares)
    return slopes / (slopes * shares).sum(0)


def running_rate(step: int) -> float:
    """Say how far a running mean moves toward batch number `step`, from 1. Early batches fade as a cube."""
    return 4 / (step + 3)


def should_reweigh(step: int) -> bool:
    """Say whether to change the weights after this batch. Once the counts move slowly, every fourth is enough."""
    return step % batches_since_reweighing(step) == 0


def batches_since_reweighing(step: int) -> int:
    """Say how many batches a change of the weights at this step sums up."""
    return 1 if step <= 20 else 4


def objective_of_counts(metric: MetricLike, task: Task, trainer: str, *, already_checked: bool = False) -> Objective:
    """Make the objective for a metric of one confusion matrix. Errors name the `trainer`."""
    given = get_metric(metric)
    objective = Objective(average_metric(recognise(given, task) or given, task))
    if objective.metric.is_black_box:
        raise ValueError(
            f"{trainer} cannot train for {given.name}: it is a function of labels, and training needs one of tp, fp, "
            "fn and tn. Write it as a formula, or use ThresholdedClassifier, which takes any metric."
        )
    if not already_checked:
        objective.check()
    return objective


def is_same_metric(objective: Objective, name: str) -> bool:
    """Say whether the metric is a named one, but for a positive factor and an added constant."""
    return is_same_shape(objective.metric, average_metric(get_metric(name), objective.metric.task))


def require(is_fit: bool, objective: Objective, method: str, needs: str) -> None:
    """Refuse a metric that a published method cannot take."""
    if not is_fit:
        raise ValueError(
            f"method={method!r} cannot train for {objective.metric.name}, because it needs {needs}. "
            "Use method='running', which takes any metric of the counts."
        )
