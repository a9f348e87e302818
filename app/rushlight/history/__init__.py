"""Chats as trees of messages in SQLite, with search, export and import."""
