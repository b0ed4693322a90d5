"""Confusion counts, and how they change as a threshold sweeps over the scores."""
