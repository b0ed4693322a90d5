"""What should make no difference makes none, on every entry point and for every average.

Each property tunes twice, on data that differ only in what should not matter, and compares the decisions.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from plugin_threshold import (
    CostWeightedClassifier,
    ExpectedGainClassifier,
    Metric,
    OnlineThreshold,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
    assess_threshold,
    find_threshold,
    point_estimate,
    threshold_curve,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N_ROWS = 80
TASKS = [
    *(("binary", average) for average in ("binary", "micro", "macro", "weighted")),
    *(("multilabel", average) for average in ("micro", "macro", "weighted", "instance")),
    *(("multiclass", average) for average in ("auto", "micro", "weighted")),
]
METRICS = [
    "f1",
    "mcc",
    "balanced_accuracy",
    "precision + recall",
    "3 * tp - fp",
    "-(fp + 2 * fn + 1e-3 * n) / (tp + fp)",
]


@dataclass(frozen=True)
class Case:
    y: Any
    scores: Any
    weight: Any
    metric: Any
    average: str
    pos_label: Any = None

    @property
    def options(self):
        return {"average": self.average, "pos_label": self.pos_label}

    def take(self, rows):
        return replace(self, y=self.y[rows], scores=self.scores[rows], weight=self.weight[rows])


def make_case(kind, average, seed):
    random = np.random.default_rng(seed)
    logits = random.normal(-0.5, 1.5, N_ROWS if kind == "binary" else (N_ROWS, 3))
    if kind == "multiclass":
        y, scores = (logits + random.gumbel(size=logits.shape)).argmax(axis=1), softmax(logits, axis=1)
    else:
        y, scores = 1 * (random.random(logits.shape) < expit(logits)), expit(logits).round(random.choice([2, 9]))
    weight = [np.ones(N_ROWS), 1.0 * random.integers(1, 4, N_ROWS), random.lognormal(size=N_ROWS)][random.integers(3)]
    return Case(y, scores, weight, METRICS[random.integers(len(METRICS))], average)


class Given(ClassifierMixin, BaseEstimator):
    """A model whose scores are its features."""

    def fit(self, X, y):
        self.classes_ = np.unique(y) if np.ndim(y) == 1 else np.arange(np.shape(y)[1])
        return self

    def decision_function(self, X):
        return plain(X)


def plain(values):
    return values.detach().numpy() if hasattr(values, "detach") else np.asarray(values)


def frozen(case):
    return FrozenEstimator(Given().fit(None, plain(case.y)))


def function(search):
    return lambda c: find_threshold(c.y, c.scores, c.metric, sample_weight=c.weight, search=search, **c.options)


def on_dask(c):
    da = pytest.importorskip("dask.array")
    with pytest.importorskip("dask").config.set(scheduler="sync"):
        return function("exhaustive")(replace(c, y=da.from_array(c.y, 50), scores=da.from_array(c.scores, 50)))


def estimator(c):
    return ThresholdedClassifier(frozen(c), c.metric, **c.options).fit(c.scores, c.y, c.weight)


def online_estimator(c):
    return OnlineThresholdedClassifier(frozen(c), c.metric, **c.options).partial_fit(c.scores, c.y, None, c.weight)


def gains(c):
    clf = ExpectedGainClassifier(frozen(c), {"tp": 3, "fp": -1}, constraints="recall >= 0.9", pos_label=c.pos_label)
    return clf.fit(c.scores, c.y, c.weight)


ENTRY_POINTS = {
    "exhaustive": function("exhaustive"),
    "auto": function("auto"),
    "gradient": function("gradient"),
    "dask": on_dask,
    "stream": lambda c: OnlineThreshold(c.metric, **c.options).update(c.y, c.scores, c.weight),
    "estimator": estimator,
    "online estimator": online_estimator,
    "gains": gains,
}
NO_CLASSES = {"dask", "stream", "online estimator"}


def everywhere(*, but=lambda entry, kind: False):
    """Run a property with a case and a way to tune, except where `but` exempts it."""
    pairs = [
        pytest.param(tune, kind, average, id=f"{entry}-{kind}-{average}")
        for entry, tune in ENTRY_POINTS.items()
        for kind, average in TASKS
        if not (kind == "multiclass" and entry in NO_CLASSES) and (entry != "gains" or average == "binary")
        if not but(entry, kind)
    ]

    def decorate(check):
        @pytest.mark.parametrize(("tune", "kind", "average"), pairs)
        @settings(max_examples=max(2, settings().max_examples // 20))
        @given(seed=st.integers(0, 2**32))
        def test(tune, kind, average, seed):
            check(tune, make_case(kind, average, seed))

        return test

    return decorate


def assert_same(tune, case, other):
    np.testing.assert_array_equal(tune(other).predict(case.scores), tune(case).predict(case.scores))


@everywhere()
def test_the_order_of_the_rows(tune, case):
    """A stream that forgets is exempt, as are folds and resamples, which are dealt by position."""
    assert_same(tune, case, case.take(np.random.default_rng(0).permutation(N_ROWS)))


# An estimator hands X to its model untouched, and Dask arrays have no names.
@everywhere(but=lambda entry, kind: entry in ("estimator", "online estimator", "gains", "dask"))
def test_the_order_of_named_columns(tune, case):
    scores = np.c_[1 - case.scores, case.scores] if case.scores.ndim == 1 else case.scores
    frame = pd.DataFrame(scores).add_prefix("p_")
    y = pd.DataFrame(case.y).add_prefix("is_") if case.y.ndim == 2 else case.y
    tuned = tune(replace(case, y=y, scores=frame.iloc[:, ::-1]))
    np.testing.assert_array_equal(
        tuned.predict(frame.iloc[:, np.roll(range(scores.shape[1]), 1)]), tune(case).predict(scores)
    )


@everywhere(but=lambda entry, kind: kind == "multilabel")  # A label matrix holds only 0 and 1.
def test_the_names_of_the_classes(tune, case):
    for names in (np.array(["ant", "bee", "cow"]), np.array([-7, 40, 41])):
        pos_label = names.tolist()[1] if case.y.max() == 1 else None
        renamed = tune(replace(case, y=names[case.y], pos_label=pos_label))
        np.testing.assert_array_equal(renamed.predict(case.scores), names[tune(case).predict(case.scores)])


@everywhere(but=lambda entry, kind: kind != "binary")  # Only two classes have a positive one.
def test_which_class_is_positive(tune, case):
    # A model's one score is the larger label's, while a function takes that of the positive class.
    sign = -1 if tune in (estimator, online_estimator, gains) else 1
    mirrored = tune(replace(case, y=1 - case.y, scores=sign * case.scores, pos_label=0))
    np.testing.assert_array_equal(mirrored.predict(sign * case.scores), 1 - tune(case).predict(case.scores))


@everywhere()
def test_the_scale_of_the_weights(tune, case):
    for scale in (2.0**-70, 1000):
        assert_same(tune, case, replace(case, weight=scale * case.weight))


@everywhere()
def test_repeating_a_row_or_weighting_it(tune, case):
    """Guarantees and intervals are exempt: a weight does not say that the rows it stands for are independent."""
    times = np.random.default_rng(0).integers(0, 4, N_ROWS)
    case = replace(case, weight=np.ones(N_ROWS))
    weighted, repeated = replace(case, weight=times), case.take(np.repeat(np.arange(N_ROWS), times))
    np.testing.assert_array_equal(tune(weighted).predict(case.scores), tune(repeated).predict(case.scores))


@everywhere(but=lambda entry, kind: entry == "gains")  # It takes no metric.
def test_shifting_or_negating_the_metric(tune, case):
    for metric in (
        f"{case.metric} - 1",
        f"100 + ({case.metric})",
        Metric(f"-({case.metric})", greater_is_better=False),
    ):
        assert_same(tune, case, replace(case, metric=metric))


def as_arrow(values):
    pa = pytest.importorskip("pyarrow")
    return pa.array(values) if values.ndim == 1 else pa.table({f"column_{i}": c for i, c in enumerate(values.T)})


def as_tensor(values):
    return pytest.importorskip("torch").tensor(values, requires_grad=values.dtype.kind == "f")


CONTAINERS = {
    "list": np.ndarray.tolist,
    "pandas": lambda values: pd.Series(values) if values.ndim == 1 else pd.DataFrame(values),
    "polars": lambda values: pl.Series(values) if values.ndim == 1 else pl.DataFrame(values),
    "arrow": as_arrow,
    "tensor": as_tensor,
}


@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("kind", ["binary", "multilabel", "multiclass"])
def test_the_container(kind, wrap):
    case = make_case(kind, "auto", 2)
    wrapped = replace(case, y=wrap(case.y), scores=wrap(case.scores), weight=wrap(case.weight))
    for entry, tune in ENTRY_POINTS.items():
        if (
            entry != "dask"
            and (kind == "binary" or entry != "gains")
            and (kind != "multiclass" or entry not in NO_CLASSES)
        ):
            np.testing.assert_array_equal(tune(wrapped).predict(wrapped.scores), tune(case).predict(case.scores))
    groups, decided = np.arange(N_ROWS) // 2, estimator(case).predict(case.scores)
    value = Metric("f1")(case.y, decided, sample_weight=case.weight)
    assert Metric("f1")(wrapped.y, wrap(decided), sample_weight=wrapped.weight) == value
    if kind == "binary":
        said = (assess_threshold(c.y, c.scores, groups=g) for c, g in ((case, groups), (wrapped, wrap(groups))))
        assert len(set(map(str, said))) == 1
        for make in (ThresholdedClassifier, CostWeightedClassifier):
            clf, X = make(LogisticRegression(), cv=2), case.scores[:, None]
            expected = clf.fit(X, case.y, case.weight, groups).score(X, case.y, case.weight)
            assert clf.fit(X, wrapped.y, wrapped.weight, wrap(groups)).score(X, wrapped.y, wrapped.weight) == expected
    if kind == "multilabel":
        np.testing.assert_array_equal(point_estimate(wrapped.y), point_estimate(case.y))


@everywhere()
def test_a_row_alone_or_in_a_batch(tune, case):
    """A budget is exempt, since it is shared out among the rows of one call."""
    tuned, scores = tune(case), np.concatenate([case.scores[:6], 50 * case.scores[:2]])
    for method in ("predict", "decision_function"):
        if hasattr(tuned, method):
            alone = [getattr(tuned, method)(scores[[row]])[0] for row in range(len(scores))]
            np.testing.assert_array_equal(alone, getattr(tuned, method)(scores))


@pytest.mark.parametrize(("kind", "average"), [task for task in TASKS if task[0] != "multiclass"])
def test_curves_and_assessments_follow_the_search(kind, average):
    """So the properties above hold for them too."""
    case = replace(make_case(kind, average, 1), metric="mcc - 1")
    options = {"sample_weight": case.weight, "average": average}
    result = find_threshold(case.y, case.scores, case.metric, per_label=False, **options)
    assert assess_threshold(case.y, case.scores, case.metric, per_label=False, **options).result == result
    moved = case.take(np.arange(N_ROWS)[::-1])
    curve = threshold_curve(moved.y, moved.scores, "mcc", average=average, sample_weight=1e-9 * moved.weight)
    assert curve["mcc"].max() - 1 == pytest.approx(result.value)


@given(seed=st.integers(0, 2**32))
@settings(max_examples=5)
def test_a_point_estimate(seed):
    random = np.random.default_rng(seed)
    draws, times = random.random((30, 8)) < random.random(8) ** 2, random.integers(1, 4, 30)
    expected = point_estimate(np.repeat(draws, times, axis=0))
    np.testing.assert_array_equal(point_estimate(draws[::-1], "f1 - 1", sample_weight=1e-20 * times[::-1]), expected)


@given(seed=st.integers(0, 2**32))
@settings(max_examples=3)
def test_costs(seed):
    """The weights also reach the model, so this needs one that ignores their scale, as a penalised one does not."""
    case = make_case("binary", "binary", seed)
    X, names = case.scores[:, None], np.array(["b", "a"])

    def decide(y, metric, weight, pos_label=None):
        folds = [(np.arange(40), np.arange(40, 80))]
        clf = CostWeightedClassifier(Prior(), metric, cv=folds, n_candidates=7, pos_label=pos_label)
        return clf.fit(X, y, weight).predict(X)

    expected = decide(case.y, "3 * tp - fp", case.weight)
    np.testing.assert_array_equal(decide(case.y, "3 * tp - fp", 2.0**-70 * case.weight), expected)
    np.testing.assert_array_equal(decide(names[case.y], "3 * tp - fp - 9", case.weight, "a"), names[expected])


class Prior(ClassifierMixin, BaseEstimator):
    """Cuts its one feature, a probability of the class that scores higher, where the weights balance."""

    def fit(self, X, y, sample_weight):
        self.classes_ = np.unique(y)
        self.order_ = self.classes_[np.argsort([X[y == label, 0].mean() for label in self.classes_])]
        low, high = (sample_weight[y == label].mean() for label in self.order_)
        self.cut_ = low / (low + high)
        return self

    def predict(self, X):
        return self.order_[1 * (X[:, 0] >= self.cut_)]
