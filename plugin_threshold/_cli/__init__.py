"""The command ``plugin-threshold``: from a file of scores to a rule, and from a rule to decisions."""
