"""Several chats, or all, written to a folder on disk: a file for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec

from rushlight.errors import Cancelled, RushlightError
from rushlight.history.errors import StoreError
from rushlight.history.exports.chat_file import (
    LARGE_FILES,
    MAX_JSON_BYTES,
    ChatSnapshot,
    folder_to_json,
    to_json,
)
from rushlight.history.exports.file_names import NewFiles, file_stem
from rushlight.history.exports.markdown import to_markdown
from rushlight.history.folders import Folder
from rushlight.history.records import ChatSummary
from rushlight.history.store import Store
from rushlight.history.work import ChatProgress, HistoryWork, chats_counted
from rushlight.media.attachment import Attachment

# Base64 adds a third, and the words need room too.
_MOST_HELD_BYTES = MAX_JSON_BYTES // 2


@dataclass
class ExportReport:
    destination: Path
    written: int = 0
    problems: list[str] = field(default_factory=list)
    """Each a sentence."""
    stopped: bool = False

    @property
    def summary(self) -> str:
        done = f"Exported {chats_counted(self.written)} to {self.destination}."
        return f"Stopped. {done}" if self.stopped else done


def export_chats(
    work: HistoryWork,
    destination: Path,
    chat_ids: Sequence[int] | None = None,
    *,
    markdown: bool = False,
) -> ExportReport:
    """Without `chat_ids`, every chat and every folder of chats."""
    report = ExportReport(destination)
    chats, folders = work.on_store_thread(partial(_chosen, work.store, chat_ids))
    try:
        destination.mkdir(parents=True, exist_ok=True)
        files = NewFiles(destination)
        for folder in () if markdown else folders.values():
            held = _held(folder.documents, folder.name, report)
            files.write(file_stem(folder.name), ".folder.json", folder_to_json(folder, held))
        for number, summary in enumerate(chats, 1):
            work.stop_if_cancelled()
            try:
                chat = work.on_store_thread(partial(ChatSnapshot.take, work.store, summary.id))
            except StoreError as error:
                report.problems.append(f"“{summary.title}” is not exported. {error}")
                continue
            if summary.folder_id in folders:
                chat = replace(chat, folder=folders[summary.folder_id].name)
            if markdown:
                files.write(file_stem(summary.title), ".md", to_markdown(chat))
            else:
                held = _held(chat.attachments, summary.title, report)
                files.write(file_stem(summary.title), ".json", to_json(chat, held))
            report.written += 1
            work.on_progress(ChatProgress(number, number / len(chats)))
    except Cancelled:
        report.stopped = True
    except OSError as error:
        cause = "It is a file" if destination.is_file() else error.strerror
        so_far = f" Only {chats_counted(report.written)} got there." if report.written else ""
        raise RushlightError(f"Cannot export to {destination}. {cause}.{so_far}") from error
    return report


def _chosen(
    store: Store, chat_ids: Sequence[int] | None
) -> tuple[list[ChatSummary], dict[int | None, Folder]]:
    """The oldest chat first, so that a later export gives the same names."""
    chats = store.chats() if chat_ids is None else list(filter(None, map(store.chat, chat_ids)))
    used = {chat.folder_id for chat in chats}
    folders: dict[int | None, Folder] = {}
    for folder in store.folders.all():
        if chat_ids is None or folder.id in used:
            # An export knows a folder by its name alone.
            name, number = folder.name, 1
            while any(name == other.name for other in folders.values()):
                name = f"{folder.name} ({(number := number + 1)})"
            folders[folder.id] = msgspec.structs.replace(folder, name=name)
    return sorted(chats, key=lambda chat: chat.id), folders


def _held(items: Iterable[Attachment], owner: str, report: ExportReport) -> list[Attachment]:
    """Those that go inside the JSON. Any that would make it too large to import go beside it."""
    room = _MOST_HELD_BYTES
    held = []
    for item in {item.digest: item for item in items}.values():
        try:
            data = item.read()
        except RushlightError as error:
            report.problems.append(f"“{owner}” is exported without one of its files. {error}")
            continue
        if len(data) <= room:
            room -= len(data)
            held.append(item)
        else:
            (beside := report.destination / LARGE_FILES).mkdir(exist_ok=True)
            NewFiles(beside).write(item.digest, "", [data])
    return held
