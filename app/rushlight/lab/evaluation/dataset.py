"""A labelled set: prompts, and how to tell a right reply. All of it is checked as it is read."""

import json
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

import regex

from rushlight.engine.constraints.formats import OutputFormat
from rushlight.errors import RushlightError
from rushlight.lab.evaluation.matching import comparable, schema_misfit
from rushlight.lab.evaluation.set_files import BadLine, Fields, csv_records, json_records
from rushlight.lab.evaluation.texts import read_limited
from rushlight.paths import bundled

Match = Literal["exact", "choice", "regex", "schema"]
MATCHES: tuple[Match, ...] = get_args(Match)

_LONGEST_SET = 20_000_000
_MOST_LABELS = 200
_RULES: dict[str, Match] = {"choices": "choice", "regex": "regex", "schema": "schema"}


@dataclass(frozen=True)
class Item:
    line: int
    prompt: str
    match: Match
    answers: tuple[str, ...] = ()
    """Any of these is right. Under a schema they are JSON."""
    choices: tuple[str, ...] = ()
    rule: str = ""
    """The regex or the schema."""
    system: str = ""
    id: str = ""

    @property
    def held_to(self) -> OutputFormat | None:
        """A schema alone is the test itself, so the reply is not held to it."""
        if self.match == "choice":
            return _format("choice", "", self.choices)
        return _format("schema", self.rule) if self.match == "schema" and self.answers else None


def builtin_set() -> list[Item]:
    return read_set(bundled("resources") / "eval" / "set.jsonl")


