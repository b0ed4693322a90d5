"""Searches for a threshold, as objects that carry options."""

from ._exhaustive import ExhaustiveSearch
from ._gradient import GradientSearch
from ._smooth import SmoothSearch

__all__ = ["ExhaustiveSearch", "GradientSearch", "SmoothSearch"]
