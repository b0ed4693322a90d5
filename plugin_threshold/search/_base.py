"""What a search is."""

from abc import ABC, abstractmethod
from typing import ClassVar

from sklearn.base import BaseEstimator

from ._problems import Found, Problem


class Search(BaseEstimator, ABC):
    """A way to choose one threshold. Its options can be tuned as ``search__<option>``."""

    name: ClassVar[str]

    @abstractmethod
    def _find(self, problem: Problem) -> Found:
        """Choose the threshold of one problem."""

    def _check(self, *, constrained: bool) -> None:
        """Refuse bad options before any work is done."""
