"""Asking for labels in rounds."""

import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score

from plugin_threshold import InfeasibleError, LabelSampler, find_threshold
from plugin_threshold._population.pool import Pool
from plugin_threshold._population.rounds import draw_evenly, indices_of, rows_at
from tests.few_labels.pools import pool, spent
from tests.stored.test_names import private_names

Y, S = pool()
PRECISION = {"metric": "recall", "constraints": "precision >= 0.7", "confidence": 0.9}


@pytest.mark.parametrize("budget", [1, 7, 53, 200, 299, 300, 1000])
@pytest.mark.parametrize("decimals", [0, 1, 15])
def test_the_budget_is_spent_on_different_rows(budget, decimals):
    sampler = LabelSampler(S[:300].round(decimals), budget=budget)
    asked = []
    while len(rows := sampler.ask()):
        asked += rows.tolist()
        sampler.tell(rows, Y[rows])
    assert len(asked) == len(set(asked)) == min(budget, 300)
    assert sampler.labels == dict(zip(asked, Y[asked], strict=True))


def test_with_every_label_it_is_the_exact_search():
    assert (
        spent(Y[:300], S[:300], "mcc", budget=300).result().threshold
        == find_threshold(Y[:300], S[:300], "mcc").threshold
    )


def test_it_beats_random_labels():
    best = find_threshold(Y, S).value
    chosen = [spent(Y, S, budget=150, random_state=seed).result() for seed in range(12)]
    samples = np.random.default_rng(0).integers(len(S), size=(12, 150))
    at_random = [find_threshold(Y[rows], S[rows]) for rows in samples]
    regrets = [best - np.mean([f1_score(Y, each.predict(S)) for each in results]) for results in (chosen, at_random)]
    assert regrets[0] < regrets[1] / 2


def test_intervals_cover():
    found = [spent(Y, S, budget=100, random_state=seed).assess() for seed in range(20)]
    assert sum(each.interval[0] <= f1_score(Y, each.result.predict(S)) <= each.interval[1] for each in found) >= 18


def test_ask_repeats_itself_until_it_is_told():
    sampler = LabelSampler(S, budget=100)
    with pytest.raises(ValueError, match="No row has a label yet"):
        sampler.result()
    rows = sampler.ask()
    assert sampler.ask().tolist() == rows.tolist()
    sampler.tell(rows[:15], Y[rows[:15]])
    assert sampler.ask().tolist() == rows[15:].tolist()
    assert "15 labels" in str(sampler.assess())
    sampler.tell(rows, [*Y[rows[:17]], None, np.nan, pd.NA])
    assert list(sampler.labels.values())[17:] == [None] * 3
    assert not set(sampler.ask()) & set(rows)


@pytest.mark.parametrize("options", [{}, PRECISION])
def test_a_pickle_goes_on_as_the_sampler_would(options):
    sampler = LabelSampler(S, budget=120, **options)
    while len(rows := sampler.ask()):
        sampler = pickle.loads(pickle.dumps(sampler))
        sampler.tell(rows[::-1], Y[rows[::-1]])
    assert sampler.result() == spent(Y, S, budget=120, **options).result()
    assert private_names(sampler) == set()


@pytest.mark.parametrize(
    ("classes", "pos_label"),
    [((False, True), None), (("no", "yes"), None), ((-1, 1), None), (("wind", "bird"), "bird"), ((2, 1), 1)],
)
def test_any_two_classes_lead_to_the_same_rule(classes, pos_label):
    labels = np.array(classes)[Y]
    result = spent(labels, S, budget=60, pos_label=pos_label).result()
    expected = spent(Y, S, budget=60).result()
    assert (result.predict(S) == np.array(classes)[expected.predict(S)]).all()


def test_low_scores_may_mean_yes():
    result = spent(Y, 1 - S, budget=200, direction="lower").result()
    assert f1_score(Y, result.predict(1 - S)) > find_threshold(Y, S).value - 0.03
    with pytest.raises(ValueError, match="run the wrong way"):
        spent(Y, 1 - S, budget=400).result()


def test_labels_of_one_class_give_a_warning():
    with pytest.warns(UserWarning, match="Every label is 1"):
        assert spent(0 * Y + 1, S, budget=30).assess().verdict != "good"


