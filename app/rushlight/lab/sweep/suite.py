"""Reads a suite's TOML file, and refuses a faulty one with the place and the cause."""

import difflib
import hashlib
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from rushlight.documents.readers.reader import attach_path
from rushlight.engine.files import read_text
from rushlight.errors import RushlightError
from rushlight.lab.sweep.checks import SLOW, Check, ReplyCheck
from rushlight.lab.sweep.results import LOAD
from rushlight.media.attachment import Attachment
from rushlight.paths import bundled

MAX_SUITE_BYTES = 1_000_000
MAX_CHECKS = 500

_KINDS = {kind.__struct_config__.tag: kind for kind in get_args(Check)}
_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_CHECK_HEADER = re.compile(r"[ \t]*\[\[[ \t]*checks[ \t]*\]\]")


@dataclass(frozen=True)
class Suite:
    name: str
    checks: tuple[Check, ...]
    attachments: Mapping[str, Attachment]
    """By the name that a check's `attach` gives."""

    @property
    def digest(self) -> str:
        """Equal for suites that ask the same, however their files are laid out."""
        files = {name: item.digest for name, item in self.attachments.items()}
        return hashlib.sha256(msgspec.json.encode([self.checks, files])).hexdigest()

    def quick(self) -> "Suite":
        return replace(self, checks=tuple(c for c in self.checks if c.kind not in SLOW))

    def only(self, ids: Sequence[str]) -> "Suite":
        known = [check.id for check in self.checks]
        for wanted in ids:
            if wanted not in (LOAD.id, *known):
                raise RushlightError(
                    f"The suite has no check {wanted!r}. It has {', '.join(known)}."
                )
        return replace(self, checks=tuple(check for check in self.checks if check.id in ids))


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal[1]
    checks: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1, max_length=MAX_CHECKS)]
    name: str = ""


def load_suite(path: Path | None = None) -> Suite:
    """The suite in `path`, or the built-in one."""
    path = path or bundled("resources") / "sweep" / "builtin.toml"
    if path.is_file() and path.stat().st_size > MAX_SUITE_BYTES:
        raise RushlightError(f"{path} is too large: the limit for a suite is 1 MB.")
    text = read_text(path)
    file = _parse(path, text)
    lines = [n for n, line in enumerate(text.split("\n"), 1) if _CHECK_HEADER.match(line)]
    checks: dict[str, Check] = {}
    attachments: dict[str, Attachment] = {}
    for index, table in enumerate(file.checks):
        try:
            check = _read_check(table)
            if check.id in (LOAD.id, *checks):
                raise RushlightError(f"The id {check.id!r} is taken.")
            for name in check.files if isinstance(check, ReplyCheck) else ():
                attachments[name] = attachments.get(name) or attach_path(path.parent / name)
        except (RushlightError, ValueError) as error:
            line = f", line {lines[index]}" if len(lines) == len(file.checks) else ""
            name = f" ({table['id']})" if isinstance(table.get("id"), str) else ""
            raise RushlightError(f"{path}{line}, check {index + 1}{name}: {error}") from None
        checks[check.id] = check
    name = file.name or path.stem.encode(errors="replace").decode()
    return Suite(name, tuple(checks.values()), attachments)


def _parse(path: Path, text: str) -> _File:
    try:
        fields = tomllib.loads(text)
        if isinstance(version := fields.get("format"), int) and version > 1:
            raise RushlightError(f"{path} has format {version}, which needs a newer Rushlight.")
        return msgspec.convert(fields, _File)
    except msgspec.ValidationError as error:
        raise RushlightError(f"{path}: {_plain(error, _File.__struct_fields__)}") from None
    except ValueError as error:
        raise RushlightError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise RushlightError(f"{path} is nested too deeply.") from None


def _read_check(table: dict[str, Any]) -> Check:
    kind = table.get("kind", "reply")
    if not isinstance(kind, str) or kind not in _KINDS:
        raise RushlightError(f"There is no kind {kind!r}. Choose from {', '.join(_KINDS)}.")
    try:
        check: Check = msgspec.convert(table | {"kind": kind}, _KINDS[kind])
    except msgspec.ValidationError as error:
        raise RushlightError(_plain(error, _KINDS[kind].__struct_fields__)) from None
    except RecursionError:
        raise RushlightError("It is nested too deeply.") from None
    if not _ID.fullmatch(check.id):
        raise RushlightError(
            "An id is 1 to 64 ASCII letters, digits, dots, dashes and underscores."
        )
    return check


def _plain(error: msgspec.ValidationError, keys: Sequence[str]) -> str:
    """msgspec's message in TOML's words."""
    cause, _, place = str(error).partition(" - at `$.")
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", cause, re.DOTALL):
        near = [] if place else difflib.get_close_matches(unknown[1], keys, 1)
        cause = f"There is no key `{unknown[1]}`" + "".join(f" (is it `{n}`?)" for n in near)
    cause = re.sub("^Object missing required field (.*)", r"The key \1 is missing", cause)
    cause = cause.replace("Invalid enum value", "It cannot be").replace(" | null", "")
    return f"`{place}: {cause}." if place else f"{cause}."
