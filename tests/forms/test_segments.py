from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from plugin_threshold import DecisionRule, InfeasibleError, ThresholdedClassifier, assess_threshold, find_threshold
from plugin_threshold.forms import Segments
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore:The scores run the wrong way")

_random = np.random.default_rng(0)
SEGMENT = _random.choice(["north", "south", "east"], 1500)
Y = 1 * (_random.random(1500) < np.where(SEGMENT == "east", 0.15, 0.35))
SCORE = (_random.normal(size=1500) + 1.6 * Y + (SEGMENT == "south")).round(2)
ROWS = st.lists(
    st.tuples(st.integers(0, 1), st.integers(0, 4), st.integers(0, 2), st.integers(1, 3)), min_size=6, max_size=20
)


def each(metric, parts):
    values = [oracle.value(metric, part) for part in parts]
    return np.array([np.nan if value is None else value for value in values])


TESTS = {
    "gap(recall) <= 0.25": lambda parts: np.ptp(each("recall", parts)) <= 0.25 + 1e-13,
    "gap(fpr) < 0.5": lambda parts: np.ptp(each("fpr", parts)) < 0.5 - 1e-13,
    "gap(specificity) <= 0.2": lambda parts: np.ptp(each("specificity", parts)) <= 0.2 + 1e-13,
    "gap(precision) <= 0.2": lambda parts: np.ptp(each("precision", parts)) <= 0.2 + 1e-13,
    "ratio(flag_rate) >= 0.8": lambda parts: (
        each("flag_rate", parts).min() >= 0.8 * each("flag_rate", parts).max() - 1e-13 > 0
    ),
    "each(recall) >= 0.5": lambda parts: (each("recall", parts) >= 0.5).all(),
    "recall >= 0.7": lambda parts: oracle.value("recall", np.sum(parts, axis=0)) >= 0.7,
}


def utility(metric, average, parts):
    parts = parts if average == "macro" else [np.sum(parts, axis=0).tolist()]
    return np.mean(np.nan_to_num(each(metric, parts)))


@pytest.mark.parametrize("enumerates", [False, True])
@pytest.mark.parametrize(
    ("metric", "average"), [("f1", "auto"), ("accuracy", "auto"), ("kappa", "auto"), ("mcc", "auto"), ("f1", "macro")]
)
@given(ROWS, st.lists(st.sampled_from(list(TESTS)), unique=True, max_size=2))
def test_what_is_called_exact_equals_brute_force(monkeypatch, enumerates, metric, average, rows, constraints):
    monkeypatch.setattr("plugin_threshold.search._segments._MOST_TO_ENUMERATE", 10**5 * enumerates)
    y, scores, segments, weight = np.array(rows).T
    y[:6], segments[:6] = [0, 1] * 3, [0, 0, 1, 1, 2, 2]

    def parts_of(flagged):
        return [oracle.counts(y[segments == s], flagged[segments == s], weight[segments == s]) for s in range(3)]

    every = product(
        *(
            [oracle.counts(y[own], scores[own] >= t, weight[own]) for t in [*np.unique(scores[own]), 9]]
            for own in (segments == s for s in range(3))
        )
    )
    values = [utility(metric, average, parts) for parts in every if all(TESTS[text](parts) for text in constraints)]
    must_be_exact = enumerates or (
        metric != "mcc"
        and "recall >= 0.7" not in constraints
        and not ("gap(precision) <= 0.2" in constraints and len(constraints) > 1)
    )
    try:
        result = find_threshold(
            y, scores, metric, average=average, segments=segments, constraints=constraints, sample_weight=weight
        )
    except InfeasibleError:
        assert not (values and must_be_exact)
        return
    parts = parts_of(result.predict(scores, segments=segments))
    assert all(TESTS[text](parts) for text in constraints)
    assert result.value == pytest.approx(utility(metric, average, parts))
    assert result.exact or not must_be_exact
    if result.exact:
        assert result.value == pytest.approx(max(values))
    # Any other rule is at least as good as each threshold that all segments could share.
    for shared in (parts_of(scores >= t) for t in [*np.unique(scores), 9]):
        if all(TESTS[text](shared) for text in constraints):
            assert result.value >= utility(metric, average, shared) - 1e-9


