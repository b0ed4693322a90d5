"""Estimating P(y = 1 | score) with a smooth curve, so that a search need not chase single labels."""
