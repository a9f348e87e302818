"""Compares a call's arguments with those that a suite expects, as values."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal

_NUMBER = re.compile(r"[-+−]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?", re.ASCII)


def arguments_fit(given: Mapping[str, object], expected: Mapping[str, object]) -> bool:
    return all(key in given and _fits(given[key], value) for key, value in expected.items())


def has_words(text: str, words: str) -> bool:
    """In any case, and as whole words: "42", "-4" and "0.4" do not contain "4"."""
    words, text = (each.casefold().replace("−", "-") for each in (words, text))
    # Only ASCII gets word boundaries, since other scripts may put no space between words.
    before = "(?<![a-z0-9])" if re.match("[a-z0-9]", words[0]) else ""
    after = "(?![a-z0-9])" if re.match("[a-z0-9]", words[-1]) else ""
    if words[0].isdigit():
        # A dash after a word is a hyphen or a range, and a point after one ends a sentence.
        before += r"(?<!(?<![a-z0-9])-)(?<!(?<![a-z.])\.)"
    if words[-1].isdigit():
        after += r"(?!\.\d*[1-9])"
    return re.search(before + re.escape(words) + after, text) is not None


def _fits(given: object, expected: object) -> bool:
    match given, expected:
        case dict(), dict():
            return arguments_fit(given, expected)
        case list(), list():
            return len(given) == len(expected) and all(map(_fits, given, expected))
        case dict() | list(), str() if _quotes_json(given, expected):
            return True
        case dict(), str():
            return _fits(list(given.values()), expected)
        case list(), str():
            return any(_fits(item, expected) for item in given)
        case _, "":
            return given == ""
        case str(), str() if _number(given) is None:
            return has_words(given, expected)
        case bool() | None, str():
            return expected.casefold() == {True: "true", False: "false", None: "null"}[given]
        case _, bool():
            return given is expected
    return (number := _number(given)) is not None and number == _number(expected)


def _quotes_json(given: object, expected: str) -> bool:
    """Older suites could expect a list or a table only as its text."""
    is_json = re.search(r'[][{}",]', expected) is not None
    return is_json and has_words(json.dumps(given, ensure_ascii=False), expected)


def _number(value: object) -> Decimal | None:
    if isinstance(value, str | int | float) and _NUMBER.fullmatch(text := str(value).strip()):
        return Decimal(text.replace("−", "-"))
    return None
