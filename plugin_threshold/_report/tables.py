"""The report's tables, and the HTML that they are made of. Every text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from .._assessment.tuned import TunedRuleOnSample
from .._counts.confusion import Confusion, total
from ..forms._words import show_number
from ..plot._curve import Curve
from ..plot._data import PlotData, counts_of
from ..plot._drawing import commonest_first
from ..plot._style import show_threshold, show_value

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


class Cell(NamedTuple):
    """A table's cell: its text, a remark in small print beneath, and a CSS class."""

    text: str
    remark: str = ""
    tone: str = ""


def section(heading: str, note: str, html: str) -> str:
    """A heading and a note, both plain text, above some HTML."""
    return f'<section>\n<h2>{escape(heading)}</h2>\n<p class="pt-note">{escape(note)}</p>\n{html}\n</section>'


def row(cells: Sequence[Cell], tone: str = "") -> str:
    """A table's row, which its first cell names."""
    first, *others = cells
    return f"<tr{_class(tone)}>{_cell(first, 'th', 'row')}{''.join(_cell(cell, 'td') for cell in others)}</tr>"


def table(columns: Sequence[Cell], rows: Iterable[str]) -> str:
    """A table that scrolls by itself if it is wider than the screen."""
    head, body = "".join(_cell(column, "th", "col") for column in columns), "\n".join(rows)
    return f'<div class="pt-table"><table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table></div>'


def folded(summary: str, html: str) -> str:
    """HTML that opens on a click."""
    return f"<details><summary>{escape(summary)}</summary>\n{html}\n</details>"


def _cell(cell: Cell, tag: str, scope: str = "") -> str:
    remark = f"<small>{escape(cell.remark)}</small>" if cell.remark else ""
    scope = f' scope="{scope}"' if scope else ""
    return f"<{tag}{scope}{_class(cell.tone)}>{escape(cell.text)}{remark}</{tag}>"


def _class(tone: str) -> str:
    return f' class="pt-{tone}"' if tone else ""


def confusion(tuned: TunedRuleOnSample) -> str:
    """The confusion counts of the default rule and of the tuned one."""
    part, after = tuned.plan.form.part, total(counts_of(tuned, tuned.rule))
    before = None if tuned.baseline is None else total(counts_of(tuned, tuned.baseline))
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
    columns = ["Outcome", "Tuned"] if before is None else ["Outcome", "Default", "Tuned", "Change"]
    unit = "rows" if tuned.sample.weight is None else "weighted rows"
    if tuned.sample.task.kind == "binary":
        note = f"Counts of {unit}. A positive is a row labelled {tuned.rule.pos_label!r}."
    else:
        note = f"Counts of {unit}{', added up over the labels' if part == 'label' else ''}."
    return section("Outcomes" if before is None else "Before and after", note, table([*map(Cell, columns)], rows))


def alternatives(curve: Curve, data: PlotData) -> str:
    """The chosen and the default threshold, among others that catch more or fewer of the positives."""
    chosen, default = _single(data.threshold), data._baseline_mark
    roles = {} if default is None else {default: "default"}
    if chosen is not None:
        roles[chosen] = "chosen, default" if chosen in roles else "chosen"
    span = data._axis.span
    at = curve.at(np.array(sorted([*roles, *_other_thresholds(curve, list(roles), span)])))
    rows = []
    if chosen is None:
        rates = _rate_cells(*data._rates, total(counts_of(curve.tuned, curve.tuned.rule)))
        rows.append(([Cell(f"Per {data._part}", "chosen"), Cell(show_value(data.value)), *rates], "chosen"))
    for index, threshold in enumerate(at["threshold"].tolist()):
        counts = Confusion(*(at[count][index] for count in ("tp", "fp", "fn", "tn")))
        mark = " ✓" if data._target is not None and at["allowed"][index] else ""
        cells = [
            Cell(data._show(threshold) + mark, roles.get(threshold, ""), "threshold"),
            Cell(show_value(at["value"][index])),
        ]
        cells += _rate_cells(at["precision"][index], at["recall"][index], counts)
        rows.append((cells, "chosen" if threshold == chosen else ""))
    note = (
        "What each threshold would do."
        if data.labels is None
        else f"What each threshold would do if all {data._part}s shared it."
    )
    if curve.average != "binary":
        note += f" Precision and recall are {curve.average} averages."
    if data._target is not None:
        note += f" Thresholds marked ✓ meet {data._target}."
    metric = curve.objective.metric
    columns = [Cell("Threshold"), _metric_column(data.metric), Cell("Precision"), Cell("Recall"), Cell("Flagged")]
    if metric.name in ("precision", "recall") and metric.average == curve.average:
        # The metric has a column already.
        for cells in [columns, *(cells for cells, _ in rows)]:
            del cells[1]
    return section("Other thresholds", note, table(columns, (row(*entry) for entry in rows)))


