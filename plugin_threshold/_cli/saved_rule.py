"""Fitting the columns of a file to a saved rule."""

from collections.abc import Sequence

import numpy as np

from .._inputs.scores import wrong_class_warning
from .._rule.rule import DecisionRule
from .._types import Array
from .labels import class_key
from .messages import quote_all, say
from .names import match_scores, pair_scores

_MOST_UNSEEN = 1000


def check_segment_flag(rule: DecisionRule, name: str | None) -> None:
    """Refuse --segment for a rule without segments, and its absence for one with them."""
    if (name is None) != (rule.segments is None):
        raise ValueError(
            "This rule has no segments. Leave --segment out."
            if rule.segments is None
            else "This rule has a threshold for each segment. Name their column with --segment."
        )


def score_order(rule: DecisionRule, names: Sequence[str], requests: Sequence[str]) -> list[int]:
    """The score columns that the rule takes, in its order."""
    takes_one = rule._task.has_one_score
    if rule._task.graded and len(names) > 1:
        raise ValueError(f"Grades take one --score, but {len(names)} were named.")
    if rule.difference and len(names) == 1:
        say("warning", "This rule was tuned on the difference of two scores, which the one --score is taken to be.")
    elif takes_one and not rule.difference and len(names) > 1:
        if len(names) == 2 and (order := match_scores(outcomes(rule), names)):
            return [order[rule._task.positive]]
        raise ValueError(f"This rule takes one --score, that of {rule.pos_label!r}, but {len(names)} were named.")
    if takes_one and len(names) == 1:
        if (
            not rule.difference
            and rule.direction == "higher"
            and (warning := wrong_class_warning(rule._task, names[0]))
        ):
            say("warning", warning)
        return [0]
    return pair_scores(outcomes(rule), names, requests)


def outcomes(rule: DecisionRule) -> list[str]:
    """The names of a rule's labels or classes. Labels without names are numbered from 0."""
    return list(rule.label_names or map(str, rule._task.classes.tolist()))


class SegmentMatcher:
    """Numbers the segments of a file as a rule does. They match as labels do, so Male is male, and 1.0 is 1."""

    def __init__(self, rule: DecisionRule) -> None:
        self._rule, self._unseen = rule, dict[str, None]()

    def encode(self, names: Array) -> Array:
        """The index of each name, which is one past the end for those that the rule lacks."""
        known = self._rule.segments.tolist()
        index = {key(name): at for key in (class_key, str) for at, name in enumerate(known)}
        distinct, codes = np.unique(names, return_inverse=True)
        found = [index.get(str(name), index.get(class_key(name), len(known))) for name in distinct]
        if len(self._unseen) < _MOST_UNSEEN:
            self._unseen |= {str(name): None for name, at in zip(distinct, found, strict=True) if at == len(known)}
        if self._unseen and self._rule.shared_threshold is None:
            raise ValueError(f"The rule has no threshold for {quote_all([*self._unseen])}. Give it a shared_threshold.")
        return np.array(found, dtype=np.intp)[codes]

    def warnings(self) -> list[str]:
        """What there is to say of the names so far."""
        unseen = quote_all([*self._unseen])
        return [f"Tuning never saw the segments {unseen}, so they took the shared threshold."] if unseen else []
