"""What a search is. To add one, subclass `Search`, and list it in `SEARCHES`."""

import inspect
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self, TypeAlias

from .._calibration.smoothed import Smoothed
from .._counts.cells import Cells
from .._errors import check_choice
from .._inputs.sample import Sample
from .._stored import Stored
from ..metrics._objective import Objective
from ._problem import Found, Problem


class HasOptions(Stored):
    """An object whose arguments a grid search can vary, as ``search__<option>`` or ``form__<option>``."""

    # These stand in for BaseEstimator, whose import takes longer than searching ten million rows.
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return a dict of the options. `deep` is ignored, since no option is an estimator."""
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
        parameters = inspect.signature(type(self)).parameters
        given = []
        for name, value in self.get_params().items():
            if repr(value) != repr(parameters[name].default):
                given.append(f"{name}={value!r}")
        return f"{type(self).__name__}({', '.join(given)})"


class Search(HasOptions, ABC):
    """A way to choose one threshold. Only `name` and `find` are required, and no method is public."""

    name: ClassVar[str]
    # Whether it compares every threshold. Only such a search takes constraints, or serves a form with several.
    sweeps: ClassVar[bool] = False
    # Whether `smooth` gives a curve.
    smooths: ClassVar[bool] = False
    # The online algorithm that takes its place on a stream, if there is one.
    on_stream: ClassVar[str | None] = None

    @property
    def is_exact(self) -> bool:
        """Whether it finds the best threshold of the observed rows, as the search over blocks of rows does."""
        return self.sweeps and not self.smooths

    @abstractmethod
    def find(self, problem: Problem) -> Found:
        """Choose the threshold of one problem, which has at least one cell."""

    def for_sample(self, sample: Sample, objective: Objective, *, per_label: bool) -> "Search":
        """Give the search to run on these rows."""
        return self

    def smooth(self, cells: Cells, *, binned: bool) -> Smoothed | None:
        """Fit a curve to each part of some cells, if this search judges a threshold by expected counts."""
        return None


SearchLike: TypeAlias = str | Search
