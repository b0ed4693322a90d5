"""Arithmetic over the counts, as a tree that can be evaluated, printed and analysed."""

import functools
import numbers
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._counts.confusion import Confusion
from .._types import Numbers

COUNTS = ("tp", "fp", "fn", "tn", "pp", "pn", "ap", "an", "n", "all", "up", "un")
FUNCTIONS: dict[str, np.ufunc] = {
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "abs": np.absolute,
    "min": np.minimum,
    "max": np.maximum,
}
_OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "neg": np.negative,
}
UFUNCS = FUNCTIONS | _OPERATORS
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 3, "**": 4}
MAX_DEPTH = 100
_MAX_NODES = 10_000


class Values(NamedTuple):
    """A metric's values, and where they stand in for a division by zero."""

    value: Numbers
    undefined: Numbers


class Expression(NamedTuple):
    """An operation on operands, which are expressions, names of counts, or numbers."""

    operation: str
    operands: tuple[Any, ...]


Term = Expression | str | float


def evaluate(term: Term, counts: Confusion) -> Values:
    """Evaluate a term on counts of any shape. Values at a division by zero are arbitrary."""
    zeros: list[Numbers] = []
    with np.errstate(all="ignore"):
        value = _value(term, counts, {}, zeros)
    return Values(value, functools.reduce(operator.or_, zeros, np.False_))


def _value(node: Term, counts: Confusion, known: dict[str, Numbers], zeros: list[Numbers]) -> Numbers:
    """Evaluate a node, and add to `zeros` where each divisor is 0. A closure would keep the counts in memory."""
    if isinstance(node, str):
        if node not in known:
            known[node] = getattr(counts, node)
        return known[node]
    if not isinstance(node, Expression):
        return node
    operands = [_value(operand, counts, known, zeros) for operand in node.operands]
    if node.operation == "/":
        zeros.append(operands[1] == 0)
    elif node.operation == "**" and np.any(operands[1] < 0):
        zeros.append((operands[0] == 0) & (operands[1] < 0))
    return UFUNCS[node.operation](*operands)


class Affine(NamedTuple):
    """A term as ``scale * core + shift``. `core` is None unless it is a single name."""

    core: str | None
    scale: float
    shift: float


def affine_form(term: Term) -> Affine:
    """Take the constant factors and summands off a term. A constant has the scale 0."""
    if isinstance(term, str):
        return Affine(term, 1.0, 0.0)
    if not isinstance(term, Expression):
        return Affine(None, 0.0, term)
    operands = [affine_form(operand) for operand in term.operands]
    if all(operand.scale == 0 for operand in operands):
        constant = Expression(term.operation, tuple(operand.shift for operand in operands))
        return Affine(None, 0.0, float(evaluate(constant, Confusion()).value))

    left = operands[0]
    right = operands[-1]
    match term.operation:
        case "neg":
            return _times(left, -1.0)
        case "+":
            return _plus(left, right)
        case "-":
            return _plus(left, _times(right, -1.0))
        case "*" if right.scale == 0:
            return _times(left, right.shift)
        case "*" if left.scale == 0:
            return _times(right, left.shift)
        case "/" if right.scale == 0 and right.shift != 0:
            return _times(left, 1 / right.shift)
    return Affine(None, 1.0, 0.0)


def counts_in(term: Term | None) -> set[str]:
    """Return the names of the counts that a term reads."""
    if isinstance(term, Expression):
        return set().union(*map(counts_in, term.operands))
    return {term} if isinstance(term, str) else set()


def operations_in(term: Term | None) -> set[str]:
    """Return the operators and functions that a term uses."""
    if isinstance(term, Expression):
        return {term.operation}.union(*map(operations_in, term.operands))
    return set()


def _times(form: Affine, factor: float) -> Affine:
    return Affine(form.core, form.scale * factor, form.shift * factor + 0.0)


def _plus(left: Affine, right: Affine) -> Affine:
    """Add two terms. The sum keeps a core only if the other is a constant."""
    shift = left.shift + right.shift
    if right.scale == 0:
        return left._replace(shift=shift)
    if left.scale == 0:
        return right._replace(shift=shift)
    return Affine(None, 1.0, shift)


def to_text(term: Term, context: int = 0) -> str:
    """Return the term as a formula, in brackets if it binds more loosely than `context`."""
    if isinstance(term, str):
        return term
    if not isinstance(term, Expression):
        text = repr(term).removesuffix(".0")
        if term < 0 and context > _PRECEDENCE["neg"]:
            return f"({text})"
        return text
    if term.operation in FUNCTIONS:
        return f"{term.operation}({', '.join(map(to_text, term.operands))})"
    level = _PRECEDENCE[term.operation]
    if term.operation == "neg":
        text = "-" + to_text(term.operands[0], level)
    else:
        left = to_text(term.operands[0], level + (term.operation == "**"))
        text = f"{left} {term.operation} {to_text(term.operands[1], level + 1)}"
    return f"({text})" if level < context else text


def trace(define: Callable[[Confusion], Any]) -> Term | None:
    """Return the arithmetic that a function does on the counts, or None if it does more than that."""
    try:
        return _Symbol.of(define(_SymbolicCounts())).term
    except Exception:  # A real fault shows again when the function is called on numbers.
        return None


def _operator(operation: str, reflected: bool = False) -> Callable[..., "_Symbol"]:
    def method(*operands: Any) -> "_Symbol":
        return _Symbol.apply(operation, operands[::-1] if reflected else operands)

    return method


class _Symbol:
    """Stands in for a count, and records what is done to it."""

    def __init__(self, term: Term, depth: int = 0, size: int = 1) -> None:
        if depth > MAX_DEPTH or size > _MAX_NODES:
            self._refuse()
        self.term = term
        self.depth = depth
        self.size = size

    @classmethod
    def of(cls, value: Any) -> "_Symbol":
        if isinstance(value, numbers.Real):
            return cls(float(value))
        return value if isinstance(value, cls) else cls._refuse()

    @classmethod
    def apply(cls, operation: str, operands: tuple[Any, ...]) -> "_Symbol":
        symbols = [cls.of(operand) for operand in operands]
        term = Expression(operation, tuple(symbol.term for symbol in symbols))
        return cls(term, 1 + max(s.depth for s in symbols), 1 + sum(s.size for s in symbols))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> "_Symbol":
        names = [name for name, known in UFUNCS.items() if known is ufunc]
        if names and method == "__call__" and not options:
            return self.apply(names[0], operands)
        return self._refuse()

    @staticmethod
    def _refuse(*_: Any, **__: Any) -> NoReturn:
        raise TypeError("not plain arithmetic")

    __add__ = _operator("+")
    __radd__ = _operator("+", reflected=True)
    __sub__ = _operator("-")
    __rsub__ = _operator("-", reflected=True)
    __mul__ = _operator("*")
    __rmul__ = _operator("*", reflected=True)
    __truediv__ = _operator("/")
    __rtruediv__ = _operator("/", reflected=True)
    __pow__ = _operator("**")
    __rpow__ = _operator("**", reflected=True)
    __neg__ = _operator("neg")
    __abs__ = _operator("abs")
    # A branch on a count would be recorded for one outcome only.
    __bool__ = __eq__ = __ne__ = __array__ = _refuse


class _SymbolicCounts(Confusion):
    def __getattribute__(self, name: str) -> Any:
        if name in COUNTS:
            return _Symbol(name)
        return super().__getattribute__(name)
