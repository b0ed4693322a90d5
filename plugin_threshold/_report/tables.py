"""The reports' tables."""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from .._counts.confusion import Confusion, total
from .._evidence.findings import Estimate, Findings, Standing
from .._evidence.measured import table_metric
from .._evidence.sentences import CROSS_VALIDATED, formatter, per_rows, show_level
from .._evidence.tuned import TunedRuleOnSample
from .._json import as_records
from .._pictures.curve import Curve
from .._pictures.data import PlotData, counts_of, untuned_counts
from .._pictures.drawing import commonest_first
from .._pictures.style import show_threshold, show_value
from .._types import Array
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
_UNDECIDED_OF_CLASSES = {"up": ("Undecided", "", None)}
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
_FOR_EACH_PART = ("specificity", "precision", "recall", "f1")


def estimates(tuned: TunedRuleOnSample, own: Estimate, columns: dict[str, list[Any]], coverage: float) -> str:
    """Tabulate the rule's `own` metric and the `columns` of an assessment's table, for all rows and for each part."""
    level = show_level(coverage)
    by_part = _estimates_by_part(columns, "segment" if tuned.plan.form.segmented else "label")
    overall = by_part.pop(None)

    per = per_rows(tuned, tuned.plan.metric).strip()
    rows = [row([Cell(tuned.metric_name, per, "name"), *_estimate_cells(own)], "chosen")]
    for name, estimate in overall.items():
        if _is_own_metric(name, tuned):
            continue
        metric = table_metric(tuned.plan, Metric(name))
        term, meaning = _TERMS.get(name, (name, ""))
        if metric.shown_average is not None:
            term += f" ({metric.shown_average})"
        if tuned.plan.task.kind != "binary":
            meaning = ""
        rows.append(row([Cell(term, meaning), *_estimate_cells(estimate)]))

    html = table([Cell("Metric"), Cell("Expect"), Cell(f"{level} interval")], rows)
    if by_part:
        noun = str(tuned.plan.form.part)
        of_parts = _table_of_parts({part: _usual_rates(each) for part, each in by_part.items()}, noun)
        html += folded(f"For each {noun}, with {level} intervals", of_parts, is_open=len(by_part) <= 6)
    return html


def in_subgroups(tuned: TunedRuleOnSample, findings: Findings, columns: dict[str, list[Any]], coverage: float) -> str:
    """Tabulate the rule's own metric and the usual rates in each subgroup, if there are any."""
    if tuned.subgroups is None:
        return ""
    from_table = _estimates_by_part(columns, "by")
    by_subgroup = {}
    for name, own in zip(tuned.subgroup_names, findings.subgroups, strict=True):
        others = {metric: each for metric, each in from_table[name].items() if not _is_own_metric(metric, tuned)}
        by_subgroup[name] = {tuned.metric_name: own} | _usual_rates(others)
    note = f"The same rule, on the rows of each. In small print are {show_level(coverage)} intervals."
    if tuned.needs_cross_validation:
        note += f" {CROSS_VALIDATED}"
    return section("Each subgroup", note, _table_of_parts(by_subgroup, "subgroup"))


def _is_own_metric(name: str, tuned: TunedRuleOnSample) -> bool:
    """Whether a table's metric is the one that the rule is judged by, perhaps under another name."""
    metric = table_metric(tuned.plan, Metric(name))
    own = tuned.plan.metric
    return metric.base._name == own.base._name and metric.shown_average == own.shown_average


def _estimates_by_part(columns: dict[str, list[Any]], column: str) -> dict[Any, dict[str, Estimate]]:
    """Group a table's estimates by one column of parts, and then by metric. Those of all rows are under None."""
    by_part = defaultdict[Any, dict[str, Estimate]](dict)
    for record in as_records(columns):
        is_of_other_parts = any(record.get(other) is not None for other in {"label", "segment", "by"} - {column})
        if not is_of_other_parts:
            by_part[record.get(column)][record["metric"]] = Estimate(record["estimate"], record["low"], record["high"])
    return by_part


