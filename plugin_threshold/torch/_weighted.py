"""What the losses that weigh the two classes share: a weighted mean, and a state that follows the training batches."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.module_tracker import ModuleTracker

from .._errors import check_choice
from .._reweighting import should_reweigh
from .._stored import Stored
from ..metrics._losses import require_several_columns
from ._batch import check_tensors, check_values, loss_dtype, overflowed_loss, reduce_columns, widen
from ._saved import Saved, read_state, write_state

# Places along the first axis of the state. Those of a subclass start at OWN.
WEIGHTS = slice(0, 2)
TOTALS = slice(2, 8)
OWN = 8
_MOST_WAITING = 2**16
_MOST_REMEMBERED = 32
# It tells whether a backward pass is running.
_TRACKER = ModuleTracker()


@dataclass
class _Call:
    """A training call: the sums of its batch to know it by, the state that it saw, and how often it was recomputed."""

    sums: Tensor
    state: Tensor
    n_recalls: int = 0


class WeightedLoss(Stored, torch.nn.Module):
    """The mean of a loss of each row's margin, with a weight for each class.

    The state is one float64 tensor, of shape (places, levels, columns). A loss has several levels if it averages over
    thresholds. `WEIGHTS` are those of positives and of negatives. `TOTALS` are sums since the weights
    last changed: of rows, positives, flagged rows and true positives, and two that a subclass may use.

    Activation checkpointing calls `forward` again during the backward pass, and needs the same result, though the state
    has moved. So `_recent` holds the recent calls, the latest first.
    """

    _has_levels = False
    _recent: tuple[_Call, ...] = ()

    def __init__(self, kind: str, reduction: str, *, needs_columns: bool) -> None:
        super().__init__()
        check_choice("reduction", reduction, ("mean", "sum", "none"))
        self._kind = kind
        self._reduction = reduction
        self._needs_columns = needs_columns
        # A buffer would be rounded by `half()`, and could not be loaded before its shape is known.
        self._state = torch.zeros(0, dtype=torch.float64)
        self._n_steps = self._n_rows = 0
        self._waiting: list[Tensor] = []

    @property
    def class_weights(self) -> Tensor | None:
        """The weights of positives and of negatives, of shape (2, n_columns). None before the first training batch."""
        return self._state[WEIGHTS].mean(1) if self._state.numel() else None

    # The state changes in Python, which a compiler would trace again at every step.
    @torch.compiler.disable
    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of a batch.

        The state learns from it, unless the module is in ``eval()`` mode or gradients are off.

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
        # A vector stays as it is if it can, since each operation also costs time in the backward pass.
        scores = widen(outputs)
        if outputs.ndim == 2 or self._has_levels:
            scores = scores.reshape(len(outputs), 1, -1)
        truth = labels.detach().reshape(scores.shape).to(scores)
        fixed = scores.detach()
        # One quick test: only 0 and 1 are their own squares, and only a finite score times 0 is 0.
        if not torch.equal(truth * truth, truth.add(fixed, alpha=0)):
            check_values(outputs, labels)
            return overflowed_loss(outputs, labels, self._reduction)

        batch = torch.stack([fixed, truth])
        is_recomputed = _TRACKER.is_bw and bool(self._recent)
        state = self._state_for(scores)
        if self.training and is_recomputed:
            state = self._recall(batch)
        elif self.training:
            self._remember(batch, state)

        weights = state[WEIGHTS] if scores.ndim == 3 else state[WEIGHTS, 0, 0]
        positive, negative = weights.to(scores).unbind()
        losses = self._weighted_losses(self._shift(scores, state), truth, torch.lerp(negative, positive, truth))

        if self.training and torch.is_grad_enabled():
            if not is_recomputed:
                self._record_batch(state, batch)
            elif losses.requires_grad:
                # Only reentrant checkpointing sends gradients through its second call. Its first had gradients off.
                losses.register_hook(lambda _: self._record_batch(self._state_for(fixed), batch))

        if self._reduction == "mean":
            return losses.mean().to(loss_dtype(outputs, labels))
        by_column = losses.reshape(-1, state.shape[2]).mean(0)
        return reduce_columns(by_column, outputs, self._reduction).to(loss_dtype(outputs, labels))

    def get_extra_state(self) -> Tensor:
        """Return the state as one tensor, for ``state_dict``."""
        self._count_waiting()
        saved = Saved(self._state, self._n_steps, self._n_rows)
        return write_state(saved, self._kind, size_of_column=self._first_state(1).numel())

    def set_extra_state(self, state: Tensor) -> None:
        """Take the state of a loss with the same metric and method, for ``load_state_dict``. A target may differ."""
        with torch.inference_mode(False):
            self._state, self._n_steps, self._n_rows = read_state(state, self._kind)
        self._waiting.clear()

    def _remember(self, batch: Tensor, state: Tensor) -> None:
        call = _Call(batch.view(2, -1).sum(1), state.clone())
        self._recent = (call, *self._recent)[:_MOST_REMEMBERED]

    def _recall(self, batch: Tensor) -> Tensor:
        """Return the state that the latest call with this batch saw.

        A GPU may recompute the batch's last bits differently.
        """
        sums = batch.view(2, -1).sum(1)
        # The backward pass takes calls with the same batch in turn, from the latest.
        call = min(self._recent, key=lambda each: (torch.dist(sums, each.sums.to(sums)).item(), each.n_recalls))
        call.n_recalls += 1
        return call.state

    def _state_for(self, scores: Tensor) -> Tensor:
        """Get the state on the device of a batch, and refuse a batch with other columns."""
        n_columns = 1 if scores.ndim == 1 else scores.shape[2]
        if self._needs_columns:
            require_several_columns(n_columns)
        if self._state.device != scores.device:
            self._count_waiting()
        state = self._state if self._state.numel() else self._first_state(n_columns)
        if state.shape[2] != n_columns:
            raise ValueError(
                f"The outputs have {n_columns} columns, but earlier batches had {state.shape[2]}. "
                "Make a new loss for each network."
            )
        # Apple's GPUs have no float64.
        return state.to("cpu" if scores.device.type == "mps" else scores.device)

    def _record_batch(self, state: Tensor, batch: Tensor) -> None:
        """Note a batch's counts, and weigh the classes again when that is due."""
        if state is not self._state:
            self._state = state
        self._waiting.append(batch.view(2, batch.shape[1], 1, -1))
        self._n_steps += 1
        if should_reweigh(self._n_steps):
            self._count_waiting()
            totals = state[TOTALS]
            self._reweigh(state, totals[1:] / totals[0])
            totals.zero_()
        elif batch.numel() > _MOST_WAITING:
            self._count_waiting()

    def _count_waiting(self) -> None:
        """Add the waiting batches to the totals. Several small ones take no longer than one."""
        if not self._waiting:
            return
        scores, truth = torch.cat(self._waiting, 1)
        state = self._state
        scores = self._shift(scores, state)
        flagged = (scores >= 0).to(scores.dtype)
        truth = truth.expand_as(scores)
        parts = [torch.ones_like(truth), truth, flagged, flagged * truth, *self._further_totals(scores, truth)]
        state[TOTALS][: len(parts)].add_(torch.stack(parts).sum(1).to(state.device))
        self._n_rows += len(scores)
        self._waiting.clear()

    def _first_state(self, n_columns: int) -> Tensor:
        raise NotImplementedError

    def _shift(self, scores: Tensor, state: Tensor) -> Tensor:
        """Return the scores at each level."""
        return scores

    def _weighted_losses(self, scores: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        raise NotImplementedError

    def _further_totals(self, scores: Tensor, truth: Tensor) -> list[Tensor]:
        """List values of each row, whose totals follow that of the true positives in the state."""
        return []

    def _reweigh(self, state: Tensor, shares: Tensor) -> None:
        """Change the state in place, given the recent totals as shares of the rows."""
        raise NotImplementedError


def margins_of(scores: Tensor, truth: Tensor) -> Tensor:
    """Return the scores, negated for negative rows."""
    return scores * (2 * truth - 1)
