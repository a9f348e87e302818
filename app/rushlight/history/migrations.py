"""The schema, as steps. Append new ones; a step that has been released never changes."""

import sqlite3
from collections.abc import Callable

from rushlight.history.format1 import move_messages

Migration = tuple[str | Callable[[sqlite3.Connection], None], ...]

_CHATS_AND_MESSAGES: Migration = (
    # AUTOINCREMENT: an id is never used twice, so a late write cannot reach another's row.
    """CREATE TABLE chats (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        first_id INTEGER,
        title TEXT NOT NULL DEFAULT '',
        renamed INTEGER NOT NULL DEFAULT 0,
        pinned INTEGER NOT NULL DEFAULT 0,
        deleted INTEGER NOT NULL DEFAULT 0,
        updated_at REAL NOT NULL,
        settings TEXT NOT NULL DEFAULT '{}',
        draft TEXT NOT NULL DEFAULT '',
        draft_attachments TEXT NOT NULL DEFAULT '[]'
    )""",
    """CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chat_id INTEGER NOT NULL REFERENCES chats (id) ON DELETE CASCADE,
        parent_id INTEGER,
        next_id INTEGER,
        indexed INTEGER NOT NULL DEFAULT 0,
        role TEXT NOT NULL,
        created_at REAL NOT NULL,
        content TEXT NOT NULL,
        reasoning TEXT NOT NULL,
        generation TEXT,
        rounds TEXT NOT NULL,
        attachments TEXT NOT NULL
    )""",
    "CREATE INDEX messages_by_parent ON messages (chat_id, parent_id)",
    "CREATE INDEX messages_to_index ON messages (id) WHERE NOT indexed",
    "CREATE INDEX messages_with_files ON messages (attachments) WHERE attachments != '[]'",
    "CREATE TABLE files (digest TEXT PRIMARY KEY)",
    """CREATE VIRTUAL TABLE search USING fts5 (
        words,
        prefix = '1 2 3',
        columnsize = 0,
        tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M* P* S* Co'"
    )""",
    "CREATE TABLE presets (name TEXT PRIMARY KEY, settings TEXT NOT NULL)",
)

_TYPED_PARTS: Migration = (
    "DROP INDEX messages_by_parent",
    "DROP INDEX messages_to_index",
    "DROP INDEX messages_with_files",
    "ALTER TABLE messages RENAME TO old_messages",
    # The long columns come last, so that following a branch does not read them.
    """CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chat_id INTEGER NOT NULL REFERENCES chats (id) ON DELETE CASCADE,
        parent_id INTEGER,
        next_id INTEGER,
        indexed INTEGER NOT NULL DEFAULT 0,
        role TEXT NOT NULL,
        created_at REAL NOT NULL,
        files TEXT NOT NULL,
        generation TEXT,
        parts TEXT NOT NULL
    )""",
    # The ids of erased messages stay used up.
    "UPDATE sqlite_sequence SET name = 'messages' WHERE name = 'old_messages'",
    move_messages,
    "DROP TABLE old_messages",
    "CREATE INDEX messages_by_parent ON messages (chat_id, parent_id)",
    "CREATE INDEX messages_to_index ON messages (id) WHERE NOT indexed",
    "CREATE INDEX messages_with_files ON messages (files) WHERE files != '[]'",
    """CREATE TABLE folders (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL,
        deleted INTEGER NOT NULL DEFAULT 0,
        settings TEXT NOT NULL DEFAULT '{}',
        attachments TEXT NOT NULL DEFAULT '[]'
    )""",
    "ALTER TABLE chats ADD COLUMN folder_id INTEGER REFERENCES folders (id) ON DELETE SET NULL",
    """CREATE TABLE permissions (
        chat_id INTEGER NOT NULL REFERENCES chats (id) ON DELETE CASCADE,
        server TEXT NOT NULL,
        tool TEXT NOT NULL,
        PRIMARY KEY (chat_id, server, tool)
    ) WITHOUT ROWID""",
    "CREATE TABLE backups (folder TEXT PRIMARY KEY, format INTEGER NOT NULL)",
)

_OF_MESSAGE = "message_id INTEGER PRIMARY KEY REFERENCES messages (id) ON DELETE CASCADE"

_TITLES_AND_EDITS: Migration = (
    "ALTER TABLE chats ADD COLUMN uid TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE chats ADD COLUMN imported TEXT NOT NULL DEFAULT ''",
    # Not random: an export migrates a temporary copy, and must give the uid that the chat will get.
    """UPDATE chats SET uid = printf('%016x%016x', id, CAST(1e6 * coalesce(
        (SELECT min(created_at) FROM messages WHERE chat_id = chats.id), updated_at
    ) AS INTEGER))""",
    "CREATE INDEX chats_by_uid ON chats (uid)",
    "ALTER TABLE folders ADD COLUMN collapsed INTEGER NOT NULL DEFAULT 0",
    f"CREATE TABLE titles ({_OF_MESSAGE}, title TEXT NOT NULL)",
    f"CREATE TABLE edits ({_OF_MESSAGE}, attachments TEXT NOT NULL, text TEXT NOT NULL)",
    # No references: a row outlasts its message until every backup is rid of it too.
    "CREATE TABLE deleted_messages (message_id INTEGER PRIMARY KEY, chat_id INTEGER NOT NULL)",
)

MIGRATIONS: tuple[Migration, ...] = (_CHATS_AND_MESSAGES, _TYPED_PARTS, _TITLES_AND_EDITS)
