import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import sparse

from plugin_threshold import DecisionRule, find_threshold
from tests import oracle

RULES = [
    DecisionRule(0.3),
    DecisionRule(-2.5, classes=["fraude é", "ok"], pos_label="fraude é", response_method="decision_function"),
    DecisionRule(0.1, classes=[False, True]),
    DecisionRule(0.5, n_labels=2, min_labels=1),
    DecisionRule([0.2, 0.7], label_names=["cat", "dog"]),
    DecisionRule(class_weights=[1, 0.2, 0.5], classes=["a", "b", "c"]),
    DecisionRule(class_offsets=[0, -1, -0.1]),
]


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_survives_its_file_and_pickle(rule, tmp_path):
    scores = np.random.default_rng(0).random((50, 3 if rule.kind == "multiclass" else 2))
    rule.save(tmp_path / "rule.json")
    assert json.loads((tmp_path / "rule.json").read_bytes())["format_version"] == 3
    for copy in (DecisionRule.load(tmp_path / "rule.json"), pickle.loads(pickle.dumps(rule))):
        assert copy == rule
        np.testing.assert_array_equal(copy.predict(scores), rule.predict(scores), strict=True)


@pytest.mark.filterwarnings("ignore:The scores run")
@given(case=oracle.binary_cases())
def test_a_saved_rule_decides_alike_at_the_cut(case, tmp_path_factory):
    y, scores, _ = case
    result, path = find_threshold(y, scores), tmp_path_factory.getbasetemp() / "rule.json"
    result.rule.save(path)
    edge = [np.nextafter(result.threshold, -np.inf), result.threshold]
    assert DecisionRule.load(path).predict(edge).tolist() == [0, 1]


def test_float32_scores_do_not_round_the_threshold():
    score = np.float32(0.7)
    assert DecisionRule(float(score) + 1e-12).predict(np.array([score])).tolist() == [0]


def test_min_labels_tops_up_only_the_rows_that_lack_labels():
    rule, scores = DecisionRule([0.9, 0.2, 0.9], min_labels=1), np.array([[0.8, 0.3, 0], [0.4, 0.1, 0.4], [0, 0, 0]])
    assert rule.predict(scores).tolist() == [[0, 1, 0], [1, 0, 0], [1, 0, 0]]
    assert rule.predict(sparse.csr_matrix(scores)).toarray().tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_no_rows_give_no_labels():
    assert DecisionRule(0.3).predict([]).shape == (0,)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "rule.json"
    RULES[0].save(path)
    with pytest.raises(ValueError, match="cannot be written as JSON"):
        DecisionRule(0.5, classes=[b"a", b"b"]).save(path)
    with pytest.raises(UnicodeError):
        DecisionRule(0.5, classes=["a", "\ud800"]).save(path)
    assert DecisionRule.load(path) == RULES[0]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-10], "not valid JSON"),
        (lambda text: "[]", "no valid format_version"),
        (lambda text: text.replace('"format_version": 3', '"format_version": 4'), "newer.*Upgrade"),
        (lambda text: text.replace("0.3", "NaN"), "threshold must be a finite number"),
        (lambda text: text.replace("0.3", '"0.3"'), "threshold must be a finite number"),
        (lambda text: text.replace("0.3", "9" * 400), "threshold must be a finite number"),
        (lambda text: text.replace("0.3", '0.3, "threshold": 0.4'), "appears twice"),
        (lambda text: text.replace("threshold", "treshold"), "unknown field 'treshold'"),
        (lambda text: text.replace('"pos_label": 1', '"pos_label": null'), "'pos_label' is missing"),
        (lambda text: text.replace('"pos_label": 1', '"pos_label": 5'), "not one of the labels"),
        (lambda text: text.replace("[0, 1]", "[1, 0]"), "ascending order"),
        (lambda text: text.replace("[0, 1]", '[0, "1"]'), "of one type"),
        (lambda text: text.replace('"binary"', '"multiclass"'), "describe a binary rule"),
    ],
)
def test_a_damaged_file_is_refused(damage, message, tmp_path):
    path = tmp_path / "rule.json"
    RULES[0].save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=message):
        DecisionRule.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of"),
        ({"threshold": [0.1, 0.2], "label_names": ["a"]}, "disagree"),
        ({"threshold": 0.1, "label_names": ["a", "a"]}, "different names"),
        ({"threshold": 0.1, "min_labels": 1}, "needs a multilabel rule"),
        ({"class_weights": [1, 0, 1]}, "must be positive"),
    ],
)
def test_bad_rules(options, message):
    with pytest.raises(ValueError, match=message):
        DecisionRule(**options)


def test_a_rule_of_log_odds_with_no_record_questions_probabilities():
    with pytest.warns(UserWarning, match="tuned on log odds"):
        DecisionRule(3.0, response_method="log_odds").predict(np.linspace(0, 1, 50))


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_column_named_after_the_negative_class_is_refused():
    rule = DecisionRule(0.3, classes=["ham", "spam"])
    for wrong in (pd.Series([0.1], name="p_ham"), pd.DataFrame({"Ham probability": [0.1]})):
        with pytest.raises(ValueError, match="as if they were those of 'ham'"):
            rule.predict(wrong)
    with pytest.raises(ValueError, match="as if they were those of 0"):
        DecisionRule(0.3).predict(pd.Series([0.1], name="proba_0"))
    for name in ("p_spam", "not_ham", "spam_vs_ham", "graham"):
        assert rule.predict(pd.Series([0.5], name=name)) == ["spam"]
    assert DecisionRule(0.3).predict(pd.Series([0.5], name="model_0")) == [1]
