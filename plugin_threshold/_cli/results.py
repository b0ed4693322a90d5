"""What the commands hand back: a rule, a report, and JSON."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from .._errors import import_optional
from .._files import replacing
from .._json import as_json_value
from .overwriting import check_results


@contextmanager
def result_files(arguments: Namespace) -> Iterator[list[Path | None]]:
    """Yield where to write any --save and --report, so that both arrive or neither."""
    check_results(arguments)
    if arguments.report:
        import_optional("matplotlib", "plot")
    with ExitStack() as stack:
        yield [
            None if path is None else stack.enter_context(replacing(path))
            for path in (arguments.save, arguments.report)
        ]


def as_json(fields: dict[str, Any]) -> str:
    """Write strict JSON, which has null for a number that is undefined or infinite."""
    return json.dumps(as_json_value(fields), allow_nan=False)
