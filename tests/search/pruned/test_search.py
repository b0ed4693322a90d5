import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugin_threshold import Metric, find_threshold
from plugin_threshold._counts.cells import Cells
from plugin_threshold._counts.confusion import Confusion
from plugin_threshold._counts.tally import Tally
from plugin_threshold._inputs.options import Options
from plugin_threshold._inputs.sample import Inputs
from plugin_threshold._tuning.read import read_for_tuning
from plugin_threshold.search import _exhaustive
from plugin_threshold.search._exhaustive import sweep_every_threshold
from plugin_threshold.search._problem import Problem
from plugin_threshold.search._pruned import passes
from plugin_threshold.search._pruned.search import Limits, find_pruned
from tests import oracle
from tests.search import large_cases
from tests.search.large_cases import make_case, outcome

pytestmark = pytest.mark.filterwarnings("ignore:The optimum of", "ignore:The scores run the wrong way")

# Limits this small make a few hundred cells take every turn that a billion would.
limits = st.builds(Limits, st.sampled_from([2, 8, 64]), st.sampled_from([0, 10, 100]), st.sampled_from([8, 200]))
thorough = settings(max_examples=4 * settings.default.max_examples)


def prepare(y, scores, metric, weight, **options):
    return read_for_tuning(Inputs(y, scores, weight), Options(metric, **options))


def problem_of(sample, plan):
    return plan.form.problem(sample, plan)


def assert_same_answer(problem, limits):
    expected, found = outcome(lambda: sweep_every_threshold(problem)), outcome(lambda: find_pruned(problem, limits))
    if isinstance(expected, str) or isinstance(found, str):
        assert found == expected
        return
    assert found.threshold == expected.threshold
    if expected.counts is not None:
        assert tuple(found.counts) == pytest.approx(tuple(expected.counts), rel=1e-12, abs=0)


@thorough
@given(
    case=large_cases.cases(st.integers(2, 600)) | oracle.binary_cases(),
    metric=large_cases.metrics,
    constraints=large_cases.constraints,
    average=st.sampled_from(["auto", "auto", "auto", "macro", "weighted", "micro"]),
    limits=limits,
)
def test_two_classes_get_the_answer_of_the_sweep(case, metric, constraints, average, limits):
    y, scores, weight = case
    prepared = outcome(lambda: prepare(y, scores, metric, weight, constraints=constraints, average=average))
    if not isinstance(prepared, str):
        assert_same_answer(problem_of(*prepared), limits)


@thorough
@given(
    case=large_cases.cases(st.tuples(st.integers(1, 80), st.integers(2, 7))),
    metric=large_cases.metrics,
    constraints=large_cases.constraints,
    average=st.sampled_from(["micro", "instance", "macro", "weighted"]),
    min_labels=st.sampled_from([0, 0, 1]),
    limits=limits,
)
def test_a_shared_cut_gets_the_answer_of_the_sweep(case, metric, constraints, average, min_labels, limits):
    Y, scores, weight = case
    options = {"constraints": constraints, "average": average, "min_labels": min_labels, "per_label": False}
    assert_same_answer(problem_of(*prepare(Y, scores, metric, weight, **options)), limits)


@given(
    case=large_cases.cases(st.integers(2, 300)),
    metric=large_cases.metrics,
    constraints=large_cases.constraints,
    only=st.sampled_from([None, False, True]),
    fixed=st.sampled_from([Confusion(), Confusion(2.0, 1.0, 30.0, 500.0)]),
    others=st.sampled_from([Confusion(), Confusion(40.0, 25.0, 10.0, 300.0)]),
    limits=limits,
)
def test_one_label_among_others_gets_the_answer_of_the_sweep(case, metric, constraints, only, fixed, others, limits):
    y, scores, weight = case
    objective = prepare(y, scores, metric, weight, constraints=constraints)[1].objective.for_one_label()
    truth = y if only is None else np.full_like(y, only)
    assert_same_answer(Problem(Cells(scores, truth, weight, fixed), objective, others), limits)


@given(case=large_cases.cases(st.integers(2, 300)), name=st.sampled_from(["f1", "recall", "gpr"]), limits=limits)
def test_a_metric_of_the_other_class_gets_the_answer_of_the_sweep(case, name, limits):
    y, scores, weight = case
    metric = Metric(name)
    metric.pos_label = False
    sample, plan = prepare(y, scores, metric, weight, pos_label=True)
    assert plan.metric.judges_other_class
    assert_same_answer(problem_of(sample, plan), limits)


@pytest.fixture
def sorted_sizes(monkeypatch):
    """How many cells each sort of the search takes."""
    sizes, tally = [], Tally.of
    monkeypatch.setattr(Tally, "of", lambda cells: sizes.append(len(cells.scores)) or tally(cells))
    return sizes


@pytest.mark.parametrize("kind", large_cases.SCORES)
def test_the_default_path_sorts_few_scores_and_matches_the_sweep(kind, sorted_sizes, monkeypatch):
    y, scores, weight = make_case(kind, 150_000, "amounts")
    options = [
        {"metric": "f1"},
        {"metric": "mcc", "sample_weight": weight},
        {"metric": "precision", "constraints": "recall >= 0.8"},
        {"metric": "min(recall, 0.5)"},
    ]
    found = [find_threshold(y, scores, direction="higher", **option) for option in options]
    assert sum(sorted_sizes) < 0.05 * len(options) * len(y)
    monkeypatch.setattr(_exhaustive, "CELLS_TO_PRUNE", np.inf)
    for result, option in zip(found, options, strict=True):
        expected = find_threshold(y, scores, direction="higher", **option)
        assert (result.threshold, result.value) == (expected.threshold, pytest.approx(expected.value))
        assert tuple(result.confusion) == pytest.approx(
            oracle.counts(y, scores >= result.threshold, weight if "sample_weight" in option else None)
        )


def test_a_function_that_branches_is_judged_at_every_cut():
    y, scores, _ = make_case("probabilities", 20_000)
    result = find_threshold(y, scores, lambda tp, pp: np.where(pp == 12_345, 1e6, tp - pp / 2))
    assert (result.confusion.pp, result.exact) == (12_345, True)


def test_a_formula_with_one_narrow_peak_is_not_pruned_away():
    y, scores, _ = make_case("probabilities", 100_000)
    assert find_threshold(y, scores, "f1 + max(0, 1 - abs(pp - 91234))").confusion.pp == 91_234


def test_a_formula_that_no_bound_fits_is_searched_in_batches(sorted_sizes):
    y, scores, _ = make_case("probabilities", 100_000)
    result = find_threshold(y, scores, "f1 + (tp * fp - fp * tp)")
    assert max(sorted_sizes) < 0.2 * len(y)
    assert result.threshold == find_threshold(y, scores, "f1").threshold


def test_small_chunks_do_not_change_the_threshold(monkeypatch):
    y, scores, weight = make_case("saturated", 100_000, "amounts")
    monkeypatch.setattr(passes, "CHUNK", 1500)
    expected = sweep_every_threshold(problem_of(*prepare(y, scores, "mcc", weight)))
    assert find_threshold(y, scores, "mcc", sample_weight=weight).threshold == expected.threshold
