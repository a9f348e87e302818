"""The few collaborators that the parts of the window share, made once and passed in."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from rushlight.history.database import Database
from rushlight.history.errors import DamagedStore, StoreError
from rushlight.history.store import FILE_NAME, Store
from rushlight.models.library import ModelLibrary
from rushlight.service.pool import Loader
from rushlight.service.requests import RequestBuilder
from rushlight.ui.attachments.inspector import Inspector
from rushlight.ui.attachments.playback import Playback
from rushlight.ui.controls.background import Background
from rushlight.ui.controls.notices import Notices
from rushlight.ui.session.autosave import Autosave
from rushlight.ui.session.downloads import Downloads
from rushlight.ui.session.idle import IdleUnload
from rushlight.ui.session.indexing import Indexing
from rushlight.ui.session.mcp_watch import McpWatch
from rushlight.ui.session.model_host import ModelHost
from rushlight.ui.session.model_offer import ModelOffer
from rushlight.ui.session.preference_editor import PreferenceEditor
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.session.prefill_ahead import PrefillAhead
from rushlight.ui.session.serving import Serving
from rushlight.ui.session.titles import Titles
from rushlight.ui.session.turns import Turns
from rushlight.ui.speech.choices import SpeechChoices
from rushlight.ui.speech.transcriber import DraftTranscriber
from rushlight.ui.undo import UndoStack


@dataclass(frozen=True)
class Workspace:
    store: Store
    preferences: Preferences
    preference_editor: PreferenceEditor
    notices: Notices
    undo: UndoStack
    autosave: Autosave
    host: ModelHost
    requests: RequestBuilder
    turns: Turns
    titles: Titles
    mcp: McpWatch
    background: Background
    inspector: Inspector
    playback: Playback
    idle: IdleUnload
    prefill_ahead: PrefillAhead
    serving: Serving
    downloads: Downloads
    indexing: Indexing
    transcriber: DraftTranscriber

    @classmethod
    def open(
        cls,
        home: Path,
        library: ModelLibrary,
        preferences: Preferences,
        loader: Loader,
        owner: QObject,
    ) -> "Workspace":
        notices = Notices()
        editor = PreferenceEditor(home, preferences, owner)
        editor.report_damage(notices)
        store = _open_store(home / FILE_NAME, notices)
        autosave = Autosave(store, notices, owner)
        host = ModelHost(loader, home, owner)
        requests = RequestBuilder(home)
        downloads = Downloads(library, owner)
        offer = partial(ModelOffer, library=library, downloads=downloads, notices=notices)
        indexing = Indexing(home, library, host, offer("embedding"))
        turns = Turns(store, host, autosave, notices, requests, indexing)
        background = Background(owner)
        inspector = Inspector(library, host, indexing, background)
        speech = SpeechChoices(library, inspector, preferences, offer("transcription"))
        return cls(
            store,
            preferences,
            editor,
            notices,
            UndoStack(notices),
            autosave,
            host,
            requests,
            turns,
            Titles(store, host, turns, preferences),
            McpWatch(requests.servers, turns, notices),
            background,
            inspector,
            Playback(background, notices),
            IdleUnload(host, editor),
            PrefillAhead(store, host, turns, indexing),
            Serving(home, library, host, notices),
            downloads,
            indexing,
            DraftTranscriber(store, autosave, host.service, speech, notices),
        )

    def tidy(self, *, quitting: bool = False) -> None:
        """Erase deleted chats, before a model is loaded or after the last has gone."""
        with self.notices.reporting():
            if erasing := self.store.has_deleted_chats:
                self.host.erase_saved_caches()
            self.store.tidy()
            if erasing or quitting:  # An ordinary start does not wait for the index.
                self.indexing.documents.erase_unused(self.store)

    @property
    def would_lose_text(self) -> bool:
        in_memory = self.store.database.path is None
        return self.store.has_unsaved_text or (in_memory and bool(self.store.chats()))


def _open_store(path: Path, notices: Notices) -> Store:
    """The history on disk or, if that cannot be used, one in memory and a notice that says so."""
    try:
        with ExitStack() as on_failure:  # Windows cannot set aside a file that is open.
            store = Store(on_failure.enter_context(closing(Database(path))), path.parent)
            store.blank_chat()  # The window always has a chat open.
            on_failure.pop_all()
    except StoreError as error:
        store = Store(Database(None), path.parent)

        def start_anew() -> None:
            with notices.reporting():
                aside = store.database.replace_damaged(path)
                notices.post("history", f"The damaged history is now in {aside}.", error=False)

        remedy = ("Set it aside", start_anew) if isinstance(error, DamagedStore) else None
        notices.post("history", f"{error} Meanwhile, new chats are not saved.", remedy)
    return store
