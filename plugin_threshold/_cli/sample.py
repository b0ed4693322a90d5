"""``sample``: write the next rows to label and, when the budget is spent, give the rule."""

import os
from argparse import Namespace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import check_share, counted
from .._inputs.names import class_key, plain
from .._sampler import LabelSampler, checksum_of
from .._types import Array
from ..metrics._constraints import read_constraints
from .arguments import reading_options
from .assess import fields_of_assessment, with_verdict
from .messages import in_terms_of_flags, quote, say
from .options import metric_of
from .overwriting import check_results, check_to_label
from .results import as_json, result_files
from .rows import Rows, read_unlabelled
from .tables.base import ReadOptions
from .tables.files import open_table, split_suffix
from .tables.text import TextTable
from .tables.values import values_of
from .tables.workbook import SUFFIX
from .to_label import TICKET, Filled, Seal, Ticket, add_rows, check_format, meaning_of, read_filled


def run(arguments: Namespace) -> None:
    """Take in the labels so far, and go one step further."""
    check_format(arguments.output)
    check_to_label(arguments)
    check_results(arguments)
    with in_terms_of_flags():
        check_share("level", arguments.level)
        metric = metric_of(arguments)
        seal_of_target = _describe_guarantee(arguments)
    pool, is_kept = read_unlabelled(arguments, arguments.file)
    if pool.scores.ndim > 1:
        raise ValueError("sample takes one --score column, that of the positive class.")
    seal = Seal(checksum_of(pool.scores), seal_of_target)
    filled = read_filled(
        arguments.output, arguments.label, pool.score_names[0], pool.scores, seal, _options_of_output(arguments)
    )

    with in_terms_of_flags():
        sampler = LabelSampler(
            pool.scores,
            metric,
            budget=arguments.budget,
            constraints=arguments.constraint,
            confidence=arguments.confidence,
            direction=arguments.direction,
            pos_label=_as_typed(arguments.pos_label, filled),
            random_state=arguments.seed,
        )
        _resume(sampler, filled, arguments.output)
        waiting = sampler.ask()
    if len(waiting) == 0:
        if len(sampler.labels) < sampler._budget:
            say("note", "The last round of a guarantee is drawn only once, so a larger --budget adds no rows.")
        _finish(sampler, pool, arguments)
        return

    in_file = {ticket.row for ticket in filled.tickets}
    new = [ticket for ticket in _tickets_of(sampler) if ticket.row not in in_file]
    if new:
        _write(new, seal, pool, np.flatnonzero(is_kept), arguments, has_commas=filled.has_decimal_commas)
    _say_next_step(len(new), len(waiting), len(filled.labels), sampler._budget, arguments)


def _describe_guarantee(arguments: Namespace) -> str:
    """Spell all that a fresh round depends on, however the targets were typed."""
    targets = [(c.metric._canonical_name, c.at_least, c.bound) for c in read_constraints(arguments.constraint)]
    return repr((sorted(targets), arguments.confidence, arguments.direction or "higher"))


def _options_of_output(arguments: Namespace) -> ReadOptions:
    """Say how to read the output. The flags on reading are for the scores, where those can use them."""
    is_workbook = split_suffix(arguments.file)[0] == SUFFIX
    return ReadOptions(sheet=None if is_workbook else arguments.sheet, encoding=arguments.label_encoding)


def _as_typed(pos_label: str | None, filled: Filled) -> Any:
    """Spell --pos-label as the labels do."""
    if pos_label is None:
        return None
    spellings = {meaning_of(label): label for label in filled.labels.values() if label is not None}
    key = class_key(pos_label)
    return spellings.get(meaning_of(pos_label), key if isinstance(key, int) else pos_label)


def _resume(sampler: LabelSampler, filled: Filled, file: str) -> None:
    """Give the sampler the file's rounds and their labels."""
    in_order = sorted(filled.tickets, key=lambda ticket: (ticket.round, ticket.row))
    rounds = {number: list(tickets) for number, tickets in groupby(in_order, lambda ticket: ticket.round)}
    in_file = {ticket.row for ticket in filled.tickets}
    if len(in_file) < len(filled.tickets) or any(len(own) > own[0].size for own in rounds.values()):
        raise ValueError(f"{file} has rows from two separate runs of sample. Keep those of one run in it.")

    has_fresh_round = any(ticket.is_fresh for ticket in filled.tickets)
    for number in range(1, max(rounds, default=0) + 1):
        tickets = rounds.get(number, [])
        rows = [ticket.row for ticket in tickets]
        is_fresh = any(ticket.is_fresh for ticket in tickets)
        if not tickets or len(tickets) < tickets[0].size:
            whole = _draw_again(sampler, tickets, in_file)
            if whole is None and has_fresh_round:
                raise ValueError(
                    f"{file} lacks rows of round {number}, which cannot be drawn again, and the guarantee needs them. "
                    "Put them back from an earlier copy, or get an estimate from these labels with tune --population."
                )
            rows = whole or rows
        sampler._resume(rows, is_fresh=is_fresh)
        told = [row for row in rows if row in filled.labels]
        sampler.tell(told, [filled.labels[row] for row in told])


