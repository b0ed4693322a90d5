import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from plugin_threshold import InfeasibleError, ThresholdedClassifier, find_threshold
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore:The scores run the wrong way")

BOUNDS = st.lists(
    st.tuples(
        st.sampled_from(["recall", "precision", "specificity", "flag_rate", "mcc", "npv"]),
        st.sampled_from([">=", "<="]),
        st.sampled_from([0.1, 0.25, 0.5, 0.75, 0.9, 1]),
    ),
    min_size=1,
    max_size=2,
)
OBJECTIVES = st.sampled_from(["f1", "precision", "recall", "error_rate", "mcc"])


def texts(bounds):
    return [" ".join(map(str, bound)) for bound in bounds]


def meets(bounds, value_of):
    margins = [None if value_of(n) is None else (value_of(n) - b) * (1 if op == ">=" else -1) for n, op, b in bounds]
    return all(margin is not None and margin >= -1e-12 for margin in margins)


def best_constrained(name, bounds, y, scores, weight):
    def allowed(flagged):
        return meets(bounds, lambda other: oracle.value(other, oracle.counts(y, flagged, weight)))

    return oracle.best_binary(name, y, scores, weight, allowed)


@given(case=oracle.binary_cases(), name=OBJECTIVES, bounds=BOUNDS)
def test_equals_brute_force(case, name, bounds):
    y, scores, weight = case
    best = best_constrained(name, bounds, y, scores, weight)
    if best is None:
        with pytest.raises(InfeasibleError):
            find_threshold(y, scores, name, constraints=texts(bounds), sample_weight=weight)
    else:
        result = find_threshold(y, scores, name, constraints=texts(bounds), sample_weight=weight)
        np.testing.assert_array_equal(result.predict(scores), best[0])


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "instance"])
@given(case=oracle.multilabel_cases(), name=OBJECTIVES, bounds=BOUNDS)
def test_a_shared_cut_bounds_the_average(average, case, name, bounds):
    Y, scores, weight = case
    best = oracle.best_cut(
        name,
        scores,
        lambda flagged: oracle.averaged(name, average, Y, flagged, weight),
        lambda flagged: np.average((flagged != Y).sum(axis=1), weights=weight),
        lambda flagged: meets(bounds, lambda other: oracle.averaged(other, average, Y, flagged, weight)),
    )
    options = {"average": average, "per_label": False, "constraints": texts(bounds), "sample_weight": weight}
    if best is None:
        with pytest.raises(InfeasibleError):
            find_threshold(Y, scores, name, **options)
    else:
        np.testing.assert_array_equal(find_threshold(Y, scores, name, **options).predict(scores), best[0])


@pytest.mark.parametrize("search", ["exhaustive", "auto"])
@pytest.mark.parametrize("average", ["micro", "macro", "instance"])
def test_cuts_per_label_bound_each_label(average, search):
    Y, eta = (array.reshape(-1, 3) for array in oracle.calibrated(900))
    options = {"average": average, "per_label": True, "search": search}
    counts = find_threshold(Y, eta, constraints="recall >= 0.93", **options).confusion
    assert (counts.tp / counts.ap >= 0.93).all()
    with pytest.raises(InfeasibleError, match="For label 0"):
        find_threshold(Y, eta, constraints=["recall >= 1", "precision >= 0.99"], **options)


@pytest.mark.usefixtures("black_boxes")
def test_a_black_box_objective_keeps_to_them():
    y, eta = oracle.calibrated(3000)
    result = find_threshold(y, eta, lambda a, b: np.mean(a == b), constraints="recall >= 90%")
    assert result.threshold == find_threshold(y, eta, "accuracy", constraints="tp / ap >= .9").threshold


@pytest.mark.parametrize("search", ["exhaustive", "auto"])
class TestSmallCases:
    def test_precision_dips_and_recovers(self, search):
        result = find_threshold(
            [1, 0, 1, 1], [0.9, 0.8, 0.7, 0.6], "recall", constraints="precision >= 0.75", search=search
        )
        assert result.confusion.pp == 4

    def test_an_impossible_target(self, search):
        with pytest.raises(InfeasibleError, match=r"highest precision reachable is 0\.5\."):
            find_threshold([0, 1], [0.9, 0.8], "recall", constraints="precision >= 0.9", search=search)

    def test_ties_at_a_budget(self, search):
        scores = np.minimum(np.arange(100), 95)
        result = find_threshold(scores > 80, scores, "recall", constraints="flag_rate <= 0.02", search=search)
        assert result.predict(scores).sum() <= 2

    @pytest.mark.parametrize("weight", [1, 0.1, 0.7])
    @pytest.mark.parametrize("target", ["recall >= 0.9", "fnr <= 0.1", "1 - fnr >= 0.9"])
    def test_a_target_met_exactly_is_met(self, search, weight, target):
        y = [1, 0, 0] + [1] * 9
        result = find_threshold(y, range(12), "precision", constraints=target, sample_weight=weight, search=search)
        assert result.value == 1


@pytest.mark.parametrize(
    "text", ["recall > = 0.9", "recall", "recal >= 0.9", "recall >= high", "0.9 <= recall", "recall == 1", 0.9]
)
def test_a_malformed_constraint_is_quoted(text):
    with pytest.raises(ValueError, match="Cannot read the constraint") as caught:
        find_threshold([0, 1], [0, 1], constraints=text)
    assert repr(text) in str(caught.value)


