"""How the documents of a chat's folder reach its prompt."""

from collections.abc import Sequence
from dataclasses import replace

from rushlight.chat.messages import TurnRequest
from rushlight.chat.reading import Reading, listed
from rushlight.errors import RushlightError
from rushlight.history.records import StoredMessage
from rushlight.media.attachment import Attachment


def with_documents(request: TurnRequest, documents: Sequence[Attachment]) -> TurnRequest:
    """As if its first question had them attached, so they go whole or are searched as any other.

    At the start of the prompt they stay in the cache from one turn to the next.
    """
    messages, lacking = list(request.messages), not_attached(request, documents)
    for place, message in enumerate(messages if lacking else ()):
        if message.role == "user":
            messages[place] = replace(message, attachments=(*lacking, *message.attachments))
            return replace(request, messages=tuple(messages))
    return request


def not_attached(request: TurnRequest, documents: Sequence[Attachment]) -> list[Attachment]:
    attached = {item.digest for message in request.messages for item in message.attachments}
    return [item for item in documents if item.digest not in attached]


def already_read(
    branch: Sequence[StoredMessage], documents: Sequence[Attachment]
) -> tuple[Attachment, ...]:
    """For a turn with no question, which would take a new document whole, however long."""
    readings = (each.generation.reading for each in reversed(branch) if each.generation)
    latest = next(filter(None, readings), Reading())
    digests = {use.digest for use in latest.documents}
    return tuple(item for item in documents if item.digest in digests)


def documents_given(
    reading: Reading | None, path: Sequence[StoredMessage], documents: Sequence[Attachment]
) -> tuple[Attachment, ...]:
    """Which of the folder's documents a stored reply had, to build its prompt again."""
    used = {use.digest: use for use in (reading.documents if reading else ())}
    known = {item.as_text().digest for each in path for item in each.attachments}
    known |= {item.digest for item in documents}
    # One that was read in parts may be from a folder on disk, and its notes are in the reply.
    if gone := [use.name for key, use in used.items() if key not in known and use.way != "parts"]:
        raise RushlightError(
            f"That reply was given {listed(gone)}, which its chat and its folder no longer have."
        )
    return tuple(item for item in documents if item.digest in used)
