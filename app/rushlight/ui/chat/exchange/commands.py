"""Import and export as the menus offer them, with their progress and report in a notice."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from PySide6.QtCore import QObject, QTimer, Signal

from rushlight.history.exports.chat_file import ChatSnapshot, to_json
from rushlight.history.work import ChatProgress, HistoryWork, chats_counted
from rushlight.ui.chat.exchange.job import HistoryJob
from rushlight.ui.chat.exchange.outside_changes import OutsideChanges
from rushlight.ui.chat.exchange.report_dialog import ReportDialog
from rushlight.ui.chat.page import ChatPage
from rushlight.ui.saving import ask_for_exports, ask_for_folder, ask_where, save
from rushlight.ui.sidebar.panel import Sidebar
from rushlight.ui.workspace import Workspace

if TYPE_CHECKING:
    from rushlight.history.exports.many import ExportReport
    from rushlight.history.imports.report import ImportReport

_BAR_STEPS = 1000
_LISTING_MS = 1500


class ChatExchange(QObject):
    """One import or export of many chats runs at a time."""

    started = Signal()

    def __init__(self, workspace: Workspace, page: ChatPage, sidebar: Sidebar) -> None:
        super().__init__(page)
        self._workspace, self._page, self._sidebar = workspace, page, sidebar
        self._store, self._notices = workspace.store, workspace.notices
        self.job: HistoryJob | None = None
        self._is_importing = False
        self._doing = ""
        self._outside = OutsideChanges(self._store.database, self)
        self._outside.noticed.connect(self._catch_up)

    def export(self, chat_id: int, extension: Literal["md", "json"]) -> None:
        from rushlight.history.exports.markdown import to_markdown

        kind, write = ("Markdown", to_markdown) if extension == "md" else ("JSON", to_json)
        with self._notices.reporting():
            chat = self._store.chat(chat_id)
            if path := ask_where(self._page, kind, chat.title if chat else "", extension):
                pieces = write(ChatSnapshot.take(self._store, chat_id))
                save(self._workspace, self._notices, path, pieces)

    def export_chats(self, chat_ids: Sequence[int] | None = None) -> None:
        """These, or else all."""
        from rushlight.history.exports.many import export_chats

        what = "all chats" if chat_ids is None else chats_counted(len(chat_ids))
        if self._is_free() and (folder := ask_for_folder(self._page, f"Export {what} to a folder")):
            work = partial(export_chats, destination=folder, chat_ids=chat_ids)
            self._start(f"Exporting {what}…", work, self._on_exported, is_import=False)

    def import_files(self) -> None:
        if self._is_free() and (paths := ask_for_exports(self._page)):
            self.import_paths(paths)

    def import_folder(self) -> None:
        title, hidden = "Import a folder of chats", Path.home() / ".lmstudio"
        start = hidden if hidden.is_dir() else Path.home()  # A dialog does not list that one.
        if self._is_free() and (folder := ask_for_folder(self._page, title, start)):
            self.import_paths([folder])

    def import_paths(self, paths: Sequence[Path]) -> None:
        what = (paths[0].name or "the folder") if len(paths) == 1 else f"{len(paths):,} files"
        then = partial(self._on_imported, self._page.chat_id)
        self._start(f"Importing {what}…", partial(_import, paths), then, is_import=True)

    def shut_down(self) -> None:
        """An import can be taken up again, so it stops. An export is finished."""
        self._outside.stop()
        if job := self.job:
            job.ended.disconnect()
            if self._is_importing:
                job.cancel.set()
            job.finish()
            job.deleteLater()

    def _is_free(self) -> bool:
        if self.job:
            self._show_job()  # Its notice may have been dismissed.
        return self.job is None

    def _start(
        self,
        doing: str,
        work: Callable[[HistoryWork], Any],
        then: Callable[[Any], None],
        *,
        is_import: bool,
    ) -> None:
        self._workspace.autosave.now()  # A chat with only a draft is listed once that is saved.
        self._doing, self._is_importing = doing, is_import
        self.job = HistoryJob(self._store, work, self)
        self.job.progressed.connect(self._show_progress)
        self.job.ended.connect(partial(self._on_ended, then))
        if is_import:
            listing = QTimer(self.job, interval=_LISTING_MS)
            listing.timeout.connect(self._sidebar.refresh)
            listing.start()
        self._show_job()
        self.started.emit()

    def _show_job(self) -> None:
        if self.job:
            self._notices.post("exchange", self._doing, ("Stop", self.job.cancel.set), error=False)
            self._show_progress(ChatProgress(0, 0.0))

    def _show_progress(self, progress: ChatProgress) -> None:
        detail = chats_counted(progress.chats) if progress.chats else "Reading…"
        done = int(_BAR_STEPS * progress.share)
        self._notices.show_progress("exchange", detail, done, _BAR_STEPS)

    def _on_ended(self, then: Callable[[Any], None], outcome: Future[Any]) -> None:
        if self.job:
            self.job.deleteLater()
        self.job = None
        self._notices.clear("exchange")
        with self._notices.reporting():
            then(outcome.result())

    def _on_exported(self, report: "ExportReport") -> None:
        summary = report.summary + " Not everything could be read." * bool(report.problems)
        self._tell("Export", summary, {"Left out": report.problems}, error=bool(report.problems))

    def _on_imported(self, open_before: int, report: "ImportReport") -> None:
        self._catch_up()
        open_id = self._page.chat_id
        chat_ids = [key for each in report.chat_ids.values() for key in each]
        if len(chat_ids) == 1 and open_id == open_before != chat_ids[0]:
            self._page.open(chat_ids[0])
        elif open_id in report.chat_ids["updated"]:
            self._page.open(open_id)
        faults = [] if report.has_failed and len(report.faults) == 1 else report.listed_faults
        summary = report.summary + " Some things were left out." * bool(report.omissions)
        sections = {"Not imported": faults, "Left out": report.omissions}
        self._tell("Import", summary, sections, error=bool(report.faults))

    def _tell(
        self, title: str, summary: str, sections: Mapping[str, Sequence[str]], *, error: bool
    ) -> None:
        def show_details() -> None:
            ReportDialog(f"{title} report", summary, sections, self._page).open()

        details = ("Details", show_details) if any(sections.values()) else None
        seconds = None if details or error else 12
        self._notices.post("exchange", summary, details, error=error, seconds=seconds)

    def _catch_up(self) -> None:
        self._sidebar.refresh()
        conversation, turn = self._page.conversation, self._workspace.turns.current
        with self._notices.reporting():
            is_answering = turn and turn.chat_id == conversation.chat_id
            branch = self._store.branch(conversation.chat_id)
            if not is_answering and branch != conversation.view.keys:
                conversation.open(conversation.chat_id, None)


def _import(paths: Sequence[Path], work: HistoryWork) -> "ImportReport":
    # Imported late, and off the GUI thread: they bring in the tokenizer.
    from rushlight.documents.readers.reader import FileReader
    from rushlight.history.imports.importing import import_chats

    with FileReader() as reader:
        return import_chats(work, paths, partial(reader.attach_data, cancel=work.cancel))
