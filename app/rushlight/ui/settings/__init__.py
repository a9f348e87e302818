"""The panel of per-chat settings."""
