import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from plugin_threshold import Metric, find_threshold, threshold_curve
from plugin_threshold._counts.cells import Cells
from plugin_threshold._counts.confusion import Confusion
from plugin_threshold._inputs.labels import Task
from plugin_threshold.metrics._averaged_metric import average_metric
from plugin_threshold.metrics._constraints import read_constraints
from plugin_threshold.metrics._named import FORMULAS
from plugin_threshold.metrics._objective import make_objective
from plugin_threshold.search import _average_gains
from plugin_threshold.search._average_gains import pose_average
from plugin_threshold.search._exhaustive import sweep_every_threshold
from plugin_threshold.search._pruned import long_parts
from plugin_threshold.search._pruned.bounds import most_gained_by_parts
from plugin_threshold.search._pruned.search import Limits, find_pruned
from tests.search import large_cases
from tests.search.large_cases import make_case, outcome

TASK = Task("multilabel", np.arange(2))
METRICS = [*large_cases.METRICS, "dice", "iou", "1 - dice", Metric("f1", zero_division=0.3), "-(fp / tp)"]
CONSTRAINTS = [*large_cases.CONSTRAINTS, "dice >= 0.5", "positive_likelihood_ratio >= 3", "tp / fp >= 2"]


def objective_of(metric, average, constraints=()):
    metric = metric if isinstance(metric, Metric) else Metric(metric)
    return make_objective(average_metric(metric, TASK, average), read_constraints(list(constraints)))


def pose(parts, objective, weight, long_part):
    cell_weight = None if weight is None else np.repeat(weight, parts.sizes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_average_gains, "_LONG_PART", long_part)
        return pose_average(replace(parts.pooled(), weight=cell_weight), parts, objective, (), weight)


def make_parts(kind, sizes, weights, seed, shift, has_fixed):
    """Parts of these sizes, some with only one class, and their weights."""
    random = np.random.default_rng(seed)
    truth, scores, _ = make_case(kind, sum(sizes), seed=seed, shift=shift, scale=random.choice([1.5, 4.0]))
    only = np.repeat(random.choice(["both", "negatives", "positives"], len(sizes), p=[0.7, 0.25, 0.05]), sizes)
    truth = np.where(only == "both", truth, only == "positives")
    fixed = has_fixed * random.choice([0.0, 0.0, 1.0, 7.0], (4, len(sizes)))
    parts = Cells(scores, truth, None, Confusion(*fixed), starts=np.cumsum([0, *sizes]))
    return parts, large_cases.WEIGHTS[weights](len(sizes), random)


def answer_of(search):
    """The threshold or the refusal. Where gains cancel, any order of adding them leaves its own rounding for 0."""
    answer = outcome(lambda: search().threshold)
    return re.sub(r"-?[\d.]+e-(1[3-9]|[23]\d)", "0", answer) if isinstance(answer, str) else answer


cases = st.builds(
    make_parts,
    st.sampled_from(list(large_cases.SCORES)),
    st.lists(st.sampled_from([0, 1, 2, 50, 50, 300, 1000]), min_size=1, max_size=8).filter(lambda each: sum(each) > 1),
    st.sampled_from(list(large_cases.WEIGHTS)),
    st.integers(0, 10**6),
    st.sampled_from([-4.0, -1.0, 2.0]),
    st.booleans(),
)


@settings(max_examples=4 * settings.default.max_examples)
@given(
    case=cases,
    metric=st.sampled_from(METRICS),
    constraints=st.just([]) | st.lists(st.sampled_from(CONSTRAINTS), max_size=3, unique=True),
    average=st.sampled_from(["instance", "instance", "macro", "weighted"]),
    limits=st.builds(Limits, st.sampled_from([2, 16, 64]), st.sampled_from([0, 100]), st.sampled_from([50, 400])),
    block=st.sampled_from([1, 1000]),
)
def test_long_parts_get_the_answer_of_the_sweep(case, metric, constraints, average, limits, block):
    parts, weight = case
    weight = weight if average == "instance" else None
    objective = objective_of(metric, average, constraints).for_weight(weight)
    expected = answer_of(lambda: sweep_every_threshold(pose(parts, objective, weight, np.inf)))
    problem = pose(parts, objective, weight, 0)
    assert long_parts.can_bound_parts(problem)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(long_parts, "_BINS_IN_A_BLOCK", block)
        assert answer_of(lambda: find_pruned(problem, limits)) == expected


