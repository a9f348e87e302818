"""Chats for comparing prompts with transformers, and the publishers' templates to try them on."""

import hashlib
import json
import os
from datetime import datetime
from pathlib import Path

from rushlight.chat.messages import Message

_SYSTEM = Message("system", "Answer in one line.")
_QUESTION = Message("user", "How far is the Moon?")
_FOLLOW_UP = Message("user", "And the Sun?")
CHATS = {
    "plain": (_QUESTION,),
    "system": (_SYSTEM, _QUESTION),
    "turns": (_QUESTION, Message("assistant", "384,000 km."), _FOLLOW_UP),
    "system and turns": (_SYSTEM, _QUESTION, Message("assistant", "Far."), _FOLLOW_UP),
    "reasoning": (_QUESTION, Message("assistant", "Far.", "Recall the orbit."), _FOLLOW_UP),
    "empty reply": (_QUESTION, Message("assistant", ""), _FOLLOW_UP),
    "awkward text": (Message("user", "  {{ 7*7 }} {% raw %} <b>&'\"\\n\r\n\tżółć 你好 🌙\n\n"),),
}
CASES = [(chat, thinking) for chat in CHATS for thinking in (None, True, False)]


class FixedClock:
    """Stands in for `datetime`: some templates print today's date."""

    @staticmethod
    def now():
        return datetime(2026, 3, 4)


def published_templates():
    """By family: its source, BOS and EOS. Empty unless RUSHLIGHT_TEST_TEMPLATES names a folder."""
    if not (named := os.environ.get("RUSHLIGHT_TEST_TEMPLATES")):
        return {}
    folder = Path(named)
    families = json.loads((folder / "index.json").read_text("utf-8"))["families"]
    return {
        name: (
            (folder / family["file"]).read_text("utf-8"),
            family["bos_token"],
            family["eos_token"],
        )
        for name, family in families.items()
    }


def digest(text):
    """Prompts are recorded as hashes, since they repeat the publishers' wording."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]
