"""Each form of rule as a SQL expression."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._inputs.scores import column_order
from ..forms import Abstain, Grades, Relative, Segments
from ..forms._abstain import AbstainAmongClasses
from ..forms._bands import Bands
from ..forms._base import Form, Rule
from ..forms._binary import Binary
from ..forms._multiclass import ClassWeights, LeastCost
from ..forms._multilabel import SharedThreshold, ThresholdPerLabel
from .sql_builder import Sql

# An expression that compares each of a row's scores with every other grows with the square of their number.
_MOST_COMPARED = 30


def rule_to_sql(form: Form, rule: Rule, score: Any, segment: Any, dialect: str | None, *, lower: bool) -> Any:
    """Write the expression, or one for each label. `rule` is upright, and `lower` says that the real one is not."""
    if (segment is None) != (rule.segments is None):
        raise ValueError("Pass segment, the name of the column of segments, for a rule that has segments and no other.")
    sql = Sql(rule, _columns_in_order(rule, score), segment, dialect, lower=lower)
    if type(form) not in _WRITERS:
        raise ValueError(f"A rule of the form {form.name!r} cannot be written in SQL. Deploy it with rule.save.")
    written = _WRITERS[type(form)](sql, form, rule)
    if form.kind != "multilabel":
        return sql.finish(written)
    labels = rule.label_names or range(len(written))
    return {label: sql.finish(decision) for label, decision in zip(labels, written, strict=True)}


def _columns_in_order(rule: Rule, score: Any) -> list[str]:
    """Check the names of the score columns, and put them in the order of the rule's classes or labels."""
    task = rule._task
    names = list(score) if np.ndim(score) == 1 else [score]
    if task.has_one_score:
        sizes = [1] if task.graded else [1, 2]
        wanted = "one column"
    else:
        sizes = [len(task.scored_classes)]
        wanted = f"{sizes[0]} different columns, one for each label or class"
    are_names = all(isinstance(name, str) and name for name in names)
    if not are_names or len(set(names)) < len(names) or len(names) not in sizes:
        raise ValueError(f"score must name {wanted}; got {score!r}.")
    order = column_order(task, tuple(names)) if len(names) > 1 else None
    return names if order is None else [names[index] for index in order]


def _write_two_classes(sql: Sql, form: Binary, rule: Rule) -> Any:
    return _at_threshold(sql, rule, rule.threshold)


def _at_threshold(sql: Sql, rule: Rule, threshold: float) -> Any:
    negative, positive = sql.labels(rule._task.decode(np.array([False, True])))
    return sql.case([(sql.reaches(sql.score, threshold), positive)], negative)


def _write_segments(sql: Sql, form: Segments, rule: Rule) -> Any:
    branches = [(test, _at_threshold(sql, rule, rule.threshold[index])) for test, index in sql.segment_tests()]
    # Without a shared threshold, a segment that the rule lacks gives NULL.
    if rule.shared_threshold is None:
        return sql.case(branches, None)
    return sql.case(branches, _at_threshold(sql, rule, rule.shared_threshold))


def _write_bands(sql: Sql, form: Bands, rule: Rule) -> Any:
    lowest, *others = sql.labels(rule._task.decode(form.decisions(rule)))
    branches = [
        (sql.reaches(sql.score, threshold), label) for threshold, label in zip(rule.threshold, others, strict=True)
    ]
    # The highest threshold is tested first.
    return sql.case(branches[::-1], lowest)


def _write_top_class(sql: Sql, form: AbstainAmongClasses, rule: Rule) -> Any:
    task = rule._task
    *classes, undecided = sql.labels(task.decode(np.append(task.scored_codes, task.abstention_code)))
    is_sure = sql.reaches(sql.greatest(sql.scores), rule.threshold)
    return sql.case([(is_sure, sql.argmax(sql.scores, classes))], undecided)


def _write_class_weights(sql: Sql, form: ClassWeights, rule: Rule) -> Any:
    if rule.class_weights is None:
        adjusted = [score + sql.number(offset) for score, offset in zip(sql.scores, rule.class_offsets, strict=True)]
    else:
        adjusted = [score * sql.number(weight) for score, weight in zip(sql.scores, rule.class_weights, strict=True)]
    return sql.argmax(adjusted, sql.labels(rule.classes))


def _write_least_cost(sql: Sql, form: LeastCost, rule: Rule) -> Any:
    sql.require_few(len(rule.classes), _MOST_COMPARED)
    adjusted = []
    for costs, offset in zip(rule.costs.T, rule.class_offsets, strict=True):
        terms = [score * sql.number(cost) for score, cost in zip(sql.scores, costs, strict=True)]
        adjusted.append(sql.number(offset) - functools.reduce(operator.add, terms))
    return sql.argmax(adjusted, sql.labels(rule.classes))


def _write_labels(sql: Sql, form: SharedThreshold, rule: Rule) -> list[Any]:
    thresholds = np.broadcast_to(rule.threshold, len(sql.scores)).tolist()
    passed = [sql.reaches(score, threshold) for score, threshold in zip(sql.scores, thresholds, strict=True)]
    return _within_limits(sql, rule, passed)


def _write_relative(sql: Sql, form: Relative, rule: Rule) -> list[Any]:
    sql.rule_out_negatives()
    # A row of zeros takes 1 as its top score.
    top = sql.call("COALESCE", sql.call("NULLIF", sql.greatest(sql.scores), 0.0), 1.0)
    if form.power == 0:
        threshold = rule.threshold
    elif form.power == 1:
        threshold = top * sql.number(rule.threshold)
    elif form.power == 0.5:
        threshold = sql.call("SQRT", top) * sql.number(rule.threshold)
    else:
        threshold = sql.call("POWER", top, form.power) * sql.number(rule.threshold)
    return _within_limits(sql, rule, [sql.reaches(score, threshold) for score in sql.scores])


def _within_limits(sql: Sql, rule: Rule, passed: list[Any]) -> list[Any]:
    """Write each label's 0 or 1, given the condition that it reaches its threshold."""
    if not rule.min_labels and rule.max_labels is None:
        return [sql.case([(condition, "1")], 0) for condition in passed]
    sql.require_few(len(passed), _MOST_COMPARED)
    written = []
    for label, score in enumerate(sql.scores):
        others = [other for other in range(len(passed)) if other != label]
        is_better = {other: sql.outranks(sql.scores[other], score, on_tie=other < label) for other in others}

        # A label that has passed is kept, unless too many better ones have too.
        is_kept = passed[label]
        if rule.max_labels is not None:
            n_ahead = sql.count([passed[other] & is_better[other] for other in others])
            is_kept = is_kept & (n_ahead < rule.max_labels)
        branches = [(is_kept, "1")]

        # Any other is added, unless enough have passed or are better.
        if rule.min_labels:
            n_ahead = sql.count([passed[other] | is_better[other] for other in others])
            branches.append((n_ahead < rule.min_labels, "1"))
        written.append(sql.case(branches, 0))
    return written


_WRITERS: dict[type[Form], Callable[[Sql, Any, Rule], Any]] = {
    Binary: _write_two_classes,
    Segments: _write_segments,
    Grades: _write_bands,
    Abstain: _write_bands,
    AbstainAmongClasses: _write_top_class,
    ClassWeights: _write_class_weights,
    LeastCost: _write_least_cost,
    SharedThreshold: _write_labels,
    ThresholdPerLabel: _write_labels,
    Relative: _write_relative,
}
