"""The report's tables."""

from typing import Any

import numpy as np

from .._assessment.case import Case
from .._counts.confusion import Confusion, total
from .._rule.words import show_number
from ..plot._findings import Findings, counts_of
from ..plot._labels import commonest_first
from ..plot._sweep import Sweep
from ..plot._text import show_cut, show_value
from .markup import Cell, folded, row, section, table

# The alternatives catch about these shares of the positives that a cut can reach.
_RECALLS = np.array([0.99, 0.95, 0.9, 0.8, 0.65, 0.5, 0.3, 0.1])
_LABELS_IN_SIGHT = 20
_LABELS_LISTED = 500
# Each count's name, its usual term, and whether more of it is better.
_OUTCOMES = {
    "tp": ("Caught", "true positives", True),
    "fn": ("Missed", "false negatives", False),
    "fp": ("False alarms", "false positives", False),
    "tn": ("Rightly cleared", "true negatives", True),
}
_OUTCOMES_OF_CLASSES = {"tp": ("Right class", "", True), "fn": ("Wrong class", "", False)}


def confusion(case: Case) -> str:
    """The confusion counts of the default rule and of the tuned one."""
    task, after = case.sample.task, total(counts_of(case, case.rule))
    before = None if case.baseline is None else total(counts_of(case, case.baseline))
    rows = []
    for count, (name, term, is_good) in (_OUTCOMES_OF_CLASSES if task.kind == "multiclass" else _OUTCOMES).items():
        now = getattr(after, count)
        cells = [Cell(_show_count(now, after.n))]
        if before is not None:
            was = getattr(before, count)
            cells = [Cell(_show_count(was, after.n)), *cells, _change(now - was, after.n, is_good)]
        rows.append(row([Cell(name, term), *cells]))
    columns = ["Outcome", "Tuned"] if before is None else ["Outcome", "Default", "Tuned", "Change"]
    unit = "rows" if case.sample.weight is None else "weighted rows"
    if task.kind == "binary":
        note = f"Counts of {unit}. A positive is a row labelled {task.pos_label!r}."
    else:
        note = f"Counts of {unit}{', added up over the labels' if task.kind == 'multilabel' else ''}."
    return section("Outcomes" if before is None else "Before and after", note, table([*map(Cell, columns)], rows))


def alternatives(sweep: Sweep, found: Findings) -> str:
    """The chosen and the default cut, among others that catch more or fewer of the positives."""
    chosen, default = _single(found.threshold), _single(found.baseline_threshold)
    roles = {} if default is None else {default: "default"}
    if chosen is not None:
        roles[chosen] = "chosen, default" if chosen in roles else "chosen"
    span = found._axis.span
    at = sweep.at(np.array(sorted([*roles, *_other_cuts(sweep, list(roles), span)])))
    rows = []
    if chosen is None:
        rates = _rate_cells(*found._rates, total(counts_of(sweep.case, sweep.case.rule)))
        rows.append(([Cell("Per label", "chosen"), Cell(show_value(found.value)), *rates], "chosen"))
    for index, cut in enumerate(at["threshold"].tolist()):
        counts = Confusion(*(at[count][index] for count in ("tp", "fp", "fn", "tn")))
        mark = " ✓" if found._target is not None and at["allowed"][index] else ""
        cells = [Cell(found._show(cut) + mark, roles.get(cut, ""), "cut"), Cell(show_value(at["value"][index]))]
        cells += _rate_cells(at["precision"][index], at["recall"][index], counts)
        rows.append((cells, "chosen" if cut == chosen else ""))
    note = "What each cut would do." if found.labels is None else "What each cut would do if all labels shared it."
    if sweep.average != "binary":
        note += f" Precision and recall are {sweep.average} averages."
    if found._target is not None:
        note += f" Cuts marked ✓ meet {found._target}."
    columns = [Cell("Cut"), _metric_column(found.metric), Cell("Precision"), Cell("Recall"), Cell("Flagged")]
    if found.metric.removesuffix(f" ({sweep.average})") in ("precision", "recall"):
        # The metric has a column already.
        for cells in [columns, *(cells for cells, _ in rows)]:
            del cells[1]
    return section("Other cuts", note, table(columns, (row(*entry) for entry in rows)))