def _usual_rates(estimates: dict[str, Estimate]) -> dict[str, Estimate]:
    """Keep the few metrics that a table of parts has room for, under their headings."""
    kept = {name: estimate for name, estimate in estimates.items() if Metric(name)._name in _FOR_EACH_PART}
    return {_TERMS.get(name, (name, ""))[0]: estimate for name, estimate in kept.items()}


def _table_of_parts(by_part: dict[Any, dict[str, Estimate]], noun: str) -> str:
    """Write a table with a row for each label, class, segment or subgroup, and a column for each of its estimates."""
    head = [Cell(noun.capitalize()), *map(_metric_column, next(iter(by_part.values())))]
    rows = []
    for part, of_part in islice(by_part.items(), _LABELS_LISTED):
        rows.append(row([Cell(str(part), tone="name"), *map(_estimate_cell, of_part.values())]))
    return table(head, rows)


def models(standings: list[Standing], metric: str) -> str:
    """Return each model's estimate, and how far it is behind the best, which is the first."""
    show = formatter(standings[0].estimate)
    rows = []
    for each in standings:
        is_best = each is standings[0]
        value = _estimate_cell(each.estimate, show)
        behind = _estimate_cell(each.behind, show)
        cells = [Cell(str(each.name), each.fault or "", "name"), value, Cell("") if is_best else behind]
        rows.append(row(cells, "chosen" if is_best else ""))
    return table([Cell("Model"), _metric_column(metric), Cell("Behind the leader")], rows)


def _estimate_cell(estimate: Estimate, show: Callable[[float], str] | None = None) -> Cell:
    """Make one cell for the value, with its interval in small print."""
    value, interval = _estimate_cells(estimate, show)
    return Cell(value.text, interval.text)


def _estimate_cells(estimate: Estimate, show: Callable[[float], str] | None = None) -> list[Cell]:
    """Make a cell for the value, and one for its interval."""
    show_finite = show or formatter(estimate)

    def text(number: float) -> str:
        if np.isnan(number):
            return "–"
        if number == np.inf:
            return "∞"
        return show_finite(number)

    interval = "" if np.isnan(estimate.low) else f"{text(estimate.low)} to {text(estimate.high)}"
    return [Cell(text(estimate.value)), Cell(interval)]


def confusion(tuned: TunedRuleOnSample) -> str:
    """Tabulate the confusion counts of the default rule and of the tuned one."""
    part = tuned.plan.form.part
    after = total(counts_of(tuned, tuned.rule))
    before = untuned_counts(tuned)
    if before is None:
        title = "Outcomes"
        columns = ["Outcome", "This rule"]
    else:
        before = total(before)
        title = "Before and after"
        columns = ["Outcome", "Default", "This rule", "Change"]

    outcomes = _OUTCOMES_OF_CLASSES if part == "class" else _OUTCOMES
    if tuned.sample.task.undecided is not None:
        outcomes = outcomes | (_UNDECIDED_OF_CLASSES if part == "class" else _UNDECIDED)
    rows = []
    for count, (name, term, is_good) in outcomes.items():
        now = getattr(after, count)
        cells = [Cell(_show_count(now, after.n))]
        if before is not None:
            was = getattr(before, count)
            cells = [Cell(_show_count(was, after.n)), *cells, _cell_of_change(now - was, after.n, is_good)]
        rows.append(row([Cell(name, term), *cells]))

    note = "Counts of rows" if tuned.sample.weight is None else "Counts of weighted rows"
    if tuned.expected is not None:
        note = "Expected counts of all rows"
    if tuned.sample.task.kind == "binary":
        note += f". A positive is a row labelled {tuned.rule.pos_label!r}"
    elif part == "label":
        note += ", added up over the labels"
    return section(title, f"{note}.", table([*map(Cell, columns)], rows))


