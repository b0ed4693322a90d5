"""What the user asks for."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True, eq=False)
class Options:
    """The options of `find_threshold` as they were given. `make_plan` checks them.

    A `search` or a `direction` of None leaves the choice to us.
    """

    metric: Any = "f1"
    average: str = "auto"
    per_label: bool | str = "auto"
    form: Any = "auto"
    search: Any = "exhaustive"
    constraints: Any = None
    confidence: float | None = None
    direction: str | None = "higher"
    min_labels: int = 0
    max_labels: int | None = None
    on_infeasible: str = "raise"
    ignore_label: Any = None
    pos_label: Any = None
    positive_rate: float | None = None


OPTION_NAMES = tuple(field.name for field in fields(Options))
