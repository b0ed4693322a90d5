"""Numbers and users' names, as the pictures and the report write them."""

import math
import textwrap
import unicodedata
from typing import Any

# Text properties under which matplotlib reads neither "$" nor TeX in a name.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def shorten(name: str, width: int) -> str:
    """A name on one line. A long one loses its middle, since names often differ only at the end."""
    # Control characters have no glyph, and would break an SVG file.
    name = "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in name)
    tail = (width - 1) // 2
    return name if len(name) <= width else f"{name[: width - 1 - tail]}…{name[-tail:]}"


def wrap(text: str, width: int) -> str:
    """A text on a few short lines."""
    return textwrap.fill(shorten(text, 3 * width), width)


def show_value(value: float) -> str:
    """A metric's value: three decimals for a rate, and whole numbers for a large total."""
    if not math.isfinite(value):
        return "–"
    size = abs(value)
    if size >= 1e12 or 0 < size < 0.01:
        return f"{value:.3g}"
    return f"{value:z,.{0 if size >= 100 else 1 if size >= 10 else 2 if size > 1 else 3}f}"


def show_cut(threshold: float, span: float = math.inf) -> str:
    """A threshold to three digits, or more where it is close to 1 or the scores have a narrow span."""
    distance_to_one = 1 - threshold if 0.99 < threshold < 1 else math.inf
    tolerance = 0.005 * min(span, 10 * distance_to_one)
    digits = next((d for d in range(3, 17) if abs(float(f"{threshold:.{d}g}") - threshold) <= tolerance), 17)
    return f"{float(f'{threshold:.{digits}g}')!r}".removesuffix(".0")
