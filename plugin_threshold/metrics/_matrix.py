"""Metrics of the whole K by K confusion matrix: a cost for each pair of classes, and weighted kappa."""

from dataclasses import dataclass, replace

import numpy as np

from .._errors import argument, either, listed
from .._inputs.labels import Task
from .._inputs.names import label_text, match_names
from .._types import Array, Numbers
from ._named import WEIGHTED_KAPPAS


@dataclass(frozen=True)
class MatrixMetric:
    """The mean of the given `costs` or, without them, the kappa of this `name`.

    A weighted kappa is one minus the cost of the predictions, over what the same ones would cost in a random order.
    `names` are the classes of the rows and of the columns, if those were given. `ranks` are a kappa's, for each class.
    A table that stands for a user's function may be of gains, whose `sign` is -1, and may give a total.
    """

    name: str
    costs: tuple[tuple[float, ...], ...] | None = None
    names: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    ranks: tuple[int, ...] | None = None
    sign: float = 1.0
    is_total: bool = False

    def __call__(self, truth: Array, decided: Array, weight: Array | None, n_classes: int) -> float:
        """Return the value of class indices."""
        cells = np.bincount(truth * n_classes + decided, weight, n_classes**2).reshape(n_classes, n_classes)
        return float(self.value((cells * self.costs_for(n_classes)).sum(), cells.sum(axis=1), cells.sum(axis=0)))

    def __repr__(self) -> str:
        text = self.name if self.costs is None else f"cost_matrix({[*map(list, self.costs)]})"
        if self.names is None:
            return text
        return f"<{text} for {[*self.names[0]]} by {[*self.names[1]]}>"

    def for_task(self, task: Task) -> "MatrixMetric":
        """Put the metric in the order of a task's classes, and refuse labels that it cannot judge."""
        n_classes = len(task.classes)
        if task.kind == "multilabel" or task.undecided is not None:
            raise ValueError(f"{self.name} needs exactly one class for each row. Write a formula over the counts.")
        if self.names is not None:
            return self._reorder_by_name([*map(label_text, task.classes.tolist())], self.names)
        if self.costs is not None and len(self.costs) != n_classes:
            raise ValueError(
                f"The cost matrix has {len(self.costs)} rows, but there are {n_classes} classes, "
                f"{task.classes[:10].tolist()}. Give a row and a column for each, in that order."
            )
        has_order = task.graded or self.ranks is not None or task.classes.dtype.kind not in "OU"
        if self.costs is None and n_classes > 2 and not has_order:
            raise ValueError(
                f"{self.name} needs the order of the classes, and text would be taken in the order of the alphabet, "
                f"{task.classes[:10].tolist()}. Number them{either(', or make them an ordered categorical', '')}. "
                f"For one score, pass {argument('form', 'grades')} with an order."
            )
        return self

    def _reorder_by_name(self, classes: list[str], names: tuple[tuple[str, ...], ...]) -> "MatrixMetric":
        """Put the named rows and columns in the order of the classes."""
        rows, columns = (match_names(classes, side) for side in names)
        if rows is None or columns is None:
            raise ValueError(
                f"The cost matrix has the rows {listed(names[0])} and the columns {listed(names[1])}, but the classes "
                f"are {listed(classes)}. Name both after the classes, or pass an array in that order."
            )
        if self.costs is None:
            return replace(self, names=None, ranks=tuple(rows))
        return replace(self, names=None, costs=tuple(tuple(self.costs[i][j] for j in columns) for i in rows))

    def costs_for(self, n_classes: int) -> Array:
        """Return the cost of each true class (rows) and predicted one (columns)."""
        if self.costs is not None:
            return np.array(self.costs)
        ranks = np.array(self.ranks or range(n_classes), dtype=np.float64)
        distance = np.abs(ranks[:, None] - ranks)
        return np.sign(distance) * distance ** WEIGHTED_KAPPAS.get(self.name, 0)

    def tangent(self, actual: Array, value: float) -> Array:
        """Find costs whose minimum lies in the direction of a better `value`, given the classes' sizes."""
        costs = self.costs_for(len(actual))
        if self.costs is not None:
            return costs
        return costs - (1 - value) * (actual @ costs) / actual.sum()

    def value(self, cost: Numbers, actual: Array, predicted: Array) -> Numbers:
        """Evaluate the metric, given the total cost, and the classes' sizes along the last axis."""
        n = actual.sum(axis=-1)
        by_chance = (actual @ self.costs_for(actual.shape[-1]) * predicted).sum(axis=-1) / n
        return self.of_sums(cost, by_chance, n)

    def of_sums(self, cost: Numbers, by_chance: Numbers, n: Numbers) -> Numbers:
        """Evaluate it given the total cost, that of the same predictions in a random order, and the rows' weight."""
        if self.costs is not None:
            return self.sign * (cost if self.is_total else cost / n)
        return 1 - np.divide(cost, by_chance, out=np.ones(np.shape(cost)), where=by_chance > 0)

    def formula_for_two(self, positive: int) -> str:
        """Write the metric over the counts of two classes."""
        if self.costs is None:
            return "kappa"
        costs = self.costs_for(2)
        if positive == 0:
            costs = costs[::-1, ::-1]
        (tn, fp), (fn, tp) = costs.tolist()
        return f"({tp!r} * tp + {fp!r} * fp + {fn!r} * fn + {tn!r} * tn) / n"