def alternatives(curve: Curve, data: PlotData) -> str:
    """Tabulate the chosen and the default threshold, among others that catch more or fewer of the positives."""
    chosen = _single(data.threshold)
    default = data._baseline_mark
    roles = {}
    if default is not None:
        roles[default] = "default"
    if chosen is not None:
        roles[chosen] = "chosen, default" if chosen == default else "chosen"
    others = _other_thresholds(curve, list(roles), data._axis.span)
    points = curve.at(np.array(sorted([*roles, *others])))

    # Precision and recall always have a column, so the metric needs none if it is one of them.
    metric = curve.objective.metric
    is_a_rate = metric.base._name in ("precision", "recall") and metric.average == curve.average

    def in_columns(name: Cell, value: Cell, rates: list[Cell]) -> list[Cell]:
        return [name, *rates] if is_a_rate else [name, value, *rates]

    rows = []
    if chosen is None:
        counts = total(counts_of(curve.tuned, curve.tuned.rule))
        name = Cell(f"Per {data._part}", "chosen")
        value = Cell(data._show_value(data.value))
        rows.append(row(in_columns(name, value, _rate_cells(*data._rates, counts)), "chosen"))
    for index, threshold in enumerate(points["threshold"].tolist()):
        point = {column: values[index] for column, values in points.items()}
        counts = Confusion(point["tp"], point["fp"], point["fn"], point["tn"])
        mark = " ✓" if data._target is not None and point["allowed"] else ""
        name = Cell(data._show(threshold) + mark, roles.get(threshold, ""), "threshold")
        value = Cell(data._show_value(point["value"]))
        rates = _rate_cells(point["precision"], point["recall"], counts)
        rows.append(row(in_columns(name, value, rates), "chosen" if threshold == chosen else ""))

    rate_heads = [Cell(metric.base._as_called(name)) for name in ("Precision", "Recall", "Flag rate")]
    head = in_columns(Cell("Threshold"), _metric_column(data.metric), rate_heads)
    return section("Other thresholds", _note_on_alternatives(curve, data, points), table(head, rows))


def _note_on_alternatives(curve: Curve, data: PlotData, points: dict[str, Array]) -> str:
    """Write the caption of the table of other thresholds."""
    if data.labels is None:
        note = "What each threshold would do."
    else:
        note = f"What each threshold would do if all {data._part}s shared it."
    if curve.average != "binary":
        note += f" Precision and recall are {curve.average} averages."
    if data._target is None:
        return note
    if points["allowed"].any():
        return f"{note} Thresholds marked ✓ meet {data._target}."
    return f"{note} None of these meets {data._target}."


def each_class(tuned: TunedRuleOnSample) -> str:
    """Tabulate which decisions the rows of each class get, for grades and for rules that leave rows undecided."""
    sample = tuned.sample
    task = sample.task
    n_classes = len(task.classes)
    names = [str(name) for name in task.decode(np.arange(n_classes)).tolist()]

    # Each column has a heading, and a mask of the rows that get its decision.
    decided = tuned.rule._on(sample)
    is_undecided = decided < 0
    if task.has_one_score and n_classes <= _MOST_CLASSES_ACROSS:
        columns = [(name, decided == code) for code, name in enumerate(names)]
        if not task.graded:
            columns.insert(1, ("Undecided", is_undecided))
    else:
        is_right = decided == sample.truth
        columns = [("Right", is_right), ("Wrong", ~is_right & ~is_undecided)]
        if task.undecided is not None:
            columns.append(("Undecided", is_undecided))
    weight = sample.weights()
    counts = np.column_stack([np.bincount(sample.truth, weight * mask, n_classes) for _, mask in columns])

    rows = []
    for name, of_class in zip(names[:_LABELS_LISTED], counts, strict=False):
        cells = [Cell(name, tone="name")]
        for count in of_class:
            share = _show_share(count / of_class.sum()) if count else ""
            cells.append(Cell(_show_count(count, counts.sum()), share))
        rows.append(row(cells))
    head = [Cell("True class"), *(Cell(heading) for heading, _ in columns)]
    note = "The decisions that the rows of each true class get, with their share of that class."
    return section("Each class", note, table(head, rows))


