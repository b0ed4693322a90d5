"""What every loss for training asks of its metric."""

from .._inputs.labels import TWO_CLASSES
from ._metric import Metric, MetricLike, get_metric
from ._recognise import recognise


def require_plain_columns(given: MetricLike, loss: str) -> Metric:
    """Return the metric, if it judges each column alone, with 1 as the positive class."""
    metric = recognise(get_metric(given), TWO_CLASSES) or get_metric(given)
    if metric.average not in (None, "binary", "macro"):
        reason = f"its {metric.average} average is not a plain mean over the columns. For a micro average, flatten them"
    elif metric.pos_label not in (None, 1):
        reason = (
            f"its pos_label is {metric.pos_label!r}, and the loss takes 1 as positive. "
            f"Leave pos_label out and pass labels == {metric.pos_label!r}"
        )
    else:
        return metric
    raise ValueError(
        f"{loss} cannot train for {metric.name}, because {reason}, or train as usual and call find_threshold."
    )


def require_several_columns(n_columns: int) -> None:
    """Refuse outputs that a macro average cannot be taken over."""
    if n_columns == 1:
        raise ValueError(
            "A macro average is taken over the columns of the outputs, but there is only one. "
            "Leave the average out, or write the mean over both classes as a formula."
        )
