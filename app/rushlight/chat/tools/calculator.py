"""Arithmetic from a syntax tree. Nothing is evaluated, and no step can grow without bound."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from rushlight.errors import RushlightError

Number = int | float

_LONGEST = 500
_MOST_BITS = 4096
_SPELLINGS = str.maketrans({"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-", "π": "pi"})
_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
_TOO_LARGE = f"The number is too large: the limit is {_MOST_BITS} bits."


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
        if (abs(base).bit_length() - 1) * exponent > _MOST_BITS:
            raise OverflowError
        return int(base**exponent)
    return math.pow(base, exponent)


def _factorial(number: int) -> int:
    if number > _MOST_BITS:
        raise OverflowError
    return math.factorial(number)


def _round(number: Number, digits: int = 0) -> Number:
    # Rounding an integer computes ten to the power of the digits.
    return round(number, max(-_MOST_BITS, min(digits, _MOST_BITS)))


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FROM_MATH = "sqrt exp log log2 log10 sin cos tan asin acos atan floor ceil gcd"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in _FROM_MATH.split()},
    "ln": math.log,
    "abs": abs,
    "min": min,
    "max": max,
    "pow": _power,
    "round": _round,
    "factorial": _factorial,
}


def calculate(expression: str) -> str:
    if len(expression) > _LONGEST:
        raise RushlightError(f"The expression is too long: the limit is {_LONGEST} characters.")
    try:
        value = _value(ast.parse(expression.translate(_SPELLINGS).strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise RushlightError(f"{expression!r} is not an arithmetic expression.") from None
    except ZeroDivisionError:
        raise RushlightError("Division by zero.") from None
    except OverflowError:
        raise RushlightError(_TOO_LARGE) from None
    except (ValueError, TypeError) as error:
        raise RushlightError(f"Cannot calculate that: {error}.") from None
    # Fifteen digits hide the noise of binary fractions, so that 0.1 + 0.2 is 0.3.
    return str(value) if isinstance(value, int) else f"{value + 0.0:.15g}"


def _value(node: ast.expr) -> Number:
    value: Number
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            value = number
        case ast.Name(name) if name in _CONSTANTS:
            value = _CONSTANTS[name]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_value(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_value(left), _value(right))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            value = _FUNCTIONS[name](*map(_value, arguments))
        case _:
            raise RushlightError(
                f"{ast.unparse(node)} is not arithmetic. Use numbers without separators, "
                f"+ - * / // % **, pi, e, and the functions {', '.join(_FUNCTIONS)}."
            )
    if value.bit_length() > _MOST_BITS if isinstance(value, int) else not math.isfinite(value):
        raise OverflowError
    return value
