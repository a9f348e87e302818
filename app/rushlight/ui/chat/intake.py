"""Reads files and recordings into their chats' drafts, in the background."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event, Timer

from PySide6.QtCore import QObject, Qt, Signal

from rushlight.errors import Cancelled, RushlightError
from rushlight.history.errors import StoreError
from rushlight.media.attach import EncodingNeeded
from rushlight.media.attachment import Attachment
from rushlight.models.library import InstalledModel
from rushlight.ui.attachments.inspector import NeedsOtherModel
from rushlight.ui.controls.background import Background
from rushlight.ui.controls.notices import Remedy
from rushlight.ui.workspace import Workspace

_PATIENCE_AT_QUITTING_S = 3


@dataclass(eq=False)
class Incoming:
    chat_id: int
    name: str
    dictated: bool = False
    path: Path | None = None
    cancel: Event = field(default_factory=Event)
    done: int = 0
    total: int = 0
    """Of a document's pages or other parts."""


class Intake(QObject):
    progressed = Signal()
    arrived = Signal(object, object)
    """An `Incoming`, and the `Attachment` that is now in its draft."""
    refused = Signal(int)
    changed = Signal()
    """Something has begun or ended."""
    _advanced = Signal(object, int, int)

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._store, self._autosave = workspace.store, workspace.autosave
        self._inspector, self._notices = workspace.inspector, workspace.notices
        # A long document must hold up neither a thumbnail nor dictation.
        self._for_files, self._for_recordings = Background(self), Background(self)
        self.incoming: list[Incoming] = []
        self._remarks: list[str] = []
        self._undecoded: list[tuple[int, Path]] = []
        self._any_refused = False
        self._advanced.connect(self._on_advanced, Qt.ConnectionType.QueuedConnection)

    def read_file(self, chat_id: int, path: Path, encoding: str | None = None) -> None:
        coming = Incoming(chat_id, path.name, path=path)

        def read() -> Attachment:
            from rushlight.documents.readers.reader import attach_path

            report = partial(self._advanced.emit, coming)
            return attach_path(path, encoding=encoding, cancel=coming.cancel, on_progress=report)

        self.read(coming, read)

    def read(self, coming: Incoming, read: Callable[[], Attachment]) -> None:
        self._begin(self._for_files, coming, partial(self._read, read, self._inspector.model))

    def read_recording(self, coming: Incoming, read: Callable[[], Attachment]) -> None:
        """No limit applies: a recording that was refused would be lost."""
        self._begin(self._for_recordings, coming, partial(self._read, read, None))

    def cancel(self, coming: Incoming) -> None:
        coming.cancel.set()
        if coming in self.incoming:
            self.incoming.remove(coming)
            self.changed.emit()

    def finish(self) -> None:
        """Waits until all is in its draft. A document that takes long is given up."""
        self._for_recordings.finish()
        patience = Timer(_PATIENCE_AT_QUITTING_S, self._cancel_all)
        patience.start()
        self._for_files.finish()
        patience.cancel()

    def shut_down(self) -> None:
        self._cancel_all()
        self._for_recordings.shut_down()
        self._for_files.shut_down()

    def _cancel_all(self) -> None:
        for coming in list(self.incoming):
            coming.cancel.set()

    def _begin(self, thread: Background, coming: Incoming, work: Callable[[], Attachment]) -> None:
        if not self.incoming:
            self._remarks, self._undecoded, self._any_refused = [], [], False
            self._notices.clear("action")
        self.incoming.append(coming)
        thread.run(work, partial(self._on_read, coming))
        self.changed.emit()

    def _read(self, read: Callable[[], Attachment], must_fit: InstalledModel | None) -> Attachment:
        item = read()
        if not item.is_text:  # A text that is too long is searched.
            with suppress(NeedsOtherModel):  # It stays, to be transcribed or in red.
                self._inspector.measure(must_fit, item)
        with suppress(StoreError):  # It stays in memory, and saving the draft tries again.
            item = self._store.files.keep(item)
        return item

    def _on_advanced(self, coming: Incoming, done: int, total: int) -> None:
        coming.done, coming.total = done, total
        self.progressed.emit()

    def _on_read(self, coming: Incoming, outcome: Future[Attachment]) -> None:
        if coming not in self.incoming:
            return
        try:
            item = outcome.result()
            attached = self._store.draft_attachments(coming.chat_id)
            self._store.hold_draft_attachments(coming.chat_id, (*attached, item))
            self._autosave.now()
            if note := item.note:
                self._remarks.append(note if item.name in note else f"{item.name}: {note}")
            self._inspector.look_again(item)
            self.arrived.emit(coming, item)
        except Cancelled:
            pass
        except RushlightError as error:
            if isinstance(error, EncodingNeeded) and coming.path:
                self._undecoded.append((coming.chat_id, coming.path))
            self._remarks.append(str(error))
            self._any_refused = True
            self.refused.emit(coming.chat_id)
        finally:
            self.incoming.remove(coming)  # Last, or a waiting message would go without the item.
            self._post_remarks()
            self.changed.emit()

    def _post_remarks(self) -> None:
        remedy: Remedy | None = None
        if self._undecoded:
            remedy = "Name the encoding…", partial(self._ask_encoding, self._undecoded)
        if self._remarks:
            self._notices.post("action", "\n".join(self._remarks), remedy, error=self._any_refused)

    def _ask_encoding(self, files: list[tuple[int, Path]]) -> None:
        """For one file after another."""
        from rushlight.ui.attachments.encoding_dialog import EncodingDialog

        (chat_id, path), *rest = files
        dialog = EncodingDialog(path, self._inspector.background, self._notices.window())
        dialog.named.connect(partial(self.read_file, chat_id, path))
        if rest:
            dialog.named.connect(lambda: self._ask_encoding(rest))
        dialog.open()
