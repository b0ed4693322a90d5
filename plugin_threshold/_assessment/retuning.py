"""Tuning again on parts of the rows, to see what the search does on rows that it has not seen."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._errors import InfeasibleError
from .._inputs.sample import Sample
from .._rule.rule import DecisionRule
from .._tuning.plan import Plan
from .._tuning.tune import find_rule, is_tunable
from .._types import Array, Matrix

# About how many cells all the repeated searches may go through, beyond the least that is needed.
_CELL_BUDGET = 4e6


def cross_decisions(sample: Sample, plan: Plan, rule: DecisionRule, random: np.random.Generator) -> list[Matrix]:
    """For each of some random splits into folds, every row's decision by a rule tuned on the other folds."""
    searches = _affordable(sample, plan, least=5, most=50)
    n_folds = min(searches, 10)
    examples = sample.units()
    repeats = []
    for _ in range(searches // n_folds):
        fold = _deal(sample, examples, random) % n_folds
        held_out = [np.flatnonzero(fold == index) for index in np.unique(fold)]
        rules = [_retune(sample, np.flatnonzero(fold != fold[rows[0]]), plan) or rule for rows in held_out]
        parts = [tuned._decide(sample.scores[rows]) for tuned, rows in zip(rules, held_out, strict=True)]
        stacked = sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        repeats.append(stacked[np.argsort(np.concatenate(held_out))])
    return repeats


def resampled_rules(sample: Sample, plan: Plan, random: np.random.Generator) -> list[DecisionRule]:
    """Rules tuned on bootstrap resamples of the examples, or of whole groups."""
    examples = sample.units()
    n_examples = examples.max() + 1
    rules = []
    for _ in range(_affordable(sample, plan, least=20, most=100)):
        times = np.bincount(random.integers(n_examples, size=n_examples), minlength=n_examples)
        rows = np.repeat(np.arange(len(sample)), times[examples])
        # Each copy of a group stands for another group like it.
        copy = np.arange(len(rows)) - np.searchsorted(rows, rows)
        rules.append(_retune(sample, rows, plan, None if sample.groups is None else examples[rows] + copy * n_examples))
    return [rule for rule in rules if rule is not None]


def _affordable(sample: Sample, plan: Plan, *, least: int, most: int) -> int:
    if plan.measure.is_black_box:
        return least
    # A search for one threshold among several costs about as much as 2,000 more cells.
    searches = len(sample.task.classes) if plan.per_label or sample.task.kind == "multiclass" else 1
    rounds = 10 if sample.task.kind == "multiclass" else 1
    return int(np.clip(_CELL_BUDGET / rounds / (sample.scores.size + 2000 * searches), least, most))


def _deal(sample: Sample, examples: Array, random: np.random.Generator) -> Array:
    """Each row's example's place in a shuffled order that keeps the classes together."""
    kind = np.zeros(examples.max() + 1)
    if sample.task.kind != "multilabel":
        kind = np.bincount(examples, sample.truth) / np.bincount(examples)
    return np.argsort(np.lexsort((random.random(len(kind)), kind)))[examples]


def _retune(whole: Sample, rows: Array, plan: Plan, groups: Array | None = None) -> DecisionRule | None:
    """The rule for some of the rows, or None if they cannot give one."""
    sample = whole.take(rows) if groups is None else replace(whole.take(rows), groups=groups)
    if not is_tunable(sample, plan):
        return None
    if plan.objective.counted_targets() and not plan.measure.is_black_box:
        # A limit such as pp <= 500 is meant for the whole sample.
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight
        sample = replace(sample, weight=weight * (len(whole) / len(sample)))
    try:
        return find_rule(sample, plan).rule
    except InfeasibleError:
        return None