def read_set(path: Path, match: Match = "exact", system: str = "") -> list[Item]:
    """`match` and `system` are for the items that have none of their own."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers", ".parquet"):
        raise RushlightError(f"{path} is neither JSON Lines nor CSV. Save it as CSV, in UTF-8.")
    # Some programs save é as two characters, which no model would write as its answer.
    text = unicodedata.normalize("NFC", read_limited(path, _LONGEST_SET))
    is_json = path.suffix.lower() in (".jsonl", ".json", ".ndjson") or text.lstrip()[:2] == '{"'
    try:
        records = list((json_records if is_json else csv_records)(text)) if text.strip() else []
        labels = _labels(records, match)
        items = [_item(line, fields, match, system, labels) for line, fields in records]
    except BadLine as error:
        raise RushlightError(f"{path}, {error}") from None
    if not items:
        raise RushlightError(f"{path} has no items.")
    return items


def _labels(records: list[tuple[int, Fields]], match: Match) -> tuple[str, ...]:
    """The choices of items that list none: every answer that such items have."""
    labels: dict[object, str] = {}
    for line, fields in records:
        if _match_of(line, fields, match) == "choice" and not _has(fields, "choices"):
            for answer in _texts(line, fields, "answer"):
                labels.setdefault(comparable(answer), answer)
            if len(labels) > _MOST_LABELS:
                raise BadLine(line, f"over {_MOST_LABELS} different answers cannot be the choices")
    return tuple(sorted(labels.values()))


def _item(line: int, fields: Fields, usual: Match, system: str, labels: tuple[str, ...]) -> Item:
    if not (prompt := _text(line, fields, "prompt")):
        raise BadLine(line, "it has no `prompt`")
    match, rule = _match_of(line, fields, usual), ""
    choices: tuple[str, ...] = ()
    if match in ("regex", "schema") and not _has(fields, match):
        fields = fields | {match: fields.get("answer"), "answer": None}
    if match in ("regex", "schema") and not _has(fields, match):
        raise BadLine(line, f"it has no `{match}`")
    if match == "schema":
        rule, answers = _schema_and_answers(line, fields)
    else:
        answers = _texts(line, fields, "answer")
        answers += _texts(line, fields, "also") if answers and match != "choice" else ()
    if match == "regex":
        rule = _pattern(line, fields)
    elif match != "schema" and not answers:
        raise BadLine(line, "it has no `answer`")
    if match == "choice":
        choices = _choices(line, fields) or labels
        answers = tuple(_chosen(line, answer, choices) for answer in answers)
    own_system, name = _text(line, fields, "system"), _text(line, fields, "id")
    item = Item(line, prompt, match, answers, choices, rule, own_system or system, name)
    try:
        _ = item.held_to
        "".join([prompt, item.system, name, rule, *answers]).encode()
    except RushlightError as error:
        raise BadLine(line, str(error)) from None
    except UnicodeEncodeError:
        raise BadLine(line, "it has half of a surrogate pair, which is no character") from None
    return item


def _match_of(line: int, fields: Fields, usual: Match) -> Match:
    given = [name for name in _RULES if _has(fields, name)]
    if len(given) > 1:
        raise BadLine(line, f"it has both `{given[0]}` and `{given[1]}`. Keep one")
    named = _text(line, fields, "match").casefold()
    if named and named not in MATCHES:
        raise BadLine(line, f"`match` is {named!r}, and must be one of {', '.join(MATCHES)}")
    if named and given and _RULES[given[0]] != named:
        raise BadLine(line, f"`match` is {named}, but it has `{given[0]}`")
    return _RULES[given[0]] if given else next((m for m in MATCHES if m == named), usual)


def _choices(line: int, fields: Fields) -> tuple[str, ...]:
    """In a cell, they are a JSON list, or have `|` between them."""
    if isinstance(cell := fields.get("choices"), str) and cell.strip():
        listed = _json(line, "choices", cell) if cell.lstrip()[0] == "[" else cell.split("|")
        fields = {"choices": listed}
    return _texts(line, fields, "choices")


def _chosen(line: int, answer: str, choices: tuple[str, ...]) -> str:
    if len(choices) < 2:
        raise BadLine(line, "it needs two choices or more, as a list or with | between them")
    alike = [choice for choice in choices if comparable(choice) == comparable(answer)]
    if answer not in choices and len(alike) != 1:
        raise BadLine(
            line,
            f"the answer {answer!r} is not one of the choices ({' | '.join(choices)[:200]}). "
            "Write it out, rather than give its letter or its place",
        )
    return answer if answer in choices else alike[0]


def _pattern(line: int, fields: Fields) -> str:
    pattern = _text(line, fields, "regex")
    if "\b" in pattern:
        raise BadLine(line, r"the regex has a backspace. In JSON, write \b as \\b")
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise BadLine(line, f"the regex cannot be used: {error}") from None
    return pattern


def _schema_and_answers(line: int, fields: Fields) -> tuple[str, tuple[str, ...]]:
    schema = fields["schema"]
    schema = schema if isinstance(schema, str) else json.dumps(schema)
    try:
        _format("schema", schema)
    except RushlightError as error:
        raise BadLine(line, str(error)) from None
    if (answer := fields.get("answer")) in (None, ""):
        return schema, ()
    # A cell holds JSON as text. Where only the text fits, that is the answer.
    if isinstance(answer, str):
        if schema_misfit(schema, answer):
            answer = _json(line, "answer", answer)
        else:
            with suppress(BadLine):
                value = _json(line, "answer", answer)
                answer = answer if schema_misfit(schema, value) else value
    if problem := schema_misfit(schema, answer):
        raise BadLine(line, f"the answer does not fit its own schema: {problem}")
    return schema, (json.dumps(answer, ensure_ascii=False),)


def _json(line: int, name: str, cell: str) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError) as error:
        raise BadLine(line, f"`{name}` is not JSON: {getattr(error, 'msg', error)}") from None


def _has(fields: Fields, name: str) -> bool:
    return fields.get(name) not in (None, "", [])


def _texts(line: int, fields: Fields, name: str) -> tuple[str, ...]:
    value = fields.get(name)
    if not isinstance(value, list):
        return (text,) if (text := _text(line, fields, name)) else ()
    if not all(texts := tuple(_text(line, {name: each}, name) for each in value)):
        raise BadLine(line, f"`{name}` has an empty entry")
    return texts


def _text(line: int, fields: Fields, name: str) -> str:
    value = fields.get(name)
    if isinstance(value, dict | list):
        kind = "an object" if isinstance(value, dict) else "a list"
        raise BadLine(line, f"`{name}` must be text, not {kind}")
    # A table's empty cell, as pandas and Python's own `json` write it.
    if value is None or value != value:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)


@lru_cache(maxsize=64)
def _format(
    kind: Literal["choice", "schema"], text: str, choices: tuple[str, ...] = ()
) -> OutputFormat:
    return OutputFormat(kind, text, choices)