def each_class(tuned: TunedRuleOnSample) -> str:
    """For grades and undecided rows, which decisions the rows of each class get."""
    sample, task, decided = tuned.sample, tuned.sample.task, tuned.rule._on(tuned.sample)
    n_classes = len(task.classes)
    names = task.decode(np.arange(n_classes)).tolist()
    if task.has_one_score and n_classes <= _MOST_CLASSES_ACROSS:
        codes = np.arange(n_classes) if task.graded else np.array([0, -1, 1])
        columns, given = [*map(str, task.decode(codes).tolist())], [decided == code for code in codes]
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
        "The decisions that the rows of each true class get.",
        table([*map(Cell, ["True class", *columns])], rows),
    )


def each_label(tuned: TunedRuleOnSample, data: PlotData) -> str:
    """The threshold or weight, the metric and the errors of each label or class."""
    assert data.labels is not None
    labels, after = data.labels, counts_of(tuned, tuned.rule)
    before = None if tuned.baseline is None else counts_of(tuned, tuned.baseline)
    part = str(tuned.plan.form.part).capitalize()

    def shown(values: Any, counts: Confusion, index: int) -> list[str]:
        return [show_value(values[index]), *(_show_count(c[index], counts[index].n) for c in (counts.fn, counts.fp))]

    # A segment's table also has the metrics that the constraints compare.
    compared = {
        m.name: m.of_counts(after).value for m in tuned.plan.objective.constraints.metrics if m.constraint.across
    }
    rows, order = [], commonest_first(labels)
    for index in order[:_LABELS_LISTED]:
        was = [""] * 3 if before is None else [f"was {text}" for text in shown(labels["baseline"], before, index)]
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
    heading = tuned.rule._form.name_of_numbers().capitalize()
    columns = [Cell(part), Cell(heading), _metric_column(data._label_metric), Cell("Missed"), Cell("False alarms")]
    columns += map(Cell, compared)
    html = table(columns, rows[:_LABELS_IN_SIGHT])
    if more := rows[_LABELS_IN_SIGHT:]:
        html += folded(f"{len(more):,} more", table(columns, more))
    note = "Commonest first." + (f" Only {len(rows):,} of the {len(order):,} are listed." * (len(rows) < len(order)))
    return section(f"Each {part.lower()}", note, html)


def _other_thresholds(curve: Curve, taken: list[float], span: float) -> list[float]:
    """Thresholds that decide differently from each other. They are rounded first, so a row is true as printed."""
    scores, caught = curve.edges[:-1], curve.counts.tp - curve.counts.tp[-1]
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


def _change(change: float, whole: float, is_good: bool | None) -> Cell:
    size = _show_count(abs(change), whole)
    if size == "0":
        return Cell(size)
    tone = "" if is_good is None else "better" if (change > 0) == is_good else "worse"
    return Cell(f"{'+' if change > 0 else '−'}{size}", tone=tone)