@pytest.mark.parametrize(
    ("metric", "constraints"), [("mcc", []), ("precision", ["recall >= 0.7"]), ("g_mean", ["gap(recall) <= 0.25"])]
)
def test_the_other_searches_come_near_the_best(monkeypatch, metric, constraints):
    options = {"segments": SEGMENT, "constraints": constraints}
    ours = find_threshold(Y, SCORE.round(1), metric, **options)
    monkeypatch.setattr("plugin_threshold.search._segments._MOST_TO_ENUMERATE", 10**6)
    assert not ours.exact
    assert ours.value == pytest.approx(find_threshold(Y, SCORE.round(1), metric, **options).value, abs=0.003)


def test_a_macro_average_gives_each_segment_its_own_best():
    result = find_threshold(Y, SCORE, "mcc", average="macro", segments=SEGMENT)
    alone = [find_threshold(Y[name == SEGMENT], SCORE[name == SEGMENT], "mcc") for name in ("east", "north", "south")]
    assert result.rule.segments.tolist() == ["east", "north", "south"]
    assert result.threshold.tolist() == [each.threshold for each in alone]
    assert result.value == pytest.approx(np.mean([each.value for each in alone]))


def test_a_guarantee_holds_for_each_segment_on_its_own():
    options = {"metric": "specificity", "confidence": 0.95}
    result = find_threshold(Y, SCORE, segments=SEGMENT, constraints="each(recall) >= 0.8", **options)
    alone = (
        find_threshold(Y[name == SEGMENT], SCORE[name == SEGMENT], constraints="recall >= 0.8", **options)
        for name in result.rule.segments
    )
    assert result.threshold.tolist() == [each.threshold for each in alone]


def test_small_segments_borrow_from_the_rest():
    segments, scores = np.arange(1500) % 20, SCORE - (SEGMENT == "south")
    rules = [find_threshold(Y[:700], scores[:700], segments=segments[:700], search=s) for s in ("exhaustive", "auto")]
    exact, auto = (f1_score(Y[700:], rule.predict(scores[700:], segments=segments[700:])) for rule in rules)
    assert auto > exact + 0.01


def test_an_unseen_segment_takes_the_shared_threshold():
    rule, shared = find_threshold(Y, SCORE, segments=SEGMENT).rule, find_threshold(Y, SCORE)
    with pytest.warns(UserWarning, match="never saw the segment 'west'"):
        assert np.array_equal(
            rule.predict(SCORE, segments=[SEGMENT[0], *["west"] * 1499])[1:], shared.predict(SCORE)[1:]
        )
    by_hand = DecisionRule([0.7, 0.2], segments=["b", "a"])
    assert by_hand.predict([0.5, 0.5], segments=["a", "b"]).tolist() == [1, 0]
    with pytest.raises(ValueError, match="no threshold for 'c'"):
        by_hand.predict([0.5], segments=["c"])
    with pytest.raises(ValueError, match="pass the segment of each row"):
        rule.predict(SCORE)
    with pytest.raises(ValueError, match="has no segments"):
        shared.predict(SCORE, segments=SEGMENT)


def test_a_segment_with_only_low_negatives_does_not_get_a_low_threshold():
    result = find_threshold([0, 0, 1, 0, 0], [0.1, 0.4, 0.8, 0.01, 0.02], segments=list("aaabb"))
    assert result.threshold == pytest.approx([0.6, 0.6])


def test_the_assessment():
    targets = ["gap(recall) <= 0.6", "each(recall) >= 0.2", "flag_rate <= 0.6"]
    assessment = assess_threshold(Y, SCORE, segments=SEGMENT, constraints=targets, baseline_threshold=1)
    assert assessment.targets == dict.fromkeys(targets, "met")
    assert assessment.baseline == pytest.approx(f1_score(Y, SCORE >= 1))
    assert np.ptp(assessment.interval) == pytest.approx(np.ptp(assess_threshold(Y, SCORE).interval), rel=0.2)
    assert "for 'east'" in str(assessment)