def test_labels_with_no_positive_serve_only_a_limit_on_false_alarms():
    with pytest.raises(InfeasibleError, match="No label is 1"):
        spent(0 * Y, S, budget=30).result()
    with pytest.warns(UserWarning, match="Every label is 0"):
        result = spent(0 * Y, S, "flag_rate", constraints="fpr <= 0.05", budget=100).result()
    assert result.predict(S).mean() == pytest.approx(0.05, abs=0.01)


def test_a_refused_call_loses_nothing_and_adds_nothing():
    sampler = LabelSampler(S, budget=100)
    rows = sampler.ask()
    sampler.tell(rows[:2], [0, 1])
    other = np.setdiff1d(np.arange(30), rows)[0]
    for told, labels, message in [
        ([rows[2], other], [0, 0], f"Row {other} was not asked for"),
        ([rows[2], rows[0]], [0, 1], f"Row {rows[0]} has the label 0 already"),
        ([rows[2], rows[2]], [0, 1], f"Row {rows[2]} has the label 0 already"),
        (rows[2:4], [0, 2], "2 is a third class"),
        (rows[2:4], [0], "2 rows, but labels of shape"),
        (S > 0.5, Y, "rows must be positions"),
    ]:
        with pytest.raises(ValueError, match=message):
            sampler.tell(told, labels)
        assert sampler.labels == {rows[0]: 0, rows[1]: 1}
    sampler.tell(rows[:2], [0, None])
    assert sampler.labels == {rows[0]: 0, rows[1]: 1}


def test_the_positive_class_is_never_guessed():
    sampler = LabelSampler(S, budget=100)
    with pytest.raises(ValueError, match="unclear which class"):
        sampler.tell(sampler.ask()[:2], ["bird", "wind"])


def test_a_changed_pool_is_refused():
    scores = S.copy()
    sampler = LabelSampler(scores, budget=100)
    rows = sampler.ask()
    sampler.tell(rows, Y[rows])
    before = sampler.result()
    scores.sort()
    with pytest.raises(ValueError, match="scores have changed"):
        sampler.ask()
    assert sampler.result() == before
    scores[:] = S
    assert len(sampler.ask()) == 20


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_rows_are_found_among_ties_and_chunks(direction):
    random = np.random.default_rng(0)
    scores = random.integers(50, size=200_000) / 7
    upright = scores if direction == "higher" else -scores
    order = np.argsort(upright, kind="stable")
    indices = random.choice(len(scores), 100, replace=False)
    everyone = Pool(upright[order], indices[:0], np.zeros(0, bool))
    assert rows_at(indices, everyone, scores, direction).tolist() == order[indices].tolist()
    assert indices_of(order[indices], everyone, scores, direction).tolist() == indices.tolist()


def test_an_even_draw_is_even():
    random = np.random.default_rng(0)
    drawn = np.concatenate([draw_evenly(2, 9, np.array([8, 0, 2, 5, 4]), 2, random) for _ in range(1500)])
    assert np.bincount(drawn, minlength=9) == pytest.approx([0, 0, 0, 1000, 0, 0, 1000, 1000, 0], rel=0.06)


