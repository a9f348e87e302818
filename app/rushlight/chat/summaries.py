"""A summary stands in the prompt for all that came before it.

A stored reply's prompt is rebuilt through here, so the wording is part of the stored format.
"""

from collections.abc import Sequence
from dataclasses import replace

from rushlight.chat.messages import Message
from rushlight.chat.reading import DocumentUse, Reading

_ASKED = "Summarize our conversation so far, and then we will carry on from there."


def as_turn(summary: str, summarized: Sequence[Message] = ()) -> tuple[Message, Message]:
    """A question and its answer, which every template takes. Documents can still be searched."""
    texts = {item.digest: item for each in summarized for item in each.attachments if item.is_text}
    searched = tuple(replace(item, way="search", offset=0) for item in texts.values())
    uses = tuple(DocumentUse(item.name, item.as_text().digest, "search") for item in searched)
    return (
        Message("user", _ASKED, attachments=searched),
        Message("assistant", summary, reading=Reading(documents=uses) if uses else None),
    )
