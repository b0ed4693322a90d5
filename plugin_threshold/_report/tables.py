"""The reports' tables."""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from .._counts.confusion import Confusion, total
from .._evidence.findings import Estimate, Standing
from .._evidence.sentences import formatter, per_rows, show_level
from .._evidence.table import table_metric
from .._evidence.tuned import TunedRuleOnSample
from .._pictures.curve import Curve
from .._pictures.data import PlotData, counts_of, untuned_counts
from .._pictures.drawing import commonest_first
from .._pictures.style import show_threshold, show_value
from ..forms._words import show_number
from ..metrics._metric import Metric
from .markup import Cell, folded, row, section, table

# The alternatives catch about these shares of the positives that a threshold can reach.
_RECALLS = np.array([0.99, 0.95, 0.9, 0.8, 0.65, 0.5, 0.3, 0.1])
_LABELS_IN_SIGHT = 20
_LABELS_LISTED = 500
# Each count's name, its usual term, and whether more of it is better.
_OUTCOMES: dict[str, tuple[str, str, bool | None]] = {
    "tp": ("Caught", "true positives", True),
    "fn": ("Missed", "false negatives", False),
    "fp": ("False alarms", "false positives", False),
    "tn": ("Rightly cleared", "true negatives", True),
}
_OUTCOMES_OF_CLASSES: dict[str, Any] = {"tp": ("Right class", "", True), "fn": ("Wrong class", "", False)}
_UNDECIDED = {"up": ("Undecided", "positives", None), "un": ("Undecided", "negatives", None)}
_MOST_CLASSES_ACROSS = 12
_TERMS = {
    "sensitivity": ("Recall", "or sensitivity: the share of positives that are caught"),
    "specificity": ("Specificity", "the share of negatives that are cleared"),
    "ppv": ("Precision", "or PPV: the share of flagged rows that are positive"),
    "npv": ("NPV", "the share of cleared rows that are negative"),
    "positive_likelihood_ratio": ("Positive likelihood ratio", "flagging a row multiplies its odds by this"),
    "negative_likelihood_ratio": ("Negative likelihood ratio", "clearing a row multiplies its odds by this"),
    "flag_rate": ("Flag rate", "the share of all rows that are flagged"),
    "abstain_rate": ("Abstain rate", "the share of all rows that are left undecided"),
    "precision": ("Precision", ""),
    "recall": ("Recall", ""),
}
_FOR_EACH_PART = ("sensitivity", "specificity", "ppv", "precision", "recall", "f1")


def estimates(tuned: TunedRuleOnSample, own: Estimate, columns: dict[str, list[Any]], coverage: float) -> str:
    """The rule's `own` metric and the `columns` of an assessment's table: for all rows, and for each part."""
    level = show_level(coverage)
    part = tuned.plan.form.part
    by_part = defaultdict[Any, dict[str, Estimate]](dict)
    parts = columns.get("label") or columns.get("segment") or [None] * len(columns["metric"])
    for name, which, *numbers in zip(
        columns["metric"], parts, *(columns[c] for c in ("estimate", "low", "high")), strict=True
    ):
        by_part[which][name] = Estimate(*numbers)
    per = per_rows(tuned, tuned.plan.metric).strip()
    rows = [row([Cell(tuned.metric_name, per, "name"), *_estimate_cells(own)], "chosen")]
    for name, estimate in by_part.pop(None).items():
        metric = table_metric(tuned.plan, Metric(name))
        term, meaning = _TERMS.get(name, (name, ""))
        if metric.full_name != tuned.metric_name:
            average = "" if metric.shown_average is None else f" ({metric.shown_average})"
            if tuned.plan.task.kind != "binary":
                meaning = ""
            rows.append(row([Cell(term + average, meaning), *_estimate_cells(estimate)]))
    html = table([Cell("Metric"), Cell("Expect"), Cell(f"{level} interval")], rows)
    if not by_part:
        return html
    names = [name for name in next(iter(by_part.values())) if name in _FOR_EACH_PART]
    rows = [
        row(
            [
                Cell(str(which), tone="name"),
                *(Cell(*(c.text for c in _estimate_cells(of_part[name]))) for name in names),
            ]
        )
        for which, of_part in islice(by_part.items(), _LABELS_LISTED)
    ]
    head = [Cell(str(part).capitalize()), *(Cell(_TERMS.get(name, (name,))[0]) for name in names)]
    return html + folded(f"For each {part}, with {level} intervals", table(head, rows), is_open=len(rows) <= 6)


def models(standings: list[Standing], metric: str) -> str:
    """Each model's estimate, and how far it is behind the best, which is the first."""
    show = formatter(standings[0].estimate)
    rows = []
    for each in standings:
        is_best = each is standings[0]
        value = Cell(*(c.text for c in _estimate_cells(each.estimate, show)))
        behind = Cell(*(c.text for c in _estimate_cells(each.behind, show)))
        cells = [Cell(str(each.name), each.fault or "", "name"), value, Cell("") if is_best else behind]
        rows.append(row(cells, "chosen" if is_best else ""))
    return table([Cell("Model"), _metric_column(metric), Cell("Behind the leader")], rows)


