"""Sampling options as the text that is typed for them."""

import json
import re
from typing import Any

from rushlight.engine.sampling import Option
from rushlight.errors import RushlightError
from rushlight.ui.controls.numbers import number_text, read_number, read_whole_number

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
            return number_text(value)
        case "biases":
            return ", ".join(f"{token}: {number_text(bias)}" for token, bias in value)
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
    match option.kind:
        case "number":
            return read_number(text)
        case "integer":
            return read_whole_number(text)
        case "tokens":
            return [int(token) for token in text.replace(",", " ").split()]
        case "biases":
            # A comma parts two pairs only before a token and its colon. Any other is decimal.
            items = re.split(r"[,;](?=\s*\d+\s*:)", text.strip(",; "))
            pairs = (item.split(":") for item in items if item)
            return [(int(token), read_number(bias)) for token, bias in pairs]
        case "texts":
            return json.loads(f"[{text.rstrip(',')}]")
