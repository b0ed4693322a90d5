"""The text of a file, in blocks of whole lines."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from ..libraries import chardet
from ..messages import quote, say

MAX_LINE = 10_000_000
BLOCK = 1 << 21
MARK = "\ufeff"
_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][\x40-\xff]*")
_BY_PLACE = re.compile(rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|[^\0]{0,64}\0")
# A lone £ or é fits many encodings about equally, and Windows-1252 is by far the commonest of them.
_HEAD_START = 0.035
_MOST_WORDS = 10_000


class Text:
    """Iterates once over the blocks, of which the first is also `head`."""

    def __init__(self, name: str, stream: BinaryIO, encoding: str | None) -> None:
        self.name, self.encoding = name, encoding
        # Where the encoding is a guess, a byte that does not fit it is kept as it is.
        self._errors = "strict" if encoding else "surrogateescape"
        self._blocks = self._whole_lines(self._decode(stream))
        self.head = next(self._blocks, "")
        self._mark, self._head_encoding = MARK if self.head.startswith(MARK) else "", self.encoding or "utf-8"
        self.head = self.head.removeprefix(MARK)
        if not self.head.strip():
            raise ValueError(f"{name} is empty. It needs a header with the column names, and then the rows.")

    def __iter__(self) -> Iterator[str]:
        return itertools.chain([self.head], self._blocks)

    @contextmanager
    def writer(self, file: BinaryIO) -> Iterator[TextIO]:
        """Text output in the same encoding."""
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
        """The error for bytes that do not fit the encoding."""
        return ValueError(f"{self.name} is not valid {self.encoding or 'UTF-8'}. Name its --encoding.")

    def _decode(self, stream: BinaryIO) -> Iterator[str]:
        blocks = iter(lambda: stream.read(BLOCK) + stream.readline(BLOCK), b"")
        for block in blocks:
            # Every encoding reads ASCII alike, so the first block with other bytes settles it.
            if self.encoding is None and block.isascii() and not _BY_PLACE.match(block):
                yield block.decode()
                continue
            self.encoding = self.encoding or _detect_encoding(self.name, block)
            try:
                yield from codecs.iterdecode(itertools.chain([block], blocks), self.encoding, self._errors)
            except UnicodeError:
                raise self.not_valid() from None

    def _whole_lines(self, pieces: Iterator[str]) -> Iterator[str]:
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


def _detect_encoding(name: str, block: bytes) -> str:
    # A file of scores is mostly digits, which would drown the few words that show its language.
    words = b" ".join(dict.fromkeys(found[0] for found in itertools.islice(_WORD.finditer(block), _MOST_WORDS)))
    # Zero bytes and a byte-order mark tell by their place.
    sample = block[:BLOCK] if _BY_PLACE.match(block) else b" " + words + b" "
    guesses = chardet.detect_all(sample, ignore_threshold=True, encoding_era=chardet.EncodingEra.MODERN_WEB)
    best = max(guesses, key=lambda guess: guess["confidence"] + _HEAD_START * (guess["encoding"] == "Windows-1252"))
    encoding = best["encoding"] or "utf-8"
    if not encoding.lower().startswith("utf"):
        example = quote(" ".join(words.decode(encoding, "replace").split()[:3]))
        say("note", f"Reading {name} as {encoding}, which gives {example}. If that is wrong, name its --encoding.")
    return encoding


def split_lines(text: str) -> list[str]:
    """The lines with their breaks. Unlike `str.splitlines`, this splits only where CSV does."""
    return io.StringIO(text, newline="").readlines()


def count_breaks(text: str) -> int:
    """How many line breaks there are."""
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