def each_label(tuned: TunedRuleOnSample, data: PlotData) -> str:
    """Tabulate the threshold or weight, the metric and the errors of each label, class or segment."""
    assert data.labels is not None
    labels = data.labels
    order = commonest_first(labels)
    numbers = np.broadcast_to(data._numbers, len(order))
    after = counts_of(tuned, tuned.rule)
    before = untuned_counts(tuned)
    show = data._show_value if data._label_metric == tuned.plan.metric.name else show_value

    def value_and_errors(value: float, counts: Confusion) -> list[str]:
        return [show(value), _show_count(counts.fn, counts.n), _show_count(counts.fp, counts.n)]

    # A segment's table also has the metrics that the constraints compare.
    compared = {}
    for metric in tuned.plan.objective.constraints.metrics:
        if metric.constraint.across:
            compared[metric.name] = metric.of_counts(after).value

    rows = []
    for index in order[:_LABELS_LISTED]:
        now = value_and_errors(labels["value"][index], after[index])
        was = ["", "", ""]
        if before is not None:
            was = [f"was {text}" for text in value_and_errors(labels["baseline"][index], before[index])]
        cells = [Cell(labels["label"][index], tone="name"), Cell(show_number(numbers[index]))]
        cells += map(Cell, now, was)
        cells += [Cell(show_value(values[index])) for values in compared.values()]
        rows.append(row(cells))

    part = str(tuned.plan.form.part)
    head = [Cell(part.capitalize()), Cell(tuned.rule._form.number_name.capitalize())]
    head += [_metric_column(data._label_metric), Cell("Missed"), Cell("False alarms")]
    head += map(Cell, compared)
    html = table(head, rows[:_LABELS_IN_SIGHT])
    more = rows[_LABELS_IN_SIGHT:]
    if more:
        html += folded(f"{len(more):,} more", table(head, more))
    note = "Commonest first."
    if len(rows) < len(order):
        note += f" Only {len(rows):,} of the {len(order):,} are listed."
    return section(f"Each {part}", note, html)


def _other_thresholds(curve: Curve, taken: list[float], span: float) -> list[float]:
    """Choose thresholds that decide differently from each other, and from those that are `taken`."""
    scores = curve.edges[:-1]

    def as_printed(threshold: float) -> float:
        return float(show_threshold(threshold, span)) + 0.0  # never -0

    def cut_of(threshold: float) -> int:
        return int(np.searchsorted(scores, curve.sign * threshold))

    # Find the last cut that reaches each of some recalls, and the middle of its gap.
    caught = curve.counts.tp - curve.counts.tp[-1]
    cuts = np.searchsorted(-caught, -_RECALLS * caught[0], "right") - 1
    cuts = np.minimum(cuts, len(scores) - 1)
    middles = scores[np.maximum(cuts - 1, 0)] / 2 + scores[cuts] / 2

    # The thresholds are rounded first, so that each row is true as printed.
    rounded = [as_printed(curve.sign * middle) for middle in middles.tolist()]
    by_cut = {cut_of(threshold): threshold for threshold in rounded}
    for threshold in taken:
        by_cut.pop(cut_of(threshold), None)
    printed = {as_printed(threshold) for threshold in taken}
    return [threshold for threshold in by_cut.values() if threshold not in printed]


def _single(threshold: Any) -> float | None:
    return threshold if isinstance(threshold, float) else None


def _metric_column(name: str) -> Cell:
    """Head the metric's column with its name, or with a plain word if that is too long."""
    return Cell(name if len(name) <= 40 else "Metric")


def _rate_cells(precision: float, recall: float, counts: Confusion) -> list[Cell]:
    return [Cell(_show_share(share)) for share in (precision, recall, counts.pp / counts.n)]


def _show_share(share: float) -> str:
    return "–" if np.isnan(share) else f"{share:.3f}"


def _show_count(count: float, whole: float) -> str:
    """Write a count. Weights can be fractions, which matter only where they add up to little."""
    if whole >= 1000 or count == round(count):
        return f"{count:z,.0f}"
    return f"{count:z.3g}"


def _cell_of_change(change: float, whole: float, is_good: bool | None) -> Cell:
    """Show a change in a count with its sign, coloured by whether it is for the better."""
    size = _show_count(abs(change), whole)
    if size == "0":
        return Cell(size)
    if is_good is None:
        tone = ""
    else:
        tone = "better" if (change > 0) == is_good else "worse"
    return Cell(f"{'+' if change > 0 else '−'}{size}", tone=tone)
