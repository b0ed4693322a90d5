"""The names of other fields, net benefit, and the name that a result gives its metric."""

import json
import pickle
import re

import numpy as np
import pytest
from scipy.special import expit, softmax

from plugin_threshold import (
    DecisionRule,
    InfeasibleError,
    Metric,
    ThresholdedClassifier,
    assess_rule,
    assess_threshold,
    compare_models,
    find_threshold,
    threshold_curve,
)
from plugin_threshold._cli.main import main
from plugin_threshold.metrics import net_benefit
from plugin_threshold.metrics._named import ALIASES
from tests import oracle

Y, ETA = oracle.calibrated(300)
LABELS, LABEL_SCORES = Y.reshape(-1, 3), ETA.reshape(-1, 3)
# Finley's tornado forecasts of 1884: hits, false alarms, misses and correct negatives.
FINLEY = [28, 72, 23, 2680]
OBSERVED = np.repeat([1, 0, 1, 0], FINLEY)
FORECAST = np.repeat([1, 1, 0, 0], FINLEY)


def run_command(tmp_path, capsys, *flags):
    np.savetxt(tmp_path / "rows.csv", np.c_[Y, ETA], ["%d", "%.17g"], ",", header="y,p", comments="")
    status = main(["tune", str(tmp_path / "rows.csv"), "--label", "y", "--score", "p", *flags])
    printed = capsys.readouterr()
    return status, printed.out + printed.err


@pytest.mark.parametrize(
    ("name", "published"), [("pod", 0.549), ("fdr", 0.720), ("csi", 0.228), ("ets", 0.216), ("hss", 0.355)]
)
def test_finleys_tornado_forecasts(name, published):
    assert round(Metric(name)(OBSERVED, FORECAST), 3) == published


def textbook(hits, alarms, misses, rejections):
    n = hits + alarms + misses + rejections
    chance_hits = (hits + misses) * (hits + alarms) / n
    chance_right = chance_hits + (rejections + misses) * (rejections + alarms) / n
    return {
        "pod": hits / (hits + misses),
        "tar": 1 - misses / (hits + misses),
        "frr": misses / (hits + misses),
        "csi": hits / (hits + misses + alarms),
        "ets": (hits - chance_hits) / (hits + misses + alarms - chance_hits),
        "hss": (hits + rejections - chance_right) / (n - chance_right),
    }


@pytest.mark.parametrize("name", ["pod", "tar", "frr", "csi", "ets", "hss"])
def test_names_of_other_fields_mean_what_textbooks_say(name):
    for weights in np.random.default_rng(0).uniform(0.1, 50, (20, 4)):
        value = Metric(name)([1, 0, 1, 0], [1, 1, 0, 0], sample_weight=weights)
        assert value == pytest.approx(textbook(*weights)[name])
    assert Metric(name).greater_is_better == (name != "frr")


def test_the_best_threshold_for_ets_is_found():
    def ets(flagged):
        return textbook(*(np.sum((flagged == f) & (t == Y)) for f, t in ((1, 1), (1, 0), (0, 1), (0, 0))))["ets"]

    assert find_threshold(Y, ETA, "ets").value == pytest.approx(max(ets(cut <= ETA) for cut in ETA))


@pytest.mark.parametrize(
    "goal",
    [
        {"metric": "far"},
        {"metric": " FAR_macro"},
        {"metric": "pod - far"},
        {"constraints": "far <= 0.01"},
        {"constraints": "far + frr <= 0.5"},
    ],
    ids=str,
)
def test_far_is_refused_with_both_meanings(goal):
    with pytest.raises(
        ValueError, match=r"ratio of forecasting, fp / pp, write 'fdr'.*biometrics, fp / an, write 'fpr'"
    ):
        find_threshold(Y, ETA, **goal)


def test_a_function_may_be_called_far():
    def far(y_true, y_pred):
        return np.mean(y_true == y_pred)

    assert find_threshold(Y, ETA, far).rule.metric == "far"


