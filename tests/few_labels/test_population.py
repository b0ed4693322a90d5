"""Labels that were chosen by score, with the scores of all rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, f1_score, matthews_corrcoef, precision_score, recall_score

from plugin_threshold import DecisionRule, InfeasibleError, assess_rule, assess_threshold, find_threshold
from plugin_threshold.metrics import cost_matrix
from tests.few_labels.pools import by_score, pool

Y, S = pool()
ROWS = by_score(S)
FLAGGED = np.random.default_rng(0).choice(np.flatnonzero(S >= 0.5), 150, replace=False)


def tuned(*arguments, rows=ROWS, **options):
    return find_threshold(Y[rows], S[rows], *arguments, **{"population": S} | options)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("metric", "constraints"), [("f1", None), ("mcc", None), ("precision", "recall >= 0.8")])
def test_with_every_label_it_is_the_exact_search(seed, metric, constraints):
    y, scores = pool(40 + 300 * seed, seed, mean=-1)
    scores = [scores, scores.round(1), scores.astype(np.float32), -scores][seed % 4]
    options = {"constraints": constraints, "direction": "lower" if seed % 4 == 3 else None}
    exact = find_threshold(y, scores, metric, **options)
    found = find_threshold(y, scores, metric, population=scores[::-1], **options)
    assert (found.threshold, found.confusion, found.exact) == (exact.threshold, exact.confusion, True)
    assert found.value == pytest.approx(exact.value)
    assert assess_threshold(y, scores, metric, population=scores, **options).interval == pytest.approx(
        [exact.value] * 2
    )


def test_it_corrects_what_the_labelled_rows_alone_say():
    errors = []
    for seed in range(10):
        rows = by_score(S, seed=seed)
        estimates = [assess_rule(0.0, Y[rows], S[rows], "precision", population=each).estimate for each in (S, None)]
        errors.append(np.array(estimates) - Y.mean())
    corrected, naive = np.mean(errors, axis=0)
    assert abs(corrected) < 0.02 < 0.15 < naive


def test_counts_and_limits_are_those_of_all_rows():
    result = tuned("recall", constraints="pp <= 333")
    assert result.predict(S).sum() == 333
    assert (result.confusion.pp, result.confusion.n) == pytest.approx((333, len(S)))


def test_the_threshold_is_exact_among_more_scores_than_bins():
    y, scores = pool(300_000)
    rows = by_score(scores)
    result = find_threshold(y[rows], scores[rows], "recall", constraints="pp <= 123457", population=scores)
    assert result.threshold == pytest.approx(np.sort(scores)[-123458:-123456].mean(), rel=1e-12)


def test_a_target_holds_on_average():
    rules = [tuned("recall", rows=by_score(S, seed=seed), constraints="precision >= 0.7") for seed in range(20)]
    assert np.mean([precision_score(Y, rule.predict(S)) for rule in rules]) == pytest.approx(0.7, abs=0.025)
    with pytest.raises(InfeasibleError, match="highest precision reachable"):
        tuned("recall", constraints=["precision >= 0.9", "recall >= 0.9"])


@pytest.mark.parametrize(("metric", "true_value"), [("f1", f1_score), ("mcc", matthews_corrcoef)])
def test_intervals_cover(metric, true_value):
    are_covered = []
    for seed in range(25):
        rows = by_score(S, seed=seed)
        found = assess_threshold(Y[rows], S[rows], metric, population=S)
        are_covered.append(found.interval[0] <= true_value(Y, found.result.predict(S)) <= found.interval[1])
        assert np.diff(found.interval) < 0.5
    assert sum(are_covered) >= 22


def test_positives_that_hide_among_low_scores_are_allowed_for():
    scores = np.r_[np.linspace(0, 0.05, 20_000), np.linspace(0.05, 1, 400)]
    y = 1 * (scores > 0.5)
    y[:20_000:100] = 1
    rows = by_score(scores)
    assert not y[rows][scores[rows] < 0.5].any()
    found = assess_rule(0.5, y[rows], scores[rows], "f1", constraints="recall >= 0.9", population=scores)
    assert found.targets == {"recall >= 0.9": "unclear"}
    assert found.interval[0] < f1_score(y, scores >= 0.5)
    assert "the unflagged rows have too few labels" in str(found)


def test_the_forms_of_the_inputs_do_not_matter():
    expected = tuned().threshold
    words = np.where(Y == 1, "bird", "wind")[ROWS]
    both = np.column_stack([1 - S, S])
    assert find_threshold(words, S[ROWS], population=pd.Series(S), pos_label="bird").threshold == expected
    assert find_threshold(Y[ROWS], both[ROWS], population=both).threshold == expected
    assert tuned(rows=ROWS[::-1], population=list(np.sort(S))).threshold == expected
    assert find_threshold(Y[ROWS], S[ROWS].astype(np.float32), population=S).threshold == expected
    assert assess_threshold(Y[ROWS], S[ROWS], population=S).threshold == expected


def test_any_metric_of_the_counts_serves():
    expected = tuned("-fp - 5 * fn").threshold
    assert tuned(lambda y, flagged: -(confusion_matrix(y, flagged) * [[0, 1], [5, 0]]).sum()).threshold == expected
    assert tuned(cost_matrix([[0, 1], [5, 0]])).threshold == expected
    assert tuned(f1_score).threshold == tuned("f1").threshold


def test_the_rule_goes_through_its_file(tmp_path):
    rule = tuned("recall", constraints="precision >= 0.7").rule
    rule.save(tmp_path / "rule.json")
    assert DecisionRule.load(tmp_path / "rule.json") == rule
    assert list(assess_rule(rule, Y[ROWS], S[ROWS], population=S).targets) == ["precision >= 0.7"]
    with pytest.raises(ValueError, match="another scale"):
        rule.predict(100 * S)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population": S[S < 0.8]}, "outside the population's range"),
        ({"population": 100 * S}, "outside the population's range"),
        ({"population": S[:100]}, "labels for only 100 rows"),
        ({"population": []}, "labels for only 0 rows"),
        ({"population": np.append(S, np.nan)}, "population is NaN"),
        ({"population": np.ones((9, 3))}, "same columns as y_score"),
        ({"constraints": "precision >= 0.5", "confidence": 0.9}, "LabelSampler"),
        ({"sample_weight": np.ones(len(ROWS))}, "neither weights nor groups"),
        ({"groups": ROWS}, "neither weights nor groups"),
        ({"search": "exhaustive"}, "Leave search out"),
        ({"form": "abstain", "metric": "error_rate", "constraints": "abstain_rate <= 0.1"}, "decides every row"),
        ({"metric": lambda y, flagged: np.mean(y[1:] == flagged[:-1]) + np.mean(y == flagged)}, "function of labels"),
        ({"segments": ROWS % 2}, r"population=\(scores, segments\)"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        tuned(**options)


def test_other_tasks_are_refused():
    three = np.column_stack([S, 1 - S, S / 2])
    for y, scores, form in [(ROWS % 3, three, "auto"), (three[ROWS] > 0.4, three, "auto"), (ROWS % 3, S, "grades")]:
        with pytest.raises(ValueError, match="population is for two classes"):
            find_threshold(y, scores[ROWS], "f1_macro", form=form, population=scores)


def test_reversed_scores_are_refused():
    with pytest.raises(ValueError, match="run the wrong way"):
        find_threshold(Y[ROWS], -S[ROWS], population=-S)


class TestOnlyFlaggedRows:
    def test_precision_is_known_and_recall_is_not(self):
        found = assess_rule(0.5, Y[FLAGGED], S[FLAGGED], constraints="recall >= 0.5", population=S)
        table = pd.DataFrame(found.table()).set_index("metric")
        assert table.low["ppv"] < precision_score(Y, S >= 0.5) < table.high["ppv"]
        assert table.estimate["flag_rate"] == pytest.approx(np.mean(S >= 0.5))
        assert np.isnan([found.estimate, found.result.value, found.result.confusion.fn]).all()
        assert np.isnan(table.estimate["sensitivity"])
        assert (found.verdict, found.gain, found.targets) == ("doubtful", None, {"recall >= 0.5": "unclear"})
        assert "show the flag rate and precision, but not recall" in str(found)

    def test_a_threshold_for_a_precision_can_be_found(self):
        with pytest.warns(UserWarning, match="chosen among the labelled scores"):
            result = tuned("recall", rows=FLAGGED, constraints="precision >= 0.7")
        assert precision_score(Y, result.predict(S)) == pytest.approx(0.7, abs=0.08)
        assert np.isnan(result.value)

    def test_no_threshold_goes_below_the_labels(self):
        with pytest.warns(UserWarning, match="chosen among the labelled scores"):
            result = tuned("recall", rows=FLAGGED, constraints="precision >= 0.2")
        assert S[result.predict(S) == 1].min() == pytest.approx(S[FLAGGED].min(), abs=0.001)

    @pytest.mark.parametrize(("metric", "constraints"), [("f1", None), ("precision", "recall >= 0.9")])
    def test_a_goal_that_needs_the_other_rows_is_refused(self, metric, constraints):
        with pytest.raises(ValueError, match=r"None of the [\d,]+ rows with scores from .* cannot be known"):
            tuned(metric, rows=FLAGGED, constraints=constraints)

    @pytest.mark.parametrize("seed", range(8))
    def test_a_low_cut_off_leaves_a_gap_too(self, seed):
        scores = S**4
        above = np.flatnonzero(scores >= 0.1)
        rows = above[by_score(scores[above], 5, seed)]
        assert np.isnan(assess_rule(0.3, Y[rows], scores[rows], "recall", population=scores).estimate)

    @pytest.mark.parametrize("decimals", [1, 2, 15])
    def test_random_labels_leave_no_gap(self, decimals):
        scores = S.round(decimals)
        for seed in range(15):
            rows = np.random.default_rng(seed).choice(len(S), 80, replace=False)
            assert find_threshold(Y[rows], scores[rows], population=scores).value > 0


class TestSegments:
    y, scores = map(np.concatenate, zip(pool(3000, 1), pool(3000, 2), strict=True))
    species = np.repeat(["owl", "wren"], 3000)
    scores[3000:] **= 3
    rows = np.r_[by_score(scores[:3000]), 3000 + by_score(scores[3000:])]

    def call(self, function, *arguments, rows=rows, **options):
        options = {"segments": self.species[rows], "population": (self.scores, self.species)} | options
        return function(self.y[rows], self.scores[rows], *arguments, **options)

    def test_each_gets_the_threshold_that_it_would_alone(self):
        result = self.call(find_threshold, "recall", constraints="each(precision) >= 0.7")
        for name, threshold in zip(result.rule.segments, result.threshold, strict=True):
            own = self.rows[self.species[self.rows] == name]
            options = {"constraints": "precision >= 0.7", "population": self.scores[self.species == name]}
            assert threshold == find_threshold(self.y[own], self.scores[own], "recall", **options).threshold

    @pytest.mark.parametrize("metric", ["f1", "f1_macro"])
    def test_the_table_covers_each(self, metric):
        found = self.call(assess_threshold, metric)
        flagged = found.result.predict(self.scores, segments=self.species)
        table = pd.DataFrame(found.table("recall")).set_index("segment")
        for name in ("owl", "wren"):
            own = self.species == name
            assert table.low[name] < recall_score(self.y[own], flagged[own]) < table.high[name]
        low, high = found.threshold_interval
        assert (low < found.threshold).all()
        assert (found.threshold < high).all()
        again = self.call(lambda *data, **options: assess_rule(found.result, *data, **options))
        assert again.estimate == pytest.approx(found.estimate)

    def test_one_with_no_labels_or_no_rows_is_refused(self):
        with pytest.raises(ValueError, match="No row of the segment 'wren' has a label"):
            self.call(find_threshold, rows=self.rows[self.rows < 3000])
        with pytest.raises(ValueError, match="only 0 rows of the segment 'wren'"):
            self.call(find_threshold, population=(self.scores[:3000], self.species[:3000]))


class TestPictures:
    @pytest.fixture(autouse=True)
    def display(self):
        pyplot = pytest.importorskip("matplotlib.pyplot")
        from plugin_threshold.plot import ThresholdDisplay

        yield ThresholdDisplay.from_predictions
        pyplot.close("all")

    @pytest.mark.parametrize("sign", [1, -1])
    def test_the_view_has_every_label_and_every_row(self, display, sign):
        shown = display(Y[ROWS], sign * S[ROWS], population=sign * S, direction="higher" if sign > 0 else "lower")
        (ticks,) = [line for line in shown.ax_.lines if line.get_marker() == "|"]
        assert sorted(ticks.get_xdata()[ticks.get_ydata() > 1]) == sorted(sign * S[ROWS][Y[ROWS] == 1])
        assert shown._labelled.n_rows.tolist() == np.histogram(sign * S, shown._labelled.edges)[0].tolist()
        assert shown.plot(kind="metric").curve["tp"].max() == pytest.approx(Y.sum(), rel=0.3)

    def test_a_pickle_draws_without_the_labels(self, display):
        shown = pickle.loads(pickle.dumps(display(Y[ROWS], S[ROWS], population=S))).plot()
        assert [line.get_marker() for line in shown.ax_.lines] == ["None", "None"]

    def test_the_report_says_how_many_labels_stand_behind_it(self):
        found = assess_threshold(Y[ROWS], S[ROWS], population=S)
        for each in (found, pickle.loads(pickle.dumps(found))):
            assert f"5,000 rows, {len(ROWS)} of them labelled" in each.to_html()
            assert "The labelled rows, among all the scores" in each.to_html()

    def test_a_report_shows_no_guess_at_a_gap(self):
        page = assess_rule(0.5, Y[FLAGGED], S[FLAGGED], population=S).to_html()
        assert page.count("<figure") == 1
        assert "Missed" not in page
