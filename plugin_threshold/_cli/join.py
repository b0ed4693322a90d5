"""Pairing the rows of a file of scores with those of a file of labels, by their ids."""

from collections.abc import Sequence

import numpy as np

from .._types import Array
from .columns import MISSED_CASES
from .libraries import as_numpy, pa, pc
from .messages import counted, quote_all, say
from .tables.base import Cells

_EXAMPLES = 3


def join_ids(files: Sequence[str], ids: Sequence[Sequence[Cells]], *, skip: bool) -> tuple[Array, Array]:
    """The rows of both files that belong together, in the order of the first. An id may have several columns."""
    separator = pa.scalar("\x1f", pa.large_string())
    keys = [pc.binary_join_element_wise(*columns, separator) for columns in ids]
    for file, own in zip(files, keys, strict=True):
        counts = own.drop_null().value_counts()
        if len(repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1))):
            raise ValueError(
                f"{file} has {counted(len(repeated), 'id')} on more than one row, such as {_examples(repeated)}. "
                "Give --id more columns, as in --id patient,visit, or remove rows that are copies of others."
            )
    partners = [pc.index_in(own, other, skip_nulls=True) for own, other in (keys, keys[::-1])]
    unmatched = [
        f"{file} has {counted(found.null_count, 'row')} whose id is not in {other}, "
        f"such as {_examples(own.filter(found.is_null()))}."
        for file, other, own, found in zip(files, files[::-1], keys, partners, strict=True)
        if found.null_count
    ]
    rows = np.flatnonzero(as_numpy(partners[0].is_valid()))
    if len(rows) == 0:
        raise ValueError(f"{' '.join(unmatched)} No id matches. Check --id, and write the ids alike in both files.")
    caution = f" {MISSED_CASES}" if partners[1].null_count else ""
    if unmatched and not skip:
        raise ValueError(
            f"{' '.join(unmatched)} Correct the ids, or pass --missing skip to leave those rows out.{caution}"
        )
    if unmatched:
        say("note", f"{' '.join(unmatched)} Those rows are left out.{caution}")
    return rows, as_numpy(partners[0].drop_null())


def _examples(ids: Cells) -> str:
    return quote_all([(text or "").replace("\x1f", ", ") for text in ids[:_EXAMPLES].to_pylist()])
