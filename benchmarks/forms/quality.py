"""Grades, relative thresholds, segments and the undecided zone on test rows, each beside what people use today."""

import warnings
from itertools import product

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import cohen_kappa_score, f1_score
from sklearn.model_selection import KFold, cross_val_predict, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import MULTILABEL_SETS, best_time, held_out_scores, load, parser, write_table
from plugin_threshold import InfeasibleError, find_threshold, get_metric
from plugin_threshold.forms import Grades

N_DRAWS = 2000
FOLDS = KFold(5, shuffle=True, random_state=0)


def quadratic_kappa(y, predicted, n_grades):
    cells = np.bincount(y * n_grades + predicted, minlength=n_grades**2).reshape(n_grades, -1)
    costs = np.subtract.outer(np.arange(n_grades), np.arange(n_grades)) ** 2
    return 1 - (cells * costs).sum() * len(y) / (cells.sum(axis=1) @ costs @ cells.sum(axis=0))


def grades(folder, out):
    X, y, _ = load(folder, "whitewine_multiclass")
    n_grades = y.max() + 1
    halves = np.arange(n_grades - 1) + 0.5

    def value(y, scores, thresholds):
        return quadratic_kappa(y, np.sort(thresholds).searchsorted(scores, "right"), n_grades)

    def ours(search):
        return lambda y, scores: (
            find_threshold(y, scores, "quadratic_kappa", form=Grades(range(n_grades)), search=search).threshold
        )

    def usual(y, scores, thresholds):
        return cohen_kappa_score(y, np.sort(thresholds).searchsorted(scores, "right"), weights="quadratic")

    def nelder_mead(kappa):
        return lambda y, scores: minimize(lambda t: -kappa(y, scores, t), halves, method="Nelder-Mead").x

    ways = {
        "rounding": lambda y, scores: halves,
        "Nelder-Mead, with scikit-learn's kappa": nelder_mead(usual),
        "Nelder-Mead, with kappa in plain NumPy": nelder_mead(value),
        "exact": ours("exhaustive"),
        '`"auto"`': ours("auto"),
    }
    models, runs = (make_pipeline(StandardScaler(), Ridge()), HistGradientBoostingRegressor(random_state=0)), []
    for scores, seed in product([cross_val_predict(model, X, y, cv=FOLDS) for model in models], range(20)):
        tune, test = np.split(np.random.default_rng(seed).permutation(len(y)), [2000])
        rows, run = (y[tune], scores[tune]), []
        for way in ways.values():
            thresholds, seconds = way(*rows), best_time(lambda way=way, rows=rows: way(*rows), 3)
            run.append([value(*rows, thresholds), value(y[test], scores[test], thresholds), 1000 * seconds])
        runs.append(run)
    table = [
        [name, tuning, test, f"{ms:.1f}"] for name, (tuning, test, ms) in zip(ways, np.mean(runs, axis=0), strict=True)
    ]
    write_table(out, "forms-grades", ["thresholds", "tuning rows", "test rows", "ms"], table)


def relative(folder, out):
    ways = {"one threshold": {}, "`min_labels=1`": {"min_labels": 1}, "relative": {"form": "relative"}}
    rows = []
    for name in MULTILABEL_SETS:
        X, Y, train = load(folder, name)
        train = np.random.default_rng(0).random(len(Y)) < 0.7 if train is None else train
        scale = [] if sparse.issparse(X) else [StandardScaler()]
        model = make_pipeline(*scale, OneVsRestClassifier(LogisticRegression(C=0.1 if scale else 1, max_iter=300)))
        held = cross_val_predict(model, X[train], Y[train], cv=FOLDS, method="predict_proba")
        scores = model.fit(X[train], Y[train]).predict_proba(X[~train])
        rules = [
            find_threshold(Y[train], held, "f1_samples", search="auto", **options).rule for options in ways.values()
        ]
        values = [get_metric("f1_samples")(Y[~train], rule.predict(scores)) for rule in rules]
        rows.append([f"`{name}`", *values])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    write_table(out, "forms-relative", ["data", *ways], rows)


class Scores(BaseEstimator):
    """A fitted model for fairlearn, whose features are already its scores."""

    def __sklearn_is_fitted__(self):
        return True

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0]


