"""What grades and the undecided zone share: ascending thresholds, which cut one score into bands."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from .._counts.cuts import count_reached
from .._types import Array
from ._base import Form, Rule
from ._words import in_a_sentence, short_threshold, show_number, the_score_is


class Band(NamedTuple):
    """A label, the threshold that its scores reach, and the next one. The thresholds are text, or None at the ends."""

    label: Any
    start: str | None
    end: str | None


class Bands(Form):
    """A row is in the band that is numbered by how many thresholds it reaches."""

    @abstractmethod
    def decisions(self, rule: Rule) -> Array:
        """Return the encoded decision of each band."""

    def validate(self, rule: Rule) -> None:
        n_wanted = len(self.decisions(rule)) - 1
        thresholds = np.atleast_1d(rule.threshold)
        if rule.threshold is None or len(thresholds) != n_wanted:
            raise ValueError(f"This rule of the form {self.name!r} needs {n_wanted} thresholds; got {rule.threshold}.")
        steps = np.diff(thresholds)
        # Where low scores mean yes, the thresholds may also come in the order in which they are reached.
        descend_rightly = rule.direction == "lower" and not (steps > 0).any()
        if (steps < 0).any() and not descend_rightly:
            raise ValueError(f"The thresholds must be in ascending order; got {thresholds.tolist()}.")
        rule.threshold = np.sort(thresholds)

    def mirror(self, threshold: Any) -> Array:
        return 0.0 - threshold[::-1]

    def decide(self, rule: Rule, scores: Array) -> Array:
        return self.decisions(rule).take(count_reached(scores, rule.threshold))

    def short_numbers(self, rule: Rule, scores: Array) -> Array:
        return np.sort([short_threshold(threshold, scores) for threshold in rule.threshold.tolist()])

    def zones(self, rule: Rule) -> list[Any]:
        """Give the label of each band, from low scores to high ones."""
        labels = rule._task.decode(self.decisions(rule)).tolist()
        return labels if rule.direction == "higher" else labels[::-1]

    def describe(self, rule: Rule, numbers: Array) -> str:
        first, *others = self.used_bands(rule, numbers)
        if rule.direction == "higher":
            parts = [f"{first.label!r} when {the_score_is(rule)} below {first.end}"]
            parts += [f"{band.label!r} from {band.start}" for band in others]
        else:
            parts = [f"{first.label!r} when {the_score_is(rule)} above {first.end}"]
            parts += [f"{band.label!r} at {band.start} or less" for band in others]
        return f"Predict {in_a_sentence(parts)}."

    def used_bands(self, rule: Rule, numbers: Array) -> list[Band]:
        """List the bands that some score can be in, from the one that reaches no threshold."""
        if rule.direction == "lower":
            numbers = numbers[::-1]
        edges = [show_number(number) for number in numbers]
        labels = rule._task.decode(self.decisions(rule)).tolist()
        starts = [None, *edges]
        ends = [*edges, None]
        bands = map(Band, labels, starts, ends)
        return [band for band in bands if band.start != band.end]
