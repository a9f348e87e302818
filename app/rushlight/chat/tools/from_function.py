"""A Python function as a tool. Its signature gives the schema, and its docstring the rest."""

import asyncio
import inspect
from collections.abc import Callable
from copy import deepcopy
from typing import Any, get_type_hints

import msgspec

from rushlight.chat.tools.tool import Tool, without_references
from rushlight.errors import RushlightError


def tool_from_function(function: Callable[..., object], name: str = "") -> Tool:
    """The user is asked before each call, unless `function.asks` is False."""
    name, fields = name or function.__name__, list[Any]()
    try:
        hints = get_type_hints(function, include_extras=True)
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{parameter} cannot be given by name")
            default = (
                () if parameter.default is parameter.empty else (_as_default(parameter.default),)
            )
            fields.append((parameter.name, hints.get(parameter.name, Any), *default))
        record = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
        parameters = without_references(msgspec.json.schema(record))
    except Exception as error:  # An annotation in quotes is evaluated, and can raise anything.
        raise RushlightError(f"{name} cannot be a tool: {error}") from error
    del parameters["title"]

    def run(arguments: dict[str, Any]) -> object:
        result = function(**msgspec.structs.asdict(msgspec.convert(arguments, record)))
        result = asyncio.run(result) if inspect.iscoroutine(result) else result
        return msgspec.to_builtins(result, enc_hook=str)

    asks = getattr(function, "asks", True) is not False
    return Tool(name, inspect.getdoc(function) or "", parameters, run, asks)


def _as_default(value: object) -> object:
    """msgspec refuses a default that calls would share and could change."""
    if value and isinstance(value, list | dict | set):
        return msgspec.field(default_factory=lambda: deepcopy(value))
    return value
