"""Finds the line of a value in JSON text, from the path that a validation error gives."""

import json
import re

_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]")
_BETWEEN = re.compile(r"[\s,:]*")


def line_of(text: str, path: str) -> int:
    """`path` is like `$.messages[2].role`. Where it leads nowhere, the last value found counts."""
    decoder = json.JSONDecoder()

    def skip(at: int) -> int:
        gap = _BETWEEN.match(text, at)
        return gap.end() if gap else at

    def child(at: int, wanted: str | int) -> int | None:
        if text[at] not in "{[":
            return None
        is_object, at, index = text[at] == "{", skip(at + 1), 0
        while text[at] not in "}]":
            key: str | int = index
            if is_object:
                key, at = decoder.raw_decode(text, at)
            if key == wanted:
                return skip(at)
            at, index = skip(decoder.raw_decode(text, skip(at))[1]), index + 1
        return None

    place = skip(0)
    for name, number in _STEP.findall(path):
        if (inner := child(place, name or int(number))) is None:
            break
        place = inner
    return text.count("\n", 0, place) + 1
