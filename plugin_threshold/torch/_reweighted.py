"""DUPLE, DAME and our running form: losses whose class weights are the metric's slopes (see `_reweighting.py`).

Sanyal, Kumar, Kar, Chawla and Sebastiani, "Optimizing Non-decomposable Measures with Deep Networks", Machine Learning,
2018. Both of their methods descend the weighted loss sigmoid(-m) of each row's margin m.

DUPLE is for a metric that is concave in the true positive and true negative rates:

1. Take a step with the current class weights.
2. Add the batch's decisions to the counts of all batches so far.
3. Take the metric's slopes at those counts as the new weights.

DAME is for a ratio of linear functions, such as F1. It fine-tunes the last layer of a trained network:

1. Measure the metric's level, and take the slopes at that level as the weights.
2. Take some steps with those weights, and repeat.

The authors measure DAME's level in a separate pass, with soft counts. We count the decisions of the last 20 batches.
"""

import operator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from .._counts.confusion import Confusion
from .._errors import check_choice
from .._inputs.labels import TWO_CLASSES
from .._reweighting import (
    batches_since_reweighing,
    class_weights,
    objective_of_counts,
    require,
    running_rate,
)
from ..metrics._expression import Expression, Term
from ..metrics._losses import require_plain_columns
from ..metrics._metric import MetricLike
from ..metrics._properties import is_concave, is_kinked, is_linear_fractional
from ._weighted import OWN, TOTALS, WEIGHTS, WeightedLoss, margins_of

_DAME_STAGE = 20
_OPERATIONS: dict[str, Any] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "**": operator.pow},
    **{"neg": operator.neg, "sqrt": torch.sqrt, "log": torch.log, "exp": torch.exp, "abs": torch.abs},
    **{"min": torch.minimum, "max": torch.maximum},
}


class ReweightedLoss(WeightedLoss):
    """A loss that trains a network for a metric, by weighting the classes as the metric does.

    It takes the place of :class:`torch.nn.BCEWithLogitsLoss`, at nearly the same cost. The trained network predicts 1
    where its output is at least 0. The outputs' sigmoid is not a probability. The loss learns its weights from the
    training batches, so make a new one for each network, and save its ``state_dict`` with a checkpoint.

    Parameters
    ----------
    metric : str, callable or Metric
        A name, a formula, or a function that does plain arithmetic on the counts.
    method : {"running", "duple", "dame"}, default="running"
        ``"running"`` is weighted cross-entropy, with the slopes at counts in which early batches fade. It takes any
        metric. ``"duple"`` needs one that is concave in the two rates, such as the G-, H- and Q-means. ``"dame"``
        needs a ratio of linear functions, such as F-beta, and is meant for the last layer of a trained network.
    reduction : {"mean", "sum", "none"}, default="mean"
        How to combine the losses of the columns.

    Attributes
    ----------
    class_weights : Tensor of shape (2, n_columns), or None
        The weights of positives and of negatives. None before the first training batch.

    References
    ----------
    Sanyal, Kumar, Kar, Chawla and Sebastiani, "Optimizing Non-decomposable Measures with Deep Networks", 2018.

    Examples
    --------
    >>> import torch
    >>> criterion = ReweightedLoss("f1")
    >>> outputs = torch.tensor([-0.8, 1.3, -0.2, -2.0], requires_grad=True)
    >>> criterion(outputs, torch.tensor([0, 1, 1, 0])).backward()
    >>> positives, negatives = criterion.class_weights
    >>> bool(positives > negatives)
    True
    """

    __module__ = "plugin_threshold.torch"

    def __init__(self, metric: MetricLike, *, method: str = "running", reduction: str = "mean") -> None:
        check_choice("method", method, ("running", "duple", "dame"))
        objective = objective_of_counts(require_plain_columns(metric, "ReweightedLoss"), TWO_CLASSES, "ReweightedLoss")
        kind = f"{objective.metric.base._canonical_name} {method}"
        super().__init__(kind, reduction, needs_columns=objective.metric.average == "macro")
        if objective.metric.base._term() is None:
            raise ValueError(
                f"ReweightedLoss cannot train for {objective.metric.name}, because it is not plain arithmetic on the "
                "counts. Write it as a formula, or train as usual and then call find_threshold."
            )
        if method == "duple":
            needs = "a metric that is concave in the two rates, such as 'q_mean'; 'dame' takes F-beta"
            require(is_concave(objective.metric), objective, method, needs)
        elif method == "dame":
            needs = "a ratio of two linear functions of the counts, such as F1 or Jaccard"
            require(is_linear_fractional(objective.metric), objective, method, needs)
        self._metric = objective.metric.base
        self._method = method
        self._kinked = is_kinked(objective.metric)

    def extra_repr(self) -> str:
        """Return the metric and the method, for ``print(loss)``."""
        return f"{self._metric.name!r}, method={self._method!r}"

    def _first_state(self, n_columns: int) -> Tensor:
        """Start the state, whose own places hold running shares of positives, flagged rows and true positives."""
        state = torch.zeros(OWN + 3, 1, n_columns, dtype=torch.float64)
        state[WEIGHTS] = self._weights_at(state[OWN:], 0)
        return state

    def _weighted_losses(self, scores: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        if self._method == "running":
            return binary_cross_entropy_with_logits(scores, truth, weights, reduction="none")
        return weights * torch.sigmoid(-margins_of(scores, truth))

    def _reweigh(self, state: Tensor, shares: Tensor) -> None:
        """Move the running shares toward those of the latest batches, and set the classes' weights from them."""
        step = self._n_steps
        n_batches = batches_since_reweighing(self._n_steps)
        n_rows = self._n_rows
        running = state[OWN:]
        shares = shares[:3]
        if self._method == "running":
            running.lerp_(shares, 1 - (1 - running_rate(step)) ** n_batches)
        elif self._method == "duple":
            running.lerp_(shares, state[TOTALS][0] / n_rows)
        else:
            in_stage = (step - 1) % _DAME_STAGE + 1
            running.lerp_(shares, n_batches / in_stage)
            if in_stage < _DAME_STAGE < step:
                return
            n_rows = n_rows * in_stage // step
        state[WEIGHTS] = self._weights_at(running, n_rows)

    def _weights_at(self, shares: Tensor, n_rows: int) -> Tensor:
        """Give the classes' weights (2, 1, n_columns) that are the metric's slopes at these shares of ap, pp and tp."""
        ap, pp, tp = n_rows * shares[:, 0]
        counts = Confusion(tp, pp - tp, ap - tp, n_rows - ap - pp + tp)
        term = self._metric._term()
        sign = self._metric._sign
        return class_weights(lambda nudged: sign * _evaluate(term, nudged), counts, torch, kinked=self._kinked)[:, None]


def _evaluate(term: Term | None, counts: Confusion) -> Any:
    """Evaluate a term on tensors."""
    if not isinstance(term, Expression):
        return getattr(counts, term) if isinstance(term, str) else term
    operands = [_evaluate(operand, counts) for operand in term.operands]
    if term.operation.isalpha():  # PyTorch's functions take no plain numbers
        operands = [each if isinstance(each, Tensor) else counts.tp.new_tensor(each) for each in operands]
    return _OPERATIONS[term.operation](*operands)
