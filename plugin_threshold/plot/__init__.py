"""Pictures of a tuned rule. Drawing them needs matplotlib, which comes with the ``plot`` extra."""

from ._display import ThresholdDisplay

__all__ = ["ThresholdDisplay"]
