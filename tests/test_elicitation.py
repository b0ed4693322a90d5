import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from sklearn.metrics import roc_curve

from plugin_threshold import elicit_metric, find_threshold
from plugin_threshold._counts.cells import Cells
from plugin_threshold._elicitation import hull_corners
from tests import oracle

_random = np.random.default_rng(0)
Y = 1 * (_random.random(3000) < 0.15)
SCORES = (_random.normal(size=3000) + 1.5 * Y).round(2)
EVERY_OUTCOME = [oracle.counts(Y, threshold <= SCORES) for threshold in np.unique(SCORES)]


def value(metric, counts):
    return oracle.value(metric, counts) or 0.0


def user(metric):
    return lambda a, b: value(metric, (a.tp, a.fp, a.fn, a.tn)) > value(metric, (b.tp, b.fp, b.fn, b.tn))


def regret(metric, found):
    best = max(value(metric, counts) for counts in EVERY_OUTCOME)
    return best - value(metric, oracle.counts(Y, found.rule.predict(SCORES)))


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 12), st.integers(1, 3)), min_size=2, max_size=60))
def test_the_corners_are_those_of_the_convex_hull(rows):
    y, scores, weight = np.array(rows).T
    y[:2] = 0, 1
    fpr, tpr, _ = roc_curve(y, scores, sample_weight=weight)
    points = np.c_[fpr * weight[y == 0].sum(), tpr * weight[y == 1].sum()].round()
    # A point far to the lower right hides the lower hull, and two more hide the corners that another one beats.
    fp, tp = points[-1]
    hull = ConvexHull(np.r_[points, [[fp + 1, -1], [0, -1], [fp + 1, tp]]])
    found = hull_corners(Cells(1.0 * scores, y == 1, 1.0 * weight))
    assert np.c_[found.fp, found.tp].tolist() == sorted(points[hull.vertices[hull.vertices < len(points)]].tolist())


@pytest.mark.parametrize("metric", ["f1", "f2", "f0.5", "jaccard", "accuracy", "mcc", "g_mean", "q_mean", "kappa"])
def test_it_finds_the_best_threshold_of_a_hidden_metric(metric):
    found = elicit_metric(Y, SCORES, user(metric))
    assert regret(metric, found) < 0.005
    assert found.converged
    assert 3 < found.n_questions < 20
    for again in (found.metric, str(found.metric)):
        assert find_threshold(Y, SCORES, again).threshold == found.rule.threshold
    assert tuple(found.confusion) == oracle.counts(Y, found.rule.predict(SCORES))


@pytest.mark.parametrize("wrong", range(7))
def test_it_survives_a_wrong_answer(wrong):
    asked = []

    def careless(a, b):
        asked.append(a)
        return user("f1")(a, b) != (len(asked) == wrong + 1)

    found = elicit_metric(Y, SCORES, careless)
    assert regret("f1", found) < 0.005
    assert found.n_questions == len(asked)


@pytest.mark.parametrize("hidden", [lambda c: 2 * c.tp / (c.pp + c.ap), lambda c: c.tp - c.fp])
def test_very_rare_positives(hidden):
    weight = np.where(Y, 1, 300)
    found = elicit_metric(Y, SCORES + Y, lambda a, b: hidden(a) > hidden(b), sample_weight=weight)
    best = find_threshold(
        Y, SCORES + Y, lambda tp, fp, fn, tn: hidden(type(found.confusion)(tp, fp, fn, tn)), sample_weight=weight
    )
    assert hidden(found.confusion) == pytest.approx(best.value, rel=0.02)


def test_the_extremes_are_in_reach():
    assert elicit_metric(Y, SCORES, lambda a, b: a.fp < b.fp).confusion.fp == 0
    assert elicit_metric(Y, SCORES, lambda a, b: a.fn < b.fn).confusion.fn == 0


def test_answers_that_contradict_each_other_are_pointed_out():
    random = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="contradict the others"):
        [elicit_metric(Y, SCORES, lambda a, b: random.random() < 0.5) for _ in range(5)]


def test_running_out_of_questions_is_said():
    with pytest.warns(UserWarning, match="do not settle"):
        found = elicit_metric(Y, SCORES, user("f1"), max_questions=2)
    assert (found.n_questions, found.converged) == (2, False)


def test_scores_that_separate_the_classes_need_no_question():
    found = elicit_metric(["no", "no", "yes"], [1, 2, 4], lambda a, b: pytest.fail("asked"))
    assert (found.n_questions, found.converged, found.rule.threshold) == (0, True, 3)


def test_labels_and_weights_are_read_as_elsewhere():
    weight, plain = 1 + np.arange(3000) % 3, elicit_metric(Y, SCORES, user("f2"))
    named = elicit_metric(np.where(Y, "a", "b"), SCORES, user("f2"), pos_label="a")
    assert named.confusion == find_threshold(np.where(Y, "a", "b"), SCORES, named.metric).confusion == plain.confusion
    weighted = elicit_metric(Y, SCORES, user("f2"), sample_weight=weight)
    assert weighted.confusion == elicit_metric(Y.repeat(weight), SCORES.repeat(weight), user("f2")).confusion


@pytest.mark.filterwarnings("ignore:.*do not settle")
def test_an_interruption_keeps_the_best_guess():
    answers = iter([True, False, True])

    def impatient(a, b):
        if (answer := next(answers, None)) is None:
            raise KeyboardInterrupt
        return answer

    with pytest.raises(KeyboardInterrupt) as caught:
        elicit_metric(Y, SCORES, impatient)
    answers = iter([True, False, True])
    formula = str(elicit_metric(Y, SCORES, impatient, max_questions=3).metric)
    assert caught.value.__notes__ == [f"After 3 answers, the best guess is metric={formula!r}."]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"y_true": np.arange(3000) % 3}, ValueError, "about two classes"),
        ({"y_true": np.zeros(3000)}, ValueError, "one class"),
        ({"y_score": np.where(Y, np.nan, SCORES)}, ValueError, "NaN"),
        ({"ask": lambda a, b: "no"}, TypeError, "must return True"),
        ({"ask": "f1"}, TypeError, "must be a function"),
        ({"max_questions": 0}, ValueError, "max_questions"),
    ],
)
def test_bad_input(changes, error, message):
    with pytest.raises(error, match=message):
        elicit_metric(**{"y_true": Y, "y_score": SCORES, "ask": user("f1")} | changes)
