"""What was typed in the terminal's conversations, for the Up key: a JSON string on each line."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from prompt_toolkit.history import History

from rushlight.cli.reply_output import note

FILE_NAME = "terminal-history.jsonl"
MOST_ENTRIES = 1000
_LONGEST_ENTRY = 20_000


class InputHistory(History):
    """Only its owner may read the file. Several conversations may add to it at once."""

    def __init__(self, home: Path) -> None:
        super().__init__()
        self._path = home / FILE_NAME
        self._unsaved: list[str] = []
        self._has_failed = False

    def load_history_strings(self) -> Iterator[str]:
        for line in reversed(self._lines()):
            with suppress(ValueError):  # A full disk may have cut a line short.
                if isinstance(entry := json.loads(line), str):
                    yield entry

    def store_string(self, string: str) -> None:
        # As in a shell, a space at the start keeps an entry off the disk.
        if string.strip() and not string.startswith(" ") and len(string) <= _LONGEST_ENTRY:
            self._unsaved.append(json.dumps(string, ensure_ascii=False))

    def save(self) -> None:
        """Once the editor has left the screen, since a failure is told there."""
        unsaved, self._unsaved = self._unsaved, []
        if not unsaved:
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            _write_privately(self._path, "a", unsaved)
            self._trim()
        except OSError as error:
            if not self._has_failed:
                note(f"What you type is not kept in {self._path}: {error.strerror}.")
            self._has_failed = True

    def _trim(self) -> None:
        if len(lines := self._lines()) > MOST_ENTRIES:
            shorter = self._path.with_suffix(f".{os.getpid()}")
            try:
                _write_privately(shorter, "w", lines[-MOST_ENTRIES:])
                shorter.replace(self._path)
            finally:
                shorter.unlink(missing_ok=True)

    def _lines(self) -> list[str]:
        try:
            return self._path.read_text("utf-8", errors="replace").rstrip("\n").split("\n")
        except OSError:
            return []


def _write_privately(path: Path, mode: str, lines: list[str]) -> None:
    private = partial(os.open, mode=0o600)
    with open(path, mode, encoding="utf-8", errors="replace", opener=private) as file:
        file.write("".join(f"{line}\n" for line in lines))