FRAME = pd.DataFrame({"score": SCORE, "region": SEGMENT})
MODEL = make_pipeline(make_column_transformer(("passthrough", ["score"])), LogisticRegression())


@pytest.mark.parametrize("column", ["region", 1, lambda X: X["region"].str.upper()])
def test_the_estimator(column):
    clf = ThresholdedClassifier(MODEL, "accuracy", form=Segments(column), constraints="gap(recall) <= 0.01").fit(
        FRAME, Y
    )
    flagged = clf.predict(FRAME)
    assert np.ptp([recall_score(Y[name == SEGMENT], flagged[name == SEGMENT]) for name in set(SEGMENT)]) < 0.04
    assert np.array_equal(clf.decision_function(FRAME) > 0, flagged)
    assert clf.score(FRAME, Y) == pytest.approx(np.mean(flagged == Y))
    assert clf.assess(FRAME, Y).estimate == pytest.approx(clf.score(FRAME, Y))
    assert clf.assess().estimate == pytest.approx(clf.best_score_, abs=0.02)


def test_a_grid_search_finds_that_segments_help():
    search = GridSearchCV(ThresholdedClassifier(MODEL), {"form": ["auto", Segments("region")]}, cv=3).fit(FRAME, Y)
    assert search.best_index_ == 1


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (Segments("area"), "no column 'area'.*'score', 'region'"),
        ("segments", "Segments\\(column\\)"),
        (Segments(lambda X: [1]), "1 segments for 1500"),
    ],
)
def test_a_missing_column_is_named(form, message):
    with pytest.raises(ValueError, match=message):
        ThresholdedClassifier(MODEL, form=form).fit(FRAME, Y)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *(
            ({"constraints": text}, "put one metric in brackets")
            for text in (
                "gap(recall <= 0.1",
                "gap() <= 0.1",
                "gap(recall) >= 0.1",
                "gap(recall) + gap(fpr) <= 0.1",
                "2 * gap(recall) <= 0.1",
            )
        ),
        ({"constraints": "gap(recal) <= 0.1"}, "Did you mean 'recall'"),
        ({"constraints": "gap(recall) <= 0.1", "segments": None}, "compares segments, and there are none"),
        ({"constraints": "gap(recall) <= 0.1", "confidence": 0.9}, "not a binomial rate"),
        ({"constraints": "recall >= 0.5", "confidence": 0.9}, "each segment on its own"),
        ({"constraints": "each(precision) >= 1.5"}, "segment 'east'.*highest precision.*'north', 'south'"),
        ({"constraints": "gap(recall) <= 0.1", "segments": Y}, "no usable value in the segment 0"),
        ({"constraints": ["ratio(flag_rate) >= 0.99", "each(recall) >= 0.9", "fpr <= 0.1"]}, "nearest rule"),
        ({"segments": None, "form": "segments"}, "needs the segment of each row"),
        ({"segments": SEGMENT[1:]}, "1499 entries"),
        ({"segments": np.where(Y, None, SEGMENT)}, "missing"),
        ({"form": "abstain"}, "takes no segments"),
        ({"y_true": np.c_[Y, Y], "y_score": np.c_[SCORE, SCORE]}, "for binary labels"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ValueError, match=message):
        find_threshold(**{"y_true": Y, "y_score": SCORE, "segments": SEGMENT} | changes)


def test_a_threshold_for_each_segment_as_the_baseline():
    assessment = assess_threshold(Y, SCORE, segments=SEGMENT, baseline_threshold=[1, 0, 2])
    flagged = np.select([SEGMENT == "east", SEGMENT == "north"], [1, 0], 2) <= SCORE
    assert assessment.baseline == pytest.approx(f1_score(Y, flagged))


def test_short_labels_are_not_blamed_on_the_segments():
    with pytest.raises(ValueError, match="y_true has 3 rows but y_score has 4"):
        find_threshold([0, 1, 0], [1, 2, 5, 6], segments=["a", "a", "b", "b"])
