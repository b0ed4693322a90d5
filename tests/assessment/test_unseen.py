"""An outcome that was not seen is not certain to be absent, and the result says what the rows cannot tell."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest, poisson
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from plugin_threshold import (
    DecisionRule,
    ExpectedGainClassifier,
    Metric,
    ThresholdedClassifier,
    assess_rule,
    assess_threshold,
    find_threshold,
)
from plugin_threshold.forms import Grades
from plugin_threshold.metrics import cost_matrix

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.random(2000) ** 3
Y = RANDOM.random(2000) < SCORES


def row_of(assessment, metric, part=None):
    table = assessment.table(metric)
    index = table.get("segment", table.get("label", [None])).index(part)
    return table["estimate"][index], table["low"][index], table["high"][index]


class TestNoErrorSeen:
    LABELS = np.eye(4, dtype=int)[np.arange(40) % 4]

    def test_a_label_matrix_is_no_surer_than_its_cells(self):
        found = assess_rule(0.5, self.LABELS, self.LABELS, "precision", constraints="precision >= 0.999")
        wilson = binomtest(40, 40).proportion_ci(method="wilson")
        assert found.interval == pytest.approx((wilson.low, 1), abs=0.005)
        assert (found.targets, found.verdict) == ({"precision >= 0.999": "unclear"}, "doubtful")

    @pytest.mark.parametrize("metric", ["f1_micro", "f1_macro", "f1_weighted", "f1_samples"])
    def test_nor_is_any_average(self, metric):
        low, high = assess_rule(0.5, self.LABELS, self.LABELS, metric).interval
        assert 0.85 < low < 0.97
        assert high == pytest.approx(1)

    @pytest.mark.parametrize("metric", ["accuracy", "mcc", "f1_macro", "balanced_accuracy", "quadratic_kappa"])
    @pytest.mark.parametrize("rows", [{"groups": np.arange(40) // 2}, {"sample_weight": np.linspace(1, 2, 40)}])
    def test_nor_are_several_classes(self, metric, rows):
        found = assess_rule(DecisionRule(class_weights=[1] * 4), np.arange(40) % 4, self.LABELS, metric, **rows)
        assert 0.5 < found.interval[0] < 0.95
        assert found.interval[1] == pytest.approx(1)

    def test_nor_is_a_function_that_can_only_be_called(self):
        def recall_if_precise(y, flagged):
            return (y & flagged).sum() / y.sum() * ((y & flagged).sum() > 0.6 * flagged.sum())

        y = np.arange(80) % 2
        assert 0.8 < assess_rule(0.5, y, y, recall_if_precise).interval[0] < 0.98

    def test_a_macro_average_of_equal_labels_is_no_surer_than_their_sum(self):
        low, _ = assess_rule(0.5, self.LABELS, self.LABELS, "precision_macro").interval
        assert low == pytest.approx(0.05 ** (1 / 40), abs=0.01)

    def test_a_costly_error_may_be_as_common_as_the_rule_of_three_says(self):
        y = np.arange(300) % 3
        rule = DecisionRule([0.5, 1.5], form=Grades(), classes=[0, 1, 2])
        low, high = assess_rule(rule, y, y, cost_matrix([[0, 1, 2], [1, 0, 1], [100, 1, 0]])).interval
        assert low == 0
        assert high == pytest.approx(100 * 3 / 300, rel=0.2)

    def test_two_perfect_segments_may_differ(self):
        rule = DecisionRule([0.5, 0.5], segments=["a", "b"])
        y = np.arange(160) % 2
        found = assess_rule(rule, y, y, segments=np.repeat(["a", "b"], 80), constraints="gap(recall) <= 0.01")
        assert found.targets == {"gap(recall) <= 0.01": "unclear"}

    @pytest.mark.parametrize("expected_misses", [0.1, 0.15, 0.3, 0.5, 0.7, 1, 2, 2.9, 3.5, 5])
    def test_the_exact_coverage_of_a_few_errors(self, expected_misses):
        y = np.arange(2000) % 2
        recall = 1 - expected_misses / 1000
        true = 2 * recall / (1 + recall)
        covered = 0
        for n_missed in range(14):
            low, high = assess_rule(0.5, y, y * (np.arange(2000) >= 2 * n_missed), "f1").interval
            covered += poisson.pmf(n_missed, expected_misses) * (low <= true <= high)
        assert covered > 0.9


class TestHeavyRows:
    SCORES = np.r_[np.linspace(0.6, 0.9, 100), np.linspace(0.1, 0.4, 200)]

    @pytest.mark.parametrize("n_positives", [50, 100])
    def test_positives_can_hide_among_them(self, n_positives):
        y = np.r_[np.arange(100) % (100 // n_positives) == 0, np.zeros(200, bool)]
        weight = np.repeat([30, 485], [100, 200])
        found = assess_rule(0.5, y, self.SCORES, "recall", sample_weight=weight, constraints="recall >= 0.9")
        # With none among 200 rows, up to three could be expected.
        assert found.interval[0] == pytest.approx(30 * n_positives / (30 * n_positives + 3 * 485), abs=0.05)
        assert found.targets == {"recall >= 0.9": "unclear"}

    def test_a_few_are_not_lost_among_many_light_ones(self):
        y = np.r_[np.arange(200) % 2, np.zeros(5010, int)]
        scores, weight = np.repeat([0.9, 0.3, 0.1], [200, 5000, 10]), np.repeat([1, 50], [5200, 10])
        assert assess_rule(0.5, y, scores, "recall", sample_weight=weight).interval[0] < 100 / (100 + 2 * 50)

    def test_but_a_positive_is_not_as_heavy_as_a_downsampled_negative(self):
        plain = assess_rule(0.3, Y, SCORES, "recall")
        weighted = assess_rule(0.3, Y, SCORES, "recall", sample_weight=np.where(Y, 1, 100))
        assert weighted.interval == pytest.approx(plain.interval, abs=0.005)

    def test_the_cents_in_a_table_of_totals_are_not_rows(self):
        scores, y = np.repeat(np.linspace(0.05, 0.95, 12), 2), np.arange(24) % 2
        totals = (RANDOM.uniform(500, 900, 24) * np.where(y, scores, 1 - scores)).round(2)
        with pytest.raises(ValueError, match="the weights are not counts"):
            assess_threshold(y, scores, sample_weight=totals)

    def test_nor_is_one_segment_as_heavy_as_another(self):
        segments = np.arange(2000) % 2
        rule = DecisionRule([0.3, 0.3], segments=[0, 1])
        plain = assess_rule(rule, Y, SCORES, segments=segments)
        weighted = assess_rule(rule, Y, SCORES, segments=segments, sample_weight=np.where(segments, 100, 1))
        assert row_of(weighted, "recall", 0) == pytest.approx(row_of(plain, "recall", 0), abs=0.01)


class TestRareLabels:
    @staticmethod
    def rows(n_rows, rates, random):
        y = random.random((n_rows, len(rates))) < rates
        return 1 * y, 1 * (random.random(y.shape) < np.where(y, 0.6, 0.4 * rates / (1 - rates)))

    def test_the_bias_of_their_average_is_corrected(self):
        # Precision and recall are 0.6 for every label, and so is the true macro F1.
        random, rates = np.random.default_rng(0), np.linspace(0.01, 0.05, 40)
        found = [assess_rule(0.5, *self.rows(150, rates, random), "f1_macro") for _ in range(40)]
        assert np.mean([each.result.value for each in found]) < 0.56
        assert np.mean([each.estimate for each in found]) == pytest.approx(0.6, abs=0.02)
        assert np.mean([each.interval[0] <= 0.6 <= each.interval[1] for each in found]) >= 0.9
        assert "too few to show it without bias" in str(found[0])

    def test_that_of_common_labels_is_as_measured(self):
        y, flagged = self.rows(1000, np.linspace(0.1, 0.3, 4), np.random.default_rng(0))
        assert assess_rule(0.5, y, flagged, "f1_macro").estimate == pytest.approx(f1_score(y, flagged, average="macro"))

    def test_those_with_no_row_may_have_any_value(self):
        y, flagged = self.rows(500, np.linspace(0.1, 0.3, 6), np.random.default_rng(0))
        y[:, 3:] = flagged[:, 3:] = 0
        found = assess_rule(0.5, y, flagged, "f1_macro")
        assert found.estimate == pytest.approx(found.result.value)
        assert found.interval == pytest.approx((0.3, 0.8), abs=0.06)
        assert found.verdict == "doubtful"
        assert "no value for 3 of the labels" in found.warnings[0]

    def test_a_label_that_is_never_given_has_the_value_that_it_is_defined_to(self):
        y, flagged = self.rows(500, np.linspace(0.1, 0.3, 6), np.random.default_rng(0))
        found = assess_rule(DecisionRule([0.5] * 3 + [np.inf] * 3), y, flagged, "precision_macro")
        assert found.estimate == pytest.approx(found.result.value)
        assert found.interval[1] < 0.4


def test_the_share_of_undecided_rows_among_classes_has_both_ends():
    probabilities = RANDOM.dirichlet([0.5] * 3, 600)
    y = (RANDOM.random((600, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    found = assess_threshold(y, probabilities, "precision_micro", form="abstain", constraints="abstain_rate <= 0.3")
    assert found.targets == {"abstain_rate <= 0.3": "unclear"}
    rate, low, high = row_of(found, "abstain_rate")
    assert (rate - low, high - rate) == pytest.approx([1.1 * 1.96 * np.sqrt(0.21 / 600)] * 2, rel=0.2)


def test_heavy_pseudo_rows_give_a_constant_no_skill():
    weight = np.where(SCORES < 0.01, 40, 1)
    found = assess_rule(0.4, Y, SCORES, "mcc", sample_weight=weight, groups=np.arange(2000) // 10)
    assert not found.warnings


class TestOnlyFlaggedRows:
    ROWS = SCORES >= 0.6

    def test_recall_cannot_be_told(self):
        targets = ["recall >= 0.9", "fpr <= 0.1", "precision >= 0.6"]
        found = assess_rule(0.6, Y[self.ROWS], SCORES[self.ROWS], constraints=targets)
        assert list(found.targets.values()) == ["unclear", "unclear", "met"]
        assert np.isnan([found.estimate, *found.interval, *row_of(found, "recall")]).all()
        assert found.verdict == "doubtful"
        assert "recall cannot be told" in found.warnings[0]
        assert "about undefined" not in str(found)

    def test_precision_can(self):
        found = assess_rule(0.6, Y[self.ROWS], SCORES[self.ROWS], "precision", constraints="precision >= 0.6")
        assert (found.estimate, found.verdict) == (pytest.approx(Y[self.ROWS].mean()), "good")

    @pytest.mark.parametrize("metric", ["50 * tp - 7 * fp", "tp / fp"])
    def test_they_cannot_show_a_rule_to_be_good(self, metric):
        assert assess_rule(0.6, Y[self.ROWS], SCORES[self.ROWS], metric).verdict == "doubtful"

    def test_nor_can_flagged_cells_tell_recall_or_reviewed_rows_the_misses(self):
        labels, scores = np.where(self.ROWS, Y, -100).reshape(-1, 4), SCORES.reshape(-1, 4)
        found = assess_rule(0.6, labels, scores, "precision", constraints="recall >= 0.9", ignore_label=-100)
        assert found.targets == {"recall >= 0.9": "unclear"}
        rule = DecisionRule([0.6, 0.8], form="abstain")
        found = assess_rule(rule, Y[self.ROWS], SCORES[self.ROWS], constraints="fnr <= 0.1")
        assert found.targets == {"fnr <= 0.1": "unclear"}

    def test_a_rule_that_flags_any_probability_has_its_recall(self):
        assert assess_rule(0.0, Y, SCORES, "recall").estimate == 1


class TestSegments:
    RULE = DecisionRule([0.3, 0.3], segments=["a", "b"], shared_threshold=0.3)

    @pytest.mark.parametrize("target", ["gap(recall) <= 0.01", "ratio(recall) >= 0.5", "each(recall) >= 0.5"])
    def test_a_target_is_not_met_while_one_is_absent(self, target):
        found = assess_rule(self.RULE, Y, SCORES, segments=["a"] * 2000, constraints=target)
        assert (found.targets, found.verdict) == ({target: "unclear"}, "doubtful")
        assert "no rows of 'b'" in str(found)

    def test_those_that_tuning_never_saw_are_each_judged(self):
        segments = np.repeat(["a", "b", "large", "small"], [500, 500, 900, 100])
        scores = np.where(segments == "small", 0.0, SCORES)
        with pytest.warns(UserWarning, match="never saw"):
            found = assess_rule(self.RULE, Y, scores, segments=segments, constraints="each(recall) >= 0.5")
        assert found.targets == {"each(recall) >= 0.5": "missed"}
        assert row_of(found, "recall", "small")[0] == 0
        pytest.importorskip("matplotlib")
        assert "small" in found.to_html()


def event_f1(y, flagged):
    """Recall is that of the runs of positives, each of which is caught if any of it is flagged."""
    events = np.cumsum(np.diff(y, prepend=0) == 1)
    recall = len(np.unique(events[(y & flagged) == 1])) / events[-1]
    precision = (y & flagged).sum() / max(flagged.sum(), 1)
    return 2 * recall * precision / max(recall + precision, 1e-9)


class TestSequences:
    @staticmethod
    def recordings(n, random):
        y = np.zeros((n, 20), int)
        y[:, 8:12] = 1
        scores = expit(random.normal(size=y.shape) + y * random.normal(2, 1.5, (n, 1)) - 2)
        return y.ravel(), scores.ravel(), np.repeat(np.arange(n), 20)

    def test_they_need_groups(self):
        y, scores, groups = self.recordings(40, np.random.default_rng(0))
        with pytest.raises(ValueError, match=r"depends on the order of the rows.*Pass groups"):
            assess_rule(0.5, y, scores, event_f1)
        with pytest.raises(ValueError, match="depends on the order"):
            assess_rule(0.5, y, scores).table([event_f1])
        with pytest.raises(ValueError, match="depends on the order"):
            assess_rule(0.0, y, scores, event_f1)
        with pytest.raises(ValueError, match="read amounts by position"):
            assess_rule(0.5, y, scores, lambda y, flagged: scores @ (y == flagged), groups=groups)
        with pytest.raises(ValueError, match="Sort the rows by group"):
            assess_threshold(y, scores, event_f1, groups=np.arange(len(y)) % 40)
        found = assess_threshold(y, scores, event_f1, groups=groups)
        assert found.interval[0] < event_f1(y, found.result.predict(scores)) < found.interval[1] < 0.99

    def test_whole_groups_give_intervals_that_cover(self):
        random = np.random.default_rng(0)
        y, scores, _ = self.recordings(20_000, random)
        true = event_f1(y, 1 * (scores >= 0.5))
        samples = (self.recordings(60, random) for _ in range(25))
        intervals = np.array([assess_rule(0.5, y, s, event_f1, groups=g).interval for y, s, g in samples])
        assert np.mean((intervals[:, 0] <= true) & (true <= intervals[:, 1])) >= 0.88
        assert np.ptp(intervals, axis=1).mean() < 0.25

    def test_an_estimator_tunes_on_them_in_order(self):
        y, scores, _ = self.recordings(100, np.random.default_rng(0))
        clf = ThresholdedClassifier(LogisticRegression(C=1e4), event_f1).fit(scores[:, None], y)
        assert clf.result_.value == pytest.approx(event_f1(y, clf.predict(scores[:, None])), abs=0.03)


class TestSentences:
    def test_new_rows_are_not_called_other_samples(self):
        X = np.log(SCORES)[:, None]
        text = str(ThresholdedClassifier(LogisticRegression()).fit(X, Y).assess(X + 0.5, Y))
        assert "Tuning again, on rows like these new ones, would give" in text

    def test_a_marker_is_not_taken_for_a_probability(self):
        assert "Tuning helped" in str(assess_threshold(Y, SCORES, "f2"))
        text = str(assess_threshold(Y, SCORES / 4, "f2"))
        assert "Tuning helped" not in text
        assert "only if you would otherwise use it" in text
        assert "Tuning helped" in str(assess_threshold(Y, SCORES / 4, "f2", baseline_threshold=0.5))

    def test_a_gain_stays_within_what_the_budget_allows(self):
        X = np.log(SCORES)[:, None]
        clf = ExpectedGainClassifier(LogisticRegression(), {"tp": 1}).fit(X, Y)
        found = clf.assess(X, Y, budget=20)
        assert 15 <= found.interval[0] < found.interval[1] <= 20
        assert row_of(found, "pp")[2] == pytest.approx(20)

    @pytest.mark.parametrize(
        ("n_rows", "target", "verdict"),
        [(2000, "recall >= 0.9", "good"), (2000, "recall >= 0.999", "doubtful"), (160, "recall >= 0.9", "doubtful")],
    )
    def test_on_target_is_told_from_real_doubt(self, n_rows, target, verdict):
        found = assess_threshold(Y[:n_rows], SCORES[:n_rows], "precision", constraints=target)
        assert (found.targets[target], found.verdict) == ("unclear", verdict)
        assert ("on target on average" in str(found)) == (verdict == "good")

    def test_a_rule_is_on_target_only_for_its_own(self):
        rule = find_threshold(Y, SCORES, "precision", constraints="recall >= 0.9").rule
        assert assess_rule(rule, Y, SCORES).verdict == "good"
        assert assess_rule(rule, Y, SCORES, constraints="recall >= 0.901").verdict == "doubtful"


class TestTrivialOptima:
    @pytest.mark.parametrize(
        ("metric", "constraints"),
        [("error_rate", None), ("recall", None), ("abstain_rate", None), ("f1", "abstain_rate <= 0.2")],
    )
    def test_a_rule_that_abstains_has_the_check(self, metric, constraints):
        with pytest.warns(UserWarning, match="trivial"):
            find_threshold(Y, SCORES, metric, form="abstain", constraints=constraints)

    @pytest.mark.filterwarnings("error")
    @pytest.mark.parametrize(
        ("metric", "constraints"),
        [
            ("error_rate", "abstain_rate <= 0.2"),
            ("abstain_rate", ["fnr <= 0.1", "fpr <= 0.1"]),
            (Metric("fp + 20 * fn + 0.8 * (up + un)", greater_is_better=False), None),
        ],
    )
    def test_a_sound_goal_passes_it(self, metric, constraints):
        assert np.ptp(find_threshold(Y, SCORES, metric, form="abstain", constraints=constraints).threshold) > 0
