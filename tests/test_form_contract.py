"""The checks that every form of rule must pass, on every task that it serves.

A new form needs a case in `CASES`. It is exempt from a check only with a reason, and the check must then really fail.
"""

import inspect
import pickle
import sqlite3
import warnings
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression, LogisticRegression

from plugin_threshold import DecisionRule, ThresholdedClassifier, assess_rule, find_threshold
from plugin_threshold.forms import Segments
from plugin_threshold.forms._base import Form
from plugin_threshold.metrics import cost_matrix

RANDOM = np.random.default_rng(0)
N_ROWS = 400
LOGITS = RANDOM.normal(-0.7, 1.5, (N_ROWS, 3))
SEGMENTS = RANDOM.integers(2, size=N_ROWS)
FEATURES = np.column_stack([LOGITS, SEGMENTS])
LABELS = 1 * (RANDOM.random(LOGITS.shape) < expit(LOGITS))
# The labels and the scores of each task.
TASKS = {
    "binary": (LABELS[:, 0], expit(1.3 * LOGITS[:, 0])),
    "multilabel": (LABELS, expit(1.3 * LOGITS)),
    "multiclass": ((LOGITS + RANDOM.gumbel(size=LOGITS.shape)).argmax(axis=1), softmax(LOGITS * [1, 2, 1], axis=1)),
    "grades": (np.digitize(LOGITS[:, 0] + RANDOM.normal(size=N_ROWS), [-1.5, 0.5]), LOGITS[:, 0]),
}


class Case(NamedTuple):
    """A task, and the options that choose a form for it. `one_sided` is a metric that is best without a model."""

    task: str
    options: dict[str, Any]
    one_sided: Any = "recall"
    exempt: dict[str, str] = {}  # noqa: RUF012

    def tune(self, rows=slice(None), *, reverse=False, **options):
        y, scores = TASKS[self.task]
        if reverse:
            scores = (1 - scores) / 2 if self.task == "multiclass" else 1 - scores
        return find_threshold(y[rows], scores[rows], **self.options | self.segments(rows) | options)

    def segments(self, rows=slice(None)):
        return {"segments": SEGMENTS[rows]} if self.options.get("form") == "segments" else {}

    def decisions(self, rule):
        return rule.predict(TASKS[self.task][1], **self.segments())


# Each row gets one class, so it takes a class that never costs anything.
FREE_CLASS = cost_matrix([[0, 0, 2], [2, 0, 1], [5, 0, 0]])
CASES = {
    "one threshold": Case("binary", {"metric": "f1"}),
    "segments": Case("binary", {"metric": "f1", "form": "segments"}),
    "undecided zone": Case(
        "binary",
        {"metric": "abstain_rate", "form": "abstain", "constraints": ["fnr <= 0.1", "fpr <= 0.1"]},
        "error_rate",
    ),
    "shared threshold": Case("multilabel", {"metric": "f1_micro"}),
    "threshold per label": Case("multilabel", {"metric": "f1_macro", "search": "exhaustive"}, "recall_macro"),
    "relative": Case("multilabel", {"metric": "f1_samples", "form": "relative"}, "recall_samples"),
    "class weights": Case("multiclass", {"metric": "f1_macro"}, lambda y, given: np.mean(given[y == 1] == 1)),
    "least cost": Case("multiclass", {"metric": cost_matrix([[0, 1, 2], [2, 0, 1], [5, 2, 0]])}, FREE_CLASS),
    "top class or undecided": Case(
        "multiclass",
        {"metric": "precision_micro", "form": "abstain", "constraints": "abstain_rate <= 0.3"},
        "precision_micro",
    ),
    "grades": Case("grades", {"metric": "quadratic_kappa", "form": "grades"}, FREE_CLASS),
}


