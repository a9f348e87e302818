"""A folder's system prompt and documents. Each change is saved as it is made."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QDialog, QFileDialog, QScrollArea, QWidget

from rushlight.documents.collections import as_roots
from rushlight.documents.folders import shown
from rushlight.documents.readers.reader import attach_path
from rushlight.errors import Cancelled, RushlightError
from rushlight.history.folders import Folder
from rushlight.media.attach import EncodingNeeded
from rushlight.media.attachment import Attachment
from rushlight.ui.attachments.encoding_dialog import EncodingDialog
from rushlight.ui.attachments.status_chip import ChipStatus
from rushlight.ui.attachments.strip import Strip
from rushlight.ui.controls.background import Background
from rushlight.ui.controls.notices import Notices
from rushlight.ui.controls.text_input import TextInput
from rushlight.ui.controls.widgets import (
    STRETCH,
    ElidedLabel,
    Glyph,
    add_choice,
    add_item,
    button,
    column,
    confirm,
    frame,
    label,
    popup_menu,
    row,
    styled,
)
from rushlight.ui.workspace import Workspace

MAX_DOCUMENTS = 20

_WIDTH, _MARGIN, _TALLEST_LIST = 560, 20, 170
_SAVE_DELAY_MS = 400
_ABOUT_PROMPT = "For every chat in this folder. A chat's own system prompt follows it."
_ABOUT_DOCUMENTS = "Every chat in this folder reads or searches these. You can drop files here."


class FolderDialog(QDialog):
    saved = Signal()
    document_removed = Signal(object)

    def __init__(self, workspace: Workspace, folder: Folder, parent: QWidget) -> None:
        super().__init__(parent)
        self._store, self._indexing = workspace.store, workspace.indexing
        self._folder = self._stored = folder
        self._background = Background(self)
        self._reading: dict[Event, Path] = {}
        self._problems: list[str] = []
        self._save_due = QTimer(self, singleShot=True, interval=_SAVE_DELAY_MS)
        self._save_due.timeout.connect(self._save)
        self.notices = Notices()
        self.prompt = TextInput("System prompt", lines=(5, 10), size="normal", submits=False)
        self.prompt.setPlaceholderText("How the model should behave")
        self.prompt.fill(folder.settings.system_prompt)
        self.prompt.textChanged.connect(self._on_typed)
        self.prompt.refused.connect(partial(self.notices.post, "action"))
        self.strip = Strip(workspace.inspector, workspace.playback, sent=False)
        self.strip.remove_requested.connect(self._remove)
        self.strip.exchange_requested.connect(self._exchange)
        self._add = button("Add…", self._show_sources)
        self._done = button("Done", self.accept, "primary")
        self._done.setDefault(True)
        self._list = QScrollArea(widgetResizable=True)
        self._lay_out(min(_WIDTH, parent.window().width()))
        self._show_documents()
        self.prompt.setFocus()

    def add_paths(self, paths: list[Path]) -> None:
        self._problems.clear()
        self.notices.clear("attachment")
        for path in paths:
            if os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` raises without permission
                self._search_folder(path)
            elif len(self._folder.documents) + len(self._reading) < MAX_DOCUMENTS:
                self._read(path)
            else:
                self._report(
                    f"{path.name} and any after it were not added: a folder can have "
                    f"{MAX_DOCUMENTS} documents. For more, add the folder on disk that holds them."
                )
                break

    def done(self, result: int) -> None:
        lose = "The folder could not be saved.", self.notices.text("saving"), "Close and lose it"
        if self._save() or confirm(self, *lose):
            self._save_due.stop()
            for cancel in self._reading:
                cancel.set()
            self._background.shut_down()
            super().done(result)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        # Accepted as a move, it would let the file manager delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        urls = event.mimeData().urls()
        self.add_paths([Path(url.toLocalFile()) for url in urls if url.isLocalFile()])

    def _lay_out(self, width: int) -> None:
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Folder settings")
        self.setAcceptDrops(True)
        self.prompt.setAcceptDrops(False)  # A dropped file would become its address.
        title = ElidedLabel("title", strong=True)
        title.setText(self._folder.name)
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._list.setWidget(styled(self.strip, "bare"))
        about = label(_ABOUT_DOCUMENTS, "small", "muted", wrap=True)
        documents = row(column(label("Documents", strong=True), about, spacing=2), self._add)
        documents.setStretch(0, 1)
        layout = column(
            row(Glyph("folder", 20), title, STRETCH),
            4,
            column(
                label("System prompt", strong=True),
                label(_ABOUT_PROMPT, "small", "muted", wrap=True),
                spacing=2,
            ),
            frame("field", column(self.prompt, margins=(8, 6, 4, 6))),
            6,
            documents,
            self._list,
            self.notices,
            STRETCH,
            row(STRETCH, self._done),
            margins=(_MARGIN, 18, _MARGIN, 16),
        )
        self.setLayout(layout)
        self.setFixedWidth(width)
        self.prompt.height_changed.connect(self._fit)

    def _fit(self) -> None:
        # Later, when the layout has heard of the new heights.
        QTimer.singleShot(
            0, self, lambda: self.resize(self.width(), self.heightForWidth(self.width()))
        )

    def _show_documents(self) -> None:
        settings, names = self._folder.settings, self._collections()
        statuses = [
            ChipStatus(
                key, Path(key).name, "Searched", self._toggler("folders", key), icon="folder"
            )
            for key in settings.folders
        ]
        for key in settings.collections:
            name, detail = (names[key], "Searched") if key in names else ("A collection", "Removed")
            remove = self._toggler("collections", key)
            statuses.append(
                ChipStatus(
                    key, name, detail, remove, icon="collection", has_problem=key not in names
                )
            )
        for cancel, path in self._reading.items():
            statuses.append(ChipStatus(cancel, path.name, "Reading…", cancel.set))
        self.strip.show_items(self._folder.documents)
        self.strip.show_statuses(statuses)
        height = self.strip.fit(self.width() - 2 * _MARGIN - 12)
        self._list.setFixedHeight(min(height, _TALLEST_LIST))
        self._list.setVisible(height > 0)
        self._done.setEnabled(not self._reading)
        self._fit()

    def _collections(self) -> dict[str, str]:
        with self.notices.reporting():
            return {each.id: each.name for each in self._indexing.documents.index.collections.all()}
        return {}

    def _show_sources(self) -> None:
        menu = popup_menu(self)
        add_item(menu, "Files…", self._choose_files)
        add_item(menu, "A folder on disk…", self._choose_folder)
        if collections := self._collections():
            menu.addSeparator()
            menu.addAction("Collections").setEnabled(False)
        for key, name in collections.items():
            used = key in self._folder.settings.collections
            add_choice(menu, name, self._toggler("collections", key), used)
        menu.popup(self._add.mapToGlobal(self._add.rect().bottomLeft()))

    def _choose_files(self) -> None:
        paths, _ = QFileDialog.getOpenFileNames(self, "Add documents to the folder")
        self.add_paths([Path(path) for path in paths])

    def _choose_folder(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, "Search a folder in these chats"):
            self.add_paths([Path(chosen)])

    def _search_folder(self, path: Path) -> None:
        [root] = as_roots([path])
        if shown(root) != str(root):
            self._report(f"The name of {shown(root)} is not valid Unicode.")
        elif str(root) not in self._folder.settings.folders:
            self._toggler("folders", str(root))()

    def _toggler(self, field: str, key: str) -> Callable[[], None]:
        def toggle() -> None:
            keys = getattr(self._folder.settings, field)
            keys = tuple(each for each in keys if each != key) if key in keys else (*keys, key)
            self._change(settings=(settings := replace(self._folder.settings, **{field: keys})))
            if key in keys:
                self._indexing.index(folders=settings.folders, collections=settings.collections)

        return toggle

    def _read(self, path: Path, encoding: str | None = None) -> None:
        cancel, files = Event(), self._store.files

        def read() -> Attachment:
            item = attach_path(path, encoding=encoding, cancel=cancel)
            if item.kind != "text":
                raise RushlightError(f"{item.name} is not a document. Attach it to a message.")
            return files.keep(item)

        self._reading[cancel] = path
        self._background.run(read, partial(self._on_read, cancel))
        self._show_documents()

    def _on_read(self, cancel: Event, outcome: Future[Attachment]) -> None:
        path, documents = self._reading.pop(cancel), self._folder.documents
        try:
            item = outcome.result()
            if not cancel.is_set():
                documents = (*(each for each in documents if each.digest != item.digest), item)
                self._indexing.index([item])
        except Cancelled:
            pass
        except RushlightError as error:
            self._report(str(error), path if isinstance(error, EncodingNeeded) else None)
        self._change(documents=documents)

    def _report(self, problem: str, undecoded: Path | None = None) -> None:
        self._problems.append(problem)
        remedy = (
            ("Name the encoding…", partial(self._ask_encoding, undecoded)) if undecoded else None
        )
        self.notices.post("attachment", "\n".join(self._problems), remedy)
        self._fit()

    def _ask_encoding(self, path: Path) -> None:
        dialog = EncodingDialog(path, self._background, self)
        dialog.named.connect(lambda: self.add_paths([]))
        dialog.named.connect(partial(self._read, path))
        dialog.open()

    def _remove(self, item: Attachment) -> None:
        self._change(documents=tuple(each for each in self._folder.documents if each != item))
        self.document_removed.emit(item)

    def _exchange(self, old: Attachment, new: Attachment) -> None:
        self._change(
            documents=tuple(new if each == old else each for each in self._folder.documents)
        )

    def _on_typed(self) -> None:
        settings = replace(self._folder.settings, system_prompt=self.prompt.text())
        self._folder = replace(self._folder, settings=settings)
        if not self._save_due.isActive():
            self._save_due.start()

    def _change(self, **changes: Any) -> None:
        self._folder = replace(self._folder, **changes)
        self._save()
        self._show_documents()

    def _save(self) -> bool:
        if self._folder != self._stored:
            try:
                self._store.folders.save(self._folder)
            except RushlightError as error:
                self.notices.post("saving", str(error))
                self._fit()
                return False
            self._stored = self._folder
            self.notices.clear("saving")
            self.saved.emit()
        return True
