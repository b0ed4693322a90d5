"""Long work shows signs of life when asked, and can use several processes."""

import pytest
from sklearn.linear_model import LogisticRegression

from plugin_threshold import ThresholdedClassifier, _progress, assess_threshold, compare_models, find_threshold
from plugin_threshold.linear import MetricSGDClassifier, StructuralSVM
from tests.plot.cases import binary, multiclass, multilabel

CLASSES, SCORES = multiclass(60)
Y, LOGITS = binary(100)
WORK = {
    "round 1, step 1 of 3": lambda **options: find_threshold(CLASSES, SCORES, **options),
    "block of curves 1 of": lambda **options: find_threshold(*multilabel(), "f1_macro", search="auto", **options),
    "fold 2 of": lambda **options: assess_threshold(CLASSES, SCORES, **options),
    "model 2 of 2, fold 1 of 50": lambda **options: compare_models(Y, {"a": LOGITS, "b": LOGITS}, **options),
    "round 1": lambda **options: ThresholdedClassifier(LogisticRegression(), **options).fit(SCORES, CLASSES),
    "plane 1 of": lambda **options: StructuralSVM(**options).fit(LOGITS[:, None], Y),
    "pass 1 of 2, batch 2": lambda **options: MetricSGDClassifier(max_iter=2, **options).fit(LOGITS[:, None], Y),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("line", WORK)
def test_lines_only_when_asked(line, capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_SECONDS_BETWEEN_LINES", 0)
    WORK[line](verbose=1)
    lines = capsys.readouterr().err
    assert f"] {line}" in lines
    assert lines.endswith(": done\n")
    WORK[line]()
    assert capsys.readouterr() == ("", "")


def test_quick_work_writes_two_lines(capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_SECONDS_BETWEEN_LINES", 1e6)
    find_threshold(CLASSES, SCORES, verbose=1)
    assert len(capsys.readouterr().err.splitlines()) == 2


def test_processes_give_the_same_assessment():
    alone, together = (assess_threshold(CLASSES, SCORES, n_jobs=n_jobs) for n_jobs in (None, 2))
    assert (together.estimate, together.interval) == (alone.estimate, alone.interval)
