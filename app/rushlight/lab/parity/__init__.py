"""Holds a run from elsewhere against this runtime, and says why they differ."""
