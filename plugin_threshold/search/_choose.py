"""From the `search` argument to a search."""

from typing import TypeAlias

from .._errors import check_choice
from ._base import Search
from ._exhaustive import ExhaustiveSearch
from ._gradient import GradientSearch
from ._smooth import AutoSearch, SmoothSearch

SearchLike: TypeAlias = str | Search

_BY_NAME: dict[str, type[Search]] = {
    "auto": AutoSearch,
    "smooth": SmoothSearch,
    "exhaustive": ExhaustiveSearch,
    "gradient": GradientSearch,
}


def read_search(search: SearchLike, *, constrained: bool) -> Search:
    """The search that a name or an object stands for, with its options checked."""
    if not isinstance(search, Search):
        check_choice("search", search, tuple(_BY_NAME))
        search = _BY_NAME[search]()
    search._check(constrained=constrained)
    return search
