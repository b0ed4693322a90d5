import copy
import pickle

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer, matthews_corrcoef, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from plugin_threshold import DecisionRule, Metric, ThresholdedClassifier, find_threshold
from tests.estimators.checks import sklearn_checks

X, y = make_classification(400, 6, weights=[0.85], flip_y=0.1, random_state=0)
WEIGHT = np.random.default_rng(0).integers(1, 4, len(y)).astype(float)
ROWS = np.arange(len(y))[:, None]
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)

MOVED = "predict follows the tuned threshold and not the largest probability; see test_margins_agree_with_predict"
EXPECTED_FAILURES = {"check_classifiers_train": MOVED}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("estimator", "check"), sklearn_checks(ThresholdedClassifier(LogisticRegression()), EXPECTED_FAILURES)
)
def test_sklearn_contract(estimator, check):
    check(estimator)


class Spy(ClassifierMixin, BaseEstimator):
    """Takes row numbers as X, and logs which it trained on and then scored first, which are those held out."""

    log = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None, **params):
        self.classes_, self.rows_, self.weight_, self.params_ = np.unique(y), X[:, 0], sample_weight, params
        return self

    def decision_function(self, X):
        is_final = np.array_equal(X[:, 0], self.rows_)
        if not is_final and self not in dict(self.log):
            self.log.append((self, X[:, 0]))
        return y[X[:, 0]] + 2 * np.sin(X[:, 0])


@pytest.fixture
def log():
    Spy.log.clear()
    return Spy.log


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_pools_held_out_scores_and_refits(n_jobs):
    clf = ThresholdedClassifier(LogisticRegression(), f1_score, search="exhaustive", n_jobs=n_jobs).fit(X, y)
    expected = find_threshold(y, cross_val_predict(LogisticRegression(), X, y, cv=FOLDS, method="predict_proba"))
    assert (clf.threshold_, clf.best_score_) == pytest.approx((expected.threshold, expected.value))
    assert clf.predict_proba(X) == pytest.approx(LogisticRegression().fit(X, y).predict_proba(X))
    assert clf.score(X, y) == pytest.approx(f1_score(y, clf.predict(X)))
    assert clf.rule_.response_method == "predict_proba"


def test_a_single_split_keeps_the_model_that_was_tuned(log):
    clf = ThresholdedClassifier(Spy(), cv=0.3).fit(ROWS, y)
    [(model, held_out)] = log
    assert clf.estimator_ is model
    assert (len(held_out), y[held_out].mean()) == (120, pytest.approx(y.mean(), abs=0.01))
    assert len(ThresholdedClassifier(Spy(), cv=0.3, refit=True).fit(ROWS, y).estimator_.rows_) == 400


def test_weights_equal_repeats_when_frozen():
    model = LogisticRegression().fit(X, y)
    coefficients, repeats = model.coef_.copy(), WEIGHT.astype(int)
    clf = ThresholdedClassifier(FrozenEstimator(model), search="exhaustive")
    repeated = clone(clf).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert clf.fit(X, y, sample_weight=WEIGHT).threshold_ == pytest.approx(repeated.threshold_)
    assert clf.threshold_ == find_threshold(y, model.predict_proba(X), sample_weight=WEIGHT).threshold
    np.testing.assert_array_equal(model.coef_, coefficients)


@pytest.mark.parametrize("model", [GaussianNB(), LinearSVC(), KNeighborsClassifier(), LogisticRegression()], ids=repr)
@pytest.mark.parametrize("pos_label", [0, 1])
def test_margins_agree_with_predict(model, pos_label):
    clf = ThresholdedClassifier(model, pos_label=pos_label).fit(X, y)
    far = np.r_[X, 4 * X]
    margin = clf.decision_function(far)
    own = clf.predict_proba(far)[:, 1] if hasattr(clf, "predict_proba") else clf.estimator_.decision_function(far)
    np.testing.assert_array_equal(margin > 0, clf.predict(far) == 1)
    assert np.isfinite(margin).all()
    assert roc_auc_score(np.r_[y, y], margin) == pytest.approx(roc_auc_score(np.r_[y, y], own), abs=1e-9)
    assert clf.score(X, y) == pytest.approx(f1_score(y, clf.predict(X), pos_label=pos_label))
    assert (clf.predict(X) == y).mean() > 0.8


