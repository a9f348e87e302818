"""The tools that a chat may call without asking.

They are kept apart from its settings, so that no preset, copy or export can carry them.
"""

from rushlight.history.database import Database


class ChatPermissions:
    """A tool is named by its MCP server and its own name. Tools of no server have `""`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def allowed(self, chat_id: int) -> set[tuple[str, str]]:
        query = "SELECT server, tool FROM permissions WHERE chat_id = ?"
        return set(self._database.rows(query, chat_id))

    def allow(self, chat_id: int, server: str, tool: str) -> None:
        self._database.write(
            "INSERT OR IGNORE INTO permissions VALUES (?, ?, ?)", chat_id, server, tool
        )

    def revoke(self, chat_id: int, server: str, tool: str) -> None:
        query = "DELETE FROM permissions WHERE chat_id = ? AND server = ? AND tool = ?"
        self._database.write(query, chat_id, server, tool)

    def revoke_server(self, server: str) -> None:
        """In every chat, for when its name comes to stand for another program."""
        self._database.write("DELETE FROM permissions WHERE server = ?", server)