class TestConfidence:
    @staticmethod
    def interleaved(n_positives, **options):
        y = np.arange(2 * n_positives) % 2
        options = {"constraints": "recall >= 0.95", "confidence": 0.95} | options
        return find_threshold(y, np.arange(len(y)), "specificity", **options)

    def test_too_few_positives(self):
        with pytest.raises(InfeasibleError, match=r"at least 59 positives .* there are 58"):
            self.interleaved(58)
        assert self.interleaved(59).confusion.fn == 0

    @pytest.mark.parametrize("search", ["exhaustive", "auto"])
    @pytest.mark.parametrize("target", ["recall >= 0.95", "fnr <= 0.05", "tp / (tp + fn) >= 95%"])
    def test_enough_positives(self, target, search):
        assert self.interleaved(127, constraints=target, search=search).confusion.fn == 2

    def test_constraints_share_alpha(self):
        missed = self.interleaved(400, constraints=["recall >= 0.95", "flag_rate >= 0.1"]).confusion.fn
        assert binom.cdf(missed, 400, 0.05) <= 0.025 < binom.cdf(missed + 1, 400, 0.05)

    def test_weights_are_not_rows(self):
        with pytest.raises(InfeasibleError, match="there are 6;"):
            self.interleaved(6, sample_weight=[1, 10] * 6)
        assert self.interleaved(127, sample_weight=[0.3, 10] * 127).confusion.fn == 20

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"sample_weight": np.arange(1, 255)}, "differ within a class"),
            ({"sample_weight": [1, 2] * 127, "constraints": "precision >= 0.2"}, "differ between the classes"),
            ({"constraints": "f1 >= 0.5"}, "not a binomial rate"),
            ({"constraints": "recall_macro >= 0.5"}, "not a binomial rate"),
            ({"constraints": "recall >= 1"}, "No number of rows"),
            ({"constraints": "precision >= 0.8"}, "highest precision that these rows can support is about 0.36"),
            ({"constraints": ["recall >= 0.9", "fpr <= 0.2"]}, "not at the same threshold"),
            ({"constraints": None}, "there are none"),
            ({"confidence": 95}, "between 0 and 1"),
        ],
    )
    def test_refusals(self, options, message):
        with pytest.raises(ValueError, match=message):
            self.interleaved(127, **options)

    @pytest.mark.parametrize(
        ("objective", "name", "bound"),
        [
            ("precision", "recall", 0.8),
            ("recall", "specificity", 0.9),
            ("recall", "precision", 0.7),
            ("specificity", "npv", 0.9),
        ],
    )
    def test_the_target_holds_on_the_population(self, objective, name, bound):
        random, misses = np.random.default_rng(0), {None: 0, 0.9: 0}
        for _ in range(150):
            y = random.random(600) < 0.3
            scores = random.normal(2 * y)
            for confidence in misses:
                cut = find_threshold(
                    y, scores, objective, constraints=f"{name} >= {bound}", confidence=confidence
                ).threshold
                true = 0.3 * norm.sf(cut - 2), 0.7 * norm.sf(cut), 0.3 * norm.cdf(cut - 2), 0.7 * norm.cdf(cut)
                misses[confidence] += oracle.value(name, true) < bound
        assert misses[0.9] <= 22 < 50 < misses[None]

    def test_each_label_is_guaranteed_on_its_own(self):
        Y, scores = np.tile(np.arange(254)[:, None] % 2, 2), np.tile(np.arange(254)[:, None], 2)
        options = {"constraints": "recall >= 0.95", "confidence": 0.95}
        assert find_threshold(Y, scores, "specificity_macro", **options).confusion.fn.tolist() == [2, 2]
        with pytest.raises(ValueError, match="per_label=True"):
            find_threshold(Y, scores, "specificity_micro", **options)

    def test_the_estimator_keeps_the_model_that_was_tuned(self):
        y, eta = oracle.calibrated(2000)
        X = eta[:, None]
        clf = ThresholdedClassifier(LogisticRegression(), "precision", constraints="recall >= 0.9", confidence=0.95)
        counts = clf.fit(X, y).result_.confusion
        assert counts.n == 600
        assert binom.cdf(counts.fn, counts.ap, 0.1) <= 0.05
        for options in ({"cv": 5}, {"cv": None, "refit": True}):
            with pytest.raises(ValueError, match="very model whose scores were tuned"):
                clf.set_params(**options).fit(X, y)
        assert (
            clf.set_params(estimator=FrozenEstimator(clf.estimator_), refit="auto").fit(X, y).result_.confusion.n
            == 2000
        )


@pytest.mark.parametrize("seed", range(8))
def test_the_precision_that_is_said_to_be_in_reach_can_be_guaranteed(seed):
    random = np.random.default_rng(seed)
    y = random.random(900) < 0.9 * (scores := random.random(900))
    with pytest.raises(InfeasibleError) as refusal:
        find_threshold(y, scores, "recall", constraints="precision >= 0.9", confidence=0.95)
    reachable = float(str(refusal.value).split("about ")[1].split(". ")[0])
    assert 0.5 < reachable < 0.9
    assert find_threshold(y, scores, "recall", constraints=f"precision >= {reachable}", confidence=0.95).value > 0
