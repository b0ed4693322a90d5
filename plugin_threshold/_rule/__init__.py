"""The deployable decision rule, and its file."""
