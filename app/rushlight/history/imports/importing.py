"""An import from start to end: read on the caller's thread, and stored in short steps."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rushlight.errors import Cancelled, RushlightError
from rushlight.history.errors import StoreError, UnreadableEntry
from rushlight.history.exports.chat_file import ExportedChat
from rushlight.history.imports.arrivals import ArrivingChat, ArrivingFolder, make_ready
from rushlight.history.imports.bodies import Attach
from rushlight.history.imports.bundles import open_bundle, shown_name
from rushlight.history.imports.merging import Change, merge_chat, merge_folder
from rushlight.history.imports.reading import OURS, ChatFinder, Fault, FoundChat
from rushlight.history.imports.report import ImportReport
from rushlight.history.work import ChatProgress, HistoryWork
from rushlight.media.attach import attach_bytes

# A step holds up the window, or its writes if it is in another process.
_STEP_S = 0.012
_READ_AHEAD_S = 0.02


def import_chats(
    work: HistoryWork, paths: Sequence[Path], attach: Attach = attach_bytes
) -> ImportReport:
    """Each chat comes whole or not at all. `attach` makes an attachment of a file's bytes."""
    run = _Import(work, attach, len(paths))
    try:
        for path in paths:
            run.take(path)
    except (Cancelled, KeyboardInterrupt):
        run.report.stopped = True
    except StoreError as error:
        run.report.faults.insert(0, f"{error} Importing again adds the rest.")
        run.report.stopped = True
    return run.report


@dataclass
class _Waiting:
    found: FoundChat
    arrival: ArrivingChat | ArrivingFolder
    outcome: tuple[Change, int] | UnreadableEntry | bool | None = None
    steps: Iterator[None] = field(init=False)


class _Import:
    def __init__(self, work: HistoryWork, attach: Attach, path_count: int) -> None:
        self.report = ImportReport()
        self._work, self._attach, self._path_count = work, attach, path_count
        self._waiting: deque[_Waiting] = deque()
        self._paths_done = self._bytes_read = self._bytes = 0

    def take(self, path: Path) -> None:
        name = shown_name(path)
        try:
            with open_bundle(path) as bundle:
                self._take_found(ChatFinder(bundle, self._attach, self._on_read))
        except (Cancelled, StoreError):
            raise
        except RushlightError as error:
            self._note_fault(name, error)
        self._paths_done += 1

    def _take_found(self, finder: ChatFinder) -> None:
        self._bytes_read, self._bytes = 0, sum(each.size for each in finder.files)
        has_any, stored_at = False, time.monotonic()
        for found in finder.find():
            has_any = True
            if isinstance(found, Fault):
                self._note_fault(found.name, found.cause)
            else:
                self._queue(found)
            if time.monotonic() - stored_at > _READ_AHEAD_S:
                self._store_waiting()
                stored_at = time.monotonic()
        self._store_waiting()
        if not has_any:
            raise RushlightError(finder.why_none)

    def _queue(self, found: FoundChat) -> None:
        read = found.read
        # In our own export, a chat may be just a name.
        if isinstance(read, ExportedChat) and read.is_empty and found.source != OURS:
            self.report.left_out["Chats with no messages"][read.title] += 1
            return
        try:
            waiting = _Waiting(found, make_ready(read, self._work.store.files))
        except StoreError:
            raise
        except RushlightError as error:
            self._note_fault(found.name, error)
        else:
            waiting.steps = self._steps(waiting)
            self._waiting.append(waiting)

    def _steps(self, waiting: _Waiting) -> Iterator[None]:
        store, arrival = self._work.store, waiting.arrival
        try:
            if isinstance(arrival, ArrivingFolder):
                waiting.outcome = merge_folder(store, arrival)
            else:
                waiting.outcome = yield from merge_chat(store, arrival)
        except UnreadableEntry as error:
            waiting.outcome = error

    def _store_waiting(self) -> None:
        while self._waiting:
            self._work.stop_if_cancelled()
            for waiting in self._work.on_store_thread(self._step):
                self._note_outcome(waiting)
            self._on_read(0)

    def _step(self) -> list[_Waiting]:
        """Those that it finished, and committed."""
        finished = []
        with self._work.store.database.transaction(durable=False):
            end = time.monotonic() + _STEP_S
            while self._waiting:
                next(self._waiting[0].steps, None)
                if self._waiting[0].outcome is not None:
                    finished.append(self._waiting.popleft())
                if time.monotonic() >= end:
                    break
        return finished

    def _note_outcome(self, waiting: _Waiting) -> None:
        report, found, arrival = self.report, waiting.found, waiting.arrival
        if isinstance(waiting.outcome, UnreadableEntry):
            self._note_fault(found.name, "what the history has of it cannot be read")
        elif isinstance(arrival, ArrivingFolder):
            report.folders += 1
            if not waiting.outcome:
                report.left_out["System prompts of folders that have one here"][arrival.name] += 1
        elif isinstance(waiting.outcome, tuple):
            change, chat_id = waiting.outcome
            report.chat_ids[change].append(chat_id)
            if change == "updated":
                self._work.on_store_thread(self._work.store.flush)  # Its draft may be held.
            if change == "added" and found.source:
                report.sources.add(found.source)
            for kind, count in (+found.left_out).items() if change != "unchanged" else ():
                report.left_out[kind][arrival.chat.title] += count

    def _note_fault(self, name: str, cause: object) -> None:
        self.report.faults.append(f"Cannot import {name}: {str(cause).rstrip('.')}.")

    def _on_read(self, size: int) -> None:
        self._work.stop_if_cancelled()
        self._bytes_read += size
        share = self._paths_done + min(1.0, self._bytes_read / (self._bytes or 1))
        self._work.on_progress(ChatProgress(self.report.total, share / self._path_count))
