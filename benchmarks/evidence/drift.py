"""check_drift when the odds of a positive change, when nothing does, and when all scores shift.

A model's held-out scores on a data set are a population. The labelled rows and 5,000 new rows are independent draws
from it. F1 is that of the rows that were not drawn as labelled, with the classes weighted to the true new rate.
"""

import warnings
from collections import defaultdict

import numpy as np
from scipy.special import expit, logit

from benchmarks.common import BINARY_SETS, MODELS, held_out_scores, parser, write_table
from plugin_threshold import check_drift, find_threshold

ODDS = (0.2, 1, 5)
NEW_ROWS = 5000


def draw(y, n_rows, rate, random):
    """The indices of rows that are drawn at some positive rate."""
    positives, negatives = (random.choice(np.flatnonzero(y == side), n_rows) for side in (1, 0))
    return np.where(random.random(n_rows) < rate, positives, negatives)


def f1_at(rate, y, scores, threshold):
    tp, fp = rate * np.mean(scores[y == 1] >= threshold), (1 - rate) * np.mean(scores[y == 0] >= threshold)
    return 2 * tp / (tp + fp + rate)


def new_odds(y, scores, labelled, odds, random):
    rate = expit(logit(y.mean()) + np.log(odds))
    drift = check_drift(y[labelled], scores[labelled], scores[draw(y, NEW_ROWS, rate, random)])
    weight = np.where(y[labelled], rate / y[labelled].mean(), (1 - rate) / (1 - y[labelled].mean()))
    informed = find_threshold(y[labelled], scores[labelled], search="auto", sample_weight=weight)
    rest = np.delete(y, labelled), np.delete(scores, labelled)
    old, new, best = (f1_at(rate, *rest, rule.threshold) for rule in (drift.old_rule, drift.rule, informed))
    (low, high), now = drift.positive_rate_interval, f1_at(rate, y, scores, drift.old_rule.threshold)
    return {
        "F1, old rule": old,
        "new rule": new,
        "at the true rate": best,
        "`new_estimate`": drift.new_estimate,
        "changed": drift.changed,
        "unexplained": not drift.mix_explains,
        "rate covered": low <= rate <= high,
        "F1 covered": drift.interval[0] <= now <= drift.interval[1] if drift.mix_explains else np.nan,
    }


def shifted(y, scores, labelled, axis, sign, random):
    values = np.clip(logit(scores), -37, 37) if axis == "logit" else scores
    new = values[draw(y, NEW_ROWS, y.mean(), random)] + sign * values.std() / 2
    drift = check_drift(y[labelled], scores[labelled], expit(new) if axis == "logit" else new)
    is_mix = drift.changed and drift.mix_explains
    return {
        "caught": not drift.mix_explains,
        "not noticed": not drift.changed,
        "taken for a new rate": is_mix,
        "and with no warning": is_mix and not any("shift" in warning for warning in drift.warnings),
    }


def measure(folder, positives, draws):
    random, by_odds, by_shift = np.random.default_rng(2026), defaultdict(list), defaultdict(list)
    for name in BINARY_SETS:
        for model in MODELS[:4]:
            y, scores = held_out_scores(folder, name, model)
            for turn in range(draws if y.sum() >= 5 * positives else 0):
                labelled = draw(y, round(positives / y.mean()), y.mean(), random)
                for odds in ODDS:
                    by_odds[f"× {odds}"].append(new_odds(y, scores, labelled, odds, random))
                for axis in ("score", "logit"):
                    by_shift[f"real {axis}s"].append(shifted(y, scores, labelled, axis, (-1) ** turn, random))
    # A shift of two normal curves that overlap much is the hardest to tell from a new rate.
    y = random.random(200_000) < 0.1
    scores = random.normal(1.5 * y)
    for _ in range(10 * draws):
        labelled = draw(y, 10 * positives, 0.1, random)
        by_shift["normal scores"].append(shifted(y, scores, labelled, "score", 1, random))
    return by_odds, by_shift


def write(folder, name, title, by_positives):
    rows = []
    for positives, found in by_positives.items():
        for key, cases in found.items():
            columns = [*cases[0]]
            rows.append([positives, key, *(float(np.nanmean([case[column] for case in cases])) for column in columns)])
    write_table(folder, name, ["positives", title, *columns], rows)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--positives", type=int, nargs="+", default=[40, 200], help="among the labelled rows")
    arguments.add_argument("--draws", type=int, default=8)
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    by_odds, by_shift = {}, {}
    for positives in args.positives:
        by_odds[positives], by_shift[positives] = measure(args.data, positives, args.draws)
    write(args.out, "evidence-drift", "odds", by_odds)
    write(args.out, "evidence-drift-shifts", "shifted", by_shift)


if __name__ == "__main__":
    main()
