"""Other ways to write a segment's name, for SQL and ONNX, which cannot fold text as `predict` does."""

import unicodedata

from .._inputs.names import class_key


def usual_spellings(name: str) -> set[str]:
    """Return the name in lower, upper and title case, with its accents stored in either way.

    `predict` matches them all.
    """
    key = class_key(name)
    spellings = set()
    for base in (name.strip(), str(key)):
        for cased in (base, base.lower(), base.upper(), base.title(), base.capitalize()):
            spellings.add(unicodedata.normalize("NFC", cased))
            spellings.add(unicodedata.normalize("NFD", cased))
    return {spelling for spelling in spellings if class_key(spelling) == key}
