"""What a search is. To add one, subclass `Search`, and list it in `SEARCHES`."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from .._counts.cells import Cells, Tally
from .._counts.matrix import MatrixCells
from .._counts.tallies import Tallies
from .._errors import check_choice
from .._inputs.sample import Sample
from .._stored import Stored
from .._types import Array
from ..metrics._objective import Objective
from ._problem import Found, Problem


class HasOptions(Stored):
    """An object whose arguments a grid search can vary, as ``search__<option>`` or ``form__<option>``."""

    # These stand in for BaseEstimator, whose import takes longer than searching ten million rows.
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """A dict of the options. `deep` is ignored, since no option is an estimator."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change some options, and return this object."""
        for name in params:
            check_choice(f"An option of {type(self).__name__}", name, tuple(self.get_params()))
        vars(self).update(params)
        return self

    def check(self) -> None:
        """Refuse bad options before any work is done."""

    def __repr__(self) -> str:
        usual = inspect.signature(type(self)).parameters
        given = self.get_params().items()
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in given if v != usual[k].default)})"


class Search(HasOptions, ABC):
    """A way to choose one threshold. Only `name` and `find` are required.

    The other methods are optional, and none is part of the public interface.
    """

    name: ClassVar[str]
    # Whether `find` keeps to the thresholds that `Sweep.allowed` gives. If not, constraints are refused.
    honours_constraints: ClassVar[bool] = False
    # Whether it gives the answer of the pruned search, which also runs on memory-mapped files and on Dask.
    works_in_blocks: ClassVar[bool] = False
    # The online algorithm that takes its place on a stream, if there is one.
    on_stream: ClassVar[str | None] = None
    # Whether it compares every threshold, which lets a form search several at once. It `smooths` if it compares them on
    # expected counts.
    sweeps: ClassVar[bool] = False
    smooths: ClassVar[bool] = False

    @abstractmethod
    def find(self, problem: Problem) -> Found:
        """Choose the threshold of one problem, which has at least one cell."""

    def for_sample(self, sample: Sample, objective: Objective, *, per_label: bool) -> "Search":
        """The search to run on these rows."""
        return self

    def find_for_labels(self, labels: MatrixCells, objective: Objective, shared: Callable[[], float]) -> Array:
        """Each label's own threshold for a metric of its counts, in one pass. `shared` gives the best for all labels.

        A label with NaN is then searched by itself: with `find`, or exactly if this search `smooths`.
        """
        return np.full(len(labels), np.nan)

    def find_for_resamples(self, tallies: Tallies, objective: Objective) -> Array:
        """The threshold of each resample, or NaN if it has none. Only a search that `sweeps` needs this."""
        raise NotImplementedError

    def for_classes(self, sample: Sample) -> tuple["Search", Array | None]:
        """The search for one class's weight, and any probabilities of the classes to use in place of the labels."""
        return self, None

    def expected(self, cells: Cells) -> Tally | None:
        """Any tally to use in place of the observed one."""
        return None

    def expected_for_parts(self, parts: MatrixCells) -> Tallies | None:
        """The same for several segments, which may borrow from each other."""
        return None


SearchLike: TypeAlias = str | Search
