"""Searches for a threshold, as objects that carry options."""

from ._exhaustive import ExhaustiveSearch
from ._gradient import GradientSearch

__all__ = ["ExhaustiveSearch", "GradientSearch"]
