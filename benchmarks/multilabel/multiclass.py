"""Tuned class weights against plain argmax, on the test rows of two imbalanced sets."""

import warnings

from sklearn.metrics import balanced_accuracy_score, f1_score

from benchmarks.common import load, make_model, parser, write_table
from plugin_threshold import ThresholdedClassifier

SETS = ("pageblocks_multiclass", "whitewine_multiclass")
MODELS = ("logistic", "forest", "naive Bayes", "linear SVM")
JUDGES = {
    "balanced_accuracy": balanced_accuracy_score,
    "f1_macro": lambda y_true, y_pred: f1_score(y_true, y_pred, average="macro"),
}


def main():
    arguments = parser(__doc__).parse_args()
    warnings.filterwarnings("ignore", "y_pred contains classes not in y_true")
    rows = []
    for name in SETS:
        X, y, train = load(arguments.data, name)
        for model in MODELS:
            row = [name.removesuffix("_multiclass"), model]
            for metric, judge in JUDGES.items():
                exact, default = (
                    ThresholdedClassifier(make_model(model, X), metric, search=search).fit(X[train], y[train])
                    for search in ("exhaustive", "auto")
                )
                row += [
                    float(judge(y[~train], each.predict(X[~train]))) for each in (default.estimator_, exact, default)
                ]
            rows.append(row)
    header = ["set", "model", "balanced accuracy, argmax", "exact", "default", "macro F1, argmax", "exact", "default"]
    write_table(arguments.out, "multiclass", header, rows)


if __name__ == "__main__":
    main()
