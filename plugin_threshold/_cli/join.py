"""Pairing the rows of a file of scores with those of a file of labels, by their ids."""

from collections.abc import Sequence

import numpy as np

from .._errors import counted
from .._types import Array
from .columns import MISSED_CASES, NEVER_FLAGGED
from .libraries import as_numpy, pa, pc
from .messages import quote_all, say
from .tables.base import ArrowArray

NO_ROW = -1
_EXAMPLES = 3


def join_ids(files: Sequence[str], ids: Sequence[Sequence[ArrowArray]], missing: str) -> tuple[Array, Array]:
    """Find the rows of both files that belong together, in the order of the first. An id may have several columns.

    If `missing` is never, the labelled rows that have no score follow, with `NO_ROW` as their partner.
    """
    scores_file, labels_file = files
    scored = _unique_keys(scores_file, ids[0])
    labelled = _unique_keys(labels_file, ids[1])

    # Each row's place in the other file, or null.
    places_of_scored = pc.index_in(scored, labelled, skip_nulls=True)
    places_of_labelled = pc.index_in(labelled, scored, skip_nulls=True)
    rows = np.flatnonzero(as_numpy(places_of_scored.is_valid()))
    partners = as_numpy(places_of_scored.drop_null())

    unlabelled = _on_unmatched(scores_file, labels_file, scored, places_of_scored)
    unscored = _on_unmatched(labels_file, scores_file, labelled, places_of_labelled)
    unmatched = unlabelled + unscored
    if len(rows) == 0:
        raise ValueError(f"{unmatched}No id matches. Check --id, and write the ids alike in both files.")
    if missing == "never":
        if unlabelled:
            raise ValueError(f"{unlabelled}--missing never is only for scores. Correct the ids, or label those rows.")
        missed = np.flatnonzero(as_numpy(places_of_labelled.is_null()))
        return np.append(rows, np.full(len(missed), NO_ROW)), np.append(partners, missed)

    caution = f" {MISSED_CASES} {NEVER_FLAGGED}" if unscored else ""
    if unmatched and missing == "refuse":
        raise ValueError(f"{unmatched}Correct the ids, or pass --missing skip to leave those rows out.{caution}")
    if unmatched:
        say("note", f"{unmatched}Those rows are left out.{caution}")
    return rows, partners


def _unique_keys(file: str, columns: Sequence[ArrowArray]) -> ArrowArray:
    """Join the columns of each row's id, and refuse an id that several rows have."""
    keys = pc.binary_join_element_wise(*columns, pa.scalar("\x1f", pa.large_string()))
    counts = keys.drop_null().value_counts()
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if len(repeated):
        raise ValueError(
            f"{file} has {counted(len(repeated), 'id')} on more than one row, such as {_examples(repeated)}. "
            "Give --id more columns, as in --id patient,visit, or remove rows that are copies of others."
        )
    return keys


def _on_unmatched(file: str, other: str, keys: ArrowArray, places: ArrowArray) -> str:
    """Say which rows of a file have no partner, in a sentence with a space after it, or say nothing."""
    if not places.null_count:
        return ""
    examples = _examples(keys.filter(places.is_null()))
    return f"{file} has {counted(places.null_count, 'row')} whose id is not in {other}, such as {examples}. "


def _examples(ids: ArrowArray) -> str:
    return quote_all([(text or "").replace("\x1f", ", ") for text in ids[:_EXAMPLES].to_pylist()])
