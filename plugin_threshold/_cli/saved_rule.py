"""Fitting the columns of a file to a saved rule."""

from collections.abc import Sequence

import numpy as np

from .._inputs.sample import check_unseen_segments, match_segments
from .._rule.rule import DecisionRule
from .._types import Array
from .messages import in_terms_of_flags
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
    """Find the score columns that the rule takes, in its order."""
    task = rule._task
    if not task.has_one_score:
        return pair_scores(outcomes(rule), names, requests)
    if len(names) == 1:
        with in_terms_of_flags():
            rule._require_own_column(names[0])
        return [0]
    if task.graded:
        raise ValueError(f"Grades take one --score, but {len(names)} were named.")

    # Two classes may have a column each.
    if len(names) == 2:
        order = match_scores(outcomes(rule), names)
        if order is not None:
            return order if rule.difference else [order[task.positive]]
        if rule.difference:
            return pair_scores(outcomes(rule), names, requests)
    wanted = "a --score for each class" if rule.difference else f"one --score, that of {rule.pos_label!r}"
    raise ValueError(f"This rule takes {wanted}, but {len(names)} were named.")


def outcomes(rule: DecisionRule) -> list[str]:
    """Return the names of the labels or classes whose scores a rule takes. Labels without names are numbered from 0."""
    return list(rule.label_names or map(str, rule._task.scored_classes.tolist()))


class SegmentMatcher:
    """Numbers the segments of a file as a rule does, a chunk at a time."""

    def __init__(self, rule: DecisionRule) -> None:
        self._rule = rule
        self._unseen: dict[str, None] = {}
        self._any_seen = False

    def encode(self, names: Array) -> Array:
        """Return the index of each name, which is one past the end for those that the rule lacks."""
        distinct, codes = np.unique(names, return_inverse=True)
        places = match_segments(self._rule.segments, distinct)
        is_unseen = places == len(self._rule.segments)
        self._any_seen |= not is_unseen.all()
        if len(self._unseen) < _MOST_UNSEEN:
            self._unseen |= dict.fromkeys(distinct[is_unseen].tolist())
        if self._rule.shared_threshold is None:
            self.check()
        return places[codes]

    def check(self) -> None:
        """Refuse or point out the segments so far that the rule lacks."""
        has_shared = self._rule.shared_threshold is not None
        with in_terms_of_flags():
            check_unseen_segments(self._rule.segments, [*self._unseen], any_seen=self._any_seen, has_shared=has_shared)
