"""Whether a change keeps the results: a seeded grid of inputs and options, run here and in another checkout."""

import argparse
import json
import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from benchmarks.common import run_in_checkout
from plugin_threshold import OnlineThreshold, assess_threshold, find_threshold
from plugin_threshold.metrics import cost_matrix

SIZES = (60, 700, 12_000)
RECALL = {"metric": "precision", "constraints": "recall >= 0.8"}
ZONE = {"form": "abstain", "metric": "abstain_rate", "constraints": ["fnr <= 0.1", "fpr <= 0.1"]}
OPTIONS = {
    "binary": [
        *({"metric": name} for name in ("f1", "mcc", "accuracy", "balanced_accuracy", "-(fp + 5 * fn)")),
        RECALL,
        RECALL | {"confidence": 0.8},
        ZONE,
    ],
    "segments": [{}, {"metric": "mcc"}, {"metric": "f1_macro"}, {"constraints": "gap(recall) <= 0.05"}, RECALL],
    "labels": [
        *({"metric": name} for name in ("f1_micro", "f1_macro", "f1_samples", "jaccard_weighted")),
        {"metric": "f1_micro", "per_label": True},
        {"metric": "mcc", "average": "micro", "per_label": True},
        {"metric": "f1_macro", "per_label": False},
        {"metric": "precision_macro", "constraints": "recall >= 0.7", "on_infeasible": "never"},
        {"metric": "f1_samples", "form": "relative"},
        {"metric": "f1_micro", "min_labels": 1},
    ],
    "sparse": [{"metric": "f1_micro"}, {"metric": "f1_macro"}, {"metric": "f1_micro", "per_label": True}],
    "classes": [
        *({"metric": name} for name in ("f1_macro", "balanced_accuracy", "quadratic_kappa")),
        {"metric": cost_matrix(np.abs(np.subtract.outer(range(4), range(4))) ** 1.5)},
        {"form": "abstain", "metric": "precision_micro", "constraints": "abstain_rate <= 0.3"},
    ],
    "grades": [{"form": "grades", "metric": name} for name in ("quadratic_kappa", "accuracy", "f1_macro")],
}


def make_rows(kind, n_rows, is_rounded, random):
    """The labels, the scores and any further arguments."""
    logits = random.normal(-1.5, 1.5, (n_rows, 4))
    truth = random.random(logits.shape) < expit(logits)
    scores = expit(1.3 * logits + 0.2)
    classes = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    grades = np.digitize(logits[:, 0] + random.normal(size=n_rows), [-3, -1.5, 0])
    by_kind = {
        "binary": (truth[:, 0], scores[:, 0]),
        "segments": (truth[:, 0], scores[:, 0]),
        "labels": (truth, scores),
        "sparse": (truth, scores * (scores > 0.1)),
        "classes": (classes, softmax(logits * [1, 1.5, 1, 0.7], axis=1)),
        "grades": (grades, logits[:, 0]),
    }
    y, y_score = by_kind[kind]
    y_score = y_score.round(2) if is_rounded else y_score
    further = {"segments": random.integers(3, size=n_rows)} if kind == "segments" else {}
    return y, sparse.csr_array(y_score) if kind == "sparse" else y_score, further


def numbers_of(rule):
    return [
        np.ravel(each).tolist() for each in (rule.threshold, rule.class_weights, rule.class_offsets) if each is not None
    ]


def outcome(y, scores, options, *, assesses):
    """A rule's numbers and whether they are exact, with its value or its whole assessment. Or else the refusal."""
    try:
        assessment = assess_threshold(y, scores, **options) if assesses else None
        result = assessment.result if assesses else find_threshold(y, scores, **options)
    except ValueError as error:
        return {"text": str(error)}
    found = {"numbers": numbers_of(result.rule), "exact": bool(result.exact), "values": [result.value]}
    if assesses:
        found["values"] += [assessment.estimate, *assessment.interval]
        found["text"] = str(assessment)
    return found


def record():
    outcomes = {}
    for kind, n_rows, is_rounded, weights in product(OPTIONS, SIZES, (False, True), ("none", "counts", "amounts")):
        random = np.random.default_rng([n_rows, is_rounded, len(weights)])
        y, scores, further = make_rows(kind, n_rows, is_rounded, random)
        by_name = {"none": None, "counts": random.integers(1, 4, n_rows), "amounts": random.lognormal(size=n_rows)}
        further["sample_weight"] = by_name[weights]
        name = f"{kind}, {n_rows} rows, rounded={is_rounded}, weights={weights}"
        for options, search in product(OPTIONS[kind], ("exhaustive", "auto")):
            assesses = n_rows == SIZES[1] and not is_rounded and weights == "none"
            found = outcome(y, scores, options | further | {"search": search}, assesses=assesses)
            outcomes[f"{name}, {options}, {search}"] = found
        if kind in ("binary", "labels"):
            stream = OnlineThreshold().update(y, scores, further["sample_weight"])
            outcomes[f"{name}, stream"] = {"numbers": numbers_of(stream.rule), "exact": False, "values": []}
    return outcomes


def report(ours, theirs):
    """Print what differs, and return whether every exact rule is the same."""
    differing = [name for name in ours if json.dumps(ours[name]) != json.dumps(theirs[name])]
    n_exact = 0
    for name in differing:
        here, there = ours[name], theirs[name]
        is_exact = there.get("exact", False) and here.get("numbers") != there["numbers"]
        n_exact += is_exact
        print(f"{'EXACT ' * is_exact}{name}")
        for field in there:
            if here.get(field) != there[field]:
                print(f"    {field}: {there[field]} became {here.get(field)}")
    print(f"{len(differing)} of {len(ours)} cases differ, {n_exact} of them in an exact rule.")
    return n_exact == 0


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--against", type=Path, help="the other checkout; without it, print this one's results")
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    if args.against is None:
        print(json.dumps(record()))
    elif not report(record(), run_in_checkout(args.against, __spec__.name)):
        sys.exit(1)


if __name__ == "__main__":
    main()
