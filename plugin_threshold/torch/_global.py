"""Global objectives: F-beta, average precision, and precision or recall at a target for the other.

Eban, Schain, Mackey, Gordon, Saurous and Elidan, "Scalable Learning of Non-Decomposable Objectives", AISTATS 2017. A
class's summed hinge loss is a bound on its errors. With those bounds in place of fn and fp, each goal is a constrained
problem whose Lagrangian is a weighted loss:

1. Take a step on the loss, with class weights that follow from the multiplier λ.
2. Raise λ if the constraint is violated, and else lower it.

Average precision is the mean recall at ten precisions, each with its own λ and its own offset of the scores.

We depart from the paper in three ways. The bounds are so loose that a target is far exceeded, so by
default step 2 counts the real errors. λ changes by a factor, and not by a sum. And the loss moves the offsets itself.
"""

import math
import re

import torch
from torch import Tensor
from torch.nn.functional import softplus

from .._errors import check_choice
from .._reweighting import batches_since_reweighing, running_rate
from ..metrics._constraints import ConstraintsLike, read_constraints
from ..metrics._losses import require_plain_columns
from ..metrics._metric import MetricLike
from ._weighted import OWN, WEIGHTS, WeightedLoss, margins_of

_N_LEVELS = 10
_DUAL_STEP = 0.05
_OFFSET_STEP = 0.1
_MULTIPLIER_RANGE = (1e-3, 1e3)
# Places in the state. The running shares are of positives, false positives and flagged rows.
_MULTIPLIER = OWN
_OFFSET = OWN + 1
_RUNNING = slice(OWN + 2, OWN + 5)


