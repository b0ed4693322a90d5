"""Apply a rule file without plugin_threshold. It is short, so that it is easy to port."""

import json
import math
import re
import unicodedata


def load_rule(path):
    with open(path, encoding="utf-8") as file:
        rule = json.load(file)
    if rule["format_version"] not in (1, 2, 3):
        raise ValueError("This code knows only format_version 1 to 3.")
    return rule


def loosely(segment):
    """What the spellings of one segment share."""
    text = " ".join(unicodedata.normalize("NFKC", str(segment)).casefold().split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def decide(rule, scores, segment=None):
    """One row's decision: from its one score, or from a list with a score per label or class."""
    form, options, threshold = rule.get("form"), rule.get("form_options", {}), rule.get("threshold")
    sign = -1 if rule.get("direction") == "lower" else 1

    def reaches(score, threshold):
        return threshold is not None and sign * score >= sign * threshold

    if form == "grades":
        return rule["classes"][sum(reaches(scores, each) for each in threshold)]

    if rule["kind"] == "binary":
        positive = rule["pos_label"]
        negative = next(label for label in rule["classes"] if label != positive)
        if rule.get("difference"):
            by_class = dict(zip(rule["classes"], scores, strict=True))
            scores = by_class[positive] - by_class[negative]
        if form == "abstain":
            return [negative, options["label"], positive][sum(reaches(scores, each) for each in threshold)]
        if form == "segments":
            by_name = dict(zip(rule["segments"], threshold, strict=True))
            by_key = {loosely(name): own for name, own in by_name.items()}
            is_known = loosely(segment) in by_key
            threshold = by_name.get(segment, by_key[loosely(segment)]) if is_known else rule["shared_threshold"]
        return positive if reaches(scores, threshold) else negative

    if rule["kind"] == "multiclass":
        if form == "abstain":
            scored = [label for label in rule["classes"] if label != options["label"]]
            return scored[scores.index(max(scores))] if max(scores) >= threshold else options["label"]
        if "class_weights" in rule:
            adjusted = [score * weight for score, weight in zip(scores, rule["class_weights"], strict=True)]
        elif "costs" in rule:
            expected = [0.0] * len(scores)
            for score, costs in zip(scores, rule["costs"], strict=True):
                expected = [total + score * cost for total, cost in zip(expected, costs, strict=True)]
            adjusted = [offset - cost for cost, offset in zip(expected, rule["class_offsets"], strict=True)]
        else:
            adjusted = [score + offset for score, offset in zip(scores, rule["class_offsets"], strict=True)]
        return rule["classes"][adjusted.index(max(adjusted))]

    if form == "relative":
        threshold *= (max(scores) or 1.0) ** options["power"]
    thresholds = threshold if isinstance(threshold, list) else [threshold] * rule["n_labels"]
    passed = [reaches(*pair) for pair in zip(scores, thresholds, strict=True)]
    ranked = sorted(range(len(scores)), key=lambda label: (not passed[label], -sign * scores[label], label))
    n_given = min(max(sum(passed), rule["min_labels"]), rule.get("max_labels", len(scores)))
    return [int(label in ranked[:n_given] and math.isfinite(score)) for label, score in enumerate(scores)]


if __name__ == "__main__":
    example = {"kind": "binary", "threshold": 0.3, "classes": ["fraud", "ok"], "pos_label": "fraud"}
    print([decide(example, score) for score in (0.1, 0.3)])
