"""The page of collections, with the open chat's own folders above them."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QFileDialog, QStackedWidget, QWidget

from rushlight.documents.collections import MAX_NAME_CHARACTERS, Collection
from rushlight.ui.controls.columns import centred, scrolling
from rushlight.ui.controls.name_dialog import NameDialog
from rushlight.ui.controls.notices import Notices
from rushlight.ui.controls.widgets import (
    STRETCH,
    ElidedLabel,
    EmptyState,
    button,
    column,
    confirm,
    discard,
    label,
    row,
)
from rushlight.ui.documents.chat_folders import ChatFolders
from rushlight.ui.documents.folder_card import FolderCard
from rushlight.ui.documents.folder_state import FolderState
from rushlight.ui.documents.indexing_status import IndexingStatus
from rushlight.ui.session.indexing import WORDS_ALONE, Indexing

_ABOUT = "A chat searches its collections for each question, and notices files that have changed."
_EMPTY = "Keep a folder of documents under a name, and ask about it in any chat."


class CollectionsPage(QWidget):
    dismissed = Signal()

    def __init__(self, folders: ChatFolders, indexing: Indexing) -> None:
        super().__init__()
        self._folders, self._indexing, self._index = folders, indexing, indexing.documents.index
        self.notices = Notices()
        self._offer, self._has_offered = indexing.offer.among(self.notices), False
        self.cards: dict[str, FolderCard] = {}
        self._status = IndexingStatus(indexing)
        self._build()
        folders.changed.connect(self._refresh)
        indexing.progressed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._folders.watch(True)
        self._status.refresh()
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._folders.watch(False)

    def _build(self) -> None:
        title = ElidedLabel("headline", strong=True)
        title.setText("Collections")
        back = button("Back to chat", self.dismissed.emit, "quiet")
        self._add = button("Add a folder…", self._add_folder)
        header = column(row(title, STRETCH, back, self._add), self.notices, margins=(0, 20, 0, 8))
        self._list = column(spacing=10)
        about = label(_ABOUT, tone="muted", wrap=True)
        content = column(about, self._list, STRETCH, spacing=14, margins=(0, 0, 0, 24))
        self._views = QStackedWidget()
        self._views.addWidget(scrolling(content))
        first = button("Add a folder…", self._add_folder, "primary")
        self._views.addWidget(EmptyState("folder", "No collections yet", _EMPTY, first))
        footer = centred(row(STRETCH, self._status, margins=(0, 6, 0, 10)))
        layout = column(centred(header), self._views, footer, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFocusProxy(back)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        used = {state.key for state in self._folders.in_use}
        states = [each for each in self._folders.states if each.is_collection or each.key in used]
        for key in self.cards.keys() - {state.key for state in states}:
            discard(self.cards.pop(key))
        for place, state in enumerate(states):
            if (card := self.cards.get(state.key)) is None:
                self.cards[state.key] = card = self._make_card(state)
            if self._list.indexOf(card) != place:
                self._list.insertWidget(place, card)
            indexing = self._indexing.progress is not None
            card.show_state(state, used=state.key in used, indexing=indexing)
        if problem := self._folders.problem:
            self.notices.post("history", problem)
        else:
            self.notices.clear("history")
        if self._indexing.embedder:
            self._offer.withdraw()
        elif states and not self._has_offered:
            self._has_offered = True
            self._offer.propose(WORDS_ALONE)
        self._views.setCurrentIndex(int(not states))
        self._add.setVisible(bool(states))

    def _make_card(self, state: FolderState) -> FolderCard:
        card = FolderCard(state)
        card.use_toggled.connect(self._use)
        card.rescan_requested.connect(self._rescan)
        card.name_requested.connect(self._name)
        card.remove_requested.connect(self._remove)
        return card

    def _use(self, state: FolderState, used: bool) -> None:
        self._folders.use(state.key, used, is_collection=state.is_collection)

    def _rescan(self, state: FolderState) -> None:
        self._folders.rescan(state.key, is_collection=state.is_collection, retry=True)

    def _add_folder(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, "Keep a folder as a collection"):
            self._ask_name(Path(chosen).name, partial(self._keep, (Path(chosen),)))

    def _name(self, state: FolderState) -> None:
        def keep_in_chat(name: str) -> None:
            kept = self._keep(state.paths, name)
            self._folders.use(kept.id, True, is_collection=True)
            self._use(state, False)

        rename = partial(self._index.collections.rename, state.key)
        self._ask_name(state.name, rename if state.is_collection else keep_in_chat)

    def _ask_name(self, name: str, apply: Callable[[str], object]) -> None:
        dialog = NameDialog(
            self, "Name the collection", apply, text=name, longest=MAX_NAME_CHARACTERS
        )
        dialog.accepted.connect(self._folders.refresh)
        dialog.open()

    def _keep(self, paths: tuple[Path, ...], name: str) -> Collection:
        kept = self._index.collections.add(name, paths)
        self._folders.rescan(kept.id, is_collection=True)
        return kept

    def _remove(self, state: FolderState) -> None:
        if not state.is_collection:
            self._use(state, False)
            return
        detail = "No chat will search it any more. Its files stay where they are."
        if confirm(self, f"Remove the collection {state.name}?", detail, "Remove"):
            self._use(state, False)
            remove = partial(self._indexing.documents.remove_collection, state.key)
            self._folders.background.run(remove, self._on_removed)

    def _on_removed(self, outcome: Future[None]) -> None:
        self._folders.refresh()
        with self.notices.reporting():
            outcome.result()