def test_the_margin_is_positive_at_the_cut():
    clf = ThresholdedClassifier(FrozenEstimator(GaussianNB().fit([[0], [1], [0], [1]], [0, 0, 1, 1])))
    clf.fit(np.zeros((4, 1)), [1, 1, 1, 0])
    assert clf.threshold_ == clf.predict_proba([[0]])[0, 1]
    assert clf.decision_function([[0]]) > 0


def test_a_loss_is_negated_for_ranking():
    clf = ThresholdedClassifier(LogisticRegression(), Metric("fp + 5 * fn", greater_is_better=False)).fit(X, y)
    assert clf.best_score_ == -clf.result_.value < 0
    assert clf.score(X, y) == -((clf.predict(X) > y).sum() + 5 * (clf.predict(X) < y).sum())


def test_grid_search_ranks_by_the_tuned_metric():
    clf = make_pipeline(StandardScaler(), ThresholdedClassifier(LogisticRegression(), "mcc", cv=2))
    grid = {
        "thresholdedclassifier__search": ["exhaustive", "gradient"],
        "thresholdedclassifier__estimator__C": [0.01, 1],
    }
    ours = GridSearchCV(clf, grid, cv=2, error_score="raise").fit(X, y)
    named = GridSearchCV(clf, grid, cv=2, scoring=make_scorer(matthews_corrcoef)).fit(X, y)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(named.cv_results_["mean_test_score"])


def test_a_lambda_metric_is_copied_searched_and_saved(tmp_path):
    clf = ThresholdedClassifier(LogisticRegression(), cv=2)
    grid = {"metric": [lambda tp, fp, fn: tp / (tp + fp + fn), Metric("tp / n - fp")]}
    best = GridSearchCV(clf, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y).best_estimator_
    np.testing.assert_array_equal(copy.deepcopy(best).predict(X), best.predict(X))
    best.rule_.save(tmp_path / "rule.json")
    np.testing.assert_array_equal(
        DecisionRule.load(tmp_path / "rule.json").predict(best.predict_proba(X)), best.predict(X)
    )
    with pytest.raises((pickle.PicklingError, AttributeError)):
        pickle.dumps(best)


class TestFolds:
    def test_time_series_never_sees_the_future(self, log):
        ThresholdedClassifier(Spy(), cv=TimeSeriesSplit(4)).fit(ROWS, y)
        assert [model.rows_.max() < held_out.min() for model, held_out in log] == [True] * 2

    @pytest.mark.parametrize("cv", [GroupKFold(3), 4, 0.3, None])
    def test_groups_stay_on_one_side(self, log, cv):
        groups = np.arange(len(y)) % 23
        ThresholdedClassifier(Spy(), cv=cv).fit(ROWS, y, groups=groups)
        assert log
        assert not any(set(groups[model.rows_]) & set(groups[held_out]) for model, held_out in log)

    def test_a_row_held_out_several_times_counts_once_in_a_total(self):
        clf = ThresholdedClassifier(Spy(), "recall", constraints="fp <= 10")
        once, thrice = (clone(clf).set_params(cv=list(FOLDS.split(X, y)) * n).fit(ROWS, y) for n in (1, 3))
        assert tuple(thrice.result_.confusion) == pytest.approx(tuple(once.result_.confusion))

    def test_leave_one_out(self):
        assert ThresholdedClassifier(Spy(), cv=LeaveOneOut()).fit(ROWS[:40], y[:40]).result_.confusion.n == 40

    @pytest.mark.filterwarnings("error::UserWarning")
    @pytest.mark.parametrize(("cv", "held_out"), [(5, 3), (0.2, 1)])
    def test_three_positives(self, cv, held_out):
        rows = np.r_[np.flatnonzero(y)[:3], np.flatnonzero(y == 0)[:40]]
        clf = ThresholdedClassifier(LogisticRegression(), cv=cv).fit(X[rows], y[rows])
        assert clf.result_.confusion.ap == held_out

    def test_a_fold_with_one_class_to_learn_from_is_left_out(self):
        order = np.r_[np.flatnonzero(y == 0)[:100], np.flatnonzero(y), np.flatnonzero(y == 0)[100:]]
        order[100:] = np.random.default_rng(0).permutation(order[100:])
        clf = ThresholdedClassifier(LogisticRegression(), cv=TimeSeriesSplit(4)).fit(X[order], y[order])
        assert clf.result_.confusion.n == 160
        first_two = list(TimeSeriesSplit(4).split(X))[:2]
        assert clone(clf).set_params(cv=first_two).fit(X[order], y[order]).result_.confusion.n == 80

    def test_index_pairs_and_progress(self, capsys):
        ThresholdedClassifier(LogisticRegression(), cv=list(FOLDS.split(X, y)), verbose=1).fit(X, y)
        assert "Done   6 " in "".join(capsys.readouterr())


