"""Finding the formula that a function of labels computes, from a few calls on invented rows.

Nearly every metric of the confusion matrix is one polynomial of the counts divided by another. If value = P / Q, then
P - value * Q = 0 at every matrix, which is linear in the coefficients. So some dozens of calls determine them.
"""

import functools
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement

import numpy as np

from .._counts.confusion import Confusion
from .._inputs.labels import TWO_CLASSES
from .._types import Array
from ._averaged_metric import AveragedMetric, average_metric
from ._formula import MAX_LENGTH
from ._matrix import MatrixMetric
from ._metric import Metric
from ._named import FORMULAS
from ._properties import call_on_rows, rows_with_counts
from ._recognise import TOLERANCE, match_named

_NAMES = ("tp", "fp", "fn", "tn")
# The degrees of P and Q. The lowest that fit give the simplest formula.
_DEGREES = ((1, 0), (1, 1), (2, 2), (3, 3))
# A fit must also be right at so many more matrices than it has coefficients.
_SPARE_CALLS = 4
# Flagging no row, flagging every row, and the best and the worst predictions.
_EDGES = np.array([[0, 0, 7, 11], [7, 11, 0, 0], [7, 0, 0, 11], [0, 11, 7, 0]])
_MOST_CLASSES = 20
_MOST_LABELS = 50

# Gives a function's value at the counts tp, fp, fn and tn.
_Call = Callable[[tuple[int, ...]], float]


def infer(black_box: AveragedMetric) -> Iterator[AveragedMetric]:
    """Yield metrics that need no calls, and that agree with a function of labels on some invented rows."""
    task = black_box.task
    if black_box.average not in (None, "binary"):
        # The function judges one label or row at a time.
        for part in infer(AveragedMetric(black_box.base, TWO_CLASSES, "binary")):
            if part.average == "binary":
                yield average_metric(part.base, task, black_box.average)
        return

    named = match_named(black_box.base, task)
    if named is not None:
        yield average_metric(named, task)
    if task.kind == "multiclass":
        table = _infer_costs(black_box) if len(task.classes) <= _MOST_CLASSES else None
        if table is not None:
            yield table
    elif len(task.classes) <= _MOST_LABELS:
        formula = _infer_formula(black_box)
        if formula is not None:
            yield average_metric(formula, task)


def _infer_formula(black_box: AveragedMetric) -> Metric | None:
    """Find a formula over the counts. Those of a label matrix are pooled."""
    task = black_box.task
    n_columns = len(task.classes) if task.kind == "multilabel" else 1
    random = np.random.default_rng(0)

    def call_shuffled(counts: tuple[int, ...]) -> float:
        truth, decided = rows_with_counts(np.array(counts), random)
        shape = (-1, n_columns) if task.kind == "multilabel" else (-1,)
        return call_on_rows(black_box, truth=truth.reshape(shape), decided=decided.reshape(shape))

    def as_whole_rows(counts: Array) -> Array:
        counts = counts.copy()
        counts[:, 3] += -counts.sum(axis=1) % n_columns
        return counts

    # Neither the order of the rows nor the column of a cell may matter.
    anywhere = as_whole_rows(np.round(np.exp(random.uniform(0.5, 4.5, (80, 4)))).astype(int))
    call = functools.cache(call_shuffled)
    if not _agree(call(tuple(anywhere[0])), call_shuffled(tuple(anywhere[0]))):
        return None

    more_alarms = as_whole_rows(random.integers([5, 40, 1, 5], [40, 90, 5, 40], (80, 4)))
    more_misses = as_whole_rows(more_alarms[:, [3, 2, 1, 0]])
    for formula in _candidates(call, anywhere, more_alarms, more_misses):
        metric = _with_zero_division(formula, black_box.base.greater_is_better, call, as_whole_rows(_EDGES))
        if metric is not None and _agrees_at(metric, call, anywhere[-2 * _SPARE_CALLS :]):
            return metric
    return None


def _candidates(call: _Call, anywhere: Array, more_alarms: Array, more_misses: Array) -> Iterator[str]:
    """Yield formulas that fit some of these counts, each of shape (n_matrices, 4)."""
    formula = _fit_formula(call, anywhere)
    if formula is not None:
        yield formula

    # A named metric with a root in it may be rescaled, as in (mcc + 1) / 2.
    few = anywhere[:_SPARE_CALLS]
    values = np.array([call(tuple(matrix)) for matrix in few])
    for name in (name for name, text in FORMULAS.items() if "sqrt" in text):
        named = _values_at(Metric(name), few)
        shift, scale = np.polynomial.polynomial.polyfit(named, np.nan_to_num(values), 1)
        if _agree(shift + scale * named, values):
            yield f"{scale:.11g} * {name} + {shift:z.11f}"

    # The lesser of two rates, or the size of their difference, has one formula for each kind of error.
    first = _fit_formula(call, more_alarms)
    second = first and _fit_formula(call, more_misses)
    if first and second:
        yield f"min({first}, {second})"
        yield f"max({first}, {second})"


def _fit_formula(call: _Call, counts: Array) -> str | None:
    """Fit a ratio of polynomials to a function's values, or else to their squares or their exponentials."""
    for degrees in _DEGREES:
        numerator, denominator = map(_monomials, degrees)
        used = counts[: len(numerator) + len(denominator) + _SPARE_CALLS]
        values = np.array([call(tuple(matrix)) for matrix in used])
        if not np.isfinite(values).all():
            return None
        # A function that is flat here may not be elsewhere.
        if np.ptp(values) == 0:
            return None
        root = "-sqrt({})" if values.max() <= 0 else "sqrt({})"
        ways = {"{}": values, root: values**2, "log({})": np.exp(values.clip(-50, 50))}
        for template, transformed in ways.items():
            ratio = _fit_ratio(used, transformed, numerator, denominator)
            if ratio is not None:
                return template.format(ratio)
    return None


