"""Which files a call may replace. Without --overwrite, that is only an earlier result of the same kind."""

import contextlib
import io
import os
import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._inputs.names import class_key, plain
from .._rule.rule import DecisionRule
from .arguments import reading_options
from .columns import as_names
from .messages import quote, quote_all
from .names import are_made_up
from .tables.base import Column, ReadOptions, Table
from .tables.files import STANDARD_STREAM, open_table
from .tables.output import keeps_format
from .tables.workbook import WorkbookTable

_START_BYTES = 1 << 13
_LARGEST_RULE = 1 << 28
_NO_ROWS = re.compile(rb"[\w ,;\t]*\s*")


def check_results(arguments: Namespace) -> None:
    """Refuse a --save or a --report that would destroy something."""
    given = vars(arguments)
    inputs = {
        "the input": arguments.file,
        "--label-file": given.get("label_file"),
        "--population": given.get("population"),
        "--output": given.get("output"),
        "--reference": given.get("reference"),
    }
    rule = given.get("rule")
    report = given.get("report")
    if arguments.save is not None:
        _require_apart("--save", arguments.save, inputs)
        if not arguments.overwrite:
            if _is_same_file(arguments.save, rule):
                raise _would_lose("--save", arguments.save, "is the rule that is being assessed")
            if _has_content(arguments.save) and not _is_rule_file(arguments.save):
                raise _would_lose("--save", arguments.save, "is not a rule")
    if report is not None:
        _require_apart("--report", report, inputs | {"the rule": rule, "--save": arguments.save})
        if not arguments.overwrite and _has_content(report) and not _is_report(report):
            raise _would_lose("--report", report, "is not a report")


def check_to_label(arguments: Namespace) -> None:
    """Refuse files that `sample` could not come back to. Its --output is only ever added to."""
    if arguments.file == STANDARD_STREAM:
        raise ValueError("sample reads the same scores in every round, so it needs a file. Save them in one.")
    _require_apart("--output", arguments.output, {"the input": arguments.file})


def check_output_path(arguments: Namespace) -> None:
    """Refuse an --output that is the rule, or lies in the folder that is being read."""
    if arguments.output == STANDARD_STREAM:
        return
    _require_apart("--output", arguments.output, {"the rule": arguments.rule})
    if os.path.isdir(arguments.file):
        _require_apart("--output", arguments.output, {"the input": arguments.file})


def check_output(arguments: Namespace, table: Table, new_names: Sequence[str], rule: DecisionRule) -> None:
    """Refuse an --output that would destroy something. `new_names` are the columns that it adds to the table."""
    output = arguments.output
    if output == STANDARD_STREAM or arguments.overwrite or not _has_content(output):
        return
    if _is_same_file(output, arguments.file):
        if isinstance(table, WorkbookTable):
            raise _would_lose("--output", f"the workbook {output}", "would lose its formulas, styles and other sheets")
        if not keeps_format(output, table):
            raise _would_lose("--output", output, "is the input, and is in another format than its name says")
    elif not _NO_ROWS.fullmatch(_start_of(output)):
        _require_earlier_output(arguments, table, new_names, rule)


def _require_earlier_output(arguments: Namespace, table: Table, new_names: Sequence[str], rule: DecisionRule) -> None:
    """Refuse to overwrite a file unless it has the scores, the decisions and no column that the new one lacks."""
    output = arguments.output
    is_foreign = _would_lose("--output", output, "is not an earlier output with these scores and decisions")
    options = ReadOptions()
    if keeps_format(output, table):
        options = reading_options(arguments)._replace(sheet=None)
    written = [plain(name) for name in (*table.header, *new_names)]
    try:
        # Notes on how the old file is laid out would only confuse.
        with contextlib.redirect_stderr(io.StringIO()), open_table(output, {"score": arguments.score}, options) as old:
            is_alike_without_header = are_made_up(old.header) and len(old.header) == len(written)
            old_names = written if is_alike_without_header else [plain(name) for name in old.header]
            decisions = _first_values(old, old_names.index(plain(new_names[0])))
    except ValueError:  # It is no table, or it lacks the scores or the decisions.
        raise is_foreign from None
    if isinstance(old, WorkbookTable) and old.other_sheets:
        raise _would_lose("--output", output, f"also has the sheets {quote_all(old.other_sheets)}")
    added = [name for name, key in zip(old.header, old_names, strict=True) if key not in written]
    if added:
        raise _would_lose("--output", output, f"also has the columns {quote_all(added)}")
    possible = {class_key(label) for label in (*rule._task.classes.tolist(), rule._task.undecided, 0, 1, False, True)}
    foreign = [decision for decision in decisions if class_key(decision) not in possible]
    if foreign:
        raise _would_lose("--output", output, f"has the decision {quote(foreign[0])} that this rule never gives")


def _first_values(table: Table, position: int) -> list[str]:
    """Return the distinct values of a column in the first chunk. Reading on would double the time of a second run."""
    table.chosen["decision"] = [Column(table.name, table.header[position], position)]
    cells = next(table.chunks()).cells[position]
    return list(as_names(cells).drop_null().unique().to_pylist())


def _require_apart(flag: str, path: str, inputs: Mapping[str, str | None]) -> None:
    """Refuse to replace an input, or to join its folder. Nobody means that, so --overwrite does not allow it."""
    for name, other in inputs.items():
        if _is_same_file(path, other):
            raise ValueError(f"{flag} would overwrite {name}, {other}. Choose another name for it.")
        if any(_is_same_file(folder, other) for folder in Path(path).resolve().parents):
            raise ValueError(f"{flag} would become a part of {name}, the folder {other}. Write it elsewhere.")


def _would_lose(flag: str, path: str, cause: str) -> ValueError:
    return ValueError(
        f"{flag} would overwrite {path}, which {cause}. Choose another name, or pass --overwrite to replace all of it."
    )


def _is_same_file(path: str | Path, other: str | None) -> bool:
    if other is None or other == STANDARD_STREAM:
        return False
    if os.path.exists(path) and os.path.exists(other):
        return os.path.samefile(path, other)
    return os.path.realpath(path) == os.path.realpath(other)


def _has_content(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def _start_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(_START_BYTES)


def _is_rule_file(path: str) -> bool:
    if os.path.getsize(path) > _LARGEST_RULE:
        return False
    try:
        DecisionRule.load(path)
    except ValueError:
        return False
    return True


def _is_report(path: str) -> bool:
    """Say whether a file is one of our reports, which start with styles that name the package."""
    start = _start_of(path)
    return start.startswith(b"<!DOCTYPE html>") and b".plugin-threshold-report" in start