class TestGuarantee:
    scores = np.random.default_rng(0).random(3000)

    def outcomes(self, y, is_met, n_draws=40, **options):
        """How many draws give a rule, and how many of those miss."""
        results = []
        for seed in range(n_draws):
            try:
                result = spent(y, self.scores, direction="higher", random_state=seed, **options).result()
            except InfeasibleError:
                continue
            results.append(is_met(result.predict(self.scores)))
        return len(results), results.count(False)

    @pytest.mark.parametrize("waves", [0, 0.3])
    @pytest.mark.parametrize(
        ("metric", "constraints"),
        [
            ("recall", ["precision >= 0.7"]),
            ("specificity", ["npv >= 0.7"]),
            ("precision", ["recall >= 0.8"]),
            ("recall", ["fpr <= 0.2"]),
            ("f1", ["precision >= 0.55", "recall >= 0.5"]),
            ("recall", ["precision >= 0.7", "flag_rate <= 0.3"]),
        ],
    )
    def test_it_is_kept(self, metric, constraints, waves):
        y = 1 * (np.random.default_rng(1).random(3000) < self.scores + waves * np.sin(60 * self.scores))

        def is_met(flagged):
            rates = {
                "precision": y[flagged == 1].mean(),
                "npv": 1 - y[flagged == 0].mean(),
                "recall": flagged[y == 1].mean(),
                "fpr": flagged[y == 0].mean(),
                "flag_rate": flagged.mean(),
            }
            targets = map(str.split, constraints)
            return all((rates[name] - float(bound)) * (1 if sign == ">=" else -1) >= 0 for name, sign, bound in targets)

        n_rules, n_missed = self.outcomes(
            y, is_met, 20, metric=metric, constraints=constraints, confidence=0.9, budget=200
        )
        assert n_rules >= 16
        assert n_missed <= 5

    def test_a_target_that_is_just_out_of_reach_is_refused(self):
        y = 1 * (np.arange(3000) % 25 < 17)[np.argsort(np.argsort(self.scores))]
        _, n_missed = self.outcomes(y, lambda flagged: y[flagged == 1].mean() >= 0.7, **PRECISION, budget=100)
        assert n_missed <= 7

    @pytest.mark.parametrize("other", ["recall >= 0.5", "npv >= 0.9", "specificity >= 0.9"])
    def test_a_perfect_model_passes_two_targets(self, other):
        y = 1 * (self.scores > 0.9)
        sampler = spent(y, self.scores, constraints=["precision >= 0.8", other], confidence=0.9, budget=600)
        assert f1_score(y, sampler.result().predict(self.scores)) > 0.9

    def test_the_best_of_a_few_ratings_passes(self):
        ratings = np.repeat([1, 2, 3], [8500, 1200, 300])
        y = 1 * (np.random.default_rng(0).random(10_000) < np.array([0, 0.05, 0.6, 0.99])[ratings])
        for seed in range(8):
            sampler = spent(
                y, ratings, "recall", constraints="precision >= 0.8", confidence=0.9, budget=300, random_state=seed
            )
            assert sampler.result().threshold == 2.5

    def test_one_lucky_row_is_no_guarantee(self):
        # One of 51 positives is at the top, and most samples of 36 rows hold it.
        y = np.r_[np.ones(50, int), np.zeros(9, int), 1]
        options = {"constraints": "recall >= 0.02", "confidence": 0.5, "budget": 36, "direction": "higher"}
        for seed in range(10):
            result = spent(y, np.arange(60), "precision", **options, random_state=seed).result()
            assert recall_score(y, result.predict(np.arange(60))) >= 0.02

    def test_reversed_scores_are_named_as_the_cause(self):
        with pytest.raises(ValueError, match="run the wrong way"):
            spent(Y, 1 - S, "precision", constraints="recall >= 0.5", confidence=0.9, budget=600).result()

    def test_a_small_window_is_known_exactly(self):
        y, scores = pool(20_000, mean=-8)
        found = spent(y, scores, **PRECISION | {"constraints": "precision >= 0.5"}, budget=400).assess()
        exact = find_threshold(y, scores, "recall", constraints="precision >= 0.5")
        assert recall_score(y, found.result.predict(scores)) == pytest.approx(exact.value, abs=0.02)
        assert found.targets == {"precision >= 0.5": "met"}
        assert found.result.rule.confidence == 0.9

    def test_rows_that_nobody_could_label_count_against_the_target(self):
        # Half of the negatives are such rows, so leaving them out would overstate precision.
        labels = np.where((Y == 0) & (np.arange(len(Y)) % 2 == 0), None, Y)
        precisions = []
        for seed in range(6):
            with suppress(InfeasibleError):
                result = spent(labels, S, **PRECISION, budget=300, random_state=seed).result()
                precisions.append(precision_score(Y, result.predict(S)))
        assert len(precisions) >= 3
        assert np.count_nonzero(np.less(precisions, 0.7)) <= 1

    def test_there_is_no_rule_before_the_labels_show_one(self):
        sampler = LabelSampler(self.scores, **PRECISION | {"constraints": "precision >= 0.9"}, budget=400)
        rows = sampler.ask()
        sampler.tell(rows, self.scores[rows] > 0.5)
        with pytest.raises(InfeasibleError, match="Label the remaining 373 rows"):
            sampler.result()

    @pytest.mark.parametrize(
        ("constraint", "needed"), [("precision >= 0.99", "345"), ("recall >= 0.9", "2,750"), ("npv >= 1", "10,000")]
    )
    def test_a_budget_that_cannot_buy_it_is_refused_at_once(self, constraint, needed):
        scores = np.linspace(0, 0.02, 10_000)
        with pytest.raises(InfeasibleError, match=f"takes about {needed} labels"):
            LabelSampler(scores, "f1", budget=200, constraints=constraint, confidence=0.9)