class GlobalObjectiveLoss(WeightedLoss):
    """A loss for F-beta, for average precision, or for precision or recall at a target for the other.

    It takes the place of :class:`torch.nn.BCEWithLogitsLoss`, at nearly the same cost. The trained network predicts 1
    where its output is at least 0, except for average precision, which trains only the ranking. A target holds roughly
    on the training rows, so set the final threshold with :func:`~plugin_threshold.find_threshold` on held-out rows.
    The loss learns from the training batches, so make a new one for each network, and save its ``state_dict``.

    Parameters
    ----------
    metric : str or Metric
        ``"f1"`` or any other F-beta, ``"average_precision"``, ``"precision"`` or ``"recall"``.
    constraints : str, optional
        For precision, a target such as ``"recall >= 0.8"``. For recall, one such as ``"precision >= 0.9"``.
    loss : {"hinge", "logistic"}, default="hinge"
        The bound on each row's error.
    errors : {"decisions", "bounds"}, default="decisions"
        What the constraint is checked on. ``"bounds"`` is the published form, which overshoots a target by far.
    reduction : {"mean", "sum", "none"}, default="mean"
        How to combine the losses of the columns.

    Attributes
    ----------
    class_weights : Tensor of shape (2, n_columns), or None
        The weights of positives and of negatives. None before the first training batch.

    References
    ----------
    Eban, Schain, Mackey, Gordon, Saurous and Elidan, "Scalable Learning of Non-Decomposable Objectives", AISTATS 2017.

    Examples
    --------
    >>> import torch
    >>> criterion = GlobalObjectiveLoss("precision", constraints="recall >= 0.8")
    >>> criterion(torch.tensor([-0.5, 2.0, -1.5, 0.5]), torch.tensor([1, 1, 0, 0]))
    tensor(0.7500)
    """

    __module__ = "plugin_threshold.torch"

    def __init__(
        self,
        metric: MetricLike,
        *,
        constraints: ConstraintsLike = None,
        loss: str = "hinge",
        errors: str = "decisions",
        reduction: str = "mean",
    ) -> None:
        check_choice("loss", loss, ("hinge", "logistic"))
        check_choice("errors", errors, ("decisions", "bounds"))
        self._name, average, self._goal, self._target = _read_goal(metric, constraints)
        super().__init__(self._name, reduction, needs_columns=average == "macro")
        self._loss = loss
        self._errors = errors
        self._constraints = constraints
        self._has_levels = self._goal == "ranking"

    def extra_repr(self) -> str:
        """Return the metric and any target, for ``print(loss)``."""
        return repr(self._name) + (f", constraints={self._constraints!r}" if self._constraints else "")

    def _first_state(self, n_columns: int) -> Tensor:
        state = torch.zeros(_RUNNING.stop, _N_LEVELS if self._has_levels else 1, n_columns, dtype=torch.float64)
        state[WEIGHTS] = state[_MULTIPLIER] = 1.0
        return state

    def _shift(self, scores: Tensor, state: Tensor) -> Tensor:
        if self._goal == "ranking":
            return scores + state[_OFFSET].to(scores)
        return scores

    def _weighted_losses(self, scores: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        # Step 1.
        return weights * self._bounds(margins_of(scores, truth))

    def _bounds(self, margins: Tensor) -> Tensor:
        if self._loss == "hinge":
            return torch.relu(1 - margins)
        return softplus(-margins) / math.log(2)

    def _further_totals(self, scores: Tensor, truth: Tensor) -> list[Tensor]:
        if self._errors == "decisions":
            return []
        bounds = self._bounds(margins_of(scores, truth))
        return [bounds * truth, bounds * (1 - truth)]

    def _reweigh(self, state: Tensor, shares: Tensor) -> None:
        """Take step 2: move the multiplier up the violation of its constraint, and derive the class weights."""
        ap, pp, tp, *bounds = shares
        fn, fp = bounds if self._errors == "bounds" else (ap - tp, pp - tp)
        n_batches = batches_since_reweighing(self._n_steps)
        multiplier = state[_MULTIPLIER]

        kept = (1 - running_rate(self._n_steps)) ** n_batches
        state[_RUNNING].lerp_(torch.stack([ap, fp, pp]), 1 - kept)
        running_ap, running_fp, running_pp = state[_RUNNING]
        # Half a row of each class keeps the rate away from 0 and 1.
        rate = (running_ap * self._n_rows + 0.5) / (self._n_rows + 1)

        def ascend(violation: Tensor, most: float = _MULTIPLIER_RANGE[1]) -> None:
            multiplier.mul_(torch.exp(_DUAL_STEP * n_batches * (violation / rate).clamp(-1, 1)))
            multiplier.clamp_(_MULTIPLIER_RANGE[0], most)

        if self._goal == "f_beta":
            spread = self._target**2 * rate + running_fp
            if self._n_steps == 1:
                multiplier.copy_(1 / rate)
            ascend((spread / multiplier).sqrt() - ap + fn, most=1e12)
            positive = multiplier
            negative = (multiplier / spread).sqrt()
        elif self._goal == "precision":
            ascend(fn - (1 - self._target) * ap)
            positive = multiplier
            negative = torch.ones_like(multiplier)
        else:
            precision = _precisions(state) if self._has_levels else self._target
            violation = precision * fp - (1 - precision) * (ap - fn)
            if not self._has_levels:
                # Flagging nothing violates nothing, and would hold the multiplier still.
                flags_nothing = running_pp < rate / 50
                violation = violation - flags_nothing * rate / 4
            ascend(violation)
            positive = 1 + multiplier * (1 - precision)
            negative = multiplier * precision

        # The weights have a mean of 1 over the rows.
        weights = torch.stack([positive, negative]) / torch.lerp(negative, positive, rate)
        state[WEIGHTS] = weights
        if self._has_levels:
            state[_OFFSET] += _OFFSET_STEP * n_batches * (weights[0] * (ap - tp) - weights[1] * (pp - tp))


def _precisions(state: Tensor) -> Tensor:
    return torch.arange(1, _N_LEVELS + 1, dtype=state.dtype, device=state.device)[:, None] / (_N_LEVELS + 1)


def _read_goal(metric: MetricLike, constraints: ConstraintsLike) -> tuple[str, str | None, str, float]:
    """Return the metric's name and average, the kind of goal, and its beta or its target."""
    bounds = read_constraints(constraints)
    if metric == "average_precision" or getattr(metric, "__name__", None) == "average_precision_score":
        name = "average_precision"
        average = None
    else:
        named = require_plain_columns(metric, "GlobalObjectiveLoss")
        name = named._canonical_name if named.greater_is_better else f"a low {named.name}"
        average = named.average
    if not bounds and name == "average_precision":
        return name, average, "ranking", 0.0
    if not bounds and re.fullmatch(r"f[\d.]+", name) and float(name[1:]) > 0:
        return name, average, "f_beta", float(name[1:])
    if len(bounds) == 1 and {name, bounds[0].metric._name} == {"precision", "recall"}:
        (target,) = bounds
        is_lower_bound_on_share = target.at_least and 0 < target.bound < 1
        if is_lower_bound_on_share and target.metric.average in (None, "binary", average):
            return name, average, name, target.bound
    given = name + "".join(f" with {bound.text}" for bound in bounds)
    raise ValueError(
        f"GlobalObjectiveLoss cannot train for {given}. It has a Lagrangian only for F-beta, 'average_precision', "
        "'precision' with a constraint such as 'recall >= 0.8', and 'recall' with one such as 'precision >= 0.9'. "
        "ReweightedLoss takes any metric of the counts, and find_threshold any constraints."
    )
