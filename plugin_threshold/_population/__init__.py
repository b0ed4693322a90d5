"""Few labels, chosen by their score, that stand for many rows."""
