"""The exhaustive search without a full sort. Start at `search.py`."""
