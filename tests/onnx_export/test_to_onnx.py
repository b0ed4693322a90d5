import pickle
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from plugin_threshold import OnlineThresholdedClassifier, ThresholdedClassifier
from plugin_threshold.forms import Abstain, Segments
from plugin_threshold.onnx import to_onnx

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("skl2onnx")

_X, _CLASS = make_classification(900, 6, n_informative=4, n_classes=3, weights=[0.6, 0.25], random_state=0)
_LABELS = np.column_stack([_CLASS == 1, _X[:, 0] + _X[:, 1] > 1, _X[:, 2] > 0]).astype(int)
X, NEW, CLASS, LABELS = _X[:300], _X[300:], _CLASS[:300], _LABELS[:300]
Y = LABELS[:, 0]
WITH_CONSTANTS = np.column_stack([np.zeros(300, int), LABELS, np.ones(300, int)])


def forest(**options):
    return RandomForestClassifier(10, random_state=0, **options)


def fit(model, y, features=X, **options):
    return ThresholdedClassifier(model, **{"cv": 0.3, "search": "exhaustive", **options}).fit(features, y)


def run(exported, features):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    names = [given.name for given in session.get_inputs()]
    feed = {"X": features} if names == ["X"] else {name: features[name].to_numpy()[:, None] for name in names}
    return session.run(None, feed)


def assert_agrees(clf, rows=NEW, n_shown=3):
    """The export sees only a few rows, so its own check cannot be why the others agree."""
    expected = clf.predict(rows)
    labels = run(to_onnx(clf, rows[:n_shown]), rows)[0]
    assert labels.tolist() == expected.tolist()
    return expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("y", [Y, CLASS], ids=["binary", "multiclass"])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), "passthrough", LinearSVC()),
        SVC(),
        GaussianNB(),
        forest(min_samples_leaf=3),
        make_pipeline(StandardScaler(), GradientBoostingClassifier(n_estimators=5, random_state=0)),
    ],
    ids=lambda model: str(model)[:20],
)
def test_the_first_output_is_the_prediction(model, y, dtype):
    expected = assert_agrees(fit(model, y, X.astype(dtype)), NEW.astype(dtype))
    assert len(set(expected)) == len(set(y))


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
@pytest.mark.parametrize(
    ("classes", "pos_label"),
    [(["ok", "fraud"], "fraud"), (["été", "hiver"], "été"), ([-1, 1], 1), ([False, True], False), ([2.0, 4.0], 4.0)],
)
def test_labels_keep_their_type_and_either_may_be_positive(classes, pos_label, method):
    clf = fit(LogisticRegression(), np.array(classes)[Y], pos_label=pos_label, response_method=method)
    labels, scores = run(to_onnx(clf, X[:3]), NEW)
    assert labels.tolist() == clf.predict(NEW).tolist()
    assert type(labels.tolist()[0]) is type(pos_label)
    np.testing.assert_array_equal(labels == pos_label, scores >= clf.threshold_)


def test_multiclass_logits_with_text_labels():
    clf = fit(RidgeClassifier(), np.array(["c", "a", "b"])[CLASS], metric="balanced_accuracy")
    assert (assert_agrees(clf) != clf.estimator_.predict(NEW)).any()


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
@pytest.mark.parametrize(
    ("y", "options"),
    [(LABELS, {"metric": "f1_macro", "min_labels": 1}), (WITH_CONSTANTS, {"metric": "f1_micro", "min_labels": 2})],
    ids=["per label", "shared, with constant labels"],
)
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), LinearSVC()),
        OneVsRestClassifier(LogisticRegression()),
        MultiOutputClassifier(DecisionTreeClassifier(max_depth=3, random_state=0)),
        ClassifierChain(LogisticRegression(), order="random", random_state=1),
        forest(),
        KNeighborsClassifier(),
        RidgeClassifier(),
    ],
    ids=lambda model: str(model)[:20],
)
def test_multilabel(model, y, options):
    clf = fit(model, y, **options)
    topped_up = assert_agrees(clf, NEW[:200])
    clf.rule_.min_labels = 0
    assert (assert_agrees(clf, NEW[:200]) != topped_up).any()