def check_trivial_optimum(case, tmp_path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        case.tune(metric=case.one_sided, constraints=None)
    assert any("trivial" in str(warning.message) for warning in caught)


def check_reversed_scores(case, tmp_path):
    with pytest.raises(ValueError, match="run the wrong way"):
        case.tune(reverse=True)


def check_lower_scores(case, tmp_path):
    """A form either turns round with the scores, or refuses to."""
    upright = case.tune()
    if not upright.rule._form.takes_direction:
        with pytest.raises(ValueError, match="direction='lower' is for"):
            case.tune(reverse=True, direction="lower")
        return
    turned = case.tune(reverse=True, direction="lower")
    assert np.array_equal(turned.rule.predict(1 - TASKS[case.task][1], **case.segments()), case.decisions(upright.rule))


def check_label_limits(case, tmp_path):
    if case.task != "multilabel":
        with pytest.raises(ValueError, match="min_labels"):
            case.tune(min_labels=1)
        return
    n_labels = case.decisions(case.tune(min_labels=1, max_labels=2).rule).sum(axis=1)
    assert set(n_labels) == {1, 2}


def check_weights(case, tmp_path):
    times = np.random.default_rng(1).integers(0, 4, N_ROWS)
    repeated = case.tune(np.repeat(np.arange(N_ROWS), times))
    for factor in (1, 1e-3):
        weighted = case.tune(sample_weight=factor * times)
        assert weighted.value == pytest.approx(repeated.value)
        assert np.array_equal(case.decisions(weighted.rule)[times > 0], case.decisions(repeated.rule)[times > 0])


def check_order_of_rows(case, tmp_path):
    shuffled = case.tune(np.random.default_rng(1).permutation(N_ROWS))
    assert np.array_equal(case.decisions(shuffled.rule), case.decisions(case.tune().rule))


def check_intervals(case, tmp_path):
    """The rows are the population, and samples of them are drawn with and without weights."""
    y, scores = TASKS[case.task]
    result = case.tune()
    random = np.random.default_rng(0)
    errors, intervals = [], []
    for draw in range(60):
        chances = np.where(LOGITS[:, 0] > 0, 3.5, 1.0) ** (draw % 2)
        rows = random.choice(N_ROWS, 150, p=chances / chances.sum())
        given = {"sample_weight": 1 / chances[rows], "constraints": [], "baseline_threshold": None}
        found = assess_rule(result.rule, y[rows], scores[rows], **case.segments(rows), **given)
        errors.append(found.estimate - result.value)
        intervals.append(found.interval)
    lows, highs = np.transpose(intervals)
    assert np.mean((lows <= result.value) & (result.value <= highs)) >= 0.87
    assert np.mean(highs - lows) < 1.4 * 2 * 1.96 * np.std(errors)


def check_no_error_seen(case, tmp_path):
    """On rows whose labels are the rule's own decisions, the metric is not certain."""
    rule = case.tune().rule
    decisions = case.decisions(rule)
    rows = np.flatnonzero(decisions.reshape(N_ROWS, -1).max(axis=1) >= (case.task == "multilabel"))[:60]
    given = {"groups": np.arange(60) // 2, "constraints": [], **case.segments(rows)}
    low, high = assess_rule(rule, decisions[rows], TASKS[case.task][1][rows], **given).interval
    assert high - low > 0.02


def check_file(case, tmp_path):
    result = case.tune()
    result.rule.save(tmp_path / "rule.json")
    for rule in (DecisionRule.load(tmp_path / "rule.json"), pickle.loads(pickle.dumps(result)).rule):
        assert np.array_equal(case.decisions(rule), case.decisions(result.rule))
        assert assess_rule(rule, *TASKS[case.task], **case.segments()).estimate == pytest.approx(result.value)


def check_sql(case, tmp_path):
    pytest.importorskip("sqlglot")
    rule = case.tune().rule
    scores = TASKS[case.task][1].reshape(N_ROWS, -1)
    names = ["p", "q", "r"][: scores.shape[1]]
    written = rule.to_sql(names, segment="s" if case.segments() else None, dialect="sqlite")
    selected = ", ".join(written.values()) if isinstance(written, dict) else written
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(names)}, s)")
        rows = [(*row, segment) for row, segment in zip(scores.tolist(), SEGMENTS.tolist(), strict=True)]
        database.executemany(f"INSERT INTO t VALUES ({'?, ' * len(names)}?)", rows)
        decided = database.execute(f"SELECT {selected} FROM t ORDER BY rowid").fetchall()
    assert np.array_equal(np.squeeze(decided), case.decisions(rule))


def check_onnx(case, tmp_path):
    pytest.importorskip("skl2onnx")
    from onnxruntime import InferenceSession

    from plugin_threshold.onnx import to_onnx

    model = LinearRegression() if case.task == "grades" else LogisticRegression()
    options = case.options | ({"form": Segments(3)} if case.segments() else {})
    clf = ThresholdedClassifier(model, **options).fit(FEATURES, TASKS[case.task][0])
    session = InferenceSession(to_onnx(clf, FEATURES).SerializeToString())
    new_rows = FEATURES * [0.9, 1.1, 0.8, 1]
    decided = session.run(["label"], {session.get_inputs()[0].name: new_rows})[0]
    assert np.array_equal(decided, clf.predict(new_rows))


CHECKS = {
    "trivial optimum": check_trivial_optimum,
    "reversed scores": check_reversed_scores,
    "lower scores": check_lower_scores,
    "label limits": check_label_limits,
    "weights": check_weights,
    "order of rows": check_order_of_rows,
    "intervals": check_intervals,
    "no error seen": check_no_error_seen,
    "file": check_file,
    "SQL": check_sql,
    "ONNX": check_onnx,
}


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", CASES)
def test_a_form_passes(name, check, tmp_path):
    case = CASES[name]
    if check not in case.exempt:
        CHECKS[check](case, tmp_path)
        return
    with pytest.raises((AssertionError, ValueError, pytest.fail.Exception)):
        CHECKS[check](case, tmp_path)


def forms_derived_from(base):
    for form in base.__subclasses__():
        yield form
        yield from forms_derived_from(form)


def test_every_form_has_a_case():
    ours = {form for form in forms_derived_from(Form) if form.__module__.startswith("plugin_threshold")}
    assert {type(case.tune().rule._form) for case in CASES.values()} == {f for f in ours if not inspect.isabstract(f)}
