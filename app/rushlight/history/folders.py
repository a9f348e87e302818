"""Folders of chats, and what a folder adds to the prompts of its chats."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from rushlight.history.columns import decode, encode
from rushlight.history.database import Database
from rushlight.history.files import KeptFiles
from rushlight.history.records import ChatSettings
from rushlight.history.titles import one_line
from rushlight.media.attachment import Attachment

_SELECT = "SELECT id, name, settings, attachments, collapsed FROM folders WHERE NOT deleted"


class Folder(msgspec.Struct, frozen=True):
    id: int
    name: str
    settings: ChatSettings = ChatSettings()
    """Only the system prompt, and the folders on disk and the collections to search."""
    documents: tuple[Attachment, ...] = ()
    collapsed: bool = False

    def added_to(self, own: ChatSettings) -> ChatSettings:
        """Both system prompts apply, and the chat's has the last word."""
        shared = self.settings
        prompts = dict.fromkeys((shared.system_prompt, own.system_prompt))
        return replace(
            own,
            system_prompt="\n\n".join(filter(str.strip, prompts)),
            folders=tuple(dict.fromkeys(shared.folders + own.folders)),
            collections=tuple(dict.fromkeys(shared.collections + own.collections)),
        )


class Folders:
    def __init__(self, database: Database, files: KeptFiles) -> None:
        self._database, self._files = database, files

    def all(self) -> list[Folder]:
        """By name."""
        found = map(self._folder, self._database.rows(_SELECT))
        return sorted(found, key=lambda folder: folder.name.casefold())

    def get(self, folder_id: int) -> Folder | None:
        rows = self._database.rows(f"{_SELECT} AND id = ?", folder_id)
        return self._folder(rows[0]) if rows else None

    def of_chat(self, chat_id: int) -> Folder | None:
        query = f"{_SELECT} AND id = (SELECT folder_id FROM chats WHERE chats.id = ?)"
        rows = self._database.rows(query, chat_id)
        return self._folder(rows[0]) if rows else None

    def documents_for(self, chat_id: int) -> tuple[Attachment, ...]:
        folder = self.of_chat(chat_id)
        return folder.documents if folder else ()

    def holding(self, chat_ids: Iterable[int]) -> set[int | None]:
        """The folders that these chats are in, with None if any is in no folder."""
        rows = self._database.rows(
            """SELECT DISTINCT (SELECT id FROM folders WHERE id = folder_id AND NOT deleted)
            FROM chats WHERE id IN (SELECT value FROM json_each(?))""",
            encode(list(chat_ids)),
        )
        return {key for (key,) in rows}

    def create(self, name: str) -> int:
        query = "INSERT INTO folders (name) VALUES (?) RETURNING id"
        return int(self._database.write(query, one_line(name))[0][0])

    def save(self, folder: Folder) -> None:
        with self._database.transaction():
            self._database.rows(
                """UPDATE folders SET name = ?, settings = ?, attachments = ?, collapsed = ?
                WHERE id = ?""",
                one_line(folder.name),
                encode(folder.settings),
                encode(self._files.register(folder.documents)),
                folder.collapsed,
                folder.id,
            )

    def set_collapsed(self, folder_id: int, collapsed: bool) -> None:
        with self._database.transaction(durable=False):
            query = "UPDATE folders SET collapsed = ? WHERE id = ?"
            self._database.rows(query, collapsed, folder_id)

    def set_deleted(self, folder_id: int, deleted: bool) -> None:
        """Its chats stay, in no folder. It can be brought back, with them, until the next tidy."""
        self._database.write("UPDATE folders SET deleted = ? WHERE id = ?", deleted, folder_id)

    def move(self, chat_ids: Iterable[int], folder_id: int | None) -> None:
        self._database.write(
            """UPDATE chats SET folder_id = (SELECT id FROM folders WHERE id = ?)
            WHERE id IN (SELECT value FROM json_each(?))""",
            folder_id,
            encode(list(chat_ids)),
        )

    def _folder(self, row: Any) -> Folder:
        key, name, settings, listed, collapsed = row
        documents = self._files.attachments(listed)
        return Folder(key, name, decode(settings, ChatSettings), documents, bool(collapsed))
