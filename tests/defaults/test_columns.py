"""Rows and columns are paired rightly, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import softmax
from sklearn import metrics as sk

from plugin_threshold import Metric, OnlineThreshold, assess_rule, assess_threshold, compare_models, find_threshold
from tests.defaults.cases import ESTIMATORS, FUNCTIONS, LABEL_S, LABEL_Y, LOGITS, S, X, Y

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
each_function = pytest.mark.parametrize("flags", FUNCTIONS.values(), ids=FUNCTIONS)
RANDOM = np.random.default_rng(0)
SPAM = np.where(Y, "spam", "ham")
OFFSETS = RANDOM.normal(0, 3, len(Y))
TWO_LOGITS = np.column_stack([OFFSETS, OFFSETS + LOGITS])
REGION = np.array(["North", "South"])[np.arange(len(Y)) % 2]


def shuffled(values):
    return pd.Series(values).sample(frac=1, random_state=0)


@each_function
def test_the_same_index_in_another_order(flags):
    with pytest.raises(ValueError, match=r"same index in another order.*sort_index.*to_numpy"):
        flags(pd.Series(Y), shuffled(S))
    assert np.array_equal(flags(pd.Series(Y), shuffled(S).sort_index()), flags(Y, S))
    assert np.array_equal(
        flags(shuffled(Y).to_numpy(), pd.Series(shuffled(S).to_numpy())), flags(shuffled(Y), shuffled(S))
    )


@pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)
def test_so_it_is_for_an_estimator(make):
    with pytest.raises(ValueError, match="same index in another order"):
        make().fit(pd.DataFrame(X), shuffled(Y))
    with pytest.raises(ValueError, match="same index in another order"):
        make().fit(pd.DataFrame(X), pd.Series(Y)).score(pd.DataFrame(X), shuffled(Y))


def test_so_it_is_for_any_two_inputs():
    rule = find_threshold(Y, S, segments=REGION).rule
    calls = [
        lambda: rule.predict(pd.Series(S), segments=shuffled(REGION)),
        lambda: find_threshold(pd.Series(Y, index=np.arange(len(Y)) + 5), pd.Series(S), sample_weight=shuffled(S)),
        lambda: compare_models(Y, {"a": pd.Series(S), "b": shuffled(S)}),
        lambda: Metric("f1")(pd.Series(Y), shuffled(S > 0.5)),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="same index in another order"):
            call()


@pytest.mark.parametrize("function", [find_threshold, assess_threshold])
@pytest.mark.parametrize("n_partitions", [1, 4])
def test_so_it_is_for_dask(function, n_partitions):
    dd = pytest.importorskip("dask.dataframe")
    labels = dd.from_pandas(pd.Series(Y), npartitions=n_partitions)
    with pytest.raises(ValueError, match="same index in another order"):
        function(labels, dd.from_pandas(shuffled(S), npartitions=n_partitions, sort=False))
    aligned = dd.from_pandas(shuffled(S).sort_index(), npartitions=n_partitions)
    assert function(labels, aligned).threshold == find_threshold(Y, S).threshold


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["is_cat", "is_dog"], ["p_dog", "p_cats"]),
        (["cat_true", "dog_true"], ["Dog score", "Kitten score"]),
        (["has cat", "has wild cat"], ["p_wild_cat", "p_cats"]),
    ],
)
def test_a_name_that_contradicts_its_place_in_a_label_matrix(labels, names):
    truth, scores = pd.DataFrame(LABEL_Y[:, :2], columns=labels), pd.DataFrame(LABEL_S[:, [1, 0]], columns=names)
    with pytest.raises(ValueError, match=f"only in part, and {names[0]!r} is named after {labels[1]!r}"):
        find_threshold(truth, scores)
    assert find_threshold(truth, scores[names[::-1]]).value == find_threshold(LABEL_Y[:, :2], LABEL_S[:, :2]).value


def test_a_name_that_contradicts_its_place_among_classes():
    codes = LABEL_S[:, :3].argmax(axis=1)
    labels = np.array(["bird", "cat", "dog"])[codes]
    scores = pd.DataFrame(LABEL_S[:, :3], columns=["p_bird", "p_cat", "p_dgo"])
    result = find_threshold(labels, scores, "accuracy")
    assert result.value == 1
    for call in (lambda frame: find_threshold(labels, frame, "accuracy"), result.predict):
        with pytest.raises(ValueError, match="'p_cat' is named after 'cat' but stands in the place of 'bird'"):
            call(scores[["p_cat", "p_bird", "p_dgo"]])


@pytest.mark.parametrize("names", [["marker", "age"], ["model_1", "model_2"], ["id", "p_spam"]])
def test_two_columns_that_are_not_the_classes(names):
    frame = pd.DataFrame(np.column_stack([S, 50 + 10 * OFFSETS]), columns=names)
    rule = find_threshold(SPAM, TWO_LOGITS).rule
    for call in (
        lambda: find_threshold(SPAM, frame),
        lambda: rule.predict(frame),
        lambda: OnlineThreshold().update(SPAM, frame),
    ):
        with pytest.raises(ValueError, match=r"not named after the classes.*Pass one column"):
            call()
    assert find_threshold(SPAM, frame[names[0]]).value == find_threshold(Y, S).value


@pytest.mark.parametrize(
    ("labels", "names"),
    [(SPAM, ["z_ham", "z_spam"]), (SPAM, ["logit_0", "logit_1"]), (SPAM, [0, 1]), (Y, ["NEGATIVE", "POSITIVE"])],
)
def test_two_columns_that_are(labels, names):
    assert find_threshold(labels, pd.DataFrame(TWO_LOGITS, columns=names)).value == find_threshold(Y, S).value
    assert find_threshold(labels, pd.DataFrame({"first": 1 - S, "second": S})).value == find_threshold(Y, S).value


@each_function
def test_a_column_named_for_the_negative_class(flags):
    with pytest.raises(ValueError, match=r"called 'p_ham'.*score of 'spam'"):
        flags(SPAM, pd.Series(1 - S, name="p_ham"))
    assert np.array_equal(flags(SPAM, pd.Series(S, name="p_spam")), flags(Y, S))


@pytest.mark.parametrize(
    ("classes", "wrong", "right"),
    [
        (
            ["ham", "spam"],
            ["p_ham", "Ham score", "p_not_spam", "P(ham)", "probHam"],
            ["ham_or_spam", "not_ham", "score", "graham"],
        ),
        (["not fraud", "fraud"], ["p_not_fraud"], ["p_fraud"]),
        (["show", "no show"], ["p_show"], ["p_no_show"]),
        ([0, 1], ["p0", "prob_class_0", "y_proba_0", "P(0)", "p_no"], ["p1", "fold_0_score", "neg_score", "y_pred"]),
        (["no", "yes"], ["no", "no_prob", "P(no)", "prob_negative"], ["yes", "p", "row_no_score"]),
        ([False, True], ["p_0", "p_false"], ["p_1"]),
    ],
)
def test_which_names_are_the_negative_class(classes, wrong, right):
    rule = find_threshold(np.array(classes)[1 * Y], S, pos_label=classes[1]).rule
    for name in wrong:
        with pytest.raises(ValueError, match="The scores are called"):
            rule.predict(pd.DataFrame({name: S}))
    for name in right:
        assert np.array_equal(rule.predict(pd.DataFrame({name: S})), rule.predict(S))


def test_such_a_column_serves_where_low_scores_mean_yes_and_as_the_name_of_a_model():
    assert find_threshold(SPAM, pd.Series(1 - S, name="p_ham"), direction="lower").value == find_threshold(Y, S).value
    assert compare_models(1 * Y, pd.DataFrame({"pred_0": S, "pred_1": OFFSETS})).best == "pred_0"


def test_one_column_for_a_rule_of_two_logits():
    result = find_threshold(Y, TWO_LOGITS)
    for call in (result.predict, lambda scores: assess_rule(result, Y, scores)):
        with pytest.raises(ValueError, match="Pass both columns"):
            call(TWO_LOGITS[:, 1])
    assert sk.f1_score(Y, result.predict(TWO_LOGITS)) == pytest.approx(find_threshold(Y, S).value)


def test_a_first_batch_without_weight_does_not_settle_the_positive_class():
    labels, scores = ["ham", "spam"] * 20, [0.2, 0.8] * 20
    online = OnlineThreshold().update(labels, scores, np.zeros(40))
    with pytest.raises(ValueError, match="unclear which class you look for"):
        online.update(labels, scores)


def test_two_logits_for_a_stream_of_one_column():
    with pytest.raises(ValueError, match="Start a new stream"):
        OnlineThreshold().update(Y, LOGITS).update(Y, TWO_LOGITS)


@pytest.mark.parametrize(
    ("tuned", "given"),
    [
        (["North", "South"], ["north", " SOUTH "]),
        (["2.0", "3.5"], [2.0, 3.5]),
        ([1, 2], ["1", "2.0"]),
        (["é", "e"], ["e\u0301", "E"]),
    ],
)
def test_segments_match_as_classes_do(tuned, given):
    which = np.arange(len(Y)) % 2
    scores = S + which
    rule = find_threshold(Y, scores, segments=np.array(tuned)[which]).rule
    expected = scores >= rule.threshold[[rule.segments.tolist().index(name) for name in tuned]][which]
    assert np.array_equal(rule.predict(scores, segments=np.array(given)[which]), expected)


def test_a_segment_as_it_is_spelt_comes_first():
    which = np.arange(len(Y)) % 2
    segments = np.array(["A", "a"])[which]
    result = find_threshold(Y, S + which, segments=segments)
    assert np.array_equal(result.predict(S + which, segments=segments), S + which >= result.threshold[which])


def test_rows_with_no_known_segment():
    rule = find_threshold(Y, S, segments=REGION).rule
    with pytest.raises(ValueError, match=r"No row has one of the rule's segments, 'North', 'South'.*shared_threshold"):
        rule.predict(S, segments=np.arange(len(Y)) % 2)
    with pytest.warns(UserWarning, match="never saw the segment 'West'"):
        decided = rule.predict(S, segments=["North", *["West"] * (len(S) - 1)])
    assert np.array_equal(decided[1:], S[1:] >= rule.shared_threshold)


@pytest.mark.parametrize("mark", [-100, 255, -1, 99])
@pytest.mark.parametrize("absent", [0, 2])
def test_the_mark_of_padding_is_no_class(mark, absent):
    random = np.random.default_rng(0)
    tags = random.choice(np.delete(np.arange(5), absent), 1000)
    logits = 4 * np.eye(5)[tags] + random.normal(size=(1000, 5))
    padded = np.where(random.random(1000) < 0.3, mark, tags)
    if (mark, absent) != (-1, 0):  # there the columns are those of the classes -1 to 4
        with pytest.raises(ValueError, match=f"ignore_label={mark}"):
            find_threshold(padded, logits, "accuracy")
    real = padded != mark
    result = find_threshold(padded, np.where(real[:, None], logits, np.nan), "accuracy", ignore_label=mark)
    assert result.value == sk.accuracy_score(tags[real], result.predict(logits[real])) > 0.97
    assert assess_rule(result, padded, logits, ignore_label=mark).estimate == pytest.approx(result.value)


@pytest.mark.parametrize(
    "flags", [FUNCTIONS[name] for name in ("find_threshold", "assess_rule", "compare_models", "threshold_curve")]
)
def test_padding_among_two_classes(flags):
    real = np.arange(len(Y)) % 3 > 0
    padded = np.where(real, Y, -100)
    with pytest.raises(ValueError, match="ignore_label=-100"):
        flags(padded, S)
    assert sk.f1_score(Y, flags(padded, S, ignore_label=-100)) > 0.65


def test_minus_one_can_be_a_class():
    mood = LABEL_S[:, :3].argmax(axis=1) - 1
    for scores in (LABEL_S[:, :3], softmax(RANDOM.normal([3, 0, 0], 1, (len(mood), 3)), axis=1)):
        assert find_threshold(mood, scores, "accuracy").rule.classes.tolist() == [-1, 0, 1]


@pytest.mark.parametrize(("labels", "names"), [([0, 1], ["p_yes", "rest"]), ([1, 2, 3], ["p2", "p1", "other"])])
def test_a_name_contradicts_its_place_however_it_is_spelt(labels, names):
    scores = softmax(LABEL_S[:, : len(labels)], axis=1)
    with pytest.raises(ValueError, match="stands in the place of"):
        find_threshold(np.array(labels)[scores.argmax(axis=1)], pd.DataFrame(scores, columns=names))


def test_the_same_index_of_another_type():
    hours = pd.date_range("2020", periods=len(Y), freq="h")
    for ours, theirs in ((hours.as_unit("us"), hours.as_unit("ns")), (np.arange(len(Y)), np.arange(len(Y)) * 1.0)):
        with pytest.raises(ValueError, match="same index in another order"):
            find_threshold(pd.Series(Y, ours), pd.Series(S, theirs).sample(frac=1, random_state=0))


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series, pa.array])
def test_padding_is_left_out_of_any_container(container):
    real = np.arange(len(Y)) % 3 > 0
    given = {"sample_weight": container(1 + S), "groups": range(len(Y)), "segments": container(REGION.tolist())}
    result = find_threshold(container(np.where(real, Y, -100)), container(S), ignore_label=-100, **given)
    assert result == find_threshold(1 * Y[real], S[real], sample_weight=1 + S[real], segments=REGION[real])


def test_padding_is_refused_where_it_cannot_be_left_out():
    real = np.arange(len(Y)) % 3 > 0
    padded = np.where(real, Y, -100)
    for call in (lambda: ESTIMATORS["thresholded"]().fit(X, padded), lambda: Metric("accuracy")(padded, 1 * Y)):
        with pytest.raises(ValueError, match=r"-100 looks like the mark.*drop those rows"):
            call()
    assert Metric("accuracy")(padded[real], 1 * Y[real]) == 1