@pytest.mark.parametrize("step", [-1, 0, 1], ids=["just below", "on", "just above"])
@pytest.mark.parametrize(
    "model",
    [
        forest(),
        ExtraTreesClassifier(7, random_state=0),
        KNeighborsClassifier(),
        BaggingClassifier(n_estimators=5, random_state=0),
    ],
    ids=lambda model: str(model)[:12],
)
def test_votes_that_fall_on_the_threshold(model, step):
    clf = fit(model, Y)
    scores = clf.predict_proba(NEW[:200])[:, 1]
    for vote in np.unique(scores)[:4]:
        clf.rule_.threshold = float(np.nextafter(vote, vote + step))
        assert_agrees(clf, NEW[:200], n_shown=1)


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), SVC(), HistGradientBoostingClassifier(max_iter=5), forest(min_samples_leaf=7)],
    ids=lambda model: str(model)[:12],
)
def test_any_score_that_equals_the_threshold_is_positive(model):
    clf = fit(model, Y)
    scores = getattr(clf.estimator_, clf.rule_.response_method)(NEW).reshape(len(NEW), -1)[:, -1]
    for row in range(10, 14):
        clf.rule_.threshold = float(scores[row])
        assert assert_agrees(clf)[row] == 1
        # One float higher, only a row that the export has seen is sure to fall on the right side.
        clf.rule_.threshold = float(np.nextafter(scores[row], np.inf))
        assert assert_agrees(clf, n_shown=len(NEW))[row] == 0


def test_neighbouring_float32_rows_on_either_side_of_a_linear_cut():
    clf = fit(LogisticRegression(), Y)
    flagged = clf.predict(NEW) == 1
    low, high = NEW[~flagged][:50].astype(np.float32), NEW[flagged][:50].astype(np.float32)
    for _ in range(40):
        middle = (low + high) / 2
        passes = clf.predict(middle)[:, None] == 1
        low, high = np.where(passes, low, middle), np.where(passes, middle, high)
    rows = np.vstack([low, high])
    assert np.abs(clf.predict_proba(rows)[:, 1] - clf.threshold_).max() < 1e-6
    assert_agrees(clf, rows)


def test_forest_scores_are_the_very_same_floats_with_missing_values_and_on_splits():
    holes = np.where(np.random.default_rng(0).random(_X.shape) < 0.1, np.nan, _X)
    # Whole numbers that training never saw lie exactly on the splits.
    train, new = 2 * holes[:300].round(), (2 * holes[300:]).round()
    clf = fit(make_pipeline(StandardScaler(), forest(min_samples_leaf=3)), CLASS, train)
    np.testing.assert_array_equal(run(to_onnx(clf, train[:9]), new)[1], clf.predict_proba(new))


def test_tied_classes_go_to_the_first():
    clf = fit(forest(), CLASS)
    clf.rule_.class_weights = np.ones(3)
    ordered = np.sort(clf.predict_proba(NEW))
    assert (ordered[:, -1] == ordered[:, -2]).any()
    assert_agrees(clf)


@pytest.mark.parametrize(
    "clf",
    [
        ThresholdedClassifier(FrozenEstimator(make_pipeline(StandardScaler(), forest()).fit(X, Y))),
        ThresholdedClassifier(GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2), cv=0.3),
        make_pipeline(StandardScaler(), ThresholdedClassifier(LogisticRegression(), cv=0.3)),
        GridSearchCV(ThresholdedClassifier(LogisticRegression(), cv=0.3), {"estimator__C": [0.1, 1]}, cv=2),
        OnlineThresholdedClassifier(SGDClassifier(random_state=0)),
    ],
    ids=["frozen", "around a search", "ending a pipeline", "inside a search", "online"],
)
def test_wrappers_inside_and_outside(clf):
    assert 0 < assert_agrees(clf.fit(X, Y)).mean() < 1


def test_a_sampler_is_left_out():
    pipeline, sampling = (pytest.importorskip(f"imblearn.{name}") for name in ("pipeline", "under_sampling"))
    assert_agrees(fit(pipeline.make_pipeline(sampling.RandomUnderSampler(random_state=0), LogisticRegression()), Y))


def test_a_frame_of_numbers_is_one_input_and_a_mixed_one_has_an_input_per_column():
    pd = pytest.importorskip("pandas")
    numbers = pd.DataFrame(_X[:, :3], columns=["a", "b c", "d"]).assign(n=_X[:, 3].round().astype(int).clip(-1, 1))
    clf = fit(LogisticRegression(), Y, numbers[:300])
    assert run(to_onnx(clf, numbers[:3]), numbers.to_numpy())[0].tolist() == clf.predict(numbers).tolist()

    mixed = numbers.assign(kind=np.where(_X[:, 4] > 0, "x", "y"), a=numbers["a"].where(_X[:, 5] < 2), unused=1.0)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["a", "b c"]),
        (OneHotEncoder(), ["kind"]),
        (OneHotEncoder(), ["n"]),
        ("passthrough", ["d"]),
    )
    for y in (Y, LABELS):
        assert_agrees(fit(make_pipeline(columns, LogisticRegression()), y, mixed[:300]), mixed[300:])


