import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, logit
from sklearn.metrics import f1_score, make_scorer, precision_score, recall_score

from plugin_threshold import DecisionRule, Metric, OnlineThreshold, find_threshold, get_metric
from plugin_threshold.search import GradientSearch
from tests import oracle

y, eta = oracle.calibrated(20_000)
_random = np.random.default_rng(1)
ETA = expit(_random.normal([-3, -1.5, 0, -2], 1.5, (10_000, 4)))
Y = 1 * (_random.random(ETA.shape) < ETA)
SEARCHES = ("auto", "gradient")


def feed(online, labels, scores, size=500, weight=None):
    for first in range(0, labels.shape[0], size):
        rows = slice(first, first + size)
        online.update(labels[rows], scores[rows], None if weight is None else weight[rows])
    return online


def shortfall(online, labels, scores, metric, **options):
    best = find_threshold(labels, scores, metric, search="exhaustive", **options).value
    return best - get_metric(metric)(labels, online.predict(scores), sample_weight=options.get("sample_weight"))


@given(oracle.binary_cases(), st.sampled_from(["f1", "mcc", "h_mean", "error_rate"]), st.integers(1, 5))
def test_a_short_stream_equals_brute_force(case, name, size):
    labels, scores, weight = case
    flagged, _ = oracle.best_binary(name, labels, scores, weight)
    online = feed(OnlineThreshold(name), labels, scores, size, weight)
    assert (online.predict(scores) == flagged).all()
    assert ((scores >= online.threshold) == flagged).all()


@pytest.mark.filterwarnings("ignore:The optimum")
@given(
    oracle.multilabel_cases(),
    st.sampled_from([("micro", False), ("instance", False), ("macro", False), ("weighted", False), ("macro", True)]),
    st.integers(0, 1),
    st.booleans(),
)
def test_a_short_multilabel_stream_equals_the_batch_search(case, form, min_labels, as_sparse):
    labels, scores, weight = case
    if as_sparse:
        labels, scores = sparse.csr_array(labels), sparse.csr_array(np.where(scores > scores.min(), scores, 0))
    if as_sparse and scores.nnz == 0:
        return
    options = {"average": form[0], "per_label": form[1], "min_labels": min_labels}
    online = feed(OnlineThreshold(**options), labels, scores, 2, weight)
    expected = find_threshold(labels, scores, search="exhaustive", sample_weight=weight, **options).predict(scores)
    assert (online.predict(scores) != expected).sum() == 0


@pytest.mark.parametrize("metric", ["f1", "q_mean", "mcc"])
@pytest.mark.parametrize("scores", [eta, 1e9 * logit(eta) - 1e12, 1 - 1e-9 * (1 - eta), eta**40, (5 * eta).astype(int)])
def test_a_long_stream_ends_near_the_batch_optimum_on_any_scale(metric, scores):
    assert 0 <= shortfall(feed(OnlineThreshold(metric), y, scores), y, scores, metric) < 0.002


@pytest.mark.parametrize(
    ("metric", "per_label", "search"),
    [
        *((f"f1_{average}", "auto", "auto") for average in ("micro", "macro", "weighted", "samples")),
        ("f1_macro", False, "auto"),
        ("f1_micro", "auto", "gradient"),
        ("f1_macro", "auto", "gradient"),
    ],
)
def test_a_long_multilabel_stream_ends_near_the_batch_optimum(metric, per_label, search):
    weight = 1.0 + Y[:, 0] * (search == "auto")
    online = feed(OnlineThreshold(metric, per_label=per_label, search=search), Y, ETA, weight=weight)
    gap = shortfall(online, Y, ETA, metric, per_label=per_label, sample_weight=weight)
    assert -1e-12 <= gap < (0.002 if search == "auto" else 0.01)


def test_a_half_life_equals_weights_that_halve():
    weight = 0.5 ** (np.arange(3000)[::-1] / 400)
    online = feed(OnlineThreshold(half_life=400), y[:3000], eta[:3000], 70)
    assert online.threshold == find_threshold(y[:3000], eta[:3000], sample_weight=weight).threshold
    weight = 0.5 ** (np.arange(len(y))[::-1] / 3000)
    assert shortfall(feed(OnlineThreshold(half_life=3000), y, eta), y, eta, "f1", sample_weight=weight) < 0.002


