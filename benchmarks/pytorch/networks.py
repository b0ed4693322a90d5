"""The networks, splits and training loop that the benchmarks of the adversarial loss share."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from torch import nn

from benchmarks.common import load

IMAGE_SETS = ("mnist_5k", "fashion_mnist_7k")
BATCH_SIZE = 64


class Rows(NamedTuple):
    X: torch.Tensor
    y: torch.Tensor


class Split(NamedTuple):
    fit: Rows
    validation: Rows
    test: Rows


@lru_cache(maxsize=1)
def make_split(folder: Path, name: str, seed: int, max_rows: int) -> Split:
    """The set's own test rows, and up to `max_rows` training rows of which a fifth is for validation."""
    X, y, is_train = load(folder, name)
    y = (y == 0).astype(int) if name in IMAGE_SETS else y
    if is_train is None:
        train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=0)
    else:
        train, test = np.flatnonzero(is_train), np.flatnonzero(~is_train)
    train = np.random.default_rng(seed).permutation(train)[:max_rows]
    fit, validation = train_test_split(train, test_size=0.2, stratify=y[train], random_state=seed)
    X = X.reshape(-1, 1, 28, 28) / 255 if name in IMAGE_SETS else StandardScaler().fit(X[fit]).transform(X)
    X, y = torch.tensor(X, dtype=torch.float32), torch.tensor(y, dtype=torch.float32)
    return Split(*(Rows(X[rows], y[rows]) for rows in (fit, validation, test)))


def make_network(X: torch.Tensor, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    if X.ndim == 2:
        hidden = [nn.Linear(X.shape[1], 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU()]
    else:
        convolutions = [nn.Conv2d(1, 8, 5, stride=2), nn.ReLU(), nn.Conv2d(8, 16, 5, stride=2), nn.ReLU()]
        hidden = [*convolutions, nn.Flatten(), nn.Linear(256, 100), nn.ReLU()]
    return nn.Sequential(*hidden, nn.Linear(100, 1), nn.Flatten(0))


def train(rows: Rows, criterion: Callable, epochs: int, seed: int = 0) -> Iterator[nn.Module]:
    """Yield the network after every epoch. The seed fixes its start and its batches, whatever the loss."""
    network = make_network(rows.X, seed)
    optimizer = torch.optim.Adam(network.parameters(), lr=3e-3, fused=True)
    n_rows, random = len(rows.y), torch.Generator().manual_seed(seed)
    for _ in range(epochs):
        order = torch.randperm(n_rows, generator=random)
        for batch in order[: n_rows - n_rows % BATCH_SIZE].split(BATCH_SIZE):
            optimizer.zero_grad()
            criterion(network(rows.X[batch]), rows.y[batch]).backward()
            optimizer.step()
        yield network
