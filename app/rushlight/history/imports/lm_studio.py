"""LM Studio's `….conversation.json`: a list of messages, each with its `versions`.

There is no tree. What follows a message follows its selected version.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import PurePosixPath

from rushlight.history.imports.bundles import Bundle
from rushlight.history.imports.fields import Fields
from rushlight.history.imports.foreign import (
    ForeignCall,
    ForeignChat,
    ForeignFile,
    ForeignMessage,
    Piece,
    Thought,
    Unknown,
    Words,
    result_of,
    role_of,
    with_thinking,
)

_FILE_NAME = re.compile(r"(\d+)\.conversation\.json")
_THOUGHT_FOR = re.compile(r"Thought for (\d+(?:\.\d+)?) seconds")
_CHATS, _UPLOADS = "conversations", "user-files"


def recognises(record: Fields) -> bool:
    listed = record.values("messages")
    if listed:
        return "versions" in Fields(listed[0])
    return "messages" in record and "createdAt" in record


def read(record: Fields, path: PurePosixPath, bundle: Bundle) -> ForeignChat:
    inside = list(dropwhile(lambda part: part != _CHATS, path.parent.parts))
    uploads = PurePosixPath(*path.parent.parts[: -len(inside) or None], _UPLOADS)

    def file_of(part: Fields) -> ForeignFile:
        stored = part.text("fileIdentifier", "identifier")
        name = part.text("name") or stored or "File"
        return ForeignFile.of_bundled(name, bundle.files.get(uploads / stored))

    messages, parent = [], ""
    for number, message in enumerate(record.each("messages")):
        versions = [
            ForeignMessage(
                f"{number}.{place}",
                parent,
                role_of(version.text("role")),
                [
                    file_of(piece) if isinstance(piece, Fields) else piece
                    for step in _steps(version)
                    for piece in _pieces(step, version.text("role"))
                ],
                _time(version),
                _model(version),
                continues=version.text("role") == "tool",
            )
            for place, version in enumerate(message.each("versions"))
        ]
        if versions:
            selected = versions[min(int(message.number("currentlySelected")), len(versions) - 1)]
            selected.chosen, parent = True, selected.key
        messages += versions
    # A duplicate or a branch is a file of its own, and may keep its original's `createdAt`.
    named = _FILE_NAME.fullmatch(path.name)
    options = {
        each.text("key"): each.text("value")
        for each in record["perChatPredictionConfig"].each("fields")
    }
    times = record.time("userLastMessagedAt"), record.time("assistantLastMessagedAt")
    return ForeignChat(
        named[1] if named else record.key("createdAt"),
        record.text("name"),
        messages,
        parent,
        record.time("createdAt"),
        max(filter(None, times), default=None),
        options.get("llm.prediction.systemPrompt") or record.text("systemPrompt"),
        record.text("clientInput"),
        bool(record.get("pinned")),
        " / ".join(inside[1:] if inside else path.parent.parts),
        Counter({"Notes": len(list(filter(None, record.values("notes"))))}),
    )


def _steps(version: Fields) -> list[Fields]:
    """Other kinds of step are the application's own status lines."""
    if "steps" not in version:
        return [version]
    return [step for step in version.each("steps") if step.text("type") == "contentBlock"]


def _pieces(step: Fields, role: str) -> Iterator[Piece | Fields]:
    """A file is yielded as its fields."""
    style = step["style"]
    for part in step.each("content") or [Fields({"type": "text", "text": step.text("content")})]:
        kind, key = part.text("type"), part.key("callId", "toolCallRequestId")
        if kind == "text" and style.text("type") == "thinking":
            timed = _THOUGHT_FOR.match(style.text("title"))
            yield Thought(part.text("text").strip(), float(timed[1]) if timed else 0.0)
        elif kind == "text":
            text = part.text("text")
            yield from with_thinking(text.strip("\n")) if role == "assistant" else [Words(text)]
        elif kind == "toolCallRequest":
            yield ForeignCall(part.text("name"), part.get("parameters"), key)
        elif kind == "toolCallResult":
            yield result_of(part.get("content"), key)
        else:
            yield part if kind == "file" else Unknown()


def _time(version: Fields) -> float | None:
    """A step's id begins with the time in milliseconds. A question has none."""
    starts = (step.text("stepIdentifier").partition("-")[0] for step in version.each("steps"))
    return Fields({"start": next(starts, "")}).time("start")


def _model(version: Fields) -> str:
    names = (step["genInfo"].text("identifier") for step in _steps(version))
    return version["senderInfo"].text("senderName") or next(filter(None, names), "")
