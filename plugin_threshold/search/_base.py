"""What a search is."""

import inspect
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from .._errors import check_choice
from ._problems import Found, Problem


class Search(ABC):
    """A way to choose one threshold. Its options can be tuned as ``search__<option>``."""

    name: ClassVar[str]

    # These stand in for BaseEstimator, whose import takes longer than searching ten million rows.
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, as scikit-learn asks for them.

        Parameters
        ----------
        deep : bool, default=True
            Ignored, since no option is an estimator.

        Returns
        -------
        dict
            The value of each option.
        """
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change some options.

        Parameters
        ----------
        **params : dict
            The new values.

        Returns
        -------
        self
            This search.
        """
        for name in params:
            check_choice(f"An option of {type(self).__name__}", name, tuple(self.get_params()))
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        usual = inspect.signature(type(self)).parameters
        given = self.get_params().items()
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in given if v != usual[k].default)})"

    @abstractmethod
    def _find(self, problem: Problem) -> Found:
        """Choose the threshold of one problem."""

    def _check(self, *, constrained: bool) -> None:  # noqa: B027
        """Refuse bad options before any work is done."""
