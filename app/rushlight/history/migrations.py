"""The schema, as steps. Append new ones; a step that has been released never changes."""

Migration = tuple[str, ...]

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

MIGRATIONS: tuple[Migration, ...] = (_CHATS_AND_MESSAGES,)
