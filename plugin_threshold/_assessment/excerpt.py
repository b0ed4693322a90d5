"""The bounded part of its held-out sample that a fitted estimator keeps, as plain arrays."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._rule.rule import DecisionRule
from .._rule.words import short_numbers

MAX_ROWS = 50_000
MAX_SCORES = 1_000_000


def keep_excerpt(sample: Sample, rule: DecisionRule) -> dict[str, Any]:
    """All rows if they are few. Else an equal number from each class, weighted to stand for the rest."""
    limit = max(1, min(MAX_ROWS, MAX_SCORES * len(sample) // max(sample.scores.size, 1)))
    n_rows = printed = None
    if len(sample) > limit:
        printed = short_numbers(rule, sample.scores)
        n_rows = len(sample) if sample.row_ids is None else len(np.unique(sample.row_ids))
        strata = np.zeros(len(sample), np.intp) if sample.task.kind == "multilabel" else sample.truth.astype(np.intp)
        sizes, random = np.bincount(strata), np.random.default_rng(0)
        quotas, room = sizes.copy(), limit
        for done, stratum in enumerate(np.argsort(sizes)):
            quotas[stratum] = min(sizes[stratum], max(1, room // (len(sizes) - done)))
            room -= quotas[stratum]
        drawn = [random.choice(np.flatnonzero(strata == s), quota, replace=False) for s, quota in enumerate(quotas)]
        rows = np.concatenate(drawn)
        sample, stands_for = sample.take(rows), sizes[strata[rows]] / quotas[strata[rows]]
        sample = replace(sample, weight=stands_for if sample.weight is None else stands_for * sample.weight)
    names = ("truth", "scores", "weight", "row_ids", "metric_params", "groups")
    # A model may hand back a view of X as its scores.
    return {name: getattr(sample, name) for name in names} | {
        "scores": sample.scores.copy(),
        "n_rows": n_rows,
        "printed": printed,
    }


def open_excerpt(task: Task, excerpt: dict[str, Any], rule: DecisionRule) -> tuple[Sample, int | None, Any]:
    """The sample. If it is not whole, also how many rows it stands for, and the rule's short numbers for those."""
    fields = dict(excerpt)
    n_rows = fields.pop("n_rows")
    # An excerpt of release 0.1.0 has no short numbers, and only the whole ones are safe for the rows that it lacks.
    printed = fields.pop("printed", None if n_rows is None else rule.threshold)
    return Sample(task, **fields), n_rows, printed
