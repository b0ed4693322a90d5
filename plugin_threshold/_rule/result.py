"""What every search returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._counts.confusion import Confusion
from .._json import as_json_value
from .._stored import Stored
from .._types import Array, Matrix
from .rule import DecisionRule

# What a result has in place of a search, if its rule was given.
NOT_TUNED = "none"

_FIELDS_OF_KIND = {
    "binary": ("pos_label",),
    "multilabel": ("label_names",),
    "multiclass": ("classes", "class_weights", "class_offsets"),
}
# What only some rules have.
_FURTHER_FIELDS = ("direction", "form", "form_options", "segments", "shared_threshold", "costs")


@dataclass(frozen=True, repr=False)
class ThresholdResult(Stored):
    """A tuned rule, and how it does on the rows that tuned it.

    Attributes
    ----------
    rule : DecisionRule
        The deployable part.
    value : float
        The metric on the observed rows, with its own sign. New data will tend to give a little less.
    confusion : Confusion
        The counts ``tp``, ``fp``, ``fn`` and ``tn``: totals for a single threshold, and else arrays
        with an entry per label, class or segment. A rule that abstains also has ``up`` and ``un``.
    search : str
        The search that ran.
    exact : bool
        Whether no other rule of this form does better on the observed rows.
    converged : bool
        Whether the search stopped by itself, and not at its limit of steps.
    n_iter : int
        How many steps the search took: gradient steps, calls of a black box, or rounds over the labels.
    """

    __module__ = "plugin_threshold"

    rule: DecisionRule
    value: float
    confusion: Confusion
    search: str
    exact: bool
    converged: bool
    n_iter: int
    # A given rule may be judged by another metric than the one that it records.
    _judged_by: str | None = None

    @property
    def threshold(self) -> Any:
        """A float, or an array for several labels, segments or bands. None for class weights."""
        return self.rule.threshold

    @property
    def class_weights(self) -> Array | None:
        """For several classes, the weight of each; for logits, ``exp`` of its offset. Else None."""
        if self.threshold is None and self.rule.costs is None:
            return self.rule._numbers()
        return None

    @property
    def infeasible(self) -> list[Any]:
        """The segments, or the names or indices of the labels, that ``on_infeasible="never"`` left out."""
        return self.rule._form.left_out(self.rule)

    @property
    def label_names(self) -> tuple[str, ...] | None:
        """The names of the labels, if they came from a frame."""
        return self.rule.label_names

    def predict(self, y_score: Any, *, segments: Any = None) -> Matrix:
        """Turn scores like those that were tuned on into labels, as :meth:`DecisionRule.predict` does."""
        return self.rule.predict(y_score, segments=segments)

    def to_dict(self) -> dict[str, Any]:
        """Return the rule's numbers and what it reaches, as plain JSON values. A number that is not finite is None.

        To store the rule itself, use ``rule.to_dict()``.
        """
        of_rule = self.rule._fields()
        fields = {"threshold": of_rule["threshold"], "value": self.value, "metric": self._metric_name}
        fields |= {name: of_rule[name] for name in _FIELDS_OF_KIND[self.rule.kind]}
        fields |= {name: of_rule[name] for name in _FURTHER_FIELDS if of_rule.get(name) is not None}
        if self.rule._form.per_label or self.rule._form.segmented:
            fields["infeasible"] = self.infeasible
        fields |= {"confusion": vars(self.confusion), "search": self.search, "exact": self.exact}
        return as_json_value(fields)

    @property
    def _metric_name(self) -> str | None:
        return self._judged_by or self.rule.metric

    def __repr__(self) -> str:
        name = "threshold" if self.threshold is not None else f"class_{self.rule._form.number_name}s"
        numbers = self.rule._numbers()
        shown = repr(numbers)
        if np.ndim(numbers):
            shown = np.array2string(numbers, floatmode="unique", threshold=12, separator=", ")
        return (
            f"ThresholdResult({name}={shown}, value={self.value:.6g}, metric={self._metric_name!r}, "
            f"search={self.search!r}, exact={self.exact})"
        )
