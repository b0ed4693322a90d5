"""Apply a rule file without plugin_threshold. It is short, so that it is easy to port."""

import json


def load_rule(path):
    with open(path, encoding="utf-8") as file:
        rule = json.load(file)
    if rule["format_version"] not in (1, 2):
        raise ValueError("This code knows only format_version 1 and 2.")
    return rule


def decide(rule, scores):
    """One row's decision: from the score of pos_label, or from a list with a score per label or class."""
    if rule["kind"] == "binary":
        negative = next(label for label in rule["classes"] if label != rule["pos_label"])
        if rule.get("difference"):
            by_class = dict(zip(rule["classes"], scores, strict=True))
            scores = by_class[rule["pos_label"]] - by_class[negative]
        return rule["pos_label"] if scores >= rule["threshold"] else negative

    if rule["kind"] == "multiclass":
        if "class_weights" in rule:
            adjusted = [score * weight for score, weight in zip(scores, rule["class_weights"], strict=True)]
        else:
            adjusted = [score + offset for score, offset in zip(scores, rule["class_offsets"], strict=True)]
        return rule["classes"][adjusted.index(max(adjusted))]

    thresholds = rule["threshold"] if isinstance(rule["threshold"], list) else [rule["threshold"]] * rule["n_labels"]
    flags = [int(score >= threshold) for score, threshold in zip(scores, thresholds, strict=True)]
    for label in sorted(range(len(scores)), key=lambda label: (-scores[label], label)):
        if sum(flags) < rule["min_labels"]:
            flags[label] = 1
    return flags


if __name__ == "__main__":
    example = {"kind": "binary", "threshold": 0.3, "classes": ["fraud", "ok"], "pos_label": "fraud"}
    print([decide(example, score) for score in (0.1, 0.3)])