def test_text_and_sparse_features():
    words = np.array(["Free", "prize", "meeting", "lunch", "offer", "report"])
    texts = [" ".join(["the", *words[row > 0]]) for row in _X]
    clf = fit(make_pipeline(TfidfVectorizer(), LogisticRegression()), Y, texts[:300])
    assert run(to_onnx(clf, texts[:9]), np.array(texts, dtype=object))[0].tolist() == clf.predict(texts).tolist()

    counts = sparse.csr_matrix(np.maximum(_X, 0).round())
    clf = fit(MultinomialNB(), Y, counts[:300])
    assert run(to_onnx(clf, counts[:9]), counts.toarray())[0].tolist() == clf.predict(counts).tolist()


def test_refusals_name_the_cause():
    with pytest.raises(NotFittedError):
        to_onnx(ThresholdedClassifier(LogisticRegression()), X)
    with pytest.raises(TypeError, match="LogisticRegression has none"):
        to_onnx(LogisticRegression().fit(X, Y), X)
    with pytest.raises(ValueError, match="at least one row"):
        to_onnx(fit(LogisticRegression(), Y), X[:0])
    with pytest.raises(ValueError, match="FunctionTransformer cannot be exported"):
        to_onnx(fit(make_pipeline(FunctionTransformer(np.tanh), LogisticRegression()), Y), X)
    with pytest.raises(ValueError, match="chain_method"):
        to_onnx(fit(ClassifierChain(LogisticRegression(), chain_method="predict_proba"), LABELS), X)


def test_a_converter_that_gives_other_scores_is_refused():
    clf = fit(LinearDiscriminantAnalysis(), Y)
    honest = clf.estimator_.predict_proba
    clf.estimator_.predict_proba = lambda features: honest(features / 2)
    with pytest.raises(
        ValueError, match=r"Analysis does not reproduce its scores.* response_method='decision_function'"
    ):
        to_onnx(clf, X)
    assert_agrees(clf.set_params(response_method="decision_function").fit(X, Y))


def test_one_row_that_other_scores_decide_differently_is_refused():
    # The graph splits in float32, where these two values are the same.
    column = np.repeat([[0.0], [1.0], [1 + 1e-9], [2.0]], 50, axis=0)
    clf = fit(HistGradientBoostingClassifier(max_iter=20), (column[:, 0] > 1).astype(int), column)
    sample = np.r_[np.zeros((2000, 1)), [[1 + 1e-9]]]
    with pytest.raises(ValueError, match=r"decides 1 of 2001 rows .* other scores. Deploy the classifier as a pickle"):
        to_onnx(clf, sample)
    assert pickle.loads(pickle.dumps(clf)).predict(sample[-2:]).tolist() == [0, 1]


def test_rows_that_float32_cannot_tell_apart_are_reported():
    clf = fit(SVC(), Y)
    twins = X[0] + np.array([[0], [1e-11]])
    clf.rule_.threshold = float(clf.estimator_.decision_function(twins).mean())
    with pytest.raises(ValueError, match="decides 1 of 2 rows"):
        to_onnx(clf, twins)
    with pytest.warns(UserWarning, match="decides 1 of 1202 rows"):
        to_onnx(clf, np.vstack([twins, NEW, NEW]))


def test_without_a_runtime_nothing_is_exported_unchecked(monkeypatch):
    clf = fit(LinearDiscriminantAnalysis(), Y, response_method="decision_function")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "onnxruntime", None)
        with pytest.raises(ImportError, match=r"plugin_threshold\[onnx\]"):
            to_onnx(clf, X)
    assert_agrees(clf)


