"""Estimates, intervals and verdicts for a rule on some rows, and how they are put into words."""
