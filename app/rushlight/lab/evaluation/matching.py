"""Whether a reply is the expected one."""

import json
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import Any

import regex

from rushlight.engine.constraints.schema_check import misfit
from rushlight.engine.constraints.schema_reading import ReadSchema, read_schema

_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?|\.\d+)")
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_WRAPPERS = "\"'`*“”‘’ "
_SEARCH_S = 2


def comparable(text: str) -> str | Decimal:
    """Without case, spacing, quotes, bold and a last full stop. A number becomes its value."""
    plain = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    bare = plain.strip(_WRAPPERS).removesuffix(".").strip(_WRAPPERS) or plain
    number = bare.replace("\N{MINUS SIGN}", "-")
    return Decimal(number.replace(",", "")) if _NUMBER.fullmatch(number) else bare


def is_among(reply: str, answers: tuple[str, ...]) -> bool:
    return comparable(reply) in map(comparable, answers)


def pattern_accepts(pattern: str, reply: str, answers: tuple[str, ...]) -> bool:
    """With `answers`, the last match, or its first group, must be one. Raises `TimeoutError`."""
    matches = list(regex.finditer(pattern, reply.strip(), timeout=_SEARCH_S))
    if not matches or not answers:
        return bool(matches)
    return is_among(matches[-1][1 if matches[-1].re.groups else 0] or "", answers)


def schema_accepts(schema: str, reply: str, answers: tuple[str, ...]) -> bool:
    fenced = _FENCED.fullmatch(reply.strip())
    try:
        value = json.loads(fenced[1] if fenced else reply, parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        return False
    if answers:
        return any(_same_value(value, json.loads(answer)) for answer in answers)
    return not schema_misfit(schema, value)


def schema_misfit(schema: str, value: Any) -> str:
    return misfit(_read(schema), value, formats=True)


@lru_cache(maxsize=16)
def _read(schema: str) -> ReadSchema:
    return read_schema(json.loads(schema))


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _same_value(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(
            _same_value(first[k], second[k]) for k in first
        )
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same_value, first, second))
    # Python takes true for 1.
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)
