"""An assessment's estimates as tables for the terminal, and those of its subgroups as JSON."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._assessment.assessment import Assessment
from .._evidence.findings import Estimate
from .._evidence.sentences import CROSS_VALIDATED, formatter, show_level
from .._json import as_records
from .rows import Rows

_LINES_OF_TABLE = 100
_RATES_OF_TWO_CLASSES = ("recall", "fpr", "precision", "flag_rate")
_RATES_OF_SEVERAL = ("precision", "recall")


class _Subgroup(NamedTuple):
    """Some rows, and the estimate of each metric on them. The `name` of all rows together is None."""

    name: Any
    n_rows: int
    estimates: dict[str, Estimate]


def table_as_text(assessment: Assessment) -> str:
    """Lay out the assessment's table in columns, without its subgroups."""
    lines = [("metric", "estimate", f"{show_level(assessment.level)} interval")]
    for record in as_records(assessment.table()):
        if record.get("by") is None:
            part = record.get("label", record.get("segment"))
            name = record["metric"] if part is None else f"{part!r}: {record['metric']}"
            lines.append((name, *_show(_estimate_of(record))))

    table = _in_columns(lines[:_LINES_OF_TABLE], "<><")
    if len(lines) > len(table):
        table.append(f"and {len(lines) - len(table):,} more lines, which --json gives")
    return "\n".join(table)


def subgroups_as_text(assessment: Assessment, rows: Rows) -> str:
    """Lay out a line of rates for each subgroup, with their intervals below it."""
    subgroups = _estimate_subgroups(assessment, rows)
    metrics = list(subgroups[0].estimates)
    lines = [(str(rows.by_name), "rows", *metrics)]
    for name, n_rows, estimates in subgroups:
        values, intervals = zip(*map(_show, estimates.values()), strict=True)
        # A cell may hold a line break, or a code that the terminal would obey.
        shown = "all rows" if name is None else repr(name)
        lines.append((shown, f"{n_rows:,}", *values))
        if any(intervals):
            lines.append(("", "", *intervals))

    caption = [f"Below each figure is its {show_level(assessment.level)} interval."]
    if assessment.cross_validated:
        caption.append(CROSS_VALIDATED)
    return "\n".join([*_in_columns(lines, "<>" + "<" * len(metrics)), *caption])


def subgroups_as_fields(assessment: Assessment, rows: Rows) -> dict[str, Any]:
    """Give the same figures as a field of a JSON object, if there are subgroups."""
    if rows.by is None:
        return {}
    records = []
    for name, n_rows, estimates in _estimate_subgroups(assessment, rows):
        metrics = {
            metric: {"estimate": each.value, "interval": (each.low, each.high)} for metric, each in estimates.items()
        }
        records.append({"by": name, "n_rows": n_rows, "metrics": metrics})
    return {"subgroups": records}


def _estimate_subgroups(assessment: Assessment, rows: Rows) -> list[_Subgroup]:
    """Estimate the assessed metric and the main rates on all rows, and then in each subgroup."""
    own = assessment._subgroups
    assert own is not None
    task = assessment.result.rule._task
    rates = list(_RATES_OF_TWO_CLASSES if task.kind == "binary" else _RATES_OF_SEVERAL)
    if task.undecided is not None:
        rates.append("abstain_rate")

    subgroups = {None: _Subgroup(None, rows.n_rows, {own.metric: own.overall})}
    sizes = np.bincount(rows.by.indices).tolist()
    for name, n_rows, estimate in zip(rows.by.dictionary.to_pylist(), sizes, own.estimates, strict=True):
        subgroups[name] = _Subgroup(name, n_rows, {own.metric: estimate})
    for record in as_records(assessment.table(rates)):
        if record.get("label", record.get("segment")) is None:
            subgroups[record["by"]].estimates.setdefault(record["metric"], _estimate_of(record))
    return list(subgroups.values())


def _estimate_of(record: dict[str, Any]) -> Estimate:
    return Estimate(record["estimate"], record["low"], record["high"])


def _show(estimate: Estimate) -> tuple[str, str]:
    """Write a value, and its interval if that is known."""
    show = formatter(estimate)
    interval = "" if math.isnan(estimate.low) else f"{show(estimate.low)} to {show(estimate.high)}"
    return show(estimate.value), interval


def _in_columns(lines: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Pad the cells of some lines to the widest of their column, to the left for < and to the right for >."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, cells, formats)).rstrip() for cells in lines]
