"""What the report says, read back from its HTML."""

import base64
import re
import sys
from datetime import date
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, f1_score, multilabel_confusion_matrix

from plugin_threshold import ThresholdedClassifier, assess_rule, assess_threshold
from plugin_threshold._evidence import intervals, resampling
from plugin_threshold._pictures import data
from plugin_threshold._report import page, tables
from tests.plot.cases import binary, every_kind, multiclass, multilabel

matplotlib = pytest.importorskip("matplotlib")
y, logits = binary()
p = expit(logits)
KINDS = every_kind()


@pytest.fixture(autouse=True)
def _resample_little(monkeypatch):
    """Intervals take most of the time, and are tested elsewhere."""
    monkeypatch.setattr(intervals, "resampled_rules", lambda *_: [])
    monkeypatch.setattr(resampling, "_CELL_BUDGET", 0)
    monkeypatch.setattr(data, "_BAND_BUDGET", 0)


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(page, "figures", lambda *_: "<figure></figure>")


def rows_under(heading, html):
    """The text of each cell in the bodies of a section's tables, with a bar before any small print."""
    section = re.search(rf"<h2>{heading}</h2>(.*?)</section>", html, re.S)[1].replace("<small>", "|")
    rows = (re.findall(r"<t[hd].*?</t[hd]>", row) for row in section.splitlines() if row.startswith("<tr"))
    return [[unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in rows]


def pictures(html):
    return [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall('base64,(.*?)"', html)]


@pytest.mark.filterwarnings("error:Glyph", "error:constrained_layout")
@pytest.mark.parametrize("name", KINDS)
def test_every_kind_has_its_words_pictures_and_tables(name):
    *arguments, options = KINDS[name]
    assessment = assess_threshold(*arguments, **options)
    html = assessment.to_html()
    text = unescape(re.sub("<.*?>", "", html.partition("<body>")[2]))
    assert all(sentence in text for sentence in str(assessment).splitlines())
    assert not re.search(r"\b(nan|inf|None)\b", text)
    has_cuts, has_labels = name not in ("classes", "every label forced"), np.ndim(arguments[1]) == 2
    assert len(pictures(html)) == 2 * has_cuts + 2 * has_labels  # the labels are drawn narrow and wide
    assert ("Other thresholds" in text, "Commonest first" in text) == (has_cuts, has_labels)
    assert ("Before and after" in text) == (assessment.baseline is not None)


@pytest.mark.usefixtures("no_pictures")
def test_counts_before_and_after():
    assessment = assess_threshold(y, p)
    before, after = (confusion_matrix(y, p >= cut).ravel()[::-1] for cut in (0.5, assessment.threshold))
    rows = rows_under("Before and after", assessment.to_html())
    shown = [[int(cell.replace("−", "-")) for cell in row[1:]] for row in rows]
    assert [row[0].split("|")[0] for row in rows] == ["Caught", "Missed", "False alarms", "Rightly cleared"]
    assert shown == np.column_stack([before, after, after - before]).tolist()


@pytest.mark.parametrize("scores", [p, expit(logits + 14), np.round(logits)])
@pytest.mark.usefixtures("no_pictures")
def test_other_cuts_are_true_as_printed(scores):
    assessment = assess_threshold(y, scores, constraints="recall >= 0.8")
    rows = rows_under("Other thresholds", assessment.to_html())
    assert len({tuple(row[1:]) for row in rows}) >= max(5, len(rows) - 1)
    assert sum("chosen" in row[0] for row in rows) == 1
    for cut, f1, precision, recall, flagged in rows:
        flags = scores >= (assessment.threshold if "chosen" in cut else float(re.split("[ |]", cut)[0]))
        assert float(f1) == pytest.approx(f1_score(y, flags), abs=6e-4)
        shares = [float(text) for text in (precision, recall, flagged)]
        assert shares == pytest.approx([y[flags].mean(), flags[y].mean(), flags.mean()], abs=6e-4)
        assert ("✓" in cut) == (flags[y].mean() >= 0.8)


@pytest.mark.usefixtures("no_pictures")
def test_labels_are_listed_commonest_first_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(tables, "_LABELS_LISTED", 22)
    Y, P = multilabel(60, 25)
    assessment = assess_threshold(Y, P, "f1_macro")
    html = assessment.to_html()
    before, after = (multilabel_confusion_matrix(Y, cut <= P) for cut in (0.5, assessment.threshold))
    rows = rows_under("Each label", html)
    assert [int(row[0]) for row in rows] == np.argsort(-Y.sum(axis=0), kind="stable")[:22].tolist()
    assert "Only 22 of the 25" in html
    for label, cut, _, missed, false_alarms in rows:
        j = int(label)
        assert float(cut) == pytest.approx(assessment.threshold[j], rel=0.005)
        assert missed == f"{after[j, 1, 0]}|was {before[j, 1, 0]}"
        assert false_alarms == f"{after[j, 0, 1]}|was {before[j, 0, 1]}"


@pytest.mark.usefixtures("no_pictures")
def test_classes_count_right_and_wrong_rows():
    classes, P = multiclass(60)
    assessment = assess_threshold(classes, P, "balanced_accuracy")
    right = np.sum(assessment.result.predict(P) == classes)
    assert [int(row[2]) for row in rows_under("Before and after", assessment.to_html())] == [right, 60 - right]


@pytest.mark.usefixtures("no_pictures")
def test_report_says_which_rows_it_shows(monkeypatch):
    X = logits[:, None]
    clf = ThresholdedClassifier(LogisticRegression(), "precision", constraints="recall >= 0.7", confidence=0.9)
    whole, new = clf.fit(X, y).assess().to_html(), clf.assess(X, y).to_html()
    monkeypatch.setattr("plugin_threshold._estimators.kept.MAX_ROWS", 50)
    part = clf.fit(X, y).assess().to_html()
    assert "are for the 120 rows that tuned" in whole
    assert "are for the 400 rows that were assessed" in new
    assert "are for 50 rows that stand for the 120 rows that tuned" in part
    assert ["0.7 with 90% confidence" in html for html in (whole, new, part)] == [True, False, False]


def test_page_is_repeatable_and_leaves_matplotlib_alone():
    from matplotlib import pyplot

    assessment, open_figures = assess_threshold(y, p.round(1)), pyplot.get_fignums()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        styled = assessment.to_html()
        assert matplotlib.rcParams["text.usetex"]
    assert styled == assessment.to_html()
    assert pyplot.get_fignums() == open_figures


def test_without_matplotlib_notebooks_fall_back_on_the_sentences(monkeypatch):
    assessment = assess_threshold(y, p)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert assessment._repr_html_() is None
    with pytest.raises(ImportError, match=r"plugin_threshold\[plot\]"):
        assessment.to_html()


@pytest.mark.usefixtures("no_pictures")
def test_the_verdict_comes_first_and_one_quantity_has_one_format():
    assessment = assess_rule(0.3, y, p, constraints=["recall >= 0.95", "fpr <= 0.5"])
    html = assessment.to_html("<scores>.csv")
    text = unescape(re.sub("<.*?>", "", html.partition("<body>")[2])).strip()
    assert text.startswith(
        f"✗ Bad The rule misses one of its targets.\nThreshold for f1 · <scores>.csv · 400 rows · {date.today()}"
    )
    assert re.findall(r'<b class="pt-(\w+)">. (\w+)', html) == [("bad", "Missed"), ("good", "Met")]
    recall = f"{np.mean(p[y] >= 0.3):.3f}"
    assert f"expect about {recall} (" in text
    assert rows_under("What to expect", html)[1][1] == recall
    assert next(row[3] for row in rows_under("Other thresholds", html) if "chosen" in row[0]) == recall
