"""Tuning again on parts of the rows, to see what the search does on rows that it has not seen."""

import numpy as np
from scipy import sparse

from .._errors import InfeasibleError
from .._inputs.sample import Sample
from .._rule.rule import DecisionRule
from .._tuning.plan import Plan
from .._tuning.tune import find_rule, has_both_outcomes
from .._types import Array, Matrix

# About how many cells all the repeated searches may go through, beyond the least that is needed.
_CELL_BUDGET = 4e6


def examples_of(sample: Sample) -> Array:
    """Number the distinct examples, so that a row held out twice is resampled as one."""
    return np.arange(len(sample)) if sample.row_ids is None else np.unique(sample.row_ids, return_inverse=True)[1]


def cross_decisions(sample: Sample, plan: Plan, rule: DecisionRule, random: np.random.Generator) -> list[Matrix]:
    """For each of some random splits into folds, every row's decision by a rule tuned on the other folds."""
    searches = _affordable(sample, plan, least=5, most=50)
    n_folds = min(searches, 10)
    examples = examples_of(sample)
    repeats = []
    for _ in range(searches // n_folds):
        fold = _deal(sample, examples, random) % n_folds
        held_out = [np.flatnonzero(fold == index) for index in np.unique(fold)]
        rules = [_retune(sample.take(np.flatnonzero(fold != fold[rows[0]])), plan) or rule for rows in held_out]
        parts = [tuned._decide(sample.scores[rows]) for tuned, rows in zip(rules, held_out, strict=True)]
        stacked = sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        repeats.append(stacked[np.argsort(np.concatenate(held_out))])
    return repeats


def resampled_rules(sample: Sample, plan: Plan, random: np.random.Generator) -> list[DecisionRule]:
    """Rules tuned on bootstrap resamples of the examples."""
    examples = examples_of(sample)
    n_examples = examples.max() + 1
    rules = []
    for _ in range(_affordable(sample, plan, least=20, most=100)):
        times = np.bincount(random.integers(n_examples, size=n_examples), minlength=n_examples)
        rules.append(_retune(sample.take(np.repeat(np.arange(len(sample)), times[examples])), plan))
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
        kind[examples] = sample.truth
    return np.argsort(np.argsort(kind + random.random(len(kind))))[examples]


def _retune(sample: Sample, plan: Plan) -> DecisionRule | None:
    """The rule for a part of the rows, or None if that part cannot give one."""
    if not has_both_outcomes(sample):
        return None
    try:
        return find_rule(sample, plan).rule
    except InfeasibleError:
        return None
