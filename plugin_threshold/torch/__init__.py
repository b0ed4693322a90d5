"""Training a PyTorch network for the metric itself. Needs the extra ``plugin_threshold[torch]``."""

from .._errors import import_optional

import_optional("torch", "torch")

from ._global import GlobalObjectiveLoss  # noqa: E402
from ._layer import MetricLayer  # noqa: E402
from ._reweighted import ReweightedLoss  # noqa: E402

__all__ = ["GlobalObjectiveLoss", "MetricLayer", "ReweightedLoss"]