def _estimate_cells(estimate: Estimate, show: Callable[[float], str] | None = None) -> list[Cell]:
    show = show or formatter(estimate)
    value, low, high = ("–" if np.isnan(x) else "∞" if x == np.inf else show(x) for x in estimate)
    return [Cell(value), Cell("" if np.isnan(estimate.low) else f"{low} to {high}")]


def confusion(tuned: TunedRuleOnSample) -> str:
    """The confusion counts of the default rule and of the tuned one."""
    part = tuned.plan.form.part
    after = total(counts_of(tuned, tuned.rule))
    before = None if (untuned := untuned_counts(tuned)) is None else total(untuned)
    rows = []
    outcomes = _OUTCOMES_OF_CLASSES if part == "class" else _OUTCOMES
    if tuned.sample.task.undecided is not None:
        outcomes = outcomes | ({"up": ("Undecided", "", None)} if part == "class" else _UNDECIDED)
    for count, (name, term, is_good) in outcomes.items():
        now = getattr(after, count)
        cells = [Cell(_show_count(now, after.n))]
        if before is not None:
            was = getattr(before, count)
            cells = [Cell(_show_count(was, after.n)), *cells, _change(now - was, after.n, is_good)]
        rows.append(row([Cell(name, term), *cells]))
    if before is None:
        columns = ["Outcome", "This rule"]
    else:
        columns = ["Outcome", "Default", "This rule", "Change"]
    unit = "rows" if tuned.sample.weight is None else "weighted rows"
    if tuned.sample.task.kind == "binary":
        note = f"Counts of {unit}. A positive is a row labelled {tuned.rule.pos_label!r}."
    else:
        note = f"Counts of {unit}{', added up over the labels' if part == 'label' else ''}."
    return section("Outcomes" if before is None else "Before and after", note, table([*map(Cell, columns)], rows))


def alternatives(curve: Curve, data: PlotData) -> str:
    """The chosen and the default threshold, among others that catch more or fewer of the positives."""
    chosen = _single(data.threshold)
    default = data._baseline_mark
    roles = {} if default is None else {default: "default"}
    if chosen is not None:
        roles[chosen] = "chosen, default" if chosen in roles else "chosen"
    span = data._axis.span
    at = curve.at(np.array(sorted([*roles, *_other_thresholds(curve, list(roles), span)])))
    rows = []
    if chosen is None:
        rates = _rate_cells(*data._rates, total(counts_of(curve.tuned, curve.tuned.rule)))
        rows.append(([Cell(f"Per {data._part}", "chosen"), Cell(data._show_value(data.value)), *rates], "chosen"))
    for index, threshold in enumerate(at["threshold"].tolist()):
        counts = Confusion(*(at[count][index] for count in ("tp", "fp", "fn", "tn")))
        mark = " ✓" if data._target is not None and at["allowed"][index] else ""
        cells = [
            Cell(data._show(threshold) + mark, roles.get(threshold, ""), "threshold"),
            Cell(data._show_value(at["value"][index])),
        ]
        cells += _rate_cells(at["precision"][index], at["recall"][index], counts)
        rows.append((cells, "chosen" if threshold == chosen else ""))
    if data.labels is None:
        note = "What each threshold would do."
    else:
        note = f"What each threshold would do if all {data._part}s shared it."
    if curve.average != "binary":
        note += f" Precision and recall are {curve.average} averages."
    if data._target is not None:
        note += (
            f" Thresholds marked ✓ meet {data._target}."
            if at["allowed"].any()
            else f" None of these meets {data._target}."
        )
    metric = curve.objective.metric
    columns = [Cell("Threshold"), _metric_column(data.metric), Cell("Precision"), Cell("Recall"), Cell("Flag rate")]
    if metric.name in ("precision", "recall") and metric.average == curve.average:
        # The metric has a column already.
        for cells in [columns, *(cells for cells, _ in rows)]:
            del cells[1]
    return section("Other thresholds", note, table(columns, (row(*entry) for entry in rows)))


