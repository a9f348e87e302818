"""Markdown as models write it, shown while it is still being written."""
