"""The partitions of Dask collections as blocks of rows. Only summaries of them reach the client."""

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from .._errors import NeedsAllRows, import_optional
from .._inputs.names import dask_shuffles
from .._inputs.options import Options
from .._inputs.sample import Inputs
from .._rule.result import ThresholdResult
from ..forms import read_form
from ..metrics._constraints import check_syntax
from ..metrics._metric import get_metric
from ..search import read_search
from .blocks import Block, Misaligned, rows_per_piece, slice_rows
from .tune import tune_blocks

dask = import_optional("dask", "dask")

_NAMES = ("y_true", "y_score", "sample_weight")
_MERGED_AT_ONCE = 8


def tune_partitions(inputs: Inputs, options: Options) -> ThresholdResult:
    """Find the rule, where at least one of the inputs is a Dask collection. Rows are matched by position."""
    # Report a typing mistake before the data are read.
    get_metric(options.metric)
    check_syntax(options.constraints)
    columns = [_check_column(getattr(inputs, name), name) for name in _NAMES]
    try:
        _require_options_for_blocks(options)
        _require_one_order(columns)
        try:
            return tune_blocks(_Partitions(_side_by_side(columns)), inputs, options)
        except Misaligned:
            return tune_blocks(_Partitions(_realigned(columns)), inputs, options)
    except NeedsAllRows as error:
        raise ValueError(
            f"This cannot run on Dask input, because {error}. Change that, or call .compute() on the inputs "
            "and pass the results."
        ) from None


def _require_options_for_blocks(options: Options) -> None:
    """Refuse the options that need all rows in one place."""
    if options.search != "auto" and not read_search(options.search).is_exact:
        raise NeedsAllRows(f"search={options.search!r} is not the exhaustive search")
    form = read_form(options.form)
    if form is not None:
        raise NeedsAllRows(f"a rule of the form {form.name!r} is not tuned from sums over the rows")
    if options.ignore_label is not None:
        raise NeedsAllRows("ignore_label is read only in memory")
    if options.positive_rate is not None:
        raise NeedsAllRows("positive_rate weights the classes by their shares of all rows")
    if options.confidence is not None:
        raise NeedsAllRows("confidence tests every threshold in turn")


class _Partitions:
    """Delayed triples of labels, scores and weights."""

    def __init__(self, triples: list[Any]) -> None:
        self.triples = triples

    def fold(self, summarise: Callable[[Block], Any], merge: Callable[[Any, Any], Any]) -> Any:
        """Merge the blocks' summaries along a fixed tree, so that it does not matter which worker does what."""
        summarise_block = dask.delayed(functools.partial(_summarise, summarise), traverse=False)
        merge_several = dask.delayed(functools.partial(_merge, merge), traverse=False)
        level = [summarise_block(number, triple) for number, triple in enumerate(self.triples)]
        while len(level) > 1:
            level = [merge_several(*level[i : i + _MERGED_AT_ONCE]) for i in range(0, len(level), _MERGED_AT_ONCE)]
        return level[0].compute()


def _summarise(summarise: Callable[[Block], Any], number: int, triple: tuple[Any, Any, Any]) -> Any:
    # The number seeds the block's subsample, and its pieces count on from it.
    return summarise(Block(number << 40, *triple))


def _merge(merge: Callable[[Any, Any], Any], *summaries: Any) -> Any:
    return functools.reduce(merge, summaries)


def _check_column(column: Any, name: str) -> Any:
    """Check one input, and give a Dask matrix whole rows in each block."""
    if not dask.is_dask_collection(column):
        if name != "sample_weight" and not np.ndim(column):
            raise ValueError(f"{name} must have one row per example; got {column!r}.")
        if column is None or hasattr(column, "iloc"):
            return column
        return np.asanyarray(column)
    if not (hasattr(type(column), "to_delayed") and getattr(column, "ndim", 0) in (1, 2)):
        raise ValueError(f"{name} must be a Dask array, series or frame in 1 or 2 dimensions; got {column!r}.")
    if _is_array(column) and column.ndim == 2 and column.numblocks[1] > 1:
        return column.rechunk({1: -1})
    return column