def fairness(folder, out):
    X, y, train = load(folder, "adult")
    with np.load(folder / "adult.npz") as file:
        sex = X[:, next(i for i, name in enumerate(file["feature_names"]) if "female" in name.lower())].astype(int)
    runs = []
    for seed in range(10):
        fit, tune = train_test_split(np.flatnonzero(train), test_size=0.3, stratify=y[train], random_state=seed)
        scores = HistGradientBoostingClassifier(random_state=seed).fit(X[fit], y[fit]).predict_proba(X)[:, 1]

        def peer(scores=scores, tune=tune):
            options = {"constraints": "true_positive_rate_parity", "prefit": True, "predict_method": "predict"}
            return ThresholdOptimizer(estimator=Scores(), **options).fit(
                scores[tune, None], y[tune], sensitive_features=sex[tune]
            )

        def ours(search="exhaustive", scores=scores, tune=tune):
            return find_threshold(
                y[tune], scores[tune], "accuracy", segments=sex[tune], constraints="gap(recall) <= 0.001", search=search
            )

        test, own, theirs = scores[~train], sex[~train], y[~train]
        flagged = (
            test >= 0.5,
            peer().predict(test[:, None], sensitive_features=own, random_state=seed),
            *(ours(search).predict(test, segments=own) for search in ("exhaustive", "auto")),
        )
        times = 0, best_time(peer, 3), best_time(ours), best_time(lambda: ours("auto"))
        gaps = (np.ptp([each[(own == side) & (theirs == 1)].mean() for side in (0, 1)]) for each in flagged)
        runs.append(
            [[np.mean(each == theirs), gap, 1000 * t] for each, gap, t in zip(flagged, gaps, times, strict=True)]
        )
    names = ["one threshold at 0.5", "fairlearn's `ThresholdOptimizer`", "segments, exact", 'segments, `"auto"`']
    table = [
        [name, f"{a:.4f}", gap, f"{ms:.1f}"] for name, (a, gap, ms) in zip(names, np.mean(runs, axis=0), strict=True)
    ]
    write_table(out, "forms-fairness", ["rule", "accuracy", "gap in recall", "ms"], table)


def small_segments(folder, out):
    """Ten random segments of real scores. Where they differ, each one's logits are shifted by a normal amount."""
    rows, random = [], np.random.default_rng(0)
    sets = [
        held_out_scores(folder, name, "logistic") for name in ("adult", "bank_marketing", "default_credit", "letter")
    ]
    for spread, n_positives in product((0, 0.5, 1), (10, 30)):
        values = []
        for (y, scores), _ in product(sets, range(15)):
            segments = random.integers(10, size=len(y))
            logits = np.log(scores.clip(1e-12)) - np.log1p(-scores.clip(max=1 - 1e-12))
            shifted = expit(logits + random.normal(0, spread, 10)[segments])
            tune, test = np.split(random.permutation(len(y)), [int(10 * n_positives / y.mean())])
            own = (
                find_threshold(y[tune], shifted[tune], segments=segments[tune], search=s)
                for s in ("exhaustive", "auto")
            )
            flagged = [find_threshold(y[tune], shifted[tune], search="auto").predict(shifted[test])]
            flagged += (rule.predict(shifted[test], segments=segments[test]) for rule in own)
            values.append([f1_score(y[test], each) for each in flagged])
        rows.append([f"{spread:g}", n_positives, *np.mean(values, axis=0)])
    header = [
        "spread of the shifts",
        "positives in a segment",
        "one threshold",
        "segments, exact",
        'segments, `"auto"`',
    ]
    write_table(out, "forms-small-segments", header, rows)


def guarantees(folder, out):
    """Normal scores, for which the true rates of any rule are known. The positives lie 2 higher."""
    rows, random = [], np.random.default_rng(0)

    def rates(low, high):
        fnr, tnr, tpr, fpr = norm.cdf(low - 2), norm.cdf(low), norm.sf(high - 2), norm.sf(high)
        return {
            "fnr": fnr,
            "fpr": fpr,
            "npv": 7 * tnr / (7 * tnr + 3 * fnr),
            "precision": 3 * tpr / (3 * tpr + 7 * fpr),
        }

    for targets, n_rows in product((["fnr <= 0.05", "fpr <= 0.05"], ["npv >= 0.95", "precision >= 0.8"]), (500, 5000)):
        outcomes = {None: [], 0.95: []}
        for _ in range(N_DRAWS):
            y = random.random(n_rows) < 0.3
            scores = random.normal(2 * y)
            for confidence, missed in outcomes.items():
                try:
                    result = find_threshold(
                        y, scores, "abstain_rate", form="abstain", constraints=targets, confidence=confidence
                    )
                except InfeasibleError:
                    continue
                true = rates(*result.threshold)
                fails = ((true[name] > float(bound)) == (sign == "<=") for name, sign, bound in map(str.split, targets))
                missed.append([any(fails), result.value])
        (plain, narrow), (sure, wide) = (np.mean(each, axis=0) for each in outcomes.values())
        shares = (plain, sure, 1 - len(outcomes[0.95]) / N_DRAWS, narrow, wide)
        rows.append([f"`{'`, `'.join(targets)}`", f"{n_rows:,}", *(f"{share:.1%}" for share in shares)])
    header = [
        "targets",
        "rows",
        "missed, without",
        "missed, with `confidence`",
        "refused",
        "undecided, without",
        "with",
    ]
    write_table(out, "forms-guarantees", header, rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (grades, relative, fairness, small_segments, guarantees)}
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = arguments.parse_args()
    warnings.filterwarnings("ignore", "Label .* is present in all training examples")
    for part in options.parts:
        parts[part](options.data, options.out)