@pytest.mark.parametrize(("search", "scale", "shift"), [("auto", 1e-3, -1.5), ("auto", 1, -5), ("gradient", 1, -5)])
def test_a_half_life_recovers_from_a_jump(search, scale, shift):
    later, scores = oracle.calibrated(20_000, seed=1, shift=shift)
    gaps = []
    for half_life in (2500, None):
        online = feed(OnlineThreshold("h_mean", search=search, half_life=half_life), y, eta)
        gaps.append(shortfall(feed(online, later, scale * scores), later, scale * scores, "h_mean"))
    assert gaps[0] < 0.02 < gaps[1]


def test_a_half_life_far_shorter_than_a_batch_keeps_the_last_rows():
    online = OnlineThreshold(half_life=1).update(np.r_[y, 0, 1, 0, 1], np.r_[eta, 5, 7, 5, 7])
    assert online.predict([5, 7]).tolist() == [0, 1]


@pytest.mark.parametrize("metric", ["f1", "jaccard", "h_mean", "q_mean", "mcc"])
def test_ocmo_matches_a_step_for_every_row(metric):
    threshold, counts = 0.5, np.full(4, 1e-3)
    for row, (label, score) in enumerate(zip(y[:5000], eta[:5000], strict=True), 1):
        counts[2 * (score < threshold) + 1 - label] += row
        raised = counts + 1e-5 * row * np.array([-threshold, threshold - 1, threshold, 1 - threshold])
        threshold += 0.1 / max(row / 2, 1) ** 0.5 * np.sign(oracle.value(metric, raised) - oracle.value(metric, counts))
    with warnings.catch_warnings(action="error"):
        online = feed(OnlineThreshold(metric, search="gradient"), y[:5000], eta[:5000])
        assert online.threshold == pytest.approx(threshold, abs=0.015)
        assert shortfall(feed(online, y[5000:], eta[5000:]), y, eta, metric) < 0.01


def test_ocmo_ignores_where_batches_end_and_takes_its_step_from_the_search():
    ends = [feed(OnlineThreshold(search="gradient"), y[:600], eta[:600], size).threshold for size in (1, 77, 600)]
    assert ends[0] == pytest.approx(ends[1]) == ends[2]
    timid = feed(OnlineThreshold(search=GradientSearch(step=1e-4)), y[:600], eta[:600])
    assert ends[0] < 0.4 < 0.49 < timid.threshold < 0.5


def test_ocmo_warns_once_of_uncalibrated_scores():
    with pytest.warns(UserWarning, match="not calibrated") as caught:
        feed(OnlineThreshold(search="gradient"), y, expit(logit(eta) + 1.5))
    assert len(caught) == 1


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(("labels", "scores", "metric"), [(y, eta, "f1"), (Y, ETA, "f1_macro")])
def test_a_pickle_carries_on_exactly_whenever_the_threshold_was_read(search, labels, scores, metric):
    original, unread = (
        feed(OnlineThreshold(metric, search=search, half_life=5000), labels[:4321], scores[:4321], 333) for _ in "ab"
    )
    before = original.rule
    assert pickle.dumps(original) == pickle.dumps(unread)
    twins = [original, unread, pickle.loads(pickle.dumps(original)), copy.deepcopy(original)]
    rules = [feed(twin, labels[4321:], scores[4321:]).rule for twin in twins]
    assert all(rule == rules[0] != before for rule in rules)


@pytest.mark.parametrize("search", SEARCHES)
def test_memory_stops_growing(search):
    online, sizes = OnlineThreshold(search=search), []
    for seed in range(30):
        sizes.append(len(pickle.dumps(online.update(*oracle.calibrated(10_000, seed)))))
    assert max(sizes[3:]) <= 1.1 * max(sizes[:3]) < 200_000


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("metric", ["f1", "h_mean", "mcc"])
def test_a_long_start_without_a_positive(search, metric):
    online = feed(OnlineThreshold(metric, search=search, half_life=3000), np.zeros(9000, dtype=int), eta[:9000] / 100)
    assert not online.predict(eta[:9000] / 100).any()
    assert shortfall(feed(online, y, eta), y, eta, metric) < 0.02


