"""Money on default_credit: the per-row rule of ExpectedGainClassifier against the best single threshold."""

from collections import defaultdict

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.binary.published import CREDIT_MODELS, SPLITS
from benchmarks.common import load, parser, write_table
from plugin_threshold import ExpectedGainClassifier

BILL = 11  # the column BILL_AMT1, the latest bill
SHARE_SAVED = 0.25
COSTS = (500, 5000)
BUDGETS = (None, 900, 180)


def gains_at(cost):
    """Acting on a client has a fixed cost, and saves a share of the bill if they would have defaulted."""
    return {"tp": lambda X: SHARE_SAVED * np.maximum(X[:, BILL], 0) - cost, "fp": -cost}


def best_single_threshold(scores, gain_if_flagged, budget):
    """The most that any threshold of the scores earns on these very rows, which no tuned threshold can exceed."""
    earned = np.cumsum(gain_if_flagged[np.argsort(-scores, kind="stable")])
    return max(0.0, earned[:budget].max())


def main():
    arguments = parser(__doc__).parse_args()
    X, y, _ = load(arguments.data, "default_credit")
    earned = defaultdict(list)
    for model in CREDIT_MODELS.values():
        for seed in range(SPLITS):
            X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=9000, stratify=y, random_state=seed)
            # With no constraints the fit does not depend on the gains, so one serves every cost.
            clf = ExpectedGainClassifier(model, gains_at(COSTS[0]), random_state=seed).fit(X_train, y_train)
            scores = clf.estimator_.predict_proba(X_test)[:, 1]
            for cost in COSTS:
                gain_if_flagged = np.where(y_test, gains_at(cost)["tp"](X_test), -cost)
                for budget in BUDGETS:
                    per_row = clf.set_params(gains=gains_at(cost)).score(X_test, y_test, budget=budget)
                    earned[cost, budget].append((best_single_threshold(scores, gain_if_flagged, budget), per_row))
    rows = []
    for (cost, budget), pairs in earned.items():
        single, per_row = np.transpose(pairs) / 1e6
        won = f"{np.sum(per_row > single)} of {len(pairs)}"
        rows.append([f"{cost:,}", budget or "none", single.mean(), per_row.mean(), won])
    header = ["cost of acting", "budget", "best single threshold", "per-row rule", "runs won"]
    write_table(arguments.out, "expected_gain", header, rows, digits=2)


if __name__ == "__main__":
    main()