def assert_rises_hold(metric):
    """For every bin of every part with up to 3 positives and 4 negatives, at every cut that can lie inside it."""
    grid = np.indices((4, 4, 4, 4, 5, 5, 5, 5), dtype=float).reshape(8, -1)
    is_ordered = (np.diff(grid.reshape(2, 4, -1), axis=1) >= 0).all(axis=(0, 1))
    tp_above, tp, tp_below, ap, fp_above, fp, fp_below, an = grid[:, is_ordered, None]
    tps, fps = np.hstack([tp_below, tp_above]), np.hstack([fp_below, fp_above])
    edges = Confusion(tps, fps, ap - tps, an - fps)
    at_edges = metric.combine.terms(edges)
    inside = metric.combine.terms(Confusion(tp, fp, ap - tp, an - fp))
    has_value = inside[-1] == 0
    for rise, edge, term in zip(most_gained_by_parts(metric, edges, at_edges), at_edges, inside, strict=True):
        slack = 1e-12 * (1 + abs(term))
        assert (term <= edge[:, 1:] + rise + slack)[has_value].all()
        assert (term >= edge[:, :1] - rise - slack)[has_value].all()


@pytest.mark.parametrize("average", ["instance", "weighted"])
def test_no_cut_inside_a_bin_gains_more_than_its_bound(average):
    for metric in [*METRICS, *sorted(FORMULAS.keys() - {"abstain_rate"})]:
        assert_rises_hold(objective_of(metric, average).metric)
    for constraint in CONSTRAINTS:
        assert_rises_hold(objective_of("f1", average, [constraint]).constraints.metrics[0])


def make_masks(steepness, dtype):
    """Twelve flat masks, three of them empty, and a model's probabilities."""
    random = np.random.default_rng(0)
    masks = np.arange(10_000) < np.r_[0, 0, 0, random.integers(20, 900, 9)][:, None]
    logits = np.where(masks, 3.0, -5.0) + random.normal(0, 1.5, masks.shape)
    return masks, expit(steepness * logits).astype(dtype)


@pytest.fixture
def n_with_gains(monkeypatch):
    """How many cells each call finds the gains of."""
    sizes, gains_of_average = [], _average_gains.gains_of_average

    def counted(parts, metric, weight):
        sizes.append(len(parts.scores))
        return gains_of_average(parts, metric, weight)

    monkeypatch.setattr(_average_gains, "gains_of_average", counted)
    return sizes


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("steepness", [1, 8])
@pytest.mark.parametrize(
    "options",
    [
        {"metric": "dice_samples"},
        {"metric": "mcc_samples", "sample_weight": np.linspace(0.1, 3, 12)},
        {"metric": "precision_samples", "constraints": "recall >= 0.7"},
        {"metric": "iou_samples", "constraints": "recall >= 0.9"},
    ],
)
def test_few_cells_of_masks_get_their_gains(options, steepness, dtype, n_with_gains, monkeypatch):
    masks, probabilities = make_masks(steepness, dtype)
    found = outcome(lambda: find_threshold(masks, probabilities, search="exhaustive", **options))
    assert max(n_with_gains, default=0) < 0.1 * masks.size
    monkeypatch.setattr(_average_gains, "_LONG_PART", np.inf)
    expected = outcome(lambda: find_threshold(masks, probabilities, search="exhaustive", **options))
    large_cases.assert_same_result(found, expected)


def test_the_best_mean_dice_is_that_of_brute_force():
    masks, probabilities = make_masks(1, np.float16)

    def mean_dice(threshold):
        flagged = probabilities >= threshold
        sizes = masks.sum(axis=1) + flagged.sum(axis=1)
        return np.mean(np.where(sizes > 0, 2 * (masks & flagged).sum(axis=1) / np.maximum(sizes, 1), 1.0))

    probabilities = probabilities.round(3)
    result = find_threshold(masks, probabilities, "dice_samples", search="exhaustive")
    assert mean_dice(result.threshold) == max(map(mean_dice, np.unique(probabilities)))


@pytest.mark.parametrize(
    "use",
    [
        lambda *arrays: find_threshold(*arrays, "dice_samples", search="smooth").threshold,
        lambda *arrays: find_threshold(*arrays, "dice_samples", search="gradient").threshold,
        lambda *arrays: find_threshold(*arrays, lambda tp, fp: np.where(tp > 9, tp - fp, 0), average="samples").value,
        lambda *arrays: threshold_curve(*arrays, "dice_samples")["dice_samples"],
    ],
)
def test_what_needs_every_gain_still_gets_them(use, monkeypatch):
    masks, probabilities = make_masks(1, np.float32)
    found = use(masks, probabilities)
    monkeypatch.setattr(_average_gains, "_LONG_PART", np.inf)
    np.testing.assert_allclose(found, use(masks, probabilities), rtol=1e-12)
