"""What a chat must satisfy before any of it is stored. An error's text is a clause."""

from collections.abc import Iterable, Iterator
from typing import Any

from rushlight.chat.messages import MAX_MESSAGE_CHARACTERS, Message
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError
from rushlight.history.exports.chat_file import ExportedChat
from rushlight.history.files import KeptFiles
from rushlight.history.parts import from_parts

# Deeper than any reply may nest them, and far from where showing or indexing them would overflow.
_DEEPEST = 64


def checked_bodies(chat: ExportedChat, kept: KeptFiles) -> Iterator[Message]:
    if chat.is_empty and not chat.uid:
        raise RushlightError("it holds no messages")
    SamplingOptions().changed(chat.settings.sampling)
    seen: set[int | None] = {None}
    for message in chat.messages:
        if message.id in seen:
            raise RushlightError(f"two messages have the id {message.id}")
        if message.parent not in seen:
            raise RushlightError(f"the parent of message {message.id} does not come before it")
        try:
            body = from_parts(message.role, message.parts, kept.attachment)
        except ValueError as error:
            raise RushlightError(f"in message {message.id}, {error}") from error
        if len(body.content) > MAX_MESSAGE_CHARACTERS:
            raise RushlightError(
                f"message {message.id} has {len(body.content):,} characters, "
                f"and the limit is {MAX_MESSAGE_CHARACTERS:,}"
            )
        if any(is_too_deep(use.call.arguments) for each in body.rounds for use in each.uses):
            raise RushlightError(
                f"a call in message {message.id} has arguments more than {_DEEPEST} levels deep"
            )
        seen.add(message.id)
        yield body


def is_too_deep(value: object, levels: int = _DEEPEST) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner: Iterable[Any] = value.values() if isinstance(value, dict) else value
    return not levels or any(is_too_deep(each, levels - 1) for each in inner)
