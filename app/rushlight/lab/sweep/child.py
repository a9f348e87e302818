"""Watches the process that holds a model, so that a crash or a hang costs one cell."""

import os
import pickle
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic
from typing import IO

import msgspec

from rushlight.children import describe_exit, start_module
from rushlight.errors import Cancelled
from rushlight.lab.sweep.checks import Check
from rushlight.lab.sweep.results import Cell
from rushlight.lab.sweep.subject import Listing
from rushlight.lab.sweep.traits import Traits
from rushlight.media.attachment import Attachment
from rushlight.models.library import InstalledModel

WORKER = "rushlight.lab.sweep.worker"

_POLL_S = 0.05
_LOG_BYTES = 600


@dataclass(frozen=True)
class Job:
    installed: InstalledModel
    listing: Listing
    checks: tuple[Check, ...]
    attachments: Mapping[str, Attachment]
    time_limit: float
    parent: int = field(default_factory=os.getpid)


class Answer(msgspec.Struct, frozen=True):
    cell: Cell
    end_ids: tuple[int, ...] | None = None
    traits: Traits | None = None
    """Both come with the answer to a load that worked."""


class Child:
    def __init__(self, process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        self._process, self._log = process, log
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._reader = Thread(target=self._read, daemon=True)
        self._reader.start()

    def next_answer(self, time_limit: float, cancel: Event) -> Answer:
        """An `error` answer is the child's last."""
        began = monotonic()
        while not cancel.is_set():
            try:
                line = self._lines.get(timeout=_POLL_S)
            except Empty:
                if monotonic() - began < time_limit:
                    continue
                message = f"It was stopped at the time limit of {time_limit:g} s."
            else:
                if line.endswith(b"\n"):
                    return msgspec.json.decode(line, type=Answer)
                message = self._last_words()
            return Answer(Cell("error", message, seconds=monotonic() - began))
        raise Cancelled

    def end(self) -> None:
        self._process.kill()
        self._reader.join()

    def _read(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            self._lines.put(line)
        self._process.wait()
        self._lines.put(b"")

    def _last_words(self) -> str:
        ending = describe_exit(self._process.wait())
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_BYTES))
        last_line = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return " ".join([f"The model's process crashed ({ending}).", *last_line])


@contextmanager
def start_child(job: Job) -> Iterator[Child]:
    with tempfile.TemporaryFile() as request, tempfile.TemporaryFile() as log:
        pickle.dump(job, request)
        request.seek(0)
        with start_module(WORKER, stdin=request, stderr=log) as process:
            child = Child(process, log)
            try:
                yield child
            finally:
                child.end()
