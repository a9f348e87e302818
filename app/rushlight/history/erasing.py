"""Erasing deleted chats, messages and folders for good, from the history and from its backups."""

from contextlib import closing

from rushlight.history.database import Database
from rushlight.history.errors import StoreError
from rushlight.history.search import SearchIndex


def erase_deleted(database: Database) -> StoreError | None:
    """A backup that cannot be changed holds up nothing. The error about it is returned."""
    with database.transaction():
        chat_ids = [key for (key,) in database.rows("SELECT id FROM chats WHERE deleted")]
        failure = None
        # Backups first: after a kill the chats are still marked, and all is done again.
        # Deleted messages are in a deleted chat, and no backup's format had folders in use.
        for path, migrations in database.backups() if chat_ids else ():
            try:
                with closing(Database(path, migrations)) as backup, backup.transaction():
                    _erase_messages(backup, database)
                    _erase_chats(backup, chat_ids)
            except StoreError as error:
                failure = StoreError(
                    f"What you deleted is erased, but not from the backup in {path.parent}. "
                    f"Delete that folder to be rid of it. {error}"
                )
        _erase_chats(database, chat_ids)
        database.rows("DELETE FROM folders WHERE deleted")
        if failure:
            # Empty stand-ins, so that the next start tries again, with a window to say so in.
            query = "INSERT INTO chats (id, deleted, updated_at) VALUES (?, 1, 0)"
            database.write_many(query, zip(chat_ids))
        else:
            database.rows("DELETE FROM deleted_messages")
    return failure


def _erase_chats(database: Database, chat_ids: list[int]) -> None:
    """This holds for every format so far."""
    database.write_many("DELETE FROM chats WHERE id = ?", zip(chat_ids))
    for chat_id in chat_ids:
        SearchIndex(database).remove_chat(chat_id)
    if chat_ids:
        SearchIndex(database).scrub()


def _erase_messages(backup: Database, history: Database) -> None:
    """Those deleted from the history. The backup's tree closes over each, in any format so far."""
    index, chat_ids = SearchIndex(backup), set()
    for key, chat_id in history.rows("SELECT * FROM deleted_messages ORDER BY message_id DESC"):
        chat_ids.add(chat_id)
        query = "DELETE FROM messages WHERE id = ? RETURNING parent_id, next_id"
        for parent_id, next_id in backup.rows(query, key):
            index.put(chat_id, key, "")
            query = "UPDATE messages SET parent_id = ? WHERE chat_id = ? AND parent_id = ?"
            backup.rows(query, parent_id, chat_id, key)
            query = "SELECT max(id) FROM messages WHERE chat_id = ? AND parent_id IS ?"
            shown = next_id or backup.rows(query, chat_id, parent_id)[0][0]
            query = "UPDATE messages SET next_id = ? WHERE id = ? AND next_id = ?"
            backup.rows(query, shown, parent_id, key)
            query = "UPDATE chats SET first_id = ? WHERE id = ? AND first_id = ?"
            backup.rows(query, shown, chat_id, key)
    for chat_id in chat_ids:
        # There, the words of a deleted message may be the title, or the draft that became it.
        query = "SELECT title, draft, draft_attachments FROM chats WHERE id = ?"
        for title, *draft in history.rows(query, chat_id):
            query = "UPDATE chats SET draft = ?, draft_attachments = ? WHERE id = ?"
            backup.rows(query, *draft, chat_id)
            query = "UPDATE chats SET title = ? WHERE id = ? AND NOT renamed RETURNING id"
            if backup.rows(query, title, chat_id):
                index.put(chat_id, None, title)
