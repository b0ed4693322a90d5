"""How often a target is missed on new data, with and without `confidence`, and how MAPIE's risk control compares.

Each set of real scores stands for a population. Tuning rows are drawn from it with replacement, so the
value of a threshold on the whole set is exactly its value on new data.
"""

import warnings
from collections import defaultdict

import numpy as np
from mapie import risk_control
from mapie.risk_control import BinaryClassificationController

from benchmarks.common import held_out_scores, parser, write_table
from plugin_threshold import InfeasibleError, find_threshold

CONFIDENCE = 0.95
POPULATIONS = (
    ("default_credit", "logistic"),
    ("adult", "boosting"),
    ("bank_marketing", "forest"),
    ("ap_whitewine", "naive Bayes"),
)
SIZES = (500, 3000)
# Each target has a metric to maximise.
TARGETS = {
    "recall >= 0.9": "specificity",
    "specificity >= 0.9": "recall",
    "precision >= 0.6": "recall",
    "npv >= 0.9": "specificity",
    "flag_rate <= 0.1": "recall",
}
MAPIE_RISKS = {
    "recall": risk_control.recall,
    "specificity": risk_control.false_positive_rate,
    "precision": risk_control.precision,
    "npv": risk_control.negative_predictive_value,
    "flag_rate": risk_control.predicted_positive_fraction,
}
MAPIE_GRID = np.linspace(0, 0.99, 100)  # its default
MAPIE_METHODS = ("bonferroni_holm", "fixed_sequence")


def our_decisions(y, scores, target, population, confidence):
    try:
        result = find_threshold(y, scores, TARGETS[target], constraints=target, confidence=confidence)
    except InfeasibleError:
        return None
    return population >= result.threshold


def mapie_decisions(y, scores, target, population, method):
    name, _, bound = target.split()
    grid = MAPIE_GRID
    if name in ("precision", "npv"):
        # MAPIE gives up on all thresholds if the rate is 0/0 at one of them, so it is spared those.
        grid = grid[(scores.min() < grid) & (grid < scores.max())]
    controller = BinaryClassificationController(
        lambda scores: np.column_stack([1 - scores, scores]),
        MAPIE_RISKS[name],
        1 - float(bound) if name == "specificity" else float(bound),
        CONFIDENCE,
        best_predict_param_choice=MAPIE_RISKS[TARGETS[target]],
        list_predict_params=grid,
        fwer_method=method,
    )
    with warnings.catch_warnings(action="ignore"):
        controller.calibrate(scores, y)
    return None if controller.best_predict_param is None else controller.predict(population) == 1


def judge(truth, flagged, target):
    """Whether the target is missed, whether no threshold was given, and the objective, which is then 0."""
    if flagged is None:
        return False, True, 0.0
    tp, pp, ap, n = (*map(np.count_nonzero, (truth & flagged, flagged, truth)), len(truth))
    tn = n - pp - ap + tp
    rates = {
        "recall": tp / ap,
        "specificity": tn / (n - ap),
        "precision": tp / max(pp, 1),
        "npv": tn / max(n - pp, 1),
        "flag_rate": pp / n,
    }
    name, comparison, bound = target.split()
    missed = rates[name] < float(bound) if comparison == ">=" else rates[name] > float(bound)
    return missed, False, rates[TARGETS[target]]


def outcomes(populations, target, size, n_draws, n_mapie_draws):
    """For each method, `judge`'s findings in shape (3, populations, draws). MAPIE gets the first draws."""
    found, random = defaultdict(list), np.random.default_rng(0)
    for y, scores in populations:
        truth = y == 1
        for draw in range(n_draws):
            rows = random.integers(len(y), size=size)
            case = (y[rows], scores[rows], target, scores)
            decisions = {"plain": our_decisions(*case, None), "guaranteed": our_decisions(*case, CONFIDENCE)}
            if draw < n_mapie_draws:
                decisions |= {method: mapie_decisions(*case, method) for method in MAPIE_METHODS}
            for method, flagged in decisions.items():
                found[method].append(judge(truth, flagged, target))
    return {method: np.transpose(rows).reshape(3, len(populations), -1) for method, rows in found.items()}


def main():
    options = parser(__doc__)
    options.add_argument("--draws", type=int, default=1000, help="for each population, target and size")
    options.add_argument("--mapie-draws", type=int, default=100, help="how many of those MAPIE is run on")
    arguments = options.parse_args()
    populations = [held_out_scores(arguments.data, *population) for population in POPULATIONS]
    validity, power = [], []
    for target in TARGETS:
        for size in SIZES:
            found = outcomes(populations, target, size, arguments.draws, arguments.mapie_draws)
            case = [f"`{target}`", f"{size:,}"]
            (plain_missed, _, plain_value), (missed, refused, value) = found["plain"], found["guaranteed"]
            shares = (plain_missed.mean(), missed.mean(), missed.mean(axis=1).max(), refused.mean())
            answered = refused == 0
            cost = plain_value[answered].mean() - value[answered].mean()
            validity.append([*case, *map("{:.1%}".format, shares), cost])
            compared = [found[method][2, :, : arguments.mapie_draws] for method in ("guaranteed", *MAPIE_METHODS)]
            power.append([*case, *map(np.mean, compared)])
            print(*validity[-1], *power[-1][2:], sep=" | ", flush=True)
    header = ["target", "rows", "missed, plain", "missed, guaranteed", "worst population", "refused", "cost"]
    write_table(arguments.out, "guarantees", header, validity)
    header = ["target", "rows", "`confidence=0.95`", "MAPIE, default", "MAPIE, fixed sequence"]
    write_table(arguments.out, "guarantees_mapie", header, power)


if __name__ == "__main__":
    main()
