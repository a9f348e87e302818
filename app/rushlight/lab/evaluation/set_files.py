"""The records of a labelled set's file, JSON Lines or CSV, each with the line that it starts on."""

import csv
import difflib
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from rushlight.errors import RushlightError

Fields = dict[str, Any]

_OTHER_NAMES = {"question": "prompt", "input": "prompt", "text": "prompt", "options": "choices"}
_OTHER_NAMES |= dict.fromkeys(("expected", "label", "target"), "answer")
_OTHER_NAMES["system_prompt"] = "system"
# `match` and `id` are too like other words, such as `batch` and `idx`, to be taken for misspelt.
_SPELLING_CHECKED = ("prompt", "answer", "choices", "regex", "schema", "system")
_FIELDS = (*_SPELLING_CHECKED, "match", "id")
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
_DECIMAL_COMMA = re.compile(r"[-−]?\d+,\d+")


class BadLine(RushlightError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}" + ("" if cause.endswith((".", "?")) else "."))


def json_records(text: str) -> Iterator[tuple[int, Fields]]:
    """An object may also span lines, and all of them may stand in one array."""
    text = text.rstrip()
    if text.lstrip().startswith("[") and text.endswith("]"):
        text = text.replace("[", " ", 1)[:-1]
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, counted, end = 1, 0, 0
    while (gap := _BETWEEN_RECORDS.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            record, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, " * (error.lineno != line) + f"column {error.colno}"
            cause = f"it is not JSON ({error.msg.removesuffix(' at')}, at {where})"
            raise BadLine(line, cause) from None
        except RecursionError:
            raise BadLine(line, "it is nested too deeply") from None
        except ValueError as error:
            raise BadLine(line, str(error)) from None
        if not isinstance(record, dict):
            raise BadLine(line, 'it must be an object, such as {"prompt": "…", "answer": "…"}')
        names = _field_names(record, line)
        yield line, {name: v for name, v in zip(names, record.values(), strict=True) if name}


def csv_records(text: str) -> Iterator[tuple[int, Fields]]:
    lines = io.StringIO(text, newline="\n").readlines()
    above, delimiter = _find_header(lines)
    reader = csv.reader(lines[above:], delimiter=delimiter, strict=True, skipinitialspace=True)
    line = above + 1
    try:
        header = next(reader)
        names, line = _field_names(header, line), above + reader.line_num + 1
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise BadLine(
                    line,
                    f"it has {len(cells)} cells, and the header {len(header)}. "
                    f"Put a cell that holds {delimiter!r} in double quotes",
                )
            if any(cell.strip() for cell in cells) and cells != header:
                pairs = zip(names, cells, strict=False)
                yield line, _typed({n: cell.strip() for n, cell in pairs if n}, delimiter)
            line = above + reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            cause = f"a cell is over {csv.field_size_limit():,} characters, or its quote never ends"
        else:
            cause = 'a quoted cell does not end as it should. Inside one, write " as ""'
        raise BadLine(line, cause) from None


def _find_header(lines: list[str]) -> tuple[int, str]:
    """How many lines stand above it, such as a title, and its delimiter."""
    for number, line in enumerate(lines[:_LINES_ABOVE_HEADER]):
        for delimiter in _DELIMITERS:
            names = {_plain(cell.strip().strip('"')) for cell in line.split(delimiter)}
            if len(names) > 1 and "prompt" in {_OTHER_NAMES.get(name, name) for name in names}:
                return number, delimiter
    raise BadLine(1, "there is no header that names the columns, such as prompt,answer")


def _typed(fields: Fields, delimiter: str) -> Fields:
    # A spreadsheet that separates with semicolons writes 0.5 as 0,5.
    answer = fields.get("answer", "")
    if delimiter == ";" and _DECIMAL_COMMA.fullmatch(answer) and not fields.get("choices"):
        return fields | {"also": answer.replace(",", ".")}
    return fields


def _field_names(written: Iterable[str], line: int) -> list[str]:
    """Ours for each of `written`, or nothing for one that is the user's own affair."""
    plain = [_plain(name) for name in written]
    names = [name if name in _FIELDS else "" for name in plain]
    for field in [field for field in _FIELDS if field not in names]:
        others = [other for other in plain if _OTHER_NAMES.get(other) == field]
        if len(set(others)) > 1:
            first, second, *_ = dict.fromkeys(others)
            raise BadLine(line, f"`{first}` or `{second}` could be the {field}. Name one `{field}`")
        if others:
            names[plain.index(others[0])] = field
    for word, name in zip(plain, names, strict=True):
        if name and plain.count(word) > 1:
            raise BadLine(line, f"`{word}` is there twice")
        missing = (field for field in _SPELLING_CHECKED if field not in names)
        if not name and (meant := difflib.get_close_matches(word, missing, 1, 0.8)):
            raise BadLine(line, f"`{word}` is not a field. Did you mean `{meant[0]}`?")
    return names


def _plain(name: str) -> str:
    return name.strip().casefold()


def _without_repeats(pairs: list[tuple[str, Any]]) -> Fields:
    record: Fields = {}
    for key, value in pairs:
        if key in record:
            raise ValueError(f"`{key}` is there twice")
        record[key] = value
    return record
