"""What grades and the undecided zone share: ascending thresholds, which cut one score into bands."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._counts.cuts import count_reached
from .._types import Array
from ._base import Form, Rule
from ._words import name_of_score, score_is, short_threshold, show_number


class Bands(Form):
    """A row is in the band that is numbered by how many thresholds it reaches."""

    @abstractmethod
    def decisions(self, rule: Rule) -> Array:
        """The encoded decision of each band."""

    def settle(self, rule: Rule) -> None:
        n_wanted, threshold = len(self.decisions(rule)) - 1, np.atleast_1d(rule.threshold)
        if rule.threshold is None or len(threshold) != n_wanted:
            raise ValueError(f"This rule of the form {self.name!r} needs {n_wanted} thresholds; got {rule.threshold}.")
        steps = np.diff(threshold)
        if (steps < 0).any() and (rule.direction == "higher" or (steps > 0).any()):
            raise ValueError(f"The thresholds must be in ascending order; got {threshold.tolist()}.")
        rule.threshold = np.sort(threshold)

    def mirror(self, threshold: Any) -> Array:
        return 0.0 - threshold[::-1]

    def decide(self, rule: Rule, scores: Array) -> Array:
        return self.decisions(rule).take(count_reached(scores, rule.threshold))

    def short_numbers(self, rule: Rule, scores: Array) -> Array:
        return np.sort([short_threshold(threshold, scores) for threshold in rule.threshold.tolist()])

    def zones(self, rule: Rule) -> list[Any]:
        labels = rule._task.decode(self.decisions(rule)).tolist()
        return labels if rule.direction == "higher" else labels[::-1]

    def describe(self, rule: Rule, numbers: Array) -> str:
        (label, _, end), *others = self._used(rule, numbers)
        before, reaching = ("below {}", "from {}") if rule.direction == "higher" else ("above {}", "at {} or less")
        subject = "the difference of the scores is" if rule.difference else f"the {score_is(rule.response_method)}"
        parts = [f"{label!r} when {subject} {before.format(end)}"]
        parts += (f"{label!r} {reaching.format(start)}" for label, start, _ in others)
        return f"Predict {', '.join(parts[:-1])}, and {parts[-1]}."

    def describe_columns(self, rule: Rule, numbers: Array, columns: Sequence[str], *, percent: bool) -> list[str]:
        name, signs = name_of_score(rule, columns), (">=", "<") if rule.direction == "higher" else ("<=", ">")
        lines = []
        for label, *ends in self._used(rule, numbers):
            conditions = (f"{name} {sign} {end}" for sign, end in zip(signs, ends, strict=True) if end is not None)
            lines.append(f"Decide {label!r} where {' and '.join(conditions)}")
        return lines

    def to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> str:
        thresholds = np.concatenate([adjust(threshold).ravel() for threshold in rule.threshold])
        reached = graph.cast(
            graph.add("GreaterOrEqual", graph.add("Unsqueeze", scores, np.array([1])), thresholds), np.int64
        )
        band = graph.add("ReduceSum", reached, np.array([1]), keepdims=0)
        return graph.labels(rule._task.decode(self.decisions(rule)), band)

    def to_sql(self, sql: Any, rule: Rule) -> Any:
        first, *others = sql.labels(rule._task.decode(self.decisions(rule)))
        reached = [sql.reaches(sql.score, threshold) for threshold in rule.threshold]
        return sql.case([*zip(reached, others, strict=True)][::-1], first)

    def _used(self, rule: Rule, numbers: Array) -> Iterator[tuple[Any, str | None, str | None]]:
        """Each band that some score can be in: its label, the threshold that it reaches, and the next."""
        ends = [None, *map(show_number, numbers if rule.direction == "higher" else numbers[::-1]), None]
        bands = zip(rule._task.decode(self.decisions(rule)).tolist(), ends, ends[1:], strict=False)
        return (band for band in bands if band[1] != band[2])
