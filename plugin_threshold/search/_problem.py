"""The choice of one threshold. Every form of rule comes down to one or several of these."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion
from .._counts.cuts import flag
from .._types import Array, Numbers
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._expression import Values
from ..metrics._objective import Objective


class Found(NamedTuple):
    """What a search found, for one threshold or for a whole rule.

    `counts` and `value` are given where the search already knows them. `fields` are the rule's other arguments, such
    as class weights. On a stream, `unmet` says why the constraints are out of reach, and `is_saturated` that the
    threshold stands beside probabilities that were rounded to 0 or 1.
    """

    threshold: Numbers
    search: str
    exact: bool
    converged: bool = True
    n_iter: int = 1
    counts: Confusion | None = None
    value: float | None = None
    fields: Mapping[str, Any] = {}
    unmet: str | None = None
    is_saturated: bool = False

    @classmethod
    def join(cls, parts: Sequence["Found"]) -> "Found":
        """Join the thresholds of several labels. The result is named after the search that ran most often."""
        counts = [tuple(part.counts) for part in parts if part.counts is not None]
        ((commonest_search, _),) = Counter(part.search for part in parts).most_common(1)
        return cls(
            threshold=np.array([part.threshold for part in parts]),
            search=commonest_search,
            exact=all(part.exact for part in parts),
            converged=all(part.converged for part in parts),
            n_iter=max(part.n_iter for part in parts),
            counts=Confusion(*np.array(counts).T) if len(counts) == len(parts) else None,
            is_saturated=any(part.is_saturated for part in parts),
        )


@dataclass(frozen=True, eq=False)
class Problem:
    """Cells that one threshold decides, and the objective that judges it.

    A metric gets its value in one of three ways:

    - From the cells' confusion matrix, by default. `others` are the counts of other labels, which the objective's
      metric sees and the constraints do not.
    - From sums, if it is in `summed`: an average over rows, labels or classes. `initial_sums` has the terms of these
      averages when no cell is flagged, and the cells' `gains` what flagging each adds, from the highest score down.
    - From `call`, for a function of labels. It takes a threshold, and may be slow.
    """

    cells: Cells
    objective: Objective
    others: Confusion | None = None
    summed: tuple[AveragedMetric, ...] = ()
    initial_sums: Sequence[float] | Array = ()
    call: Callable[[float], float] | None = None

    def __post_init__(self) -> None:
        if self.is_of_counts and self.objective.metric.is_black_box:
            raise ValueError(
                "This form of rule cannot be tuned for a function of labels. Write the metric as a formula."
            )

    @property
    def is_of_counts(self) -> bool:
        """Whether the value follows from one confusion matrix."""
        return not self.summed and self.call is None

    def values(self, metric: AveragedMetric, counts: Confusion, sums: Sequence[Numbers] = ()) -> Values:
        """Return a metric's values, given the cells' counts and the sums of all terms."""
        if metric in self.summed:
            return metric.of_sums([sums[term] for term in self.terms_of(metric)])
        return metric.of_counts(self.with_others(metric, counts))

    def terms_of(self, metric: AveragedMetric) -> range:
        """Say which of the initial sums and gains belong to a summed metric."""
        n_terms = len(self.initial_sums) // len(self.summed)
        position = self.summed.index(metric)
        return range(position * n_terms, (position + 1) * n_terms)

    def with_others(self, metric: AveragedMetric, counts: Confusion) -> Confusion:
        """Return the counts that a metric sees."""
        if self.others is not None and metric is self.objective.metric:
            return counts + self.others
        return counts

    def utility_of(self, counts: Confusion) -> Array:
        """Return the utility of given counts of the cells."""
        return self.objective.utility(self.values(self.objective.metric, counts))

    def utility_at(self, threshold: float) -> float:
        """Rate one threshold, in one pass and with no regard to the constraints."""
        if self.call is not None:
            return float(self.objective.utility(Values(self.call(threshold), undefined=False)))
        if not self.summed:
            return float(self.utility_of(self.cells.count(threshold)))
        flagged = flag(self.cells.scores, threshold)
        sums = []
        for initial, gain in zip(self.initial_sums, self.cells.gains, strict=True):
            sums.append(initial if gain is None else initial + gain @ flagged)
        return float(self.objective.utility(self.values(self.objective.metric, Confusion(), sums)))
