"""``choose``: from answers at the terminal to a metric and its rule."""

import json
import math
import sys
from argparse import Namespace
from contextlib import ExitStack

from .._counts.confusion import Confusion
from .._elicitation import Dialogue
from .._errors import counted
from .._files import replacing
from .._inputs.options import Options
from .messages import in_terms_of_flags, quote, say
from .options import pos_label_of
from .overwriting import check_results
from .rows import Rows, read_rows
from .summary import Summary


def run(arguments: Namespace) -> None:
    """Ask until the answers settle the threshold, then save and print the result."""
    if "-" in (arguments.file, arguments.label_file):
        raise ValueError("choose reads your answers from standard input, so the rows cannot come there. Name a file.")
    check_results(arguments)
    with ExitStack() as outputs:
        # A path that cannot be written should fail before the questions.
        rule_file = None if arguments.save is None else outputs.enter_context(replacing(arguments.save))
        rows = read_rows(arguments)
        dialogue = _resume(arguments, rows)
        try:
            _ask(dialogue)
            if not dialogue.answers and not dialogue.is_settled:
                raise ValueError("No question was answered, so there is no rule.")
            _, result = dialogue.result()
            if rule_file:
                result.rule.save(rule_file)
        except BaseException:
            _say_how_to_resume(dialogue)
            raise

    with in_terms_of_flags():
        dialogue.warn_if_doubtful()
    if not dialogue.is_settled:
        _say_how_to_resume(dialogue)

    formula = dialogue.formula()
    n_questions = len(dialogue.answers)
    summary = Summary(rows, result, Options(formula))
    if arguments.json:
        own = {"metric": formula, "n_questions": n_questions, "converged": dialogue.is_settled}
        print(json.dumps(summary.as_fields() | own))
    else:
        print(f'After {counted(n_questions, "answer")}, your metric is --metric "{formula}"')
        print(summary.in_words(metric_name="metric"))


def _resume(arguments: Namespace, rows: Rows) -> Dialogue:
    """Start the dialogue, and give it the answers of any earlier run."""
    options = Options(direction=arguments.direction, pos_label=pos_label_of(arguments, rows.labels.task))
    with in_terms_of_flags():
        dialogue = Dialogue(rows.inputs, options, arguments.max_questions)
    for answer in arguments.answers:
        if dialogue.question() is None:
            raise ValueError("--answers has more answers than there are questions. Check the file and the flags.")
        dialogue.answer(answer == "1")
    return dialogue


def _ask(dialogue: Dialogue) -> None:
    """Ask the questions on standard error, so that the result can be piped."""
    label = quote(dialogue.sample.task.pos_label)
    unit = "" if dialogue.sample.weight is None else " Counts are by weight."
    if dialogue.question() is not None:
        _show(f"A catch is a row of {label} that is flagged. A false alarm is any other row that is flagged.{unit}\n")
        _show("Expect about a dozen questions. Some may repeat, so that a wrong answer does little harm.\n")
    while (question := dialogue.question()) is not None:
        _show(f"\nQuestion {len(dialogue.answers) + 1}. Which would you rather have?\n")
        _show("".join(f"  {number}) {_describe_outcome(outcome)}\n" for number, outcome in enumerate(question, 1)))
        reply = _read_reply()
        if reply == "q":
            break
        if reply == "u":
            del dialogue.answers[-1:]
        else:
            dialogue.answer(reply == "1")
    _show("\n")


def _read_reply() -> str:
    """Ask until the user types one of the four replies."""
    while True:
        _show("Type 1 or 2, or u to undo, or q to stop here: ")
        line = sys.stdin.buffer.readline()
        if not line:
            raise ValueError("The input ended before the last question, so no rule was saved.")
        reply = line.decode(errors="replace").strip().lower()
        if reply in ("1", "2", "u", "q"):
            return reply


def _describe_outcome(outcome: Confusion) -> str:
    """Word an outcome, as in "catch 40 of 50 with 12 false alarms"."""
    # Weighted counts get four digits of the smaller class.
    decimals = max(0, 3 - math.floor(math.log10(min(outcome.ap, outcome.an))))

    def show(count: float) -> str:
        return f"{round(float(count), decimals):,.12g}"

    alarms = "false alarm" if show(outcome.fp) == "1" else "false alarms"
    return f"catch {show(outcome.tp)} of {show(outcome.ap)} with {show(outcome.fp)} {alarms}"


def _say_how_to_resume(dialogue: Dialogue) -> None:
    if dialogue.answers:
        given = "".join("1" if first else "2" for _, first in dialogue.answers)
        say("note", f"To go on from here, run the same command with --answers {given}.")


def _show(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
