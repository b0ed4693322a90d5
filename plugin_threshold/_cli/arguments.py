"""The flags. Each is promised for ever, so none may be abbreviated: a later flag could clash with it."""

import argparse
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from .. import __version__
from .messages import PROGRAM, say
from .tables.base import ReadOptions

_DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_FILE_HELP = "delimited text, JSON Lines, Parquet or xlsx; a folder of Parquet; or - for standard input"
_TUNE_EXAMPLES = f"""examples:
  {PROGRAM} tune scores.csv --label outcome --score p --save rule.json
  {PROGRAM} tune scores.csv --label outcome --score p \\
      --metric precision --constraint "recall >= 0.9"
  {PROGRAM} tune scores.csv --label outcome --score p \\
      --metric "fp + 20 * fn" --minimize
  {PROGRAM} tune tags.csv --label "is_*" --score "p_*" --metric f1_macro
  {PROGRAM} tune scores.csv --label outcome --score p --form abstain \\
      --metric abstain_rate --constraint "fnr <= 0.05" --constraint "fpr <= 0.05"
  {PROGRAM} tune preds.csv --score p --label-file truth.csv --label y --id id
"""
_APPLY_EXAMPLES = f"""examples:
  {PROGRAM} apply rule.json new.csv --score p --output decided.csv
  {PROGRAM} apply tags.json new.parquet --score "p_*" --output out.parquet
"""
_ASSESS_EXAMPLES = f"""examples:
  {PROGRAM} assess rule.json test.csv --label outcome --score p \\
      --constraint "recall >= 0.9" --report report.html
  {PROGRAM} assess rule.json new.csv --reference test.csv \\
      --label outcome --score p --save new_rule.json

The exit status is 3 if the rule is bad or clearly misses a target,
and 4 if the scores have drifted so that new labels are needed.
"""
_COMPARE_EXAMPLES = f"""example:
  {PROGRAM} compare scores.csv --label outcome --score boosting,logistic
"""
_CHOOSE_EXAMPLES = f"""example:
  {PROGRAM} choose scores.csv --label outcome --score p --save rule.json
"""
_SAMPLE_EXAMPLES = f"""examples:
  {PROGRAM} sample scores.csv --score p --budget 200 --output to-label.csv
  {PROGRAM} sample scores.csv --score p --budget 400 --output to-label.xlsx \\
      --metric recall --constraint "precision >= 0.8" --confidence 0.9

Fill in the labels, and run the same command again. It adds the next round
or, when the budget is spent, gives the rule.
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter)

    def error(self, message: str) -> NoReturn:
        say("error", f"{message}. See {self.prog} --help.")
        sys.exit(2)


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = _Parser(prog=PROGRAM, description="Find the best decision threshold for a file of scores, and apply it.")
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="{tune,apply,assess,compare,choose,sample}", required=True)
    for name, summary, examples, add_flags in (
        ("tune", "find the threshold that is best for a metric", _TUNE_EXAMPLES, _add_tune),
        ("apply", "add a saved rule's decision to each row of a file", _APPLY_EXAMPLES, _add_apply),
        ("assess", "judge a rule on labelled rows, or check new rows for drift", _ASSESS_EXAMPLES, _add_assess),
        ("compare", "compare models, each at its own best threshold", _COMPARE_EXAMPLES, _add_compare),
        ("choose", "find your metric and its threshold by answering questions", _CHOOSE_EXAMPLES, _add_choose),
        ("sample", "choose a few rows to label, and find the threshold for all", _SAMPLE_EXAMPLES, _add_sample),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.", epilog=examples)
        add_flags(command)
        _add_reading(command)
    return parser


def _add_tune(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=_FILE_HELP)
    _add_rows(parser, score_help="the score of the positive class, or of each label or class", needs_label=False)
    add = _add_goal(parser, default="f1")
    _add_positive_rate(add)
    _add_search(add)
    add(
        "--on-infeasible",
        choices=("raise", "never"),
        default="raise",
        help="never: flag nothing for a label or segment that cannot meet its target",
    )
    add(
        "--per-label",
        action=argparse.BooleanOptionalAction,
        help="a threshold for each label (default: for macro and weighted averages)",
    )
    add("--min-labels", type=int, default=0, metavar="N", help="give every row at least its N best labels")
    add("--max-labels", type=int, metavar="N", help="give every row at most its N best labels")
    add = _add_form(parser, "relative")
    add("--power", type=float, help="for relative, the power of the row's top score (default: tuned)")
    _add_results(parser, save_help="write the rule to this JSON file, for apply")


def _add_assess(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("rule", metavar="RULE", help="a JSON file from tune --save, or a threshold such as 0.3")
    add("file", metavar="FILE", help=_FILE_HELP)
    add("--reference", metavar="FILE", help="earlier rows with labels; FILE then needs none, and is checked for drift")
    add("--direction", choices=("higher", "lower"), help="for a bare threshold, which scores mean yes")
    parser.set_defaults(form="auto", order=None, abstain_label=None, power=None)
    _add_rows(parser, score_help="the score of the positive class, or of each label or class")
    _add_positive_rate(_add_goal(parser, default="the rule's own"))
    _add_results(parser, save_help="with --reference, write the rule for the new positive rate to this JSON file")


def _add_compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=_FILE_HELP)
    parser.set_defaults(on_infeasible="raise", per_label=None, min_labels=0, max_labels=None, power=None)
    _add_rows(parser, score_help="each model's score of the positive class", of_one_model=False)
    add = _add_goal(parser, default="f1")
    _add_positive_rate(add)
    _add_search(add)
    _add_form(parser)
    _add_results(parser, save_help="write the best model's rule to this JSON file, for apply")


def _add_rows(
    parser: argparse.ArgumentParser, score_help: str, *, of_one_model: bool = True, needs_label: bool = True
) -> None:
    add = parser.add_argument_group(
        "columns",
        "Name a column, or give its number from 1. For several, repeat a flag,\n"
        'or give a list ("a,b") or a pattern ("p_*").',
    ).add_argument
    _add_columns(add, score_help, needs_label=needs_label)
    add("--group", metavar="COLUMN", help="which rows belong together, for intervals and guarantees")
    add("--segment", metavar="COLUMN", help="each row's segment, such as its region; each has a threshold")
    parser.set_defaults(by=None, ignore_label=None, tags=False)
    if of_one_model:
        add("--by", metavar="COLUMN", help="each row's subgroup or period; the same rule is also judged in each")
        add("--population", metavar="FILE", help="the scores of all rows, if the labelled ones were chosen by score")
        add("--ignore-label", metavar="VALUE", help='the label that means unknown, such as -100 or ""')
        add(
            "--tags", action="store_true", help='the --label column lists tags, such as "a;b" (default: if a cell does)'
        )


def _add_goal(parser: argparse.ArgumentParser, default: str, *, has_average: bool = True) -> Callable[..., object]:
    add = parser.add_argument_group("goal").add_argument
    add("--metric", help=f"a name such as f1 or mcc, or a formula over tp, fp, fn and tn (default: {default})")
    add("--minimize", "--minimise", action="store_true", help="the metric is a cost, so less is better")
    add("--costs", type=_table, metavar="TABLE", help='a cost matrix as the metric, by true class: "0,1;5,0"')
    if has_average:
        add("--average", default="auto", help="binary, micro, macro, weighted or instance (default: from the metric)")
    add(
        "--constraint",
        action="append",
        metavar="TARGET",
        help='such as "recall >= 0.9", or "LABEL: recall >= 0.9"; may be repeated',
    )
    return add


def _add_positive_rate(add: Callable[..., object]) -> None:
    add(
        "--positive-rate",
        type=_share,
        metavar="RATE",
        help="the share of positives where the rule will run, such as 0.002 or 0.2%%",
    )


def _add_search(add: Callable[..., object]) -> None:
    add("--confidence", type=_share, metavar="LEVEL", help="how sure to be that targets hold on new data, such as 0.95")
    add("--search", help="exhaustive, smooth, gradient or auto (default: exhaustive; auto for a threshold per label)")


def _add_form(parser: argparse.ArgumentParser, *further: str) -> Callable[..., object]:
    add = parser.add_argument_group("the form of the rule").add_argument
    _add_direction(add)
    add("--form", choices=("auto", "grades", "abstain", "segments", *further), default="auto", help="(default: auto)")
    add("--order", metavar="GRADES", help='for grades, their names from lowest to highest: "low,medium,high"')
    add(
        "--abstain-label",
        metavar="LABEL",
        help="for abstain, what an undecided row gets (default: undecided, or -1), or a class that has no --score",
    )
    return add


def _add_results(parser: argparse.ArgumentParser, save_help: str) -> None:
    add = parser.add_argument_group("results").add_argument
    add("--save", metavar="RULE", help=save_help)
    add("--report", metavar="PAGE", help="write an HTML report of what to expect on new data")
    _add_overwrite(add)
    add("--level", type=_share, default=0.95, help="the coverage of the intervals (default: 0.95)")
    add("--json", action="store_true", help="print the result as JSON")


def _add_choose(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="delimited text, JSON Lines, Parquet or xlsx")
    parser.set_defaults(group=None, segment=None, by=None, ignore_label=None, tags=False, form="auto")
    columns = parser.add_argument_group("columns", "Name a column, or give its number from 1.")
    _add_columns(columns.add_argument, score_help="the score of the positive class")
    _add_direction(columns.add_argument)

    add = parser.add_argument_group("questions and results").add_argument
    add("--max-questions", type=int, default=40, metavar="N", help="the most questions to ask (default: 40)")
    add("--answers", type=_answers, default="", help="the answers of an earlier run, such as 1221, to go on from there")
    add("--save", metavar="RULE", help="write the rule to this JSON file, for apply")
    _add_overwrite(add)
    add("--json", action="store_true", help="print the result as JSON")


def _add_sample(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="all the scores: delimited text, JSON Lines, Parquet or xlsx")
    add("--score", action="append", required=True, metavar="COLUMN", help="the score of the positive class")
    add("--budget", type=int, required=True, metavar="N", help="how many rows to label in all")
    add("--output", required=True, metavar="FILE", help="the .csv, .tsv or .xlsx file of the rows to label")
    add("--label", default="label", metavar="NAME", help="the name of its column for the labels (default: label)")
    add("--label-encoding", type=_encoding, metavar="ENCODING", help="its text encoding (default: detected)")
    add("--pos-label", metavar="LABEL", help="the class that you look for; not needed for pairs such as 0/1 or no/yes")
    add("--seed", type=int, default=0, help="seeds the choice of rows (default: 0)")
    _add_direction(add)
    add_goal = _add_goal(parser, default="f1", has_average=False)
    add_goal(
        "--confidence", type=_share, metavar="LEVEL", help="how sure to be that targets hold on all rows, such as 0.9"
    )
    _add_results(parser, save_help="when the budget is spent, write the rule to this JSON file")


def _add_columns(add: Callable[..., object], score_help: str, *, needs_label: bool = True) -> None:
    add("--label", action="append", required=needs_label, metavar="COLUMN", help="the true outcome")
    add("--score", action="append", required=True, metavar="COLUMN", help=score_help)
    add("--weight", metavar="COLUMN", help="the weight of each row")
    add("--label-file", metavar="FILE", help="take the labels from this file, joined by --id")
    add("--id", action="append", metavar="COLUMN", help="what identifies a row in both files")
    add("--pos-label", metavar="LABEL", help="the class that you look for; not needed for pairs such as 0/1 or no/yes")


def _add_apply(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("rule", metavar="RULE", help="a JSON file from tune --save, or from DecisionRule.save")
    add("file", metavar="FILE", help=_FILE_HELP)
    add(
        "--score",
        action="append",
        required=True,
        metavar="COLUMN",
        help='the score; for several, repeat it, or give a list ("a,b") or a pattern ("p_*")',
    )
    add("--segment", metavar="COLUMN", help="each row's segment, for a rule that has segments")
    add(
        "--output",
        default="-",
        metavar="FILE",
        help="a .csv, .tsv, .jsonl, .parquet or .xlsx file (default: standard output)",
    )
    _add_overwrite(add)
    add("--decision", default="decision", metavar="NAME", help="the name of the new column (default: decision)")


def _add_direction(add: Callable[..., object]) -> None:
    add("--direction", choices=("higher", "lower"), help="which scores mean yes (default: higher, if the rows agree)")


def _add_overwrite(add: Callable[..., object]) -> None:
    add("--overwrite", action="store_true", help="replace a file even if it is not an earlier result")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading, where the file itself leaves it open").add_argument
    add(
        "--missing",
        choices=("refuse", "skip", "never"),
        default="refuse",
        help="for rows that lack a value (default: refuse); never: a row with no score counts, and is never flagged",
    )
    add("--no-header", action="store_true", help="the first row is data; name the columns by number")
    add("--delimiter", type=_delimiter, help="the character between cells, or tab or space")
    add("--decimal", type=_decimal_mark, metavar="{point,comma}", help="the decimal mark")
    add("--encoding", type=_encoding, help="the text encoding, such as cp1251 (default: detected)")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def reading_options(arguments: argparse.Namespace) -> ReadOptions:
    """Collect the flags that settle what a file leaves open."""
    return ReadOptions(*(getattr(arguments, name) for name in ReadOptions._fields))


def _answers(text: str) -> str:
    if text.strip("12"):
        raise argparse.ArgumentTypeError(f"expected only the digits 1 and 2, not {text!r}")
    return text


def _delimiter(text: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter.isalnum() or delimiter in '"\r\n\0':
        raise argparse.ArgumentTypeError(f"expected one character such as ; or the word tab or space, not {text!r}")
    return delimiter


def _table(text: str) -> list[list[float]]:
    try:
        return [[float(cell) for cell in row.split(",")] for row in text.split(";")]
    except ValueError:
        raise argparse.ArgumentTypeError(f'expected rows of numbers such as "0,1;5,0", not {text!r}') from None


def _share(text: str) -> float:
    try:
        return float(re.sub(r"\s*%", "e-2", text))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number such as 0.95 or 95%, not {text!r}") from None


def _decimal_mark(text: str) -> str:
    if text not in _DECIMAL_MARKS:
        raise argparse.ArgumentTypeError(f"expected point or comma, not {text!r}")
    return _DECIMAL_MARKS[text]


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(f"expected a name such as cp1251 or shift_jis, not {text!r}") from None
    return text
