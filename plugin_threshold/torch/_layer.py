"""The adversarial loss as a PyTorch module."""

import torch

from .._errors import check_choice
from .._game.loss import make_loss
from .._stored import Stored
from ..metrics._constraints import ConstraintsLike
from ..metrics._metric import MetricLike
from ._batch import check_tensors, check_values, loss_dtype, overflowed_loss, reduce_columns, to_numpy, widen


class MetricLayer(Stored, torch.nn.Module):
    """A loss that trains a network for a metric, in place of :class:`torch.nn.BCEWithLogitsLoss`.

    The trained network predicts 1 where its output is at least 0. Outputs are not logits, so their
    sigmoid is not a probability.

    Parameters
    ----------
    metric : str, callable or Metric
        A name, a formula, a function of the counts, a scikit-learn metric or a ``Metric``. It must be linear
        in ``tp`` once ``pp`` and ``ap`` are fixed, as F-beta, MCC and kappa are and Jaccard is not.
    constraints : str or list of str, optional
        Bounds on such metrics, as in ``"recall >= 0.8"``. The true labels of each batch must meet them.

    Other Parameters
    ----------------
    solver : {"fast", "exact"}, default="fast"
        ``"fast"`` is iterative, and takes batches of up to 1,024 rows. ``"exact"`` solves a linear program,
        which is too slow for most training, and takes up to 64.
    tol : float, default=0.01
        The fast solver stops at this duality gap, in the metric's units.
    max_iter : int, default=50
        The most iterations of the fast solver. Reaching it is normal in training, and gives no warning.
    special_cases : {"auto", "positive", "negative", "both", "none"}, default="auto"
        Under ``"positive"``, a batch with no predicted or no actual positives has the perfect score if it has
        neither, and else 0. ``"negative"`` is the same for negatives. ``"auto"`` takes each one where the metric
        would divide by zero on such a batch, predicted perfectly. Constraints always use ``"auto"``.
    reduction : {"mean", "sum", "none"}, default="mean"
        How to combine the losses of the columns. Each column's loss is that of the whole batch.

    Attributes
    ----------
    duality_gap : float or None
        The most by which any column's last loss can lie below the exact one. None before the first call.

    Notes
    -----
    With ``psi = outputs / n``, a predictor that draws 0/1 vectors ``h`` and an adversary that draws ``z``,
    the loss is ``-min_z max_h E[metric(h, z) - psi @ z] - psi @ labels``. It is convex in the outputs, and its
    floor is minus the perfect score. Its gradient is ``(E[z] - labels) / n``. The game is solved on the CPU.

    References
    ----------
    R. Fathony and J. Z. Kolter (2020). AP-Perf: Incorporating Generic Performance Metrics in Differentiable
    Learning. AISTATS.

    Examples
    --------
    >>> import torch
    >>> criterion = MetricLayer("f1", solver="exact")
    >>> outputs = torch.tensor([-0.8, -1.3, -0.2], requires_grad=True)
    >>> loss = criterion(outputs, torch.tensor([0, 1, 1]))
    >>> loss.backward()
    >>> round(loss.item(), 3), outputs.grad
    (0.028, tensor([ 0.0556, -0.2778, -0.2222]))
    """

    __module__ = "plugin_threshold.torch"

    def __init__(
        self,
        metric: MetricLike,
        *,
        constraints: ConstraintsLike = None,
        solver: str = "fast",
        tol: float = 0.01,
        max_iter: int = 50,
        special_cases: str = "auto",
        reduction: str = "mean",
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, ("mean", "sum", "none"))
        self._loss = make_loss(metric, constraints, special_cases, solver, tol, max_iter)
        self._reduction = reduction
        self.duality_gap: float | None = None

    # A compiler would otherwise try to trace the solver's NumPy code.
    @torch.compiler.disable
    def forward(self, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Return the loss of a batch.

        Parameters
        ----------
        outputs : Tensor of shape (n_rows,) or (n_rows, n_labels)
            The network's raw outputs, of any float dtype. Each column is a binary problem of its own.
        labels : Tensor of the same shape
            0 or 1, of any dtype. A vector and a single column count as the same shape.

        Returns
        -------
        Tensor
            The loss, on the device of `outputs`. It is a scalar, or one per column without a reduction. It has the
            outputs' dtype, but at least float32 under autocast or with labels of float32 or float64.
        """
        check_tensors(outputs, labels)
        check_values(outputs, labels)
        if not outputs.isfinite().all():
            return overflowed_loss(outputs, labels, self._reduction)
        n = len(outputs)
        columns = widen(outputs).reshape(n, -1)
        value, gradient, gap = self._loss(to_numpy(columns) / n, to_numpy(labels.reshape(n, -1)))
        self.duality_gap = float(gap.max())
        # The loss is piecewise linear, so its tangent is all that autograd needs. Its value here is exactly 0.
        tangent = (columns - columns.detach()) * columns.new_tensor(gradient / n)
        losses = columns.new_tensor(value) + tangent.sum(0)
        return reduce_columns(losses, outputs, self._reduction).to(loss_dtype(outputs, labels))

    def extra_repr(self) -> str:
        """Return the metric, the constraints and the solver, for ``print(layer)``."""
        constraints = [constraint.text for constraint, _ in self._loss.constraints]
        shown = f", constraints={constraints}" if constraints else ""
        return f"{self._loss.payoff.metric.name!r}{shown}, solver={self._loss.solver!r}"
