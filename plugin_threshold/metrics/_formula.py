"""Parsing a formula over the counts. Nothing that a user wrote is ever executed."""

import ast
import functools
import re
import warnings

from .._errors import did_you_mean, either
from ._expression import COUNTS, FUNCTIONS, MAX_DEPTH, Expression, Term
from ._named import KNOWN_NAMES, WEIGHTED_KAPPAS, look_up, net_benefit_name, why_unclear

MAX_LENGTH = 1000

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_GRAMMAR = (
    f"A formula may use numbers, the counts ({' '.join(COUNTS)}), named metrics, "
    f"+ - * / **, brackets and the functions {', '.join(FUNCTIONS)}."
)


class _Unreadable(Exception):
    pass


@functools.lru_cache(maxsize=256)
def parse(formula: str) -> Term:
    """Return the expression tree of a formula, over the counts."""
    return _expand(parse_with_names(formula))


@functools.lru_cache(maxsize=256)
def parse_with_names(formula: str) -> Term:
    """Return the expression tree of a formula, in which named metrics still stand as their names."""
    if len(formula) > MAX_LENGTH:
        raise ValueError(
            f"The formula is {len(formula)} characters long, and the limit is {MAX_LENGTH}. "
            "Shorten it, or pass a function of the counts."
        )
    # "f0.5" is one name to us, but not to Python's grammar.
    source = re.sub(r"\b(f\d+)\.(\d)", r"\1_\2", " ".join(formula.lower().split()))
    try:
        if "#" in source:
            raise _Unreadable("'#' is not allowed.")
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            tree = ast.parse(source, mode="eval")
        return _convert_node(tree.body, 0)
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        fault = "it is not valid arithmetic."
    except _Unreadable as error:
        fault = str(error)
    raise ValueError(f"Cannot read the formula {formula!r}: {fault} {_GRAMMAR}")


def _convert_node(node: ast.expr, depth: int) -> Term:
    """Turn a node of Python's syntax tree into a term, and refuse all but arithmetic."""
    if depth > MAX_DEPTH:
        raise _Unreadable(f"it nests deeper than the limit of {MAX_DEPTH} operations.")
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return float(number)
        case ast.Name(id=name):
            return _convert_name(name)
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _convert_node(operand, depth + 1)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return Expression("neg", (_convert_node(operand, depth + 1),))
        case ast.BinOp(op=ast.BitXor()):
            raise _Unreadable("write a power as **, not ^.")
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return Expression(_OPERATORS[type(op)], (_convert_node(left, depth + 1), _convert_node(right, depth + 1)))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
            if len(arguments) != FUNCTIONS[name].nin:
                raise _Unreadable(f"{name} takes {FUNCTIONS[name].nin} argument(s), not {len(arguments)}.")
            return Expression(name, tuple(_convert_node(argument, depth + 1) for argument in arguments))
        case ast.Call(func=ast.Name(id="net_benefit"), args=[argument], keywords=[]):
            return _convert_net_benefit(argument)
        case ast.Compare():
            raise _Unreadable("a comparison belongs in constraints, not in the metric.")
    raise _Unreadable(f"{ast.unparse(node)!r} is not allowed.")


def _convert_net_benefit(argument: ast.expr) -> Term:
    """Check the number in net_benefit(...), and give the whole call as one name."""
    p = argument.value if isinstance(argument, ast.Constant) else ast.unparse(argument)
    try:
        return net_benefit_name(p)
    except ValueError as error:
        raise _Unreadable(str(error)) from None


def _convert_name(name: str) -> Term:
    """Check a name in a formula, and give its usual spelling."""
    if name in COUNTS:
        return name
    named = look_up(name)
    if name in WEIGHTED_KAPPAS:
        raise _Unreadable(f"{name} is not a function of the four counts, so it must stand alone.")
    if named is None:
        unknown = f"{name!r} is unknown.{did_you_mean(name, (*COUNTS, *KNOWN_NAMES))}"
        raise _Unreadable(why_unclear(name) or unknown)
    if named.average is not None:
        raise _Unreadable(
            f"{name!r} names an average. Pass {either('average=', '--average')} for the whole formula instead."
        )
    return named.canonical


def _expand(term: Term) -> Term:
    if isinstance(term, Expression):
        return Expression(term.operation, tuple(map(_expand, term.operands)))
    named = look_up(term) if isinstance(term, str) else None
    return term if named is None else parse(named.formula)
