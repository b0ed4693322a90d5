"""Settling the classes of a stream, whose first batch may show only one."""

from typing import Any

import numpy as np

from .._inputs.labels import Task, distinct_labels, is_label_matrix, read_labels, read_vector


def known_task(y: Any, name: str, classes: Any, *others: Any) -> Task | None:
    """The task, if `classes` or else the labels of a batch and some `others` show more than one class."""
    if is_label_matrix(y):
        return read_labels(y, name)[0]
    if classes is not None:
        return read_labels(classes, "classes")[0]
    seen = distinct_labels(read_vector(y, name), name)
    if len(seen) == 1:
        new = [label for label in dict.fromkeys(others) if label is not None and label != seen[0]]
        if seen.dtype.kind == "b":
            seen = np.array([False, True])
        elif new:
            # The first known label is the one to keep; any further one is then reported as a stray.
            seen = distinct_labels(
                np.array([*seen.tolist(), new[0]], dtype=object), f"{name}, with pos_label and earlier batches,"
            )
    return read_labels(seen, name)[0] if len(seen) > 1 else None


def usual_task(y: Any, name: str) -> Task | None:
    """The task that a lone 0 or 1 (of 0 and 1) or a lone -1 (of -1 and 1) suggests."""
    labels = read_vector(y, name)
    only = labels[:1].tolist()[0]
    if labels.dtype.kind not in "iufO" or only not in (-1, 0, 1):
        return None
    return Task("binary", np.array([min(only, 0), 1], dtype=type(only) if labels.dtype.kind == "O" else labels.dtype))


def supposed_tasks(only: Any) -> list[Task]:
    """The two tasks that a lone label may belong to: with a made-up class after it, and with one before it."""
    if isinstance(only, str) and only:
        return [Task("binary", np.array(pair, dtype=object)) for pair in ([only, only + "~"], ["", only])]
    if isinstance(only, int | float):
        return [Task("binary", np.array(pair)) for pair in ([only, only + 1], [only - 1, only])]
    raise ValueError(f"The first batch holds only the class {only!r}. Pass both labels as classes=[...].")
