"""Chats as files: JSON that can be imported again, and Markdown to read."""
