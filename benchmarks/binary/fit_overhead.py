"""The time of ThresholdedClassifier.fit, as a multiple of the model fits and predictions inside it."""

import time

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import load, parser, write_table
from plugin_threshold import ThresholdedClassifier

REPEATS = 11


class TimedPipeline(Pipeline):
    """Adds the processor time of every fit and prediction, of all its clones, to `spent`."""

    spent = 0.0

    def fit(self, X, y):
        return self._timed(super().fit, X, y)

    def predict_proba(self, X):
        return self._timed(super().predict_proba, X)

    def _timed(self, method, *data):
        start = time.process_time()
        result = method(*data)
        TimedPipeline.spent += time.process_time() - start
        return result


def time_fit(clf, X, y):
    """The milliseconds inside the model and in all of `fit`, and their ratio."""
    TimedPipeline.spent, start = 0.0, time.process_time()
    clf.fit(X, y)
    whole = time.process_time() - start
    return 1000 * TimedPipeline.spent, 1000 * whole, whole / TimedPipeline.spent


def main():
    arguments = parser(__doc__).parse_args()
    X, y, _ = load(arguments.data, "default_credit")
    model, rows = TimedPipeline([("scale", StandardScaler()), ("model", LogisticRegression())]), []
    for cv in (None, 0.3):
        for search in ("auto", "exhaustive"):
            clf = ThresholdedClassifier(model, search=search, cv=cv)
            inside, whole, ratio = np.median([time_fit(clf, X, y) for _ in range(REPEATS)], axis=0)
            rows.append([f"`{cv}`", f"`{search}`", f"{inside:.0f}", f"{whole:.0f}", ratio])
    header = ["`cv`", "`search`", "in the model (ms)", "all of `fit` (ms)", "ratio"]
    write_table(arguments.out, "fit_overhead", header, rows, digits=2)


if __name__ == "__main__":
    main()