def each_label(case: Case, found: Findings) -> str:
    """The cut or weight, the metric and the errors of each label or class."""
    assert found.labels is not None
    labels, after = found.labels, counts_of(case, case.rule)
    before = None if case.baseline is None else counts_of(case, case.baseline)
    part = "Label" if "threshold" in labels else "Class"

    def shown(values: Any, counts: Confusion, index: int) -> list[str]:
        return [show_value(values[index]), *(_show_count(c[index], counts[index].n) for c in (counts.fn, counts.fp))]

    rows, order = [], commonest_first(labels)
    for index in order[:_LABELS_LISTED]:
        was = [""] * 3 if before is None else [f"was {text}" for text in shown(labels["baseline"], before, index)]
        cells = map(Cell, shown(labels["value"], after, index), was)
        rows.append(
            row(
                [
                    Cell(labels["label"][index], tone="name"),
                    Cell(show_number(case.numbers[index] if np.ndim(case.numbers) else case.numbers)),
                    *cells,
                ]
            )
        )
    heading = "Cut" if part == "Label" else "Weight"
    columns = [Cell(part), Cell(heading), _metric_column(found._label_metric), Cell("Missed"), Cell("False alarms")]
    html = table(columns, rows[:_LABELS_IN_SIGHT])
    if more := rows[_LABELS_IN_SIGHT:]:
        html += folded(f"{len(more):,} more", table(columns, more))
    note = "Commonest first." + (f" Only {len(rows):,} of the {len(order):,} are listed." * (len(rows) < len(order)))
    return section(f"Each {part.lower()}", note, html)


def _other_cuts(sweep: Sweep, taken: list[float], span: float) -> list[float]:
    """Thresholds that decide differently from each other. They are rounded first, so a row is true as printed."""
    scores, caught = sweep.edges[:-1], sweep.counts.tp - sweep.counts.tp[-1]
    cuts = np.minimum(np.searchsorted(-caught, -_RECALLS * caught[0], "right") - 1, len(scores) - 1)
    between = scores[np.maximum(cuts - 1, 0)] / 2 + scores[cuts] / 2
    rounded = [float(show_cut(threshold, span)) for threshold in between.tolist()]
    by_cut = {np.searchsorted(scores, threshold): threshold for threshold in rounded}
    printed = {float(show_cut(threshold, span)) for threshold in taken}
    return [t for cut, t in by_cut.items() if cut not in np.searchsorted(scores, taken) and t not in printed]


def _single(threshold: Any) -> float | None:
    return threshold if isinstance(threshold, float) else None


def _metric_column(name: str) -> Cell:
    """A name that is too long for a column gives way to a plain word."""
    return Cell(name if len(name) <= 10 else "Metric")


def _rate_cells(precision: float, recall: float, counts: Confusion) -> list[Cell]:
    return [Cell(_show_share(share)) for share in (precision, recall, counts.pp / counts.n)]


def _show_share(share: float) -> str:
    if np.isnan(share):
        return "–"
    return f"{share:.0%}" if share in (0, 1) else f"{100 * share:.2g}%" if share < 0.01 else f"{share:.1%}"


def _show_count(count: float, whole: float) -> str:
    """Weights can be fractions, which matter only where they add up to little."""
    return f"{count:z,.0f}" if whole >= 1000 or count == round(count) else f"{count:z.3g}"


def _change(change: float, whole: float, is_good: bool) -> Cell:
    size = _show_count(abs(change), whole)
    if size == "0":
        return Cell(size)
    return Cell(f"{'+' if change > 0 else '−'}{size}", tone="better" if (change > 0) == is_good else "worse")