class TestModels:
    @pytest.mark.parametrize(
        "model",
        [
            StackingClassifier([("a", GaussianNB()), ("b", LinearSVC())], cv=2),
            GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2),
            make_pipeline(StandardScaler(), LinearSVC()),
            RandomForestClassifier(10, random_state=0),
        ],
        ids=lambda model: type(model).__name__,
    )
    @pytest.mark.filterwarnings("error::UserWarning")
    def test_with_weights(self, model):
        clf = ThresholdedClassifier(model, cv=3).fit(X, y, sample_weight=WEIGHT)
        assert clf.result_.confusion.n == WEIGHT.sum()
        assert pickle.loads(pickle.dumps(clf)).score(X, y) > 0.5

    def test_text(self):
        texts, labels = ["win cash now", "see you soon", "cash prize", "lunch soon"] * 5, ["spam", "ham"] * 10
        clf = ThresholdedClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression())).fit(texts, labels)
        assert clf.predict(["cash now", "soon"]).tolist() == ["spam", "ham"]

    @pytest.mark.parametrize("container", ["pandas", "polars", "coo", "list"])
    def test_containers(self, container):
        names = list("abcdef")
        if container in ("coo", "list"):
            table, labels = (sparse.coo_matrix(X) if container == "coo" else X.tolist()), y.tolist()
        else:
            frames = pytest.importorskip(container)
            table, labels = frames.DataFrame(dict(zip(names, X.T, strict=True))), frames.Series(y)
        clf = ThresholdedClassifier(LogisticRegression()).fit(table, labels)
        np.testing.assert_array_equal(clf.predict(table), clone(clf).fit(X, y).predict(X))
        # Older scikit-learn does not read the names of newer polars frames.
        expected = names if container == "pandas" else getattr(clf.estimator_, "feature_names_in_", [])
        assert list(getattr(clf, "feature_names_in_", [])) == list(expected)

    def test_a_precomputed_kernel(self):
        clf = ThresholdedClassifier(SVC(kernel="precomputed")).fit(X @ X.T, y)
        assert clf.threshold_ == pytest.approx(
            ThresholdedClassifier(SVC(kernel="linear")).fit(X, y).threshold_, abs=0.01
        )

    def test_xgboost_with_eval_set(self):
        model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=30, early_stopping_rounds=2, n_jobs=1)
        clf = ThresholdedClassifier(model, cv=2).fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], verbose=False)
        assert clf.estimator_.best_iteration < 29

    def test_a_sampler_never_touches_the_tuning_rows(self):
        pipeline = pytest.importorskip("imblearn.pipeline")
        sampler = pytest.importorskip("imblearn.over_sampling").RandomOverSampler(random_state=0)
        counts = (
            ThresholdedClassifier(pipeline.make_pipeline(sampler, LogisticRegression())).fit(X, y).result_.confusion
        )
        assert (counts.ap, counts.n) == (y.sum(), len(y))

    def test_inside_one_vs_rest(self):
        labels = np.c_[y, X[:, 1] > 1]
        outer = OneVsRestClassifier(ThresholdedClassifier(LogisticRegression())).fit(X, labels)
        np.testing.assert_array_equal(outer.predict(X).T, [inner.predict(X) for inner in outer.estimators_])

    @pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()], ids=repr)
    def test_several_classes_one_of_them_with_a_single_row(self, model):
        labels = np.array(["a", "b", "c", "d"])[np.r_[0, 1 + y[1:] + (X[1:, 1] > 1) * y[1:]]]
        clf = ThresholdedClassifier(model, "balanced_accuracy").fit(X, labels)
        np.testing.assert_array_equal(clf.classes_[clf.decision_function(X).argmax(axis=1)], clf.predict(X))
        assert (clf.class_weights_.shape, hasattr(clf, "threshold_")) == ((4,), False)


