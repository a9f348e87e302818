"""Records with their models, checked before any model is loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from rushlight.chat.policy import PhoneVersion
from rushlight.engine.files import read_text
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import Cancelled, RushlightError
from rushlight.lab.parity.record import (
    MAX_RECORD_CHARACTERS,
    InvalidRecord,
    Record,
    located,
    read_record,
)
from rushlight.lab.parity.settings import require_known_ids, sampling_of, with_settings
from rushlight.models.library import InstalledModel

MOST_RECORDS = 10_000
_MOST_PROBLEMS = 10


@dataclass(frozen=True)
class NamedRecord:
    name: str
    record: Record
    """It has settings."""
    model: InstalledModel


class RecordLoader:
    def __init__(
        self, model_for: Callable[[Record], InstalledModel], version: PhoneVersion | None = None
    ) -> None:
        """`version` is for a record that names none."""
        self._model_for, self._version = model_for, version
        self._tokenizers: dict[str, Tokenizer] = {}

    def from_text(self, text: str, name: str) -> NamedRecord:
        record = read_record(text, name)
        record = replace(record, runtime_version=record.runtime_version or self._version)
        try:
            model = self._model_for(record)
        except Cancelled:
            raise
        except RushlightError as error:
            raise RushlightError(f"{name}: {error}") from error
        if model.name not in self._tokenizers:
            self._tokenizers[model.name] = Tokenizer(model.files.tokenizer_folder)
        record, tokenizer = with_settings(record, model, {}), self._tokenizers[model.name]
        try:
            sampling_of(record, tokenizer)
            require_known_ids(record, tokenizer)
        except InvalidRecord as error:
            raise located(error, text, name) from error
        return NamedRecord(name, record, model)

    def from_file(self, file: Path, name: str) -> NamedRecord:
        if file.is_file() and file.stat().st_size > 4 * MAX_RECORD_CHARACTERS:
            raise RushlightError(
                f"{name} is too long: the limit is {MAX_RECORD_CHARACTERS:,} characters."
            )
        return self.from_text(read_text(file), name)

    def from_folder(self, folder: Path) -> list[NamedRecord]:
        """Every `.json` under it. If any is bad, all are refused."""
        records, problems = [], []
        for name in _record_names(folder):
            try:
                records.append(self.from_file(folder / name, name))
            except Cancelled:
                raise
            except RushlightError as error:
                problems.append(str(error))
        if problems:
            more = len(problems) - _MOST_PROBLEMS
            lines = problems[:_MOST_PROBLEMS] + [f"And {more:,} more."] * (more > 0)
            raise RushlightError("\n".join(["No record was replayed.", *lines]))
        return records


def _record_names(folder: Path) -> list[str]:
    names = []
    for file in folder.rglob("*.[jJ][sS][oO][nN]"):
        inside = file.relative_to(folder)
        # Hidden files include the `._` twins that macOS puts in an archive.
        if file.is_file() and not any(part.startswith(".") for part in inside.parts):
            names.append(inside.as_posix())
        if len(names) > MOST_RECORDS:
            raise RushlightError(f"{folder} has more than {MOST_RECORDS:,} .json files.")
    if not names:
        raise RushlightError(f"{folder} has no .json records.")
    return sorted(names)