def _draw_again(sampler: LabelSampler, left: list[Ticket], in_file: set[int]) -> list[int] | None:
    """Give all the rows of the next round, of which only some are `left`. None if it now comes out differently."""
    asked = sampler._next_round()
    if asked is None:
        return None
    rows: list[int] = asked.rows.tolist()
    has_same_size = all(len(rows) == ticket.size for ticket in left)
    has_same_rows = in_file.intersection(rows) == {ticket.row for ticket in left}
    return rows if has_same_size and has_same_rows else None


def _tickets_of(sampler: LabelSampler) -> list[Ticket]:
    tickets = []
    for number, asked in enumerate(sampler._rounds, 1):
        tickets += [Ticket(row, number, asked.is_fresh, len(asked.rows)) for row in asked.rows.tolist()]
    return tickets


def _write(
    tickets: list[Ticket], seal: Seal, pool: Rows, positions: Array, arguments: Namespace, *, has_commas: bool
) -> None:
    """Add some rows to the output, with all their cells. `positions` has the place of each score in its file."""
    wanted = positions[[ticket.row for ticket in tickets]]
    cells: dict[int, list[Any]] = {}
    with open_table(arguments.file, {"score": arguments.score}, reading_options(arguments)) as table:
        taken = [name for name in table.header if plain(name) in (TICKET, plain(arguments.label))]
        if taken:
            remedy = "Rename it." if plain(taken[0]) == TICKET else "Name the new one with --label."
            raise ValueError(f"{table.name} already has a column {quote(taken[0])}. {remedy}")
        n_before = 0
        for chunk in table.chunks("convert"):
            here = wanted[(n_before <= wanted) & (wanted < n_before + len(chunk.rows))]
            columns = [values_of(column.take(here - n_before)) for column in chunk.cells.values()]
            cells.update(zip(here.tolist(), map(list, zip(*columns, strict=True)), strict=True))
            n_before += len(chunk.rows)

    # Whoever saves scores with semicolons has a spreadsheet that expects those, and decimal commas.
    has_semicolons = isinstance(table, TextTable) and table.delimiter == ";"
    suffix, _ = split_suffix(arguments.output)
    has_commas |= has_semicolons and not os.path.exists(arguments.output)
    rows = []
    for ticket, position in zip(tickets, wanted.tolist(), strict=True):
        row = cells[position]
        score = float(str(pool.scores[ticket.row]))  # the short form of a float32
        row[table.chosen["score"][0].position] = (
            str(score).replace(".", ",") if has_commas and suffix != SUFFIX else score
        )
        rows.append([*row, seal.write(ticket), None])
    header = [*table.header, TICKET, arguments.label]
    add_rows(arguments.output, header, rows, _options_of_output(arguments), ";" if has_semicolons else ",")


def _say_next_step(n_new: int, n_waiting: int, n_told: int, budget: int, arguments: Namespace) -> None:
    output = arguments.output
    if arguments.json:
        print(as_json({"finished": False, "n_added": n_new, "n_to_label": n_waiting, "n_labelled": n_told}))
        return
    if n_new:
        print(f"Added {counted(n_new, 'row')} to {output}.")
    print(
        f"{n_told:,} of {budget:,} rows are done. Fill in the column {quote(arguments.label)} for "
        f"{counted(n_waiting, 'more row')} of {output}, and run this again."
    )
    if n_told == 0:
        print("Type 1 or 0, or yes or no. Type ? where nobody can tell.")
    as_workbook = Path(output).with_suffix(SUFFIX)
    if not n_new and as_workbook != Path(output) and as_workbook.exists():
        say("note", f"If you saved your labels as {as_workbook}, pass that as --output.")


def _finish(sampler: LabelSampler, pool: Rows, arguments: Namespace) -> None:
    """Write the files that were asked for, and print the rule with its assessment."""
    with result_files(arguments) as (rule_file, report_file):
        with in_terms_of_flags():
            assessment = sampler.assess(level=arguments.level)
            if report_file:
                source = f"{pool.file}, with scores in {quote(pool.score_names[0])} and labels in {arguments.output}"
                report_file.write_text(assessment.to_html(source), encoding="utf-8")
        if rule_file:
            assessment.result.rule.save(rule_file)
    if arguments.json:
        progress = {"finished": True, "n_labelled": len(sampler.labels)}
        print(as_json(progress | fields_of_assessment(assessment, pool)))
    else:
        print(with_verdict(assessment))
