"""Judges many records. A run that is cut short goes on from where it was."""

import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from threading import Event

import msgspec

from rushlight.chat.session import Chat
from rushlight.engine.files import ModelFiles
from rushlight.errors import Cancelled, RushlightError
from rushlight.lab.parity.exchanges import other_weights_of
from rushlight.lab.parity.loading import NamedRecord
from rushlight.lab.parity.suspects import Suspects, variants_of
from rushlight.lab.parity.verdict import Verdict, judge_record
from rushlight.lab.replay import OnProgress
from rushlight.models.catalogue.sources import TOKENIZER_FILES
from rushlight.models.library import InstalledModel, ModelLibrary


@dataclass(frozen=True)
class RecordResult:
    name: str
    model: str
    seconds: float
    verdict: Verdict | None
    error: str = ""
    """Why there is no verdict."""


def judge_named(
    chat: Chat, named: NamedRecord, suspects: Suspects, cancel: Event, on_progress: OnProgress
) -> RecordResult:
    began, other = time.perf_counter(), other_weights_of(named.record, named.model)
    verdict = judge_record(chat, named.record, cancel, on_progress, other, suspects)
    return RecordResult(named.name, named.model.name, time.perf_counter() - began, verdict)


class FolderRun:
    """Verdicts are kept under `home` until the run is whole, by all that they depend on."""

    def __init__(self, library: ModelLibrary, home: Path, system_prompt: str = "") -> None:
        self._library, self._kept, self._system_prompt = library, home / "parity", system_prompt

    def judge(
        self,
        records: Sequence[NamedRecord],
        load: Callable[[ModelFiles], Chat],
        cancel: Event,
        on_progress: OnProgress,
    ) -> list[RecordResult]:
        """In the order of `records`."""
        results: dict[str, RecordResult] = {}
        files = []

        def report(name: str, stage: str, _done: int = 0, _total: int = 0) -> None:
            on_progress(f"Record {len(results) + 1:,} of {len(records):,}, {name}. {stage}", 0, 1)

        for model in {named.model.name: named.model for named in records}.values():
            chat, setting = None, self._setting(model)
            suspects = Suspects(variants_of(self._library, model), self._system_prompt)
            for named in (named for named in records if named.model.name == model.name):
                key = hashlib.sha256(setting + msgspec.json.encode([named.name, named.record]))
                files.append(file := self._kept / f"{key.hexdigest()}.json")
                if (result := _read(file)) is None:
                    try:
                        report(named.name, "Starting" if chat else f"Loading {model.name}")
                        chat = chat or load(model.files)
                        chat.stay_exact()
                        result = judge_named(
                            chat, named, suspects, cancel, partial(report, named.name)
                        )
                        _keep(file, result)
                    except RushlightError as error:
                        if cancel.is_set():
                            raise Cancelled from error
                        result = RecordResult(named.name, model.name, 0, None, str(error))
                results[named.name] = result
        for file in files:
            with suppress(OSError):
                file.unlink()
        return [results[named.name] for named in records]

    def _setting(self, model: InstalledModel) -> bytes:
        others = map(self._library.installed, variants_of(self._library, model))
        files = [(m.name, m.identity, _tokenizer_digest(m)) for m in (model, *filter(None, others))]
        return msgspec.json.encode([version("rushlight"), files, self._system_prompt])


def _tokenizer_digest(model: InstalledModel) -> str:
    """Of the template too, which is what a user mends between two runs."""
    digest, folder = hashlib.sha256(), model.files.tokenizer_folder
    for name in TOKENIZER_FILES:
        with suppress(OSError):  # The load reports one that is needed.
            digest.update((folder / name).read_bytes())
    return digest.hexdigest()


def _read(file: Path) -> RecordResult | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=RecordResult)
    except (OSError, msgspec.DecodeError):  # Not yet judged, or cut off as it was written.
        return None


def _keep(file: Path, result: RecordResult) -> None:
    with suppress(OSError):  # A full disk then costs only the resuming.
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(msgspec.json.encode(result))
