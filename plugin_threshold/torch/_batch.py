"""What every loss asks of a batch and of its metric."""

import torch

from .._types import Array


def to_numpy(tensor: torch.Tensor) -> Array:
    """Convert to float64. The tensor goes to the CPU first, since some devices lack that type."""
    return tensor.detach().cpu().double().numpy()


def check_tensors(outputs: torch.Tensor, labels: torch.Tensor) -> None:
    """Refuse wrong types and shapes."""
    for name, given in (("outputs", outputs), ("labels", labels)):
        if not isinstance(given, torch.Tensor):
            raise TypeError(f"The {name} must be a tensor; got {type(given).__name__}. Use torch.as_tensor.")
    if not outputs.is_floating_point():
        raise TypeError(
            f"The outputs must be floats; got {outputs.dtype}. Pass the network's raw outputs first, then the labels."
        )
    if outputs.ndim not in (1, 2) or outputs.numel() == 0:
        raise ValueError(
            "The outputs must have shape (n_rows,) or (n_rows, n_labels), and not be empty; "
            f"got {tuple(outputs.shape)}. To drop a last axis use squeeze(-1), which keeps one row a vector."
        )
    if _as_matrix_shape(labels) != _as_matrix_shape(outputs):
        raise ValueError(
            f"The outputs have shape {tuple(outputs.shape)} but the labels have {tuple(labels.shape)}. Each output "
            "needs its own label: give the network one output for two classes, or one-hot encode the labels."
        )


def _as_matrix_shape(tensor: torch.Tensor) -> tuple[int, ...]:
    return (len(tensor), 1) if tensor.ndim == 1 else tuple(tensor.shape)


def check_values(outputs: torch.Tensor, labels: torch.Tensor) -> None:
    """Refuse labels other than 0 and 1, and outputs that are not finite unless mixed precision explains them."""
    n_not_finite = int(outputs.isfinite().logical_not().sum())
    may_overflow = outputs.dtype == torch.float16 or _is_autocast(outputs)
    if n_not_finite and not may_overflow:
        raise ValueError(
            f"{n_not_finite} of the {outputs.numel()} outputs are NaN or infinite. "
            "Check the features for missing values, or lower the learning rate."
        )
    strangers = labels[(labels != 0) & (labels != 1)]
    if strangers.numel():
        raise ValueError(
            f"The labels must be 0 or 1; got {strangers[0].item():g}. Convert them, as in labels == positive_class, "
            "and pass the outputs first. Smoothed or mixed labels are not supported."
        )


def widen(outputs: torch.Tensor) -> torch.Tensor:
    """Return the outputs in the type that a loss is computed in, which has at least 32 bits."""
    return outputs.to(torch.promote_types(outputs.dtype, torch.float32))


def loss_dtype(outputs: torch.Tensor, labels: torch.Tensor) -> torch.dtype:
    """Return the outputs' type, but float32 in mixed precision, since a gradient scaler's factor overflows float16."""
    if _is_autocast(outputs) or labels.dtype in (torch.float32, torch.float64):
        return torch.promote_types(outputs.dtype, torch.float32)
    return outputs.dtype


def _is_autocast(outputs: torch.Tensor) -> bool:
    device = outputs.device.type
    return torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)


def overflowed_loss(outputs: torch.Tensor, labels: torch.Tensor, reduction: str) -> torch.Tensor:
    """Return NaN, with gradients of NaN, on which a gradient scaler skips the step."""
    losses = outputs.reshape(len(outputs), -1).sum(0) * torch.nan
    return reduce_columns(losses, outputs, reduction).to(loss_dtype(outputs, labels))


def reduce_columns(losses: torch.Tensor, outputs: torch.Tensor, reduction: str) -> torch.Tensor:
    """Combine the loss of each column of `outputs`."""
    if reduction == "none":
        return losses.reshape(outputs.shape[1:])
    return losses.mean() if reduction == "mean" else losses.sum()
