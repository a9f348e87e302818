"""The web UI of llama.cpp's server: a `conv` with its `messages`, or the same as JSON Lines."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from rushlight.history.imports.fields import Fields, as_text, unpacked
from rushlight.history.imports.foreign import (
    ForeignCall,
    ForeignChat,
    ForeignFile,
    ForeignMessage,
    ForeignResult,
    Piece,
    Thought,
    Unknown,
    Words,
    role_of,
    with_thinking,
)

# For a while, reasoning and calls were kept in the reply's text between these.
_MARK = re.compile(r"<<<(reasoning_content_start|AGENTIC_TOOL_CALL_START)>>>")
_CALL_OPENING = re.compile(r"\s*<<<TOOL_NAME:(.*?)>>>\s*<<<TOOL_ARGS_START>>>")


def gathered(records: Iterable[Any]) -> Iterator[Any]:
    """Each `session` line and the `message` lines after it become one record. Others pass."""
    session: dict[str, Any] | None = None
    for record in records:
        line = Fields(record)
        if line.get("type") == "session" and ("currNode" in line or "harness" in line):
            if session:
                yield session
            session = {"conv": record, "group": line.get("group"), "messages": []}
        elif session and line.get("type") == "message":
            session["messages"].append(line.get("message"))
        else:
            yield record
    if session:
        yield session


def recognises(record: Fields) -> bool:
    return "messages" in record and ("conv" in record or "lastModified" in record)


def read(record: Fields) -> ForeignChat:
    about = record["conv"] or record  # The first releases had no `conv`, and no tree.
    listed = record.each("messages")
    results = {each.key("id") for each in listed if each.text("role") == "tool"}
    messages: list[ForeignMessage] = []
    for number, each in enumerate(listed):
        previous = messages[-1].key if messages else ""
        made = ForeignMessage(
            each.key("id") or f"number {number}",
            each.key("parent") if "parent" in each else previous,
            role_of(each.text("role")),
            list(_pieces(each)),
            each.time("timestamp"),
            each.text("model"),
            continues=each.text("role") == "tool" or each.key("parent") in results,
        )
        if each.text("type") == "compaction":
            made.role, made.pieces = None, [Unknown("Summaries of earlier turns, which are kept")]
        messages.append(made)
    return ForeignChat(
        about.key("id"),
        about.text("name"),
        messages,
        about.key("currNode"),
        updated_at=about.time("lastModified"),
        pinned=bool(about.get("pinned")),
        folder=record["group"].text("name"),
    )


def _pieces(message: Fields) -> Iterator[Piece]:
    role, text = message.text("role"), as_text(message.get("content"))
    extras = message.each("extra")
    files = tuple(_file(each) for each in extras if each.text("type") != "VIDEO")
    yield from [Unknown("Videos")] * (len(extras) - len(files))
    if role == "tool":
        yield ForeignResult(text, message.key("toolCallId"), files=files)
        return
    yield from files
    if role != "assistant":
        yield Words(text)
        return
    yield Thought(message.text("reasoningContent", "thinking"))
    yield from _from_marks(text)
    if "<<<AGENTIC_TOOL_CALL_START>>>" not in text:
        for call in Fields({"calls": unpacked(message.get("toolCalls"))}).each("calls"):
            function = call["function"]
            yield ForeignCall(function.text("name"), function.get("arguments"), call.key("id"))


def _file(extra: Fields) -> ForeignFile:
    name = extra.text("name") or "File"
    if address := extra.text("base64Url"):
        return ForeignFile.of_address(name, address)
    if text := extra.text("content"):
        return ForeignFile.of_text(name, text)
    return ForeignFile.of_base64(name, extra.text("base64Data"), extra.text("transcript"))


def _from_marks(text: str) -> Iterator[Piece]:
    first, *marked = _MARK.split(text)
    yield from with_thinking(first.rstrip() if marked else first)
    for kind, stretch in zip(marked[::2], marked[1::2], strict=True):
        closing = kind.replace("start", "end").replace("START", "END")
        inside, _, after = stretch.partition(f"<<<{closing}>>>")
        if call := _CALL_OPENING.match(inside):
            arguments, _, result = inside[call.end() :].partition("<<<TOOL_ARGS_END>>>")
            yield ForeignCall(call[1], arguments)
            yield ForeignResult(result.strip())
        else:
            yield Thought(inside.strip())
        yield Words(after.strip())
