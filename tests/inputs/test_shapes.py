"""Masks, tokens and batches, against plain NumPy on the flattened data."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from plugin_threshold import (
    DecisionRule,
    OnlineThreshold,
    assess_rule,
    assess_threshold,
    compare_models,
    find_threshold,
    threshold_curve,
)
from plugin_threshold.metrics import Metric


def masks(seed, shape=(12, 5, 6)):
    random = np.random.default_rng(seed)
    p = random.beta(0.6, 2, shape).round(2).astype(np.float32)
    y = (random.random(shape) < p).astype(np.uint8)
    y[0] = 0
    return y, p


def tokens(seed, shape=(30, 7), n_classes=4):
    random = np.random.default_rng(seed)
    tags = random.choice(n_classes, shape, p=np.arange(n_classes, 0, -1) / sum(range(n_classes + 1)))
    logits = random.normal(size=(*shape, n_classes)) + 1.5 * np.eye(n_classes)[tags]
    return tags, logits


def dice(truth, flagged):
    size = truth.sum() + flagged.sum()
    return 2 * (truth & flagged).sum() / size if size else 1.0


def mean_dice(rows, threshold, weight=None):
    return np.average([dice(y == 1, s >= threshold) for y, s in rows], weights=weight)


def best_mean_dice(rows, weight=None):
    thresholds = [*np.unique(np.concatenate([s.ravel() for _, s in rows])), 2.0]
    return max(mean_dice(rows, threshold, weight) for threshold in thresholds)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", [(12, 5, 6), (9, 2, 3, 4), (10, 1, 4, 2)])
def test_mean_dice_is_the_best_of_all_thresholds(seed, shape):
    y, p = masks(seed, shape)
    weight = None if seed % 2 else np.random.default_rng(seed).integers(0, 4, len(y))
    result = find_threshold(y, p, "dice_samples", sample_weight=weight)
    rows = list(zip(y, p, strict=True))
    assert result.value == pytest.approx(best_mean_dice(rows, weight))
    assert result.value == pytest.approx(mean_dice(rows, result.threshold, weight))
    np.testing.assert_array_equal(result.predict(p), p >= result.threshold)


@pytest.mark.parametrize("metric", ["dice", "dice_micro", "iou", "mcc"])
def test_without_an_average_the_cells_are_pooled(metric):
    y, p = masks(0)
    flat = find_threshold(y.ravel(), p.ravel(), metric.removesuffix("_micro"))
    result = find_threshold(y, p, metric)
    assert (result.threshold, result.value, result.confusion) == (flat.threshold, flat.value, flat.confusion)


def test_a_target_takes_the_mean_over_rows_too():
    y, p = masks(1)
    options = {"metric": "f1_samples", "constraints": "recall >= 0.8"}
    matrix = find_threshold(y.reshape(len(y), -1), p.reshape(len(p), -1), **options)
    result = find_threshold(y, p, **options)
    assert (result.threshold, result.value) == pytest.approx((matrix.threshold, matrix.value))


@pytest.mark.parametrize("shape", [(3, 9, 2), (2, 2, 2), (7, 4), (1, 1, 3, 3), (0, 4, 4), (5,)])
def test_a_rule_for_masks_takes_any_size(shape, tmp_path):
    result = find_threshold(*masks(0), "dice_samples")
    result.rule.save(tmp_path / "rule.json")
    scores = np.random.default_rng(0).random(shape)
    for rule in (result.rule, DecisionRule.load(tmp_path / "rule.json"), pickle.loads(pickle.dumps(result.rule))):
        assert rule == result.rule
        np.testing.assert_array_equal(rule.predict(scores), (scores >= result.threshold).astype(int), strict=False)
        assert rule.predict(scores).shape == shape


@pytest.mark.parametrize("axis", [1, 2, -1])
def test_a_threshold_for_each_channel(axis):
    y, p = (np.moveaxis(each, 1, axis) for each in masks(2, (20, 3, 4, 5)))
    result = find_threshold(y, p, "dice_macro", label_axis=axis, search="exhaustive")
    for channel in range(3):
        alone = find_threshold(y.take(channel, axis).ravel(), p.take(channel, axis).ravel(), "dice")
        assert result.threshold[channel] == alone.threshold

    # Every axis of these has the length of the channels.
    other = np.random.default_rng(0).random((3, 3, 3, 3))
    expected = np.moveaxis(np.moveaxis(other, axis, -1) >= result.threshold, -1, axis)
    rule = DecisionRule.from_dict(json.loads(json.dumps(result.rule.to_dict())))
    np.testing.assert_array_equal(rule.predict(other), expected)
    assert assess_rule(rule, y, p).result.value == pytest.approx(result.value)


def test_the_mean_over_rows_takes_all_their_channels():
    y, p = masks(3, (10, 3, 4, 2))
    weight = np.arange(1, 11)
    result = find_threshold(y, p, "dice_samples", label_axis=1, sample_weight=weight)
    assert result.value == pytest.approx(best_mean_dice(list(zip(y, p, strict=True)), weight))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("axis", [1, 2])
def test_tokens_with_padding(n_classes, axis):
    tags, logits = tokens(0, n_classes=n_classes)
    is_padding = np.random.default_rng(1).random(tags.shape) < 0.3
    flat = find_threshold(tags[~is_padding], logits[~is_padding], "f1_macro")
    padded = np.where(is_padding[..., None], np.nan, logits)
    result = find_threshold(
        np.where(is_padding, -100, tags), np.moveaxis(padded, 2, axis), "f1_macro", ignore_label=-100
    )
    predicted = result.predict(np.moveaxis(logits, 2, axis))
    np.testing.assert_array_equal(predicted[~is_padding], flat.predict(logits[~is_padding]))
    assert result.value == pytest.approx(f1_score(tags[~is_padding], predicted[~is_padding], average="macro"))


def test_labels_may_keep_an_axis_of_one_entry():
    tags, logits = tokens(0)
    channels_first = np.moveaxis(logits, 2, 1)
    assert find_threshold(tags[:, None], channels_first).value == find_threshold(tags, logits).value
    y, p = masks(0)
    assert find_threshold(y, p[:, None], "dice_samples").value == find_threshold(y, p, "dice_samples").value


@pytest.mark.parametrize("junk", [np.nan, np.inf, -1e30])
@pytest.mark.parametrize("label_axis", [None, 1])
def test_ignored_cells_may_hold_any_score(junk, label_axis):
    y, p = masks(4)
    is_ignored = np.random.default_rng(0).random(y.shape) < 0.2
    is_ignored[1] = True
    options = {"ignore_label": 255, "label_axis": label_axis}
    result = find_threshold(np.where(is_ignored, 255, y), np.where(is_ignored, junk, p), "dice_samples", **options)
    rows = [(a[~out], b[~out]) for a, b, out in zip(y, p, is_ignored, strict=True) if not out.all()]
    assert result.value == pytest.approx(best_mean_dice(rows))


def test_unknown_cells_of_a_label_matrix_may_hold_any_score():
    y, p = (pd.DataFrame(each[:, 0, :3], columns=list("abc")).astype(float) for each in masks(0, (80, 1, 3)))
    y.loc[::3, "b"] = np.nan
    clean = find_threshold(y, p, "f1_macro", ignore_label=np.nan)
    result = find_threshold(y, p.mask(y.isna())[["b", "c", "a"]], "f1_macro", ignore_label=np.nan)
    np.testing.assert_allclose(result.threshold, clean.threshold, rtol=1e-6)


def test_batches_of_different_sizes():
    batches = [masks(seed, shape) for seed, shape in enumerate([(4, 5, 6), (7, 3, 3), (1, 8, 2)])]
    ys, ps = map(list, zip(*batches, strict=True))
    weights = [np.arange(1, len(y) + 1) for y in ys]
    rows = [pair for y, p in batches for pair in zip(y, p, strict=True)]
    result = find_threshold(ys, ps, "dice_samples", batches=True, sample_weight=weights)
    assert result.value == pytest.approx(best_mean_dice(rows, np.concatenate(weights)))
    with pytest.raises(ValueError, match="batches=True"):
        find_threshold(ys, ps, "dice_samples")


@pytest.mark.parametrize("row", [(), (3,)])
def test_batches_of_flat_rows(row):
    y, p = masks(0, (100, *row))
    joined = find_threshold(y, p, groups=np.arange(100) // 2)
    edges = [32, 64, 96]
    groups = np.split(np.arange(100) // 2, edges)
    assert find_threshold(np.split(y, edges), np.split(p, edges), batches=True, groups=groups).rule == joined.rule


def test_another_batch_shows_which_axis_has_the_classes():
    tags, logits = zip(tokens(0, (20, 4)), tokens(1, (9, 6)), strict=True)
    assert find_threshold(tags, logits, batches=True).rule.label_axis == -1
    with pytest.raises(ValueError, match="any of the axes 1, 2 could be that of the classes"):
        find_threshold(tags[0], logits[0])
    assert find_threshold(tags[0], logits[0], label_axis=-1).predict(logits[1]).shape == (9, 6)


@pytest.mark.parametrize(
    ("y_shape", "score_shape", "options", "cause"),
    [
        ((6, 4, 5), (6, 5, 4), {}, "do not fit"),
        ((6, 4, 5), (7, 4, 5), {}, "do not fit"),
        ((120,), (6, 4, 5), {}, "do not fit"),
        ((6, 4), (6, 4, 2), {"label_axis": 1}, "do not fit"),
        ((6, 4, 5), (6, 4, 5), {"metric": "dice_macro"}, "either labels or cells"),
        ((6, 4, 5), (6, 4, 5), {"per_label": True}, "either labels or cells"),
        ((6, 4, 5), (6, 4, 5), {"max_labels": 2}, "either labels or cells"),
        ((6, 4, 5), (6, 4, 5), {"label_axis": 0}, "other than the first"),
        ((6, 4, 5), (6, 4, 5), {"label_axis": -3}, "other than the first"),
        ((6, 4), (6, 4), {"label_axis": 2}, "other than the first"),
        ((6, 4, 5), (6, 4, 5), {"batches": True}, "must be a list"),
        ((6, 4, 5), (6, 4, 5), {"sample_weight": np.ones(4)}, "each of 6 rows"),
        ((6, 4, 5), (6, 4, 5), {"metric": "f1_samples", "form": "abstain"}, "for one threshold"),
        ((6, 4, 5), (6, 4, 5), {"metric": "f1_samples", "sample_weight": np.arange(120).reshape(6, 4, 5)}, "differs"),
        ((6, 4, 5), (6, 4, 5), {"metric": "f1_samples", "label_axis": 1, "per_label": True}, "for one threshold"),
    ],
)
def test_shapes_that_do_not_fit_name_the_cause(y_shape, score_shape, options, cause):
    random = np.random.default_rng(0)
    with pytest.raises(ValueError, match=cause):
        find_threshold(random.integers(2, size=y_shape), random.random(score_shape), **options)


def test_a_bad_score_is_named_by_the_users_row():
    y, p = masks(0)
    rule = find_threshold(y, p).rule
    p[7, 2, 3] = np.nan
    for call in (lambda: find_threshold(y, p), lambda: assess_rule(rule, y, p), lambda: rule.predict(p)):
        with pytest.raises(ValueError, match="NaN at row 7"):
            call()


def test_a_rule_for_flat_rows_refuses_an_axis_that_may_be_classes():
    assert DecisionRule(0.5).predict(np.ones((2, 3, 4))).shape == (2, 3, 4)
    with pytest.raises(ValueError, match="could be the two classes, or cells"):
        DecisionRule(0.5).predict(np.ones((2, 3, 2)))
    assert DecisionRule(0.5, label_axis=-1).predict(np.ones((2, 3, 2))).shape == (2, 3)
    assert DecisionRule([0.2, 0.4, 0.6]).predict(np.full((2, 5, 3), 0.5))[1, 4].tolist() == [1, 1, 0]
    with pytest.raises(ValueError, match="several axes"):
        DecisionRule([0.2, 0.4, 0.6]).predict(np.ones((2, 3, 3)))


def test_predict_takes_a_single_row():
    rule = DecisionRule([0.2, 0.4, 0.6], label_names=["a", "b", "c"])
    assert rule.predict([0.3, 0.3, 0.7]).tolist() == [1, 0, 1]
    assert rule.predict(pd.Series({"c": 0.3, "a": 0.3, "b": 0.7})).tolist() == [1, 1, 0]
    assert rule.predict({"c": 0.3, "a": 0.3, "b": 0.7}).tolist() == [1, 1, 0]
    assert DecisionRule(class_weights=[1, 3, 1], classes=["x", "y", "z"]).predict([0.5, 0.3, 0.2]) == "y"
    with pytest.raises(ValueError, match="a column for each of 3 labels"):
        rule.predict([0.3, 0.3])


def test_segments_go_by_the_row():
    y, p = masks(0, (20, 4, 4))
    scanner = np.tile(["old", "new"], 10)
    result = find_threshold(y, p, segments=scanner)
    flat = find_threshold(y.ravel(), p.ravel(), segments=scanner.repeat(16))
    np.testing.assert_array_equal(result.threshold, flat.threshold)
    expected = flat.predict(p.ravel(), segments=scanner.repeat(16))
    np.testing.assert_array_equal(result.predict(p, segments=scanner).ravel(), expected)


def test_rows_are_resampled_whole():
    y, p = masks(0, (60, 2, 3))
    once = assess_rule(0.3, y, p, "dice_samples")
    repeated = assess_rule(0.3, y.repeat(20, axis=2), p.repeat(20, axis=2), "dice_samples")
    assert repeated.interval == pytest.approx(once.interval)
    values = [dice(a == 1, b >= np.float64(0.3)) for a, b in zip(y, p, strict=True)]
    assert np.ptp(once.interval) == pytest.approx(4 * np.std(values) / np.sqrt(60), rel=0.2)
    assert "60 rows" in str(repeated)


def test_the_other_functions_take_masks():
    y, p = masks(5, (40, 4, 4))
    best = find_threshold(y, p, "dice_samples")
    assert threshold_curve(y, p, "dice_samples")["dice_samples"].max() == pytest.approx(best.value)
    assert assess_threshold(y, p, "dice_samples").result.rule == best.rule
    noise = np.random.default_rng(0).random(p.shape)
    assert compare_models(y, {"noise": noise, "real": p}, "dice_samples").best == "real"
    rule = find_threshold(None, noise, "flag_rate", constraints="flag_rate <= 0.25").rule
    assert rule.predict(noise).mean() == 0.25


@pytest.mark.parametrize(
    ("metric", "label_axis"), [("dice_samples", None), ("dice", None), ("dice_macro", 1), ("dice_samples", 1)]
)
@pytest.mark.parametrize("ignore_label", [None, np.nan])
def test_a_stream_of_masks_finds_the_same_threshold(metric, label_axis, ignore_label):
    batches = [masks(seed, (1 + seed % 4, 3, 4 + seed % 3, 5)) for seed in range(50)]
    if ignore_label is not None:
        batches = [(np.where(p == p.flat[0], np.nan, y), p) for y, p in batches]
        batches.append((np.full((1, 3, 2, 2), np.nan), np.ones((1, 3, 2, 2), np.float32)))
    options = {"label_axis": label_axis, "ignore_label": ignore_label}
    online = OnlineThreshold(metric, **options)
    for y, p in batches:
        online = pickle.loads(pickle.dumps(online.update(y, p)))
    whole = find_threshold(*zip(*batches, strict=True), metric, batches=True, search="exhaustive", **options)
    np.testing.assert_allclose(online.threshold, whole.threshold, rtol=1e-6)
    np.testing.assert_array_equal(online.predict(batches[0][1]), whole.predict(batches[0][1]))


def test_a_stream_forgets_by_rows_and_not_by_cells():
    y, p = masks(0, (40, 6, 6))
    online = OnlineThreshold("dice_samples", half_life=10)
    for start in range(0, 40, 3):
        online.update(y[start : start + 3], p[start : start + 3])
    faded = find_threshold(y, p, "dice_samples", sample_weight=0.5 ** (np.arange(40)[::-1] / 10))
    assert online.threshold == pytest.approx(faded.threshold)
    with pytest.raises(ValueError, match="have cells, but these have none"):
        online.update(y.ravel(), p.ravel())


def test_empty_masks_can_be_left_out():
    y, p = masks(0)
    p[0] = 0
    metric = Metric("dice", average="samples", zero_division=np.nan)
    assert find_threshold(y, p, metric).value == pytest.approx(best_mean_dice(list(zip(y[1:], p[1:], strict=True))))


@pytest.mark.parametrize("layout", ["pixels", "channels", "classes"])
def test_intervals_of_small_regions_are_near_those_of_resampled_images(layout):
    random = np.random.default_rng(0)
    y = np.zeros((100, 32, 32), int)
    y[:, :5, :5] = 1
    y[:, -4:, -4:] = 2
    one_hot = np.moveaxis(np.eye(3, dtype=bool)[y], -1, 1)
    logits = random.normal(size=one_hot.shape) + 5 * one_hot - 3
    if layout == "pixels":
        assessment = assess_rule(0.0, one_hot[:, 1], logits[:, 1], "dice")
    elif layout == "channels":
        assessment = assess_rule(0.0, one_hot[:, 1:], logits[:, 1:], "dice_macro", label_axis=1)
    else:
        assessment = assess_rule(DecisionRule(class_offsets=[0, 0, 0]), y, logits, "iou_macro")
    low, high = assessment.interval
    # An unseen image could still be all wrong, which among 100 costs a few hundredths.
    assert 0.01 < assessment.estimate - low < 0.06
    assert high - assessment.estimate < 0.02


def test_a_class_of_tokens_may_have_no_cell():
    tags, logits = tokens(0, n_classes=5)
    tags[tags == 3] = 0
    result = find_threshold(tags, logits, "accuracy")
    assert result.rule.classes.tolist() == [0, 1, 2, 3, 4]
    assert result.value == pytest.approx(np.mean(result.predict(logits) == tags))
    with pytest.raises(ValueError, match="number the classes as their columns"):
        find_threshold(np.array([*"abcde"])[tags], logits, "accuracy")


def test_batches_of_several_float_types_keep_the_widest():
    labels = [[0, 1], [0, 0, 1, 1]]
    scores = [np.array([0.1, 0.9], np.float16), np.array([0.5001, 0.5002, 0.5003, 0.5004])]
    assert find_threshold(labels, scores, batches=True).predict(scores[1]).tolist() == labels[1]
    online = OnlineThreshold().update(labels[1], scores[1]).update(labels[0], scores[0])
    assert online.predict(scores[1]).tolist() == labels[1]


@pytest.mark.parametrize("name", ["sample_weight", "segments"])
@pytest.mark.parametrize("shape", [(12, 6, 5), (3, 4), (12, 30)])
def test_a_column_of_another_shape_is_refused(name, shape):
    with pytest.raises(ValueError, match=rf"{name} must have an entry for each of 12 rows, or .* \(12, 5, 6\)"):
        find_threshold(*masks(0), **{name: np.ones(shape, int)})


def test_subgroups_are_of_whole_rows():
    with pytest.raises(ValueError, match="by has 360 entries for 12 rows"):
        assess_rule(0.5, *masks(0), by=np.arange(360) % 2)


def test_a_function_of_labels_judges_the_pooled_cells():
    def odd_ratio(y_true, y_pred):
        return np.sum(y_true * y_pred) / (np.sum(y_true) + 3 * np.sum(y_pred))

    y, p = masks(0)
    assert find_threshold(y, p, odd_ratio).value == pytest.approx(find_threshold(y.ravel(), p.ravel(), odd_ratio).value)