class TestMetadata:
    def test_weights_and_per_row_arguments_follow_the_rows(self, log):
        clf = ThresholdedClassifier(Spy()).fit(ROWS, y, sample_weight=WEIGHT, tag=ROWS[:, 0], eval_set=[(1, 2)])
        assert clf.result_.confusion.n == WEIGHT.sum()
        assert len(log) == 5
        for model, _ in log:
            np.testing.assert_array_equal(model.weight_, WEIGHT[model.rows_])
            np.testing.assert_array_equal(model.params_["tag"], model.rows_)
            assert model.params_["eval_set"] == [(1, 2)]

    def test_a_model_without_weights_warns(self):
        with pytest.warns(UserWarning, match="reach only the metric"):
            clf = ThresholdedClassifier(KNeighborsClassifier()).fit(X, y, sample_weight=WEIGHT)
        assert clf.result_.confusion.n == WEIGHT.sum()

    @pytest.mark.parametrize("requested", [True, False])
    def test_requests_decide_with_routing(self, routing, requested):
        clf = ThresholdedClassifier(Spy().set_fit_request(sample_weight=requested)).fit(ROWS, y, sample_weight=WEIGHT)
        assert (clf.estimator_.weight_ is not None, clf.result_.confusion.n) == (requested, WEIGHT.sum())

    @pytest.mark.parametrize("cv", [GroupKFold(2), 2])
    def test_an_outer_search_passes_groups_with_routing(self, routing, log, cv):
        groups = np.arange(len(y)) % 23
        clf = ThresholdedClassifier(Spy().set_fit_request(sample_weight=True), cv=cv)
        search = GridSearchCV(clf, {"metric": ["f1"]}, cv=GroupKFold(2), error_score="raise")
        search.fit(ROWS, y, groups=groups, sample_weight=WEIGHT)
        assert len(log) == 8
        assert not any(set(groups[model.rows_]) & set(groups[held_out]) for model, held_out in log)

    def test_arguments_that_nothing_takes_are_not_swallowed(self):
        with pytest.raises(TypeError, match="sample_weigth"):
            ThresholdedClassifier(FrozenEstimator(GaussianNB().fit(X, y))).fit(X, y, sample_weigth=WEIGHT)
        with (
            sklearn.config_context(enable_metadata_routing=True),
            pytest.raises(ValueError, match="one group on both sides"),
        ):
            ThresholdedClassifier(GaussianNB(), cv=FOLDS).fit(X, y, groups=ROWS[:, 0] % 7)

    def test_a_scorer_with_amounts(self, routing):
        def saved(y_true, y_pred, amount):
            return amount @ (y_true * y_pred) - y_pred.sum()

        amount = np.exp(X[:, 0] + 1)
        clf = ThresholdedClassifier(LogisticRegression(), make_scorer(saved).set_score_request(amount=True))
        clf.fit(X, y, amount=amount)
        scores = cross_val_predict(LogisticRegression(), X, y, cv=FOLDS, method="predict_proba")[:, 1]
        assert clf.best_score_ == pytest.approx(max(saved(y, scores >= cut, amount) for cut in scores))
        assert clf.score(X, y, amount=amount) == pytest.approx(saved(y, clf.predict(X), amount))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "fp + 20 * fn"}, "greater_is_better=False"),
        ({"metric": "roc_auc"}, "does not depend on the threshold"),
        ({"cv": "prefit"}, "FrozenEstimator"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 1.5}, "between 0 and 1"),
        ({"cv": [([0, 1], [999])]}, "row indices below 400"),
        ({"cv": (ROWS[:300, 0], ROWS[300:, 0])}, r"list of \(train, test\) pairs"),
        ({"refit": False}, "cv gives several"),
        ({"response_method": "predict"}, "response_method must be one of"),
        ({"response_method": "predict_proba", "estimator": LinearSVC()}, "LinearSVC has no predict_proba"),
        ({"estimator": "svm"}, "must be a classifier object"),
    ],
)
def test_a_failed_fit_names_the_cause_and_changes_nothing(options, message):
    clf = ThresholdedClassifier(LogisticRegression(), cv=2).fit(X, y)
    before = clf.predict(X)
    with pytest.raises((ValueError, TypeError), match=message):
        clf.set_params(**options).fit(X, 1 - y)
    np.testing.assert_array_equal(clf.predict(X), before)
