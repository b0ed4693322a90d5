"""What ``tune`` prints: a few lines for people, or JSON for programs."""

import json
import math
from collections.abc import Sequence

import numpy as np

from .._counts.confusion import total
from .._rule.result import ThresholdResult
from .messages import counted, quote

_COUNTS = ("tp", "fp", "fn", "tn")


def as_json(result: ThresholdResult, n_rows: int) -> str:
    """The result as one JSON object."""
    rule = result.rule
    content = {
        "threshold": np.asarray(result.threshold).tolist(),
        "value": None if math.isnan(result.value) else result.value,
        "metric": rule.metric,
        **({"pos_label": rule.pos_label} if rule.kind == "binary" else {"label_names": rule.label_names}),
        "confusion": {name: np.asarray(getattr(result.confusion, name)).tolist() for name in _COUNTS},
        "n_rows": n_rows,
        "search": result.search,
        "exact": bool(result.exact),
    }
    return json.dumps(content)


def in_words(result: ThresholdResult, n_rows: int, scores: Sequence[str], *, percent: bool, weighted: bool) -> str:
    """The rule, and how it does on these rows. Thresholds are in full, since rounding one can move rows."""
    rule, counts = result.rule, total(result.confusion)
    thresholds = np.broadcast_to(result.threshold, len(scores)).tolist()
    cuts = [
        f"{score} >= {cut!r}{f' ({100 * cut:.6g}%)' if percent else ''}"
        for score, cut in zip(scores, thresholds, strict=True)
    ]
    if rule.label_names is None:
        negative = rule.classes.tolist()[1 - rule._task.positive]
        lines = [f"Decide {rule.pos_label!r} where {cuts[0]}, and else {negative!r}."]
    else:
        lines = [f"Give {quote(name)} where {cut}" for name, cut in zip(rule.label_names, cuts, strict=True)]
    if rule.min_labels:
        lines.append(f"Every row gets at least its best {counted(rule.min_labels, 'label')}.")
    quality = "the best possible" if result.exact else f"by the {result.search} search"
    lines.append(f"{rule.metric} = {result.value:.6g} on these {counted(n_rows, 'row')}, {quality}.")
    tp, fp, fn, tn = (f"{count:,.12g}" for count in counts)
    unit = ", by weight" if weighted else ""
    lines.append(f"True positives {tp}; false positives {fp}; false negatives {fn}; true negatives {tn}{unit}.")
    return "\n".join(lines)
