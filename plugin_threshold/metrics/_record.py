"""A metric and its constraints as plain data, which a rule keeps so that it can be judged by its own goal."""

import math
from collections.abc import Mapping
from typing import Any

from ._base import BaseMetric
from ._constraints import ConstraintsLike, check_syntax
from ._matrix import MatrixMetric
from ._metric import Metric
from ._named import ALIASES


def record_metric(metric: BaseMetric, average: str) -> dict[str, Any]:
    """Return all that defines a metric, as JSON values. A user's function leaves only its `average`."""
    record: dict[str, Any] = {"average": average}
    if isinstance(metric.definition, MatrixMetric):
        matrix = metric.definition
        costs = None if matrix.costs is None else [list(row) for row in matrix.costs]
        ranks = None if matrix.ranks is None else list(matrix.ranks)
        record |= {"name": matrix.name, "costs": costs, "ranks": ranks}
    elif metric._term() is not None:
        name = metric._alias or metric._name
        record |= {"name": name, "formula": str(metric), "greater_is_better": bool(metric.greater_is_better)}
        record |= {"own_average": metric.average, "pos_label": metric.pos_label}
        if metric._sets_zero_division:
            # JSON has no NaN.
            if math.isnan(metric.zero_division):
                record["zero_division"] = "nan"
            else:
                record["zero_division"] = metric.zero_division
    return {key: value for key, value in record.items() if value is not None}


def metric_from_record(record: Mapping[str, Any]) -> Metric | None:
    """Return the metric that `record_metric` was given, or None if that was a user's function."""
    if "formula" in record:
        zero_division = float(record["zero_division"]) if "zero_division" in record else None
        metric = Metric(record["formula"], greater_is_better=record["greater_is_better"], zero_division=zero_division)
        name: Any = record.get("name")
        metric._name = ALIASES.get(name, name)
        metric._alias = name if name in ALIASES else None
        metric.average = record.get("own_average")
        metric.pos_label = record.get("pos_label")
        return metric
    if "name" in record:
        costs = tuple(map(tuple, record["costs"])) if "costs" in record else None
        ranks = tuple(record["ranks"]) if "ranks" in record else None
        return Metric(MatrixMetric(record["name"], costs, ranks=ranks))
    return None


def read_metric_record(record: Any) -> dict[str, Any] | None:
    """Return a checked copy of a metric's record."""
    if record is None:
        return None
    try:
        metric_from_record(dict(record))
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"metric_options does not describe a metric ({error}); got {record!r}.") from None
    return dict(record)


def record_constraints(constraints: ConstraintsLike) -> list[str] | dict[str, list[str]]:
    """Return the constraints as a list of texts, or as a list for each label."""
    if isinstance(constraints, Mapping):
        return {str(label): _as_list(texts) for label, texts in constraints.items()}
    return _as_list(constraints)


def read_constraints_record(constraints: ConstraintsLike) -> list[str] | dict[str, list[str]]:
    """Return a checked copy of a record of constraints."""
    check_syntax(constraints)
    return record_constraints(constraints)


def _as_list(texts: Any) -> list[str]:
    if texts is None:
        return []
    return [texts] if isinstance(texts, str) else list(texts)