def _fit_ratio(
    counts: Array, values: Array, numerator: list[tuple[int, ...]], denominator: list[tuple[int, ...]]
) -> str | None:
    """Write the ratio of these monomials that has these values at the counts (n_matrices, 4), if there is one."""
    above = np.column_stack([counts[:, monomial].prod(axis=1) for monomial in numerator])
    below = np.column_stack([counts[:, monomial].prod(axis=1) for monomial in denominator])
    equations = np.hstack([above, -values[:, None] * below])

    # Solve once to see which terms occur, and again with only those, which gives more digits.
    is_used = np.ones(equations.shape[1], dtype=bool)
    for _ in range(2):
        sizes = np.linalg.norm(equations, axis=0)
        solution = np.zeros(len(sizes))
        solution[is_used] = np.linalg.svd((equations / sizes)[:, is_used])[2][-1]
        is_used = np.abs(solution) > TOLERANCE / 10
    top, bottom = np.split(solution * is_used / sizes, [len(numerator)])
    if not bottom.any() or not top.any():
        return None
    unit = bottom[np.flatnonzero(bottom)[0]]
    with np.errstate(all="ignore"):
        if not _agree(above @ top / (below @ bottom), values):
            return None

    text = _polynomial(top / unit, numerator)
    divisor = _polynomial(bottom / unit, denominator)
    return text if divisor == "1" else f"({text}) / ({divisor})"


def _monomials(degree: int) -> list[tuple[int, ...]]:
    """List the products of up to so many counts, each as their indices."""
    return [indices for size in range(degree + 1) for indices in combinations_with_replacement(range(4), size)]


def _polynomial(coefficients: Array, monomials: list[tuple[int, ...]]) -> str:
    """Write a sum of monomials. Rounding turns coefficients such as 4.99999999999998 back into the user's own."""
    terms = []
    for coefficient, monomial in zip(coefficients.tolist(), monomials, strict=True):
        if coefficient:
            factors = [f"{coefficient:.11g}", *(_NAMES[index] for index in monomial)]
            terms.append(" * ".join(factors).removeprefix("1 * "))
    return " + ".join(terms).replace("+ -", "- ")


def _with_zero_division(formula: str, greater_is_better: bool, call: _Call, edges: Array) -> Metric | None:
    """Make the metric of a formula that also agrees with the function where it may divide by zero."""
    if len(formula) > MAX_LENGTH:
        return None
    at_edges = np.array([call(tuple(matrix)) for matrix in edges])
    # Where the function has no value, the formula may have any.
    has_value = np.isfinite(at_edges)
    for zero_division in [None, *at_edges[has_value].tolist()]:
        metric = Metric(formula, greater_is_better=greater_is_better, zero_division=zero_division)
        if _agrees_at(metric, call, edges[has_value]):
            return metric
    return None


def _agrees_at(metric: Metric, call: _Call, counts: Array) -> bool:
    return _agree(_values_at(metric, counts), np.array([call(tuple(matrix)) for matrix in counts]))


def _values_at(metric: Metric, counts: Array) -> Array:
    return metric._values(Confusion(*counts.T.astype(np.float64))).value


def _agree(ours: Array | float, theirs: Array | float) -> bool:
    """Say whether values are the same but for rounding, or for a tiny number that guards a division."""
    size = np.abs(theirs).max(initial=0)
    return bool(np.isfinite(size) and np.allclose(ours, theirs, rtol=0, atol=TOLERANCE * size))


def _infer_costs(black_box: AveragedMetric) -> AveragedMetric | None:
    """Find the table of a function that adds up, or averages, a number for each true and predicted class."""
    n_classes = len(black_box.task.classes)
    every_pair = np.arange(n_classes**2)

    def call(pairs: Array) -> float:
        return call_on_rows(black_box, *np.divmod(pairs, n_classes))

    # A total doubles with the rows, and a mean stays.
    once = call(every_pair)
    uneven = np.random.default_rng(0).choice(every_pair, 5 * n_classes**2)
    uneven = np.append(every_pair, uneven)
    is_total = not _agree(call(uneven), call(np.tile(uneven, 2)))

    # One more row of a pair adds that pair's number to the total.
    with_one_more = np.array([call(np.append(every_pair, pair)) for pair in every_pair])
    if is_total:
        table = with_one_more - once
    else:
        table = (len(every_pair) + 1) * with_one_more - len(every_pair) * once
    if not np.isfinite(table).all() or not np.ptp(table):
        return None

    # The searches minimise costs, so gains are negated.
    sign = -black_box.sign
    digits = 10 - int(np.log10(np.abs(table).max()))
    costs = (sign * table).round(digits).reshape(n_classes, n_classes)
    definition = MatrixMetric("mean_cost", tuple(map(tuple, costs.tolist())), sign=sign, is_total=is_total)
    if not _agree(definition(*np.divmod(uneven, n_classes), None, n_classes), call(uneven)):
        return None
    return AveragedMetric(Metric(definition, greater_is_better=black_box.base.greater_is_better), black_box.task, None)
