"""Rows that the model missed, such as objects that a detector never found. With no score, they are never flagged."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from .._errors import counted
from .._inputs.labels import Task
from .._rule.rule import DecisionRule
from .messages import say
from .numbers import ScoreReader

GRADES = "every grade is a range of scores, and none means unflagged"
COLUMN_PER_CLASS = "a rule with a column for each class compares all of a row's scores"
_OBSTACLE_OF_FLAG = {
    "population": "--population estimates each row's label from its score",
    "reference": "--reference compares the scores of two files",
}


def mark_of_missed(arguments: Namespace, rule: DecisionRule | None = None) -> float:
    """Give the infinity that no threshold reaches, by which the library knows such a row."""
    direction = arguments.direction if rule is None else rule.direction
    return np.inf if direction == "lower" else -np.inf


def obstacle_in_flags(arguments: Namespace) -> str | None:
    """Say why this call needs a score in every row, if it does."""
    if arguments.command == "sample":
        return "sample chooses rows by their scores"
    for flag, obstacle in _OBSTACLE_OF_FLAG.items():
        if getattr(arguments, flag, None) is not None:
            return obstacle
    return None


def obstacle_in_task(task: Task, n_columns: int) -> str | None:
    """Say why a rule that reads so many columns needs a score in every row, if it does."""
    if task.graded:
        return GRADES
    return None if task.kind == "multilabel" or n_columns == 1 else COLUMN_PER_CLASS


def refuse_missed(readers: Sequence[ScoreReader], missing: str, obstacle: str | None) -> None:
    """Refuse --missing never, and any infinite score that was read so far, if there is an `obstacle`."""
    if obstacle is None:
        return
    if missing == "never":
        raise ValueError(
            f"--missing never cannot be used here: {obstacle}. Fill in the scores, or pass --missing skip."
        )
    for reader in readers:
        if reader.first_infinite is not None:
            raise reader.column.fault(
                reader.first_infinite,
                f"{reader.mark} marks a row that is never flagged, but {obstacle}. Put a number there.",
            )


def account_for_missed(n_rows: int) -> None:
    """Say how many rows --missing never applies to."""
    if n_rows:
        say("note", f"A score is missing in {counted(n_rows, 'row')}. A missing score is never flagged.")
