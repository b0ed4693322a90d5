"""From bytes to text and back."""

import codecs
from typing import Any

# The name of the error handler that reads a byte which its encoding rejects as Windows-1252.
LENIENT = "plugin_threshold.windows_1252"

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
# Windows-1252 leaves five bytes undefined. Windows reads them as the characters of the same number.
_UNDEFINED = "\x81\x8d\x8f\x90\x9d"


def guess_encoding(start: bytes) -> str:
    """The encoding of a file that starts with these bytes. It decodes a byte-order mark as U+FEFF."""
    for encoding in _MARKED:
        if start.startswith("\ufeff".encode(encoding)):
            return encoding
    if start[:8:2].count(0) == 4 or start[1:8:2].count(0) == 4:
        return "utf-16-le" if start[0] else "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def _as_windows_1252(error: Any) -> tuple[str | bytes, int]:
    unit = error.object[error.start : error.start + 1]
    if isinstance(error, UnicodeDecodeError) and error.encoding in ("utf-8", "charmap"):
        return unit.decode("cp1252", "ignore") or unit.decode("latin-1"), error.start + 1
    if isinstance(error, UnicodeEncodeError) and unit in _UNDEFINED:
        return unit.encode("latin-1"), error.start + 1
    raise error


codecs.register_error(LENIENT, _as_windows_1252)