class TestNetBenefit:
    @pytest.mark.parametrize("p", [1e-7, 0.1, 1 / 3, np.float32(0.5), 0.9])
    def test_the_best_threshold_is_found(self, p):
        weight = np.linspace(1, 3, len(Y))
        gains = weight * np.where(Y, 1, -float(p) / (1 - float(p))) / weight.sum()
        result = find_threshold(Y, ETA, net_benefit(p), sample_weight=weight)
        assert result.value == pytest.approx(max(0, *(gains[cut <= ETA].sum() for cut in ETA)))
        assert result.value == pytest.approx(gains[result.predict(ETA) == 1].sum())

    def test_on_many_true_probabilities_the_threshold_is_p(self):
        random = np.random.default_rng(0)
        risk = expit(random.normal(-2, 1.5, 400_000))
        y = random.random(len(risk)) < risk
        result = find_threshold(y, risk, net_benefit(0.1))
        assert result.value == pytest.approx(np.cumsum(np.where(y, 1, -1 / 9)[np.argsort(-risk)]).max() / len(y))
        assert result.threshold == pytest.approx(0.1, abs=0.01)

    @pytest.mark.parametrize("p", [0, 1, 10, -0.1, np.nan, "0.1", None, True])
    def test_another_p_is_refused(self, p):
        with pytest.raises(ValueError, match="strictly between 0 and 1"):
            net_benefit(p)

    @pytest.mark.parametrize("text", ["net_benefit(10)", "net_benefit(0)", "1 + net_benefit(-1)", "net_benefit(tp)"])
    def test_so_is_it_in_text(self, text):
        with pytest.raises(ValueError, match="strictly between 0 and 1"):
            Metric(text)

    @pytest.mark.parametrize("text", ["net_benefit", "net_benefit_macro", "2 * net_benefit"])
    def test_the_bare_name_asks_for_p(self, text):
        with pytest.raises(ValueError, match=r"as in 'net_benefit\(0.1\)'"):
            Metric(text)

    def test_its_name_is_the_metric(self):
        metric = net_benefit(0.1)
        assert repr(metric) == "Metric('net_benefit(0.1)')"
        assert metric == Metric("Net_Benefit( .10 )") == pickle.loads(pickle.dumps(metric)) != net_benefit(0.2)
        assert Metric("100 * net_benefit(0.1)")(OBSERVED, FORECAST) == pytest.approx(100 * (28 - 72 / 9) / 2803)
        assert find_threshold(LABELS, LABEL_SCORES, "net_benefit(0.1)_macro").rule.metric == "net_benefit(0.1) (macro)"

    def test_it_serves_in_a_constraint(self):
        bound = 0.9 * find_threshold(Y, ETA, net_benefit(0.2)).value
        result = find_threshold(Y, ETA, "precision", constraints=f"net_benefit(0.2) >= {bound}")
        allowed = [cut <= ETA for cut in ETA if np.mean((cut <= ETA) * np.where(Y, 1, -0.25)) >= bound]
        assert result.value == pytest.approx(max(Y[flagged].mean() for flagged in allowed))


