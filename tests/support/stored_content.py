"""Everything that a data folder holds, read as the application reads it, in plain values."""

import json
from contextlib import closing

import msgspec

from rushlight.history.database import Database
from rushlight.history.store import FILE_NAME, Store
from rushlight.models.library import ModelLibrary
from rushlight.ui.session.preferences import Preferences


def read_folder(home):
    library = ModelLibrary(home)
    variants = [variant for entry in library.entries() for variant in entry.variants]
    with closing(Database(home / FILE_NAME)) as database:
        store = Store(database, home)
        return _plain(
            {
                "preferences": Preferences.read(home),
                "presets": store.presets(),
                "folders": store.folders.all(),
                "chats": [read_chat(store, chat.id) for chat in store.chats()],
                "models": [library.installed(v.name).record for v in variants if v.installed],
                "unfinished": [v.name for v in variants if v.downloaded is not None],
            }
        )


def read_chat(store, chat_id):
    return _plain(
        {
            "summary": store.chat(chat_id),
            "settings": store.settings(chat_id),
            "permissions": sorted(store.permissions.allowed(chat_id)),
            "draft": store.draft(chat_id),
            "draft_attachments": store.draft_attachments(chat_id),
            "branch": store.branch(chat_id),
            "edits": list(store.edits.of(chat_id).items()),
            "shown": sorted(store.shown_ids(chat_id)),
            "messages": list(store.messages(chat_id).values()),
        }
    )


def _plain(value):
    # The only paths are those of attachments' copies, which stand for their size.
    return json.loads(msgspec.json.encode(value, enc_hook=lambda copy: len(copy.read_bytes())))