@pytest.mark.parametrize("is_undecided", [False, True], ids=["no undecided row", "only undecided rows"])
@pytest.mark.parametrize(
    ("y", "label"),
    [(Y, "review"), (Y == 1, "review"), (Y.astype(float), "review"), (np.array(["a", "b"])[Y], -1), (Y, 0.5)],
    ids=["integers", "booleans", "floats", "text", "numbers"],
)
def test_the_type_of_the_labels_does_not_depend_on_the_sample(y, label, is_undecided):
    goal = {"metric": "abstain_rate", "constraints": ["fnr <= 0.1", "fpr <= 0.1"], "pos_label": y[Y == 1][0]}
    clf = fit(LogisticRegression(), y, form=Abstain(label), **goal)
    expected = clf.predict(NEW)
    assert len(set(expected)) == 3
    sample = NEW[(expected == label) == is_undecided]
    assert run(to_onnx(clf, sample), NEW)[0].astype(str).tolist() == expected.astype(str).tolist()


def test_several_classes_with_a_text_label_need_no_undecided_row_in_the_sample():
    goal = {"metric": "precision_micro", "constraints": "abstain_rate <= 0.3"}
    clf = fit(LogisticRegression(), CLASS, form=Abstain("review"), **goal)
    expected = clf.predict(NEW)
    assert set(expected) == {0, 1, 2, "review"}
    assert run(to_onnx(clf, NEW[expected != "review"]), NEW)[0].tolist() == expected.astype(str).tolist()


@pytest.mark.filterwarnings("ignore:Tuning never saw")
def test_segments_are_matched_as_predict_matches_them():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": _X[:, 0], "town": np.resize(np.array(["Côte", "Le Puy", "2"], dtype=object), 900)})
    model = make_pipeline(make_column_transformer(("passthrough", ["a"])), LogisticRegression())
    clf = fit(model, _LABELS[:, 1], frame, form=Segments("town"))
    clf.rule_.threshold = np.array([0.05, 0.1, 0.2])
    clf.rule_.shared_threshold = 0.9
    spellings = ["lE  pUy", "Côte", "CÔTE", "côte ", "Cote", " le puy", "2.0", "other"]
    assert_agrees(clf, frame.assign(town=np.resize(np.array(spellings, dtype=object), 900)))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        GradientBoostingClassifier(n_estimators=5),
        KNeighborsClassifier(),
        MLPClassifier(4, max_iter=3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_graph_fails_on_a_value_that_predict_refuses(model, value):
    clf = fit(model, Y)
    exported = to_onnx(clf, X)
    rows = NEW[:5].copy()
    rows[2, 1] = value
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        clf.predict(rows)
    with pytest.raises(Exception, match="refuse_NaN_or_infinity"):
        run(exported, rows)


@pytest.mark.parametrize(
    "model", [HistGradientBoostingClassifier(max_iter=5), make_pipeline(SimpleImputer(), LogisticRegression())], ids=str
)
def test_the_graph_takes_the_missing_values_that_predict_takes(model):
    holes = NEW.copy()
    holes[3::2, 1] = np.nan
    assert_agrees(fit(model, Y), holes)


@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 2)])
def test_words_are_split_as_scikit_learn_splits_them(ngram_range):
    words = np.array(["Été", "a", "crème", "привет", "don't", "x_1"])
    texts = np.array([" ".join(["the", *words[row > 0]]) for row in _X], dtype=object)
    clf = fit(make_pipeline(TfidfVectorizer(ngram_range=ngram_range), LogisticRegression()), Y, texts[:300])
    scores = run(to_onnx(clf, ["the"]), texts)[1]
    np.testing.assert_allclose(scores, clf.predict_proba(texts)[:, 1], atol=1e-5)


@pytest.mark.parametrize(("n_classes", "pos_label"), [(2, 0), (2, 1), (3, None)])
def test_log_odds_are_exported_where_the_graph_has_them(n_classes, pos_label):
    features, labels = make_classification(300, n_informative=4, n_classes=n_classes, random_state=0)
    clf = ThresholdedClassifier(LogisticRegression(), response_method="log_odds", pos_label=pos_label)
    exported = to_onnx(clf.fit(features, labels), features).SerializeToString()
    decided = pytest.importorskip("onnxruntime").InferenceSession(exported).run(None, {"X": 30 * features})[0]
    np.testing.assert_array_equal(decided, clf.predict(30 * features))
    with pytest.raises(ValueError, match="would round the log odds away"):
        to_onnx(clf.set_params(estimator=GaussianNB()).fit(features, labels), features)
    exported = to_onnx(clf.set_params(response_method="predict_proba").fit(features, labels), features)
    session = pytest.importorskip("onnxruntime").InferenceSession(exported.SerializeToString())
    np.testing.assert_array_equal(session.run(None, {"X": features})[0], clf.predict(features))
