"""Sampling options as the text that is typed for them."""

import json
from typing import Any

from rushlight.engine.sampling import Option
from rushlight.errors import RushlightError

EXAMPLES = {
    "number": "0.5",
    "integer": "40",
    "texts": '"\\n", ":"',
    "tokens": "15, 204",
    "biases": "15: -2, 204: 1.5",
}


def as_text(option: Option, value: Any) -> str:
    if value is None:
        return ""
    match option.kind:
        case "number" | "integer":
            return str(value).removesuffix(".0")
        case "biases":
            return ", ".join(f"{token}: {bias}".removesuffix(".0") for token, bias in value)
        case _:
            return json.dumps(value, ensure_ascii=False)[1:-1]


def from_text(option: Option, text: str) -> Any:
    """The checked value, or an error that names the option as the window does."""
    try:
        return option.checked(_parsed(option, text.strip()))
    except (ValueError, RecursionError):
        example = EXAMPLES[option.kind]
        raise RushlightError(f"{option.label} is written like this: {example}") from None
    except RushlightError as error:
        raise RushlightError(str(error).replace(option.name, option.label, 1)) from None


def _parsed(option: Option, text: str) -> Any:
    if not text and option.default is None:
        return None
    items = [item for item in text.split(",") if item.strip()]
    match option.kind:
        case "number":
            return float(text)
        case "integer":
            return int(text)
        case "tokens":
            return [int(token) for item in items for token in item.split()]
        case "biases":
            return [(int(token), float(bias)) for token, bias in (i.split(":") for i in items)]
        case "texts":
            return json.loads(f"[{text.rstrip(',')}]")
