import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugin_threshold._game.game import Games, Strategy
from plugin_threshold._game.loss import make_loss
from tests.game.brute_force import METRICS, brute_force_loss

pytestmark = pytest.mark.filterwarnings("ignore:The optimum of .* alone is trivial")


def solve(loss, potentials, labels):
    value, gradient, gap = loss(np.array(potentials, dtype=float)[:, None], np.array(labels, dtype=float)[:, None])
    return value[0], gradient[:, 0], gap[0]


def random_batch(n, seed):
    random = np.random.default_rng(seed)
    labels = 1 * (random.random(n) < 0.4)
    return (random.normal(size=n) + labels - 0.5) / n, labels


@st.composite
def batches(draw):
    """Small batches with ties, zeros, one class, and potentials past the point where they are clipped."""
    n = draw(st.integers(1, 5))
    potential = st.integers(-500, 500).map(lambda v: v / 1000) | st.sampled_from([0.0, 0.25, -1.0, 7.0, -7.0])
    return tuple(draw(st.lists(entry, min_size=n, max_size=n)) for entry in (potential, st.integers(0, 1)))


def assert_both_solvers_find(expected, batch, *arguments):
    value, _, gap = solve(make_loss(*arguments, solver="exact"), *batch)
    assert value == pytest.approx(expected, abs=1e-8)
    assert gap < 1e-8
    value, _, gap = solve(make_loss(*arguments), *batch)
    assert value - 1e-8 <= expected <= value + gap + 1e-8


@pytest.mark.parametrize("metric", METRICS)
@settings(max_examples=6)
@given(batch=batches())
def test_each_metric_with_its_default_special_cases(metric, batch):
    assert_both_solvers_find(brute_force_loss(*METRICS[metric], *batch), batch, metric)


@settings(max_examples=25)
@given(st.sampled_from(list(METRICS)), st.sampled_from(["none", "positive", "negative", "both"]), batches())
def test_chosen_special_cases(metric, special_cases, batch):
    expected = brute_force_loss(METRICS[metric][0], special_cases, *batch)
    assert_both_solvers_find(expected, batch, metric, None, special_cases)


@pytest.mark.parametrize(
    ("metric", "at_least"),
    [
        ("precision", {"recall": 0.8}),
        ("precision", {"recall": 1.0}),
        ("recall", {"precision": 0.9}),
        ("f1", {"mcc": 0.7}),
        ("precision", {"recall": 0.8, "specificity": 0.7}),
    ],
)
@settings(max_examples=8)
@given(batch=batches())
def test_constraints(metric, at_least, batch):
    constraints = [f"{name} >= {bound}" for name, bound in at_least.items()]
    assert_both_solvers_find(brute_force_loss(*METRICS[metric], *batch, at_least), batch, metric, constraints)


def test_a_constraint_changes_the_loss_and_may_be_an_upper_bound():
    batch = [0.3, -0.2, 0.1, -0.1, 0.2], [0, 1, 0, 1, 1]
    free, bounded, mirrored = (
        solve(make_loss("f1", constraint, solver="exact"), *batch)[0]
        for constraint in (None, "specificity >= 0.9", "fpr <= 0.1")
    )
    assert bounded > free + 0.01
    assert mirrored == pytest.approx(bounded)