@pytest.mark.parametrize("names", [("ham", "spam"), (-1, 1), (1, 2), (0, 5), (False, True), (0.0, 1.0)])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("positive", [None, 0, 1])
def test_any_two_labels_may_arrive_one_at_a_time(names, first, positive):
    codes = np.r_[first, first, y[:25]]
    labels, scores = np.array(names)[codes], np.c_[1 - eta, eta][:27]
    pos_label = None if positive is None else names[positive]
    metric = "mcc" if positive is None else "f1"
    online = feed(OnlineThreshold(metric, pos_label=pos_label), labels, scores, 1)
    assert online.rule == find_threshold(labels, scores, metric, pos_label=pos_label).rule


def test_predicting_before_both_classes_have_arrived():
    assert OnlineThreshold().predict([0.4, 0.5]).tolist() == [0, 1]
    assert OnlineThreshold().update([1], [3.0]).predict([2.0, 3.0]).tolist() == [0, 1]
    assert OnlineThreshold(pos_label="fraud").update(["ok"], [3.0]).predict([3, 4]).tolist() == ["ok", "fraud"]
    assert OnlineThreshold(classes=["spam", "ham"]).predict([0.4, 0.5]).tolist() == ["ham", "spam"]
    online = OnlineThreshold().update(["ham"], [3.0])
    assert online.threshold > 3
    with pytest.raises(ValueError, match=r"Only the class 'ham'.*classes="):
        online.predict([3.0])
    with pytest.raises(ValueError, match="after earlier batches of 'ham'"):
        online.update(["egg", "spam"], [1, 2])


def test_labels_of_a_frame_are_matched_by_name():
    frames = [pd.DataFrame(table[:300], columns=list("abcd")) for table in (Y, ETA)]
    online = OnlineThreshold("f1_macro").update(*(frame[:100] for frame in frames))
    online.update(frames[0][100:][list("dcba")], frames[1][100:][list("badc")])
    assert online.rule == find_threshold(*frames, "f1_macro", search="exhaustive").rule


@pytest.mark.parametrize("metric", [f1_score, make_scorer(f1_score), "2 * tp / (ap + pp)", Metric("f1")])
def test_every_form_of_a_metric_gives_one_threshold_and_a_rule_to_save(metric, tmp_path):
    online = pickle.loads(pickle.dumps(feed(OnlineThreshold(metric), y[:900], eta[:900])))
    online.rule.save(tmp_path / "rule.json")
    assert DecisionRule.load(tmp_path / "rule.json").threshold == find_threshold(y[:900], eta[:900]).threshold


def test_the_caller_may_refill_its_arrays():
    online, labels, scores, weight = OnlineThreshold(), np.empty(50, dtype=bool), np.empty(50), np.empty(50)
    for rows in np.arange(500).reshape(10, 50):
        labels[:], scores[:], weight[:] = y[rows], eta[rows], 1 + rows % 7
        online.update(labels, scores, weight)
    assert online.threshold == find_threshold(y[:500], eta[:500], sample_weight=1 + np.arange(500) % 7).threshold


@pytest.mark.parametrize("search", SEARCHES)
def test_rows_of_weight_zero_are_no_rows(search):
    weight = 1.0 * (np.arange(300) % 3 > 0)
    with_zeros = feed(OnlineThreshold(search=search, half_life=50), y[:300], eta[:300], 1, weight)
    kept = np.flatnonzero(weight)
    assert with_zeros.threshold == feed(OnlineThreshold(search=search, half_life=50), y[kept], eta[kept], 1).threshold


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (([0, 1], [0.1, np.nan]), "NaN at row 1"),
        (([0, 2], [0.1, 0.2]), "holds 2 at row 1"),
        (([0, None], [0.1, 0.2]), "missing label"),
        (([0, 1], [0.1]), "same length"),
        (([], []), "no rows"),
        (([0, 1], [0.1, 0.2], [1, -1]), "negative at row 1"),
        (([0, 1], [0.1, np.inf], [0, 0]), "infinite at row 1"),
        (([[0, 1]], [[0.1, 0.2]]), "one label per row"),
    ],
)
def test_a_bad_batch_leaves_the_state_as_it_was(search, batch, message):
    online = feed(OnlineThreshold(search=search), y[:100], eta[:100])
    before = pickle.dumps(online)
    with pytest.raises(ValueError, match=message):
        online.update(*batch)
    assert pickle.dumps(online) == before