def each_class(tuned: TunedRuleOnSample) -> str:
    """For grades and undecided rows, which decisions the rows of each class get."""
    sample = tuned.sample
    task = tuned.sample.task
    decided = tuned.rule._on(tuned.sample)
    n_classes = len(task.classes)
    names = task.decode(np.arange(n_classes)).tolist()
    if task.has_one_score and n_classes <= _MOST_CLASSES_ACROSS:
        codes = np.arange(n_classes) if task.graded else np.array([0, -1, 1])
        columns = ["Undecided" if code < 0 else str(names[code]) for code in codes]
        given = [decided == code for code in codes]
    else:
        columns = ["Right", "Wrong", "Undecided"][: 2 + (task.undecided is not None)]
        given = [decided == sample.truth, (decided != sample.truth) & (decided >= 0), decided < 0][: len(columns)]
    weight = 1.0 if sample.weight is None else sample.weight
    counts = np.transpose([np.bincount(sample.truth, weight * chosen, n_classes) for chosen in given])
    rows = []
    for name, own in zip(names[:_LABELS_LISTED], counts, strict=False):
        cells = (
            Cell(_show_count(count, counts.sum()), _show_share(count / own.sum()) if count else "") for count in own
        )
        rows.append(row([Cell(str(name), tone="name"), *cells]))
    return section(
        "Each class",
        "The decisions that the rows of each true class get, with their share of that class.",
        table([*map(Cell, ["True class", *columns])], rows),
    )


def each_label(tuned: TunedRuleOnSample, data: PlotData) -> str:
    """The threshold or weight, the metric and the errors of each label or class."""
    assert data.labels is not None
    labels = data.labels
    after = counts_of(tuned, tuned.rule)
    before = untuned_counts(tuned)
    part = str(tuned.plan.form.part).capitalize()

    show = data._show_value if data._label_metric == tuned.plan.metric.name else show_value

    def shown(values: Any, counts: Confusion, index: int) -> list[str]:
        return [show(values[index]), *(_show_count(c[index], counts[index].n) for c in (counts.fn, counts.fp))]

    # A segment's table also has the metrics that the constraints compare.
    compared = {
        m.name: m.of_counts(after).value for m in tuned.plan.objective.constraints.metrics if m.constraint.across
    }
    rows = []
    order = commonest_first(labels)
    for index in order[:_LABELS_LISTED]:
        if before is None:
            was = [""] * 3
        else:
            was = [f"was {text}" for text in shown(labels["baseline"], before, index)]
        cells = map(Cell, shown(labels["value"], after, index), was)
        rows.append(
            row(
                [
                    Cell(labels["label"][index], tone="name"),
                    Cell(show_number(np.broadcast_to(data._numbers, len(order))[index])),
                    *cells,
                    *(Cell(show_value(values[index])) for values in compared.values()),
                ]
            )
        )
    heading = tuned.rule._form.number_name.capitalize()
    columns = [Cell(part), Cell(heading), _metric_column(data._label_metric), Cell("Missed"), Cell("False alarms")]
    columns += map(Cell, compared)
    html = table(columns, rows[:_LABELS_IN_SIGHT])
    more = rows[_LABELS_IN_SIGHT:]
    if more:
        html += folded(f"{len(more):,} more", table(columns, more))
    note = "Commonest first." + (f" Only {len(rows):,} of the {len(order):,} are listed." * (len(rows) < len(order)))
    return section(f"Each {part.lower()}", note, html)


def _other_thresholds(curve: Curve, taken: list[float], span: float) -> list[float]:
    """Thresholds that decide differently from each other. They are rounded first, so a row is true as printed."""
    scores = curve.edges[:-1]
    caught = curve.counts.tp - curve.counts.tp[-1]
    cuts = np.minimum(np.searchsorted(-caught, -_RECALLS * caught[0], "right") - 1, len(scores) - 1)
    between = scores[np.maximum(cuts - 1, 0)] / 2 + scores[cuts] / 2
    rounded = [float(show_threshold(curve.sign * threshold, span)) + 0.0 for threshold in between.tolist()]
    by_cut = {np.searchsorted(scores, curve.sign * threshold): threshold for threshold in rounded}
    printed = {float(show_threshold(threshold, span)) for threshold in taken}
    return [
        t
        for cut, t in by_cut.items()
        if cut not in np.searchsorted(scores, curve.sign * np.array(taken)) and t not in printed
    ]


def _single(threshold: Any) -> float | None:
    return threshold if isinstance(threshold, float) else None


def _metric_column(name: str) -> Cell:
    """A name that is too long for a column gives way to a plain word."""
    return Cell(name if len(name) <= 40 else "Metric")


def _rate_cells(precision: float, recall: float, counts: Confusion) -> list[Cell]:
    return [Cell(_show_share(share)) for share in (precision, recall, counts.pp / counts.n)]


def _show_share(share: float) -> str:
    return "–" if np.isnan(share) else f"{share:.3f}"


def _show_count(count: float, whole: float) -> str:
    """Weights can be fractions, which matter only where they add up to little."""
    if whole >= 1000 or count == round(count):
        return f"{count:z,.0f}"
    return f"{count:z.3g}"


def _change(change: float, whole: float, is_good: bool | None) -> Cell:
    size = _show_count(abs(change), whole)
    if size == "0":
        return Cell(size)
    if is_good is None:
        tone = ""
    else:
        tone = "better" if (change > 0) == is_good else "worse"
    return Cell(f"{'+' if change > 0 else '−'}{size}", tone=tone)
