"""A loss's state as the one tensor that its ``state_dict`` holds.

Programs treat a checkpoint's tensors as they treat weights. They cast them all to float32 or float16, so the tensor
holds the state's bytes, which every float type keeps exactly. And ``torch.distributed.checkpoint`` copies them into the
tensors of a new module, so its size is known before the first batch.
"""

import zlib
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# A loss with more columns than this has a tensor that grows at its first batch.
ROOM_FOR_COLUMNS = 1024
# The numbers before the state: a checksum of the rest, the counts of steps and of rows, and the state's shape.
_HEADER = 6
_NOT_OURS = (
    "This state is from a loss with another metric or method, or it was averaged or rounded. "
    "Load it as it was saved, into a loss like that one, or leave it out with strict=False."
)


class Saved(NamedTuple):
    """What a loss has learned. The state is empty before the first training batch."""

    state: Tensor
    n_steps: int
    n_rows: int


def write_state(saved: Saved, kind: str, size_of_column: int) -> Tensor:
    """Return the tensor. `kind` names the options that give the state its meaning."""
    values = saved.state.cpu().numpy().ravel()
    numbers = np.zeros(_HEADER + max(values.size, size_of_column * ROOM_FOR_COLUMNS), dtype="<f8")
    if values.size:
        numbers[1:_HEADER] = [saved.n_steps, saved.n_rows, *saved.state.shape]
        numbers[_HEADER : _HEADER + values.size] = values
        numbers[0] = _checksum(kind, numbers[1:].tobytes())
    return torch.from_numpy(numbers.view(np.uint8))


def read_state(tensor: Tensor, kind: str) -> Saved:
    """Return what `write_state` was given, or what release 0.2.0 saved, even if the tensor was cast since."""
    tensor = tensor.detach().cpu()
    # Release 0.2.0 saved the numbers themselves, after a checksum of the options alone. No byte is that large.
    is_old_format = tensor[0].item() > 255
    if is_old_format:
        numbers = tensor.double().numpy()
        expected = torch.tensor(_checksum(kind, b"")).to(tensor).item()
    else:
        numbers = tensor.to(torch.uint8).numpy().view("<f8")
        expected = _checksum(kind, numbers[1:].tobytes())
    checksum, n_steps, n_rows, *shape = numbers[:_HEADER]
    if not any(shape):
        return Saved(torch.zeros(0, dtype=torch.float64, device="cpu"), 0, 0)
    if checksum != expected or not np.isfinite(numbers[1:]).all():
        raise ValueError(_NOT_OURS)
    values = numbers[_HEADER : _HEADER + int(np.prod(shape))]
    state = torch.from_numpy(values.astype(np.float64)).reshape([int(size) for size in shape])
    return Saved(state, int(n_steps), int(n_rows))


def _checksum(kind: str, content: bytes) -> int:
    return zlib.crc32(kind.encode() + content)
