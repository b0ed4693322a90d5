import numpy as np
import pytest
from hypothesis import given
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from plugin_threshold import InfeasibleError, ThresholdedClassifier, find_threshold, get_metric
from tests import oracle

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "error::RuntimeWarning", "ignore:The optimum of", "ignore:The scores run the wrong way"
)


def true_value(name, eta, flagged):
    """The metric on a population, from its true probabilities."""
    return oracle.value(name, (eta @ flagged, (1 - eta) @ flagged, eta @ ~flagged, (1 - eta) @ ~flagged)) or 0


@pytest.mark.parametrize("name", ["f1", "mcc", "balanced_accuracy"])
@pytest.mark.parametrize(
    "distort",
    [lambda p: p, lambda p: 40 * logit(p) + 7, lambda p: expit(12 * logit(p))],
    ids=["calibrated", "margins", "saturated"],
)
def test_beats_the_exact_cut_on_new_data(name, distort):
    _, population = oracle.calibrated(20_000, seed=99)
    best = max(true_value(name, population, population >= cut) for cut in np.linspace(0.05, 0.7, 66))
    regret = {"exhaustive": 0, "smooth": 0}
    for seed in range(25):
        y, eta = oracle.calibrated(250, seed)
        for search in regret:
            cut = find_threshold(y, distort(eta), name, search=search).threshold
            regret[search] += best - true_value(name, population, distort(population) >= cut)
    assert regret["smooth"] < 0.7 * regret["exhaustive"]


@pytest.mark.parametrize("name", ["f1", "error_rate", "mcc", "precision", "tp - abs(pp - 3)"])
@given(case=oracle.binary_cases())
def test_reports_the_observed_rows_whatever_they_are(name, case):
    y, scores, weight = case
    result = find_threshold(y, scores, name, search="smooth", sample_weight=weight)
    counts = oracle.counts(y, scores >= result.threshold, weight)
    assert tuple(result.confusion) == pytest.approx(counts)
    assert result.value == pytest.approx(oracle.value(name, counts) or 0, abs=1e-12)
    assert result.exact == (result.search == "exhaustive")


@given(case=oracle.binary_cases())
def test_constraints_hold_on_the_observed_rows(case):
    y, scores, weight = case
    options = {"constraints": ["recall >= 0.6", "precision >= 0.4"], "sample_weight": weight}
    try:
        counts = find_threshold(y, scores, search="smooth", **options).confusion
    except InfeasibleError:
        with pytest.raises(InfeasibleError):
            find_threshold(y, scores, **options)
    else:
        assert min(counts.tp / counts.ap - 0.6, counts.tp / counts.pp - 0.4) >= -1e-12


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "instance"])
@pytest.mark.parametrize("per_label", [False, True])
@given(case=oracle.multilabel_cases())
def test_every_multilabel_form_reports_the_observed_rows(average, per_label, case):
    Y, scores, weight = case
    result = find_threshold(Y, scores, average=average, per_label=per_label, search="smooth", sample_weight=weight)
    assert result.value == pytest.approx(oracle.averaged("f1", average, Y, result.predict(scores), weight) or 0)


@pytest.mark.parametrize("search", ["smooth", "auto"])
def test_separated_constant_and_two_valued_scores(search):
    y = np.arange(200) >= 170
    assert find_threshold(y, np.arange(200), search=search).threshold == 169.5
    assert find_threshold(y, np.full(200, 0.3), search=search).confusion.pp == 200
    assert find_threshold(y, np.zeros(200), "accuracy", search=search).confusion.pp == 0
    assert find_threshold(y, y ^ (np.arange(200) % 20 == 0), search=search).threshold == 0.5


def test_a_sharp_step_is_not_blurred():
    scores = np.random.default_rng(0).random(20_000)
    y = (scores > 0.613) ^ (np.arange(20_000) % 200 == 0)
    assert find_threshold(y, scores, search="smooth").value > find_threshold(y, scores).value - 0.001


STEPS = {
    "rare": lambda scores: np.where(scores > 0.98, 0.9, 0.005),
    "half way": lambda scores: np.where(scores > 0.5, 0.9, 0.1),
    "on a slope": lambda scores: 0.2 * scores + 0.7 * (scores > 0.8),
}


def regret_ratio_at_a_step(curve, n_rows, tune):
    """The default's total regret in F1 over the exact search's, on uniform scores."""
    population = (np.arange(50_000) + 0.5) / 50_000
    eta = curve(population)
    best = max(true_value("f1", eta, population > cut) for cut in (0.5, 0.8, 0.98))
    regret = {"auto": 0, "exhaustive": 0}
    for seed in range(20):
        random = np.random.default_rng(seed)
        scores = random.random(n_rows)
        y = random.random(n_rows) < curve(scores)
        for search in regret:
            regret[search] += best - true_value("f1", eta, population >= tune(y, scores, search))
    return regret["auto"] / regret["exhaustive"]


@pytest.mark.parametrize("n_rows", [500, 1000, 10_000])
@pytest.mark.parametrize("step", STEPS)
def test_a_step_costs_no_more_than_with_the_exact_search(step, n_rows):
    def tune(y, scores, search):
        return find_threshold(y, scores, search=search).threshold

    assert regret_ratio_at_a_step(STEPS[step], n_rows, tune) <= 1.25


def test_a_step_is_found_where_lower_scores_mean_yes():
    def tune(y, scores, search):
        return -find_threshold(y, -scores, search=search, direction="lower").threshold

    assert regret_ratio_at_a_step(STEPS["rare"], 1000, tune) <= 1.25


