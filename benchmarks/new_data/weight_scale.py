"""How often the default search decides otherwise when all weights are multiplied by 0.001, on small samples."""

import warnings

import numpy as np
from scipy.special import expit, softmax

from benchmarks.common import parser, write_table
from plugin_threshold import Metric, find_threshold
from plugin_threshold.metrics import cost_matrix

WEIGHTS = {
    "1 to 3": lambda random, n: random.integers(1, 4, n),
    "2 to 9": lambda random, n: random.integers(2, 10, n),
    "100 to 999": lambda random, n: random.integers(100, 1000, n),
    "prices in cents": lambda random, n: np.ceil(5000 * random.lognormal(size=n)),
    "log-normal": lambda random, n: random.lognormal(size=n),
}
REVIEW = Metric("(fp + 3 * fn + 0.4 * (up + un)) / (tp + fp + fn + tn + up + un)", greater_is_better=False)
# For each form: its task, its metric and its options.
FORMS = {
    "one threshold": ("binary", "f1", {}),
    "under a target": ("binary", "mcc", {"constraints": "recall >= 0.5"}),
    "segments": ("segments", "f1", {}),
    "undecided zone": ("binary", REVIEW, {"form": "abstain"}),
    "shared threshold": ("labels", "f1_micro", {}),
    "shared, instance F1": ("labels", "f1_samples", {}),
    "each label": ("labels", "f1_macro", {}),
    "each label, micro F1": ("labels", "f1_micro", {"per_label": True}),
    "relative": ("labels", "f1_samples", {"form": "relative"}),
    "class weights": ("classes", "f1_macro", {}),
    "least cost": ("classes", cost_matrix([[0, 1, 2], [2, 0, 1], [5, 2, 0]]), {}),
    "top class": ("classes", "precision_micro", {"form": "abstain", "constraints": "abstain_rate <= 0.3"}),
    "grades, kappa": ("grades", "quadratic_kappa", {"form": "grades"}),
    "grades, macro F1": ("grades", "f1_macro", {"form": "grades"}),
}


def draw(task, random):
    """Labels, scores and any segments of 12 to 80 rows. In half of the draws, scores tie."""
    n_rows = random.integers(12, 81)
    logits = random.normal(-0.5, 1.5, (n_rows, 3)).round(random.choice([0, 9]))
    labels = 1 * (random.random(logits.shape) < expit(logits))
    classes = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    grades = np.digitize(logits[:, 0] + random.normal(size=n_rows), [-1.5, 0.5])
    # Every class occurs, in each segment too.
    labels[:4] = [[0], [0], [1], [1]]
    classes[:3] = grades[:3] = range(3)
    return {
        "binary": (labels[:, 0], expit(logits[:, 0]), {}),
        "segments": (labels[:, 0], expit(logits[:, 0]), {"segments": np.arange(n_rows) % 2}),
        "labels": (labels, expit(logits), {}),
        "classes": (classes, softmax(logits, axis=1), {}),
        "grades": (grades, logits[:, 0], {}),
    }[task]


def differs(form, family, seed):
    """Whether the two scales decide any row differently, or None if the sample is refused."""
    task, metric, options = FORMS[form]
    random = np.random.default_rng(seed)
    y, scores, segments = draw(task, random)
    weight = WEIGHTS[family](random, len(y))
    decisions = []
    for scale in (1, 0.001):
        try:
            result = find_threshold(
                y, scores, metric, search="auto", sample_weight=scale * weight, **options, **segments
            )
        except ValueError:
            return None
        decisions.append(result.rule.predict(scores, **segments))
    return not np.array_equal(*decisions)


def main():
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--draws", type=int, default=50)
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    found = [differs(form, family, seed) for family in WEIGHTS for form in FORMS for seed in range(args.draws)]
    row = [f"{len(found) - found.count(None):,}", found.count(True)]
    write_table(args.out, "weight-scale", ["cases", "with any other decision"], [row])


if __name__ == "__main__":
    main()
