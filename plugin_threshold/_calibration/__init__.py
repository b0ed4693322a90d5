"""Estimating P(y = 1 | score): to smooth a search, and to compute expected gains."""