def _require_one_order(columns: list[Any]) -> None:
    """Refuse shuffled columns. As Dask makes each an array, it gives it a shuffle of its own that cannot be undone."""
    with_rows = {name: column for name, column in zip(_NAMES, columns, strict=True) if _has_rows(column)}
    arrays = {name: dask_shuffles(column) for name, column in with_rows.items() if _is_array(column)}
    shuffled = next((name for name in arrays if arrays[name]), None)
    if not shuffled:
        return
    for name, column in with_rows.items():
        if (arrays[name] if name in arrays else dask_shuffles(column)) != arrays[shuffled]:
            raise ValueError(
                f"{shuffled} is a Dask array from a frame that was shuffled, as by sort_values, set_index, merge or "
                f"groupby. Dask shuffles it apart from {name}, so their rows may come in different orders. Pass the "
                "series of that frame, as in frame['y'] without .values or .to_dask_array(), or take all inputs "
                "from frame.persist()."
            )


def _side_by_side(columns: list[Any]) -> list[Any]:
    """Pair the partitions off as they are, which is right if they turn out to have the same lengths."""
    with_rows = [column for column in columns if _has_rows(column)]
    are_all_dask = all(map(dask.is_dask_collection, with_rows))
    if not are_all_dask or len({column.npartitions for column in with_rows}) > 1:
        raise Misaligned
    if any(map(_is_array, with_rows)):
        alone = []
    else:
        alone = [column.optimize() for column in with_rows]
    if len({column.npartitions for column in alone}) == 1:
        # As one expression, the columns are read together and without the others of their table.
        bundled = import_optional("dask.dataframe", "dask").map_partitions(
            _triple,
            *with_rows,
            **({} if len(with_rows) == 3 else {"weight": columns[2]}),
            meta=(None, object),
            enforce_metadata=False,
            align_dataframes=False,
            transform_divisions=False,
        )
        # Even there Dask may give each column its own shuffle, as it does if one went through map_partitions.
        n_shuffles = len(dask_shuffles(bundled.optimize()))
        if not n_shuffles or all(len(dask_shuffles(column)) == n_shuffles for column in alone):
            return list(bundled.to_delayed())
    parts = [
        _blocks_of_column(column) if _has_rows(column) else [column] * with_rows[0].npartitions for column in columns
    ]
    return [dask.delayed(_triple)(*triple) for triple in zip(*parts, strict=True)]


def _realigned(columns: list[Any]) -> list[Any]:
    """Cut all inputs wherever one of them has a boundary."""
    parts = {index: _blocks_of_column(column) for index, column in enumerate(columns) if _has_rows(column)}
    lengths = dask.compute(*(_lengths_of_blocks(columns[index], parts[index]) for index in parts))
    edges = {index: np.cumsum([0, *sizes]) for index, sizes in zip(parts, lengths, strict=True)}
    n_rows = edges[0][-1]
    for index, bounds in edges.items():
        if bounds[-1] != n_rows:
            raise ValueError(
                f"y_true has {n_rows} rows but {_NAMES[index]} has {bounds[-1]}. They must have the same length."
            )

    def rows(index: int, start: int, stop: int) -> Any:
        if index not in parts:
            return columns[index]
        number = edges[index].searchsorted(start, "right") - 1
        offset = int(edges[index][number])
        return dask.delayed(slice_rows)(parts[index][number], start - offset, stop - offset)

    cuts = np.unique(np.concatenate(list(edges.values()))).tolist()
    triples = [dask.delayed(_triple)(*(rows(index, *span) for index in range(3))) for span in pairwise(cuts)]
    return triples or [([], [], None)]


def _blocks_of_column(column: Any) -> list[Any]:
    """Split one input into blocks of rows, which are delayed if it is Dask's."""
    if dask.is_dask_collection(column):
        # Optimised apart, columns of one shuffled table would each be shuffled anew, and in another order.
        parts = column.to_delayed(optimize_graph=False)
        return list(parts.ravel() if _is_array(column) else parts)
    step = rows_per_piece(column.shape)
    return [slice_rows(column, start, start + step) for start in range(0, len(column), step)]


def _lengths_of_blocks(column: Any, parts: list[Any]) -> list[Any]:
    """Give the number of rows in each block, which is delayed where Dask does not know it."""
    if not dask.is_dask_collection(column):
        return [len(part) for part in parts]
    if _is_array(column) and not np.isnan(column.shape[0]):
        return list(column.chunks[0])
    return [dask.delayed(len)(part) for part in parts]


def _triple(y_true: Any, y_score: Any, weight: Any) -> tuple[Any, Any, Any]:
    return y_true, y_score, weight


def _has_rows(column: Any) -> bool:
    return column is not None and column.ndim > 0


def _is_array(column: Any) -> bool:
    return hasattr(type(column), "numblocks")