def test_a_bad_first_batch_does_not_settle_the_task():
    online = OnlineThreshold()
    with pytest.raises(ValueError, match="NaN"):
        online.update(["a", "b"], [0.1, np.nan])
    assert online.update(Y[:50], ETA[:50]).rule.kind == "multilabel"


@pytest.mark.parametrize(
    ("options", "batch", "message"),
    [
        ({"half_life": 0}, None, "half_life must be"),
        ({"half_life": np.nan}, None, "half_life must be"),
        ({"search": "smooth"}, None, "on a stream"),
        ({"search": "gradient", "constraints": "recall >= 0.9"}, None, "cannot honour constraints"),
        ({"search": "gradient"}, (y, logit(eta)), "needs probabilities"),
        ({"search": "gradient", "metric": "f1_samples"}, (Y, ETA), "instance average"),
        ({"per_label": True}, (Y, ETA), "macro or weighted"),
        ({"metric": lambda y_true, y_pred: (y_true == y_pred).mean()}, (y, eta), "needs the rows"),
        ({}, ([0, 1, 2], np.eye(3)), "Only binary"),
    ],
)
def test_what_a_stream_cannot_do_is_refused(options, batch, message):
    with pytest.raises(ValueError, match=message):
        OnlineThreshold(**options).update(*batch)


def test_options_cannot_change_mid_stream():
    online = OnlineThreshold().update(y[:50], eta[:50])
    online.half_life = 10
    assert repr(online) == "OnlineThreshold('f1', half_life=10)"
    with pytest.raises(ValueError, match="half_life was changed"):
        online.update(y[:50], eta[:50])


@pytest.mark.parametrize("bound", [0.5, 0.9, 1])
@pytest.mark.parametrize("order", [slice(None), np.argsort(np.abs(eta - 0.1))[::-1]], ids=["steady", "closing in"])
def test_constraints_hold_on_all_rows_of_a_long_stream(bound, order):
    options = {"constraints": [f"recall >= {bound}", "flag_rate <= 0.999"]}
    online = feed(OnlineThreshold("precision", **options), y[order], eta[order])
    assert online.feasible
    assert recall_score(y, online.predict(eta)) >= bound
    assert shortfall(online, y, eta, "precision", **options) < 0.005


@pytest.mark.parametrize(
    ("average", "per_label"),
    [("micro", False), ("samples", False), ("macro", False), ("weighted", False), ("macro", True)],
)
def test_multilabel_constraints_hold_on_the_average_or_on_each_label(average, per_label):
    options = {"constraints": "precision >= 0.45", "per_label": per_label}
    metric = f"recall_{average}"
    online = feed(OnlineThreshold(metric, **options), Y, ETA)
    reached = precision_score(Y, online.predict(ETA), average=None if per_label else average, zero_division=0)
    assert np.min(reached) >= 0.45
    assert shortfall(online, Y, ETA, metric, **options) < 0.015


def test_a_target_out_of_reach_warns_once_and_comes_as_near_as_it_can():
    online = OnlineThreshold("recall", constraints="precision >= 0.9").update([0, 1, 0, 0, 1], [9, 8, 7, 6, 5])
    assert not online.feasible
    with pytest.warns(UserWarning, match=r"highest precision reachable is 0\.5"):
        assert online.threshold == 7.5
    with warnings.catch_warnings(action="error"):
        assert online.update([0], [1]).threshold == 7.5
        assert online.update([1], [11]).threshold == 10
    assert online.feasible
    with pytest.warns(UserWarning, match="No threshold meets"):
        online.update([0], [12]).predict([3])


def test_an_unreachable_label_is_named_and_spares_the_others():
    online = OnlineThreshold("precision_macro", constraints="recall >= 1")
    online.update([[1, 0], [0, 0], [1, 0]], [[0.9, 0.1], [0.1, 0.2], [0.3, 0.3]])
    with pytest.warns(UserWarning, match="For label 1: .*recall is undefined"):
        assert online.threshold[0] == pytest.approx(0.2)
    assert not OnlineThreshold(constraints="recall >= 1").feasible