class TestTheUsersName:
    @pytest.mark.parametrize("name", [*ALIASES, "net_benefit(0.25)"])
    def test_a_rule_keeps_it_and_is_assessed_again(self, name, tmp_path):
        result = find_threshold(Y, ETA, name, constraints=["flag_rate >= 0.1", "flag_rate <= 0.6"])
        assert result.rule.metric == name
        assert f"metric={name!r}" in repr(pickle.loads(pickle.dumps(result)))
        result.rule.save(tmp_path / "rule.json")
        by_name_alone = DecisionRule(result.threshold, metric=name)
        for rule in (tmp_path / "rule.json", by_name_alone):
            assessment = assess_rule(rule, Y, ETA)
            assert assessment.estimate == pytest.approx(result.value)
            assert f" {name} " in str(assessment)

    @pytest.mark.parametrize(("alias", "usual"), ALIASES.items())
    def test_an_alias_changes_nothing_but_the_words(self, alias, usual):
        assert Metric(alias) == Metric(usual)
        assert hash(Metric(alias)) == hash(Metric(usual))
        assert repr(Metric(alias)) == f"Metric({alias!r})"
        classes = LABEL_SCORES.argmax(axis=1)
        probabilities = softmax(3 * LABEL_SCORES + LABEL_SCORES[::-1] * 2, axis=1)
        guarantee = {"constraints": ["flag_rate >= 0.1", "flag_rate <= 0.6"], "confidence": 0.9}
        rule = find_threshold(classes, probabilities, "accuracy").rule
        for assess in (
            lambda name: assess_threshold(Y, ETA, name, **guarantee),
            lambda name: assess_rule(rule, classes, probabilities, name),
            lambda name: assess_rule(rule, classes, probabilities, f"{name}_micro"),
        ):
            ours, theirs = assess(alias), assess(usual)
            assert (ours.estimate, ours.interval) == (theirs.estimate, theirs.interval)
            assert str(ours).replace(alias, usual) == str(theirs).replace(alias, usual)

    @pytest.mark.parametrize(
        ("name", "shown", "usual"),
        [
            ("dice_macro", "dice (macro)", "f1"),
            ("dice_samples", "dice (instance)", "f1"),
            ("csi", "csi (micro)", "jaccard"),
        ],
    )
    def test_nothing_shows_the_usual_name(self, name, shown, usual):
        assessment = assess_threshold(LABELS, LABEL_SCORES, name)
        comparison = compare_models(LABELS, {"a": LABEL_SCORES, "b": LABEL_SCORES[::-1]}, name, direction="higher")
        texts = [
            str(assessment),
            str(comparison),
            repr(assessment.result),
            json.dumps(assessment.result.rule.to_dict()),
        ]
        assert all(shown in text for text in texts)
        assert usual not in assessment.table()["metric"]
        pytest.importorskip("matplotlib")
        page = re.sub(r"base64,[\w+/=]+|(?s:<style>.*</style>)", "", assessment.to_html())
        assert shown in page
        assert not re.search(rf"\b{usual}\b", " ".join([*texts, page]), re.IGNORECASE)

    @pytest.mark.parametrize("name", ["recall", "sensitivity", "pod"])
    def test_a_report_gives_a_rate_only_once(self, name):
        pytest.importorskip("matplotlib")
        page = assess_threshold(Y, ETA, name, constraints="precision >= 0.6").to_html()
        assert "share of positives that are caught" not in page
        assert "share of negatives that are cleared" in page
        assert ("Recall" in page) == (name == "recall")

    def test_messages_about_constraints_use_it(self):
        with pytest.raises(InfeasibleError, match="The highest csi reachable"):
            find_threshold(Y, ETA, constraints="csi >= 0.99")

    def test_a_curve_keeps_two_names_of_one_metric(self):
        assert [*threshold_curve(Y, ETA, [Metric("dice"), Metric("f1")])] == ["threshold", "dice", "f1"]

    def test_dice_needs_no_pos_label_where_f1_needs_none(self):
        from sklearn.linear_model import LogisticRegression

        words = np.where(np.median(ETA) < ETA, "b", "a")
        fitted = [ThresholdedClassifier(LogisticRegression(), name).fit(ETA[:, None], words) for name in ("dice", "f1")]
        assert fitted[0].threshold_ == fitted[1].threshold_

    def test_a_loss_for_training_knows_an_alias(self):
        torch = pytest.importorskip("torch")
        from plugin_threshold.torch import GlobalObjectiveLoss

        batch = torch.tensor(ETA), torch.tensor(Y)
        assert GlobalObjectiveLoss("dice")(*batch) == GlobalObjectiveLoss("f1")(*batch)
        ours = GlobalObjectiveLoss("ppv", constraints="pod >= 0.8")
        assert ours(*batch) == GlobalObjectiveLoss("precision", constraints="recall >= 0.8")(*batch)

    @pytest.mark.parametrize("name", ["dice", "csi", "net_benefit(0.1)"])
    def test_the_command_prints_it(self, name, tmp_path, capsys):
        status, printed = run_command(tmp_path, capsys, "--metric", name, "--constraint", "pod >= 0.5")
        assert status == 0
        assert f"{name} = " in printed
        assert "pod = " in printed

    def test_the_command_refuses_far(self, tmp_path, capsys):
        status, printed = run_command(tmp_path, capsys, "--constraint", "far <= 0.1")
        assert status != 0
        assert "'far' means two things" in printed