@pytest.mark.parametrize(("metric", "at_least"), [("f1", {}), ("mcc", {}), ("precision", {"recall": 0.8})])
def test_the_gradient_is_the_slope_of_the_brute_force_loss(metric, at_least):
    potentials, labels = random_batch(5, seed=1)
    here = brute_force_loss(*METRICS[metric], potentials, labels, at_least)
    above, below = (
        np.array([brute_force_loss(*METRICS[metric], potentials + step, labels, at_least) for step in steps])
        for steps in (1e-5 * np.eye(5), -1e-5 * np.eye(5))
    )
    np.testing.assert_allclose(above - here, here - below, atol=1e-10, err_msg="The batch lies on a kink.")
    loss = make_loss(metric, [f"{name} >= {bound}" for name, bound in at_least.items()], solver="exact")
    np.testing.assert_allclose(solve(loss, potentials, labels)[1], (above - below) / 2e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("metric", "constraints"),
    [("f1", None), ("gpr", None), ("mcc", None), ("kappa", None), ("precision", "recall >= 0.8")],
)
def test_the_fast_solver_converges_to_the_exact_one(metric, constraints):
    batch = random_batch(16, seed=0)
    exact, exact_gradient, _ = solve(make_loss(metric, constraints, solver="exact"), *batch)
    for options, largest_gap, error in (({}, 0.04, 0.05), ({"tol": 1e-3, "max_iter": 5000}, 1e-3, 0.01)):
        value, gradient, gap = solve(make_loss(metric, constraints, **options), *batch)
        assert value - 1e-8 <= exact <= value + gap + 1e-8
        assert gap <= largest_gap
        assert np.abs(gradient - exact_gradient).mean() < error


def test_with_no_tolerance_the_gap_keeps_narrowing():
    gaps = [solve(make_loss("f1", tol=0, max_iter=turns), *random_batch(6, seed=0))[2] for turns in (10, 100, 1000)]
    assert gaps[0] > 2 * gaps[1] > 4 * gaps[2]
    assert gaps[2] < 1e-3


def test_accuracy_has_a_closed_form_at_any_size():
    n = 200
    outputs = np.random.default_rng(0).choice([-3, -1.5, -0.5, 0.2, 0.6, 2], n)
    _, marginals, gap = solve(make_loss("accuracy", tol=1e-3, max_iter=2000), outputs / n, np.zeros(n))
    assert gap <= 1e-3
    assert np.abs(marginals - np.select([outputs > 1, outputs < -1], [1, 0], 0.5)).mean() < 0.01


@pytest.mark.parametrize("solver", ["fast", "exact"])
@pytest.mark.parametrize("size", [10, 1e30])
def test_wide_margins_reach_the_floor(solver, size):
    labels = np.array([1, 0, 0, 1, 0, 0])
    value, gradient, gap = solve(make_loss("mcc", solver=solver), size * (2 * labels - 1), labels)
    assert value - 1e-8 <= -1 <= value + gap + 1e-8
    assert gap <= 0.01
    np.testing.assert_allclose(gradient, 0, atol=0.01)


@pytest.mark.parametrize(("n", "constraints"), [(8, None), (8, "recall >= 0.8"), (130, None)])
def test_columns_do_not_affect_each_other(n, constraints):
    columns = [random_batch(n, seed) for seed in range(5)]
    loss = make_loss("f1", constraints, max_iter=20)
    together = loss(*(np.column_stack(part).astype(float) for part in zip(*columns, strict=True)))
    for index, column in enumerate(columns):
        for found, alone in zip(together, solve(loss, *column), strict=True):
            np.testing.assert_allclose(found[..., index], alone, atol=1e-3)


@settings(max_examples=20)
@given(batches(), st.integers(0, 1000))
def test_any_strategies_give_valid_bounds(batch, seed):
    potentials, labels = (np.array([part], dtype=float) for part in batch)
    n, random = labels.size, np.random.default_rng(seed)
    loss = make_loss("f1", "recall >= 0.8")
    games = Games(loss.payoff.tables(n), potentials, labels, *loss._constraint_rows(labels))
    nonsense = [Strategy(random.random((1, n + 1)), random.normal(size=(1, n + 1, n))) for _ in range(2)]
    lower, upper, _ = games.certify(*nonsense, random.random((1, 1)))
    value = -brute_force_loss(*METRICS["f1"], *batch, {"recall": 0.8}) - np.dot(*batch)
    assert lower[0] - 1e-8 <= value <= upper[0] + 1e-8
