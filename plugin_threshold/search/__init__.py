"""Searches for a threshold, as objects that carry options."""

from .._errors import argument, check_choice
from ._base import Search, SearchLike
from ._exhaustive import ExhaustiveSearch
from ._gradient import GradientSearch
from ._smooth import AutoSearch, SmoothSearch

__all__ = ["ExhaustiveSearch", "GradientSearch", "SmoothSearch"]

SEARCHES: dict[str, type[Search]] = {
    search.name: search for search in (AutoSearch, SmoothSearch, ExhaustiveSearch, GradientSearch)
}


def read_search(search: SearchLike, *, constrained: bool = False) -> Search:
    """Return the search that a name or an object stands for, with its options checked."""
    if not isinstance(search, Search):
        check_choice("search", search, tuple(SEARCHES))
        search = SEARCHES[search]()
    search.check()
    if constrained and not search.sweeps:
        raise ValueError(
            f"{search.name.capitalize()} search cannot honour constraints. "
            f"Use {argument('search', 'exhaustive')} or 'auto'."
        )
    return search