@pytest.mark.parametrize("n_rows", [500, 3000])
def test_a_step_is_found_in_one_label_of_many(n_rows):
    others, eta = (array.reshape(-1, 5) for array in oracle.calibrated(5 * n_rows))

    def tune(y, scores, search):
        return find_threshold(np.c_[y, others], np.c_[scores, eta], "f1_macro", search=search).threshold[0]

    assert regret_ratio_at_a_step(STEPS["rare"], n_rows, tune) <= 1.25


def test_the_scale_of_the_weights_is_ignored_and_their_balance_is_not():
    y, eta = oracle.calibrated(3000)
    weight = np.random.default_rng(0).exponential(size=len(y))
    cuts = [find_threshold(y, eta, search="smooth", sample_weight=scale * weight).threshold for scale in (1e-6, 1, 1e6)]
    assert len(set(cuts)) == 1
    tilted = find_threshold(y, eta, "accuracy", search="smooth", sample_weight=1 + 3 * y)
    assert tilted.threshold == pytest.approx(0.2, abs=0.02)


def test_a_row_held_out_twice_counts_once():
    y, eta = oracle.calibrated(300)
    X, folds = logit(eta)[:, None] ** 3, list(StratifiedKFold(3).split(y, y))
    once, twice = (ThresholdedClassifier(LogisticRegression(), cv=cv).fit(X, y) for cv in (folds, folds * 2))
    assert once.threshold_ == twice.threshold_


@pytest.mark.parametrize(("n_rows", "search"), [(12, "exhaustive"), (2000, "smooth"), (200_000, "exhaustive")])
def test_auto_says_which_search_ran(n_rows, search):
    y, eta = oracle.calibrated(n_rows)
    assert find_threshold(y, eta, search="auto") == find_threshold(y, eta, search=search)
    assert find_threshold(y, eta, search="auto").search == search


@pytest.mark.usefixtures("black_boxes")
def test_a_black_box_is_never_smoothed():
    y, eta = oracle.calibrated(100)
    assert find_threshold(y, eta, lambda a, b: np.mean(a == b), search="smooth").search == "coarse-to-fine"


class TestBorrowing:
    def test_rare_labels_do_better_on_new_data(self):
        Y, eta = (array.reshape(-1, 30) for array in oracle.calibrated(30 * 5150, shift=-4))
        tuned = [find_threshold(Y[:150], eta[:150], "f1_macro", search=search) for search in ("exhaustive", "auto")]
        exact, default = (get_metric("f1_macro")(Y[150:], result.predict(eta[150:])) for result in tuned)
        assert default > exact + 0.02

    @staticmethod
    def mean_on_new_rows(distort=lambda eta: eta, **options):
        """Macro F1 of 40 labels with two or three positives each among the rows that tune."""
        random = np.random.default_rng(0)
        eta = expit(random.normal(-7, 3, (4000, 40)))
        Y = random.random(eta.shape) < eta
        scores = distort(eta)
        results = [
            find_threshold(Y[rows], scores[rows], "f1_macro", **options) for rows in np.split(np.arange(1200), 12)
        ]
        return np.mean([get_metric("f1_macro")(Y[1200:], result.predict(scores[1200:])) for result in results])

    def test_labels_that_are_alike_do_as_well_as_with_a_shared_threshold(self):
        assert self.mean_on_new_rows(search="auto") > self.mean_on_new_rows(per_label=False)

    @pytest.mark.parametrize(
        "distort",
        [lambda eta: expit(logit(eta) + np.linspace(-4, 4, 40)), lambda eta: logit(eta) * np.geomspace(0.01, 100, 40)],
        ids=["shifted", "stretched"],
    )
    def test_labels_on_unlike_scales_keep_their_own_thresholds(self, distort):
        default = self.mean_on_new_rows(distort, search="auto")
        assert default > self.mean_on_new_rows(distort, search="exhaustive")
        assert default > self.mean_on_new_rows(distort, per_label=False) + 0.02

    def test_a_label_with_a_target_still_meets_it(self):
        Y, eta = (array.reshape(-1, 20) for array in oracle.calibrated(20 * 200, shift=-3.5))
        options = {"constraints": {0: "recall >= 0.9", 1: "flag_rate <= 0.01"}, "search": "auto"}
        decided = find_threshold(Y, eta, "f1_macro", **options).predict(eta)
        assert decided[Y[:, 0] == 1, 0].mean() >= 0.9
        assert decided[:, 1].mean() <= 0.01

    def test_labels_with_nothing_to_learn_from_do_not_flag_every_row(self):
        Y, eta = (array.reshape(-1, 4) for array in oracle.calibrated(800))
        Y[:, 2:], eta[:, 3] = 0, eta[:, 3] / 100
        Y[0, 3], eta[0, 3] = 1, 0
        result = find_threshold(Y, eta, "f1_macro", search="auto")
        assert result.threshold[2] == find_threshold(Y, eta, "f1_macro", per_label=False).threshold
        assert result.confusion.pp[3] == 0

    def test_rare_classes_do_better_on_new_data_and_never_lose_to_argmax(self):
        gain = 0
        for seed in range(6):
            random = np.random.default_rng(seed)
            logits = 1.5 * random.normal(size=(8300, 5)) + np.array([2, 1, -1, -1.5, -2])
            y, scores = (logits + random.gumbel(size=logits.shape)).argmax(axis=1), softmax(logits, axis=1)
            exact, default = (find_threshold(y[:300], scores[:300], "f1", search=s) for s in ("exhaustive", "auto"))
            assert default.value >= get_metric("f1")(y[:300], scores[:300].argmax(axis=1))
            gain += np.diff([get_metric("f1")(y[300:], r.predict(scores[300:])) for r in (exact, default)])[0]
        assert gain / 6 > 0.005
