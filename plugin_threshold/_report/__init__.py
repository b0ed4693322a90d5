"""Findings as self-contained HTML."""
