"""Make the manual's pictures and its file of scores: python pictures.py DOCS_FOLDER."""

import contextlib
import re
import runpy
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from plugin_threshold import ThresholdedClassifier, assess_threshold
from plugin_threshold.plot import ThresholdDisplay

docs = Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve()
folder = docs / "images"
for name in ("images", "examples"):
    (docs / name).mkdir(parents=True, exist_ok=True)

# The worked cases save their own pictures.
cases = [page for page in docs.glob("cases/*.md") if "savefig" in page.read_text("utf-8")]
for page in (*cases, *docs.glob("evidence.md")):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(folder):
        code = "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text("utf-8")))
        Path(scratch, "page.py").write_text(code, "utf-8")
        if comparison := runpy.run_path(f"{scratch}/page.py").get("comparison"):
            comparison.plot().figure.savefig("compare.png", dpi=100)

# The model of quickstart.py, on its test images.
X, digit = load_digits(return_X_y=True)
split = train_test_split(X, digit == 8, np.arange(len(X)), test_size=0.3, stratify=digit, random_state=0)
X_train, X_test, y_train, y_test, _, image = split
clf = ThresholdedClassifier(RandomForestClassifier(random_state=0), metric="f1").fit(X_train, y_train)

scores = pd.DataFrame({"image": image, "eight": np.where(y_test, "yes", "no"), "p": clf.predict_proba(X_test)[:, 1]})
scores.to_csv(docs / "examples" / "scores.csv", index=False)
report = assess_threshold(scores["eight"], scores["p"], "precision", constraints="recall >= 0.9").to_html("scores.csv")
(folder / "report.html").write_text(report, encoding="utf-8")

figure, ax = plt.subplots(figsize=(8, 3), layout="constrained")
ThresholdDisplay.from_estimator(clf, X_test, y_test, ax=ax)
ax.set_ylabel("F1 on test images")
ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, handletextpad=0.4, columnspacing=1)
figure.savefig(folder / "threshold.png", dpi=120)

# Simulated scores, as on the page about pictures.
random = np.random.default_rng(0)
p = expit(random.normal(-3, 2.5, size=3000))
y_true = random.random(3000) < p
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
display = ThresholdDisplay.from_predictions(y_true, p, "f1", constraints="recall >= 0.8", ax=left)
display.plot(right, kind="precision_recall")
figure.savefig(folder / "constraint.png", dpi=100)

display = ThresholdDisplay.from_predictions(y_true, p, "net_benefit(0.2)", kind="decision_curve")
display.ax_.set_xlim(0, 0.6)
display.figure_.savefig(folder / "decision_curve.png", dpi=100)

topics = ["politics", "sport", "business", "science", "travel", "chess"]
P = expit(random.normal([-1, -1.5, -2, -3, -3.5, -4.5], 1.8, size=(3000, 6)))
Y = pd.DataFrame(random.random(P.shape) < P, columns=topics)
ThresholdDisplay.from_predictions(Y, P, "f1_macro").figure_.savefig(folder / "labels.png", dpi=100)
