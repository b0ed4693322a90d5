"""The text of a file, in blocks of whole lines."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from ..libraries import chardet
from ..messages import quote

MAX_LINE = 10_000_000
BLOCK = 1 << 21
MARK = "\ufeff"
_WESTERN = "Windows-1252"
_SIGNS = re.compile(r"[€£](?![A-Za-z])|[\xa0°µ²§©®\u2013\u2014\u2018\u2019\u201c\u201d…]")


class Text:
    """Iterates once over the blocks, of which the first is also `head`."""

    def __init__(self, name: str, stream: BinaryIO, encoding: str | None) -> None:
        self.name = name
        self.encoding = encoding
        # Whether the encoding is a guess that is too weak to store any text by it.
        self.is_doubtful = False
        # Where the encoding is a guess, a byte that does not fit it is kept as it is.
        self._errors = "strict" if encoding else "surrogateescape"
        self._blocks = self._whole_lines(self._decode(stream))
        self.head = next(self._blocks, "")
        self._mark = MARK if self.head.startswith(MARK) else ""
        self._head_encoding = self.encoding or "utf-8"
        self.head = self.head.removeprefix(MARK)
        if not self.head.strip():
            raise ValueError(f"{name} is empty. It needs a header with the column names, and then the rows.")

    def __iter__(self) -> Iterator[str]:
        return itertools.chain([self.head], self._blocks)

    @property
    def is_copied_as_utf8(self) -> bool:
        """Whether the encoding showed only after a start in ASCII, too late for `writer` to keep it."""
        return self.encoding not in (None, self._head_encoding)

    @contextmanager
    def writer(self, file: BinaryIO) -> Iterator[TextIO]:
        """Open text output in the same encoding."""
        try:
            with io.TextIOWrapper(file, self._head_encoding, self._errors, newline="") as out:
                out.write(self._mark)
                yield out
        except UnicodeEncodeError as error:
            raise ValueError(
                f"The decisions hold {quote(error.object[error.start : error.end])}, which the encoding of "
                f"{self.name} cannot express. Name its --encoding, or save that file as UTF-8."
            ) from None

    def not_valid(self) -> ValueError:
        """Return the error for bytes that do not fit the encoding."""
        return ValueError(f"{self.name} is not valid {self.encoding or 'UTF-8'}. Name its --encoding.")

    def doubt(self, text: str | None = None) -> ValueError:
        """Return the error for text that depends on a doubtful guess."""
        example = "" if text is None else f", in which it has {quote(text)}"
        return ValueError(
            f"The encoding of {self.name} is unclear. The best guess is {self.encoding}{example}. If that is right, "
            f"pass --encoding {self.encoding}. If not, name the right one: Excel uses cp1252 for Western European "
            "languages, cp1250 for Central European ones, and cp1251 for Cyrillic."
        )

    def _decode(self, stream: BinaryIO) -> Iterator[str]:
        """Yield the text of a stream in blocks."""
        blocks = iter(lambda: stream.read(BLOCK) + stream.readline(BLOCK), b"")
        for block in blocks:
            # Every encoding reads ASCII alike, so the first block with other bytes settles it. UTF-16 has zeros.
            if self.encoding is None and block.isascii() and b"\0" not in block[:64]:
                yield block.decode()
                continue
            if self.encoding is None:
                self.encoding, self.is_doubtful = _guess_encoding(block)
            try:
                yield from codecs.iterdecode(itertools.chain([block], blocks), self.encoding, self._errors)
            except UnicodeError:
                raise self.not_valid() from None

    def _whole_lines(self, pieces: Iterator[str]) -> Iterator[str]:
        """Regroup pieces of text so that each ends with a line break."""
        rest = ""
        for piece in pieces:
            text = rest + piece
            # Only the line that began in an earlier piece can be too long.
            if len(text) > MAX_LINE and not any(end in text[: MAX_LINE + 1] for end in "\r\n"):
                raise ValueError(
                    f"{self.name} has a line longer than the limit of {MAX_LINE:,} characters. "
                    "Check that it is a table, with a line break after each row."
                )
            end = text.rfind("\n") + 1
            end = max(end, text.rfind("\r", end, -1) + 1)
            if end:
                yield text[:end]
            rest = text[end:]
        if rest:
            yield rest


def _guess_encoding(block: bytes) -> tuple[str, bool]:
    """Return the likeliest encoding, and whether it is doubtful."""
    # UTF-16 and UTF-32, which have zeros, must not end in the middle of a character.
    n_bytes = min(BLOCK, len(block)) if b"\0" in block else len(block)
    guess = chardet.detect(block, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=n_bytes)
    encoding = guess["encoding"] or "utf-8"
    if guess["confidence"] >= chardet.MINIMUM_THRESHOLD:
        return encoding, False
    # A few words among numbers never give much confidence. It is enough that they come out as Excel's Western text,
    # or that there are only signs such as £, which belong to no language.
    western = block.decode(_WESTERN, "replace")
    if block.decode(encoding, "replace") == western or _SIGNS.sub("", western).isascii():
        return _WESTERN, False
    return encoding, True


def split_lines(text: str) -> list[str]:
    """Return the lines with their breaks. Unlike `str.splitlines`, this splits only where CSV does."""
    return io.StringIO(text, newline="").readlines()


def count_breaks(text: str) -> int:
    """Say how many line breaks there are."""
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
