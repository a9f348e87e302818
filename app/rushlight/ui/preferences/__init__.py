"""The Preferences dialog, and what each preference does."""
