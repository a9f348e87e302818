"""Jan's `threads` folder: for each chat a `thread.json`, and a `messages.jsonl` beside it.

The messages are a list. Once a chat has versions, their `metadata` makes a tree of it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from rushlight.errors import RushlightError
from rushlight.history.exports.chat_file import MAX_JSON_BYTES
from rushlight.history.imports.bundles import Bundle
from rushlight.history.imports.fields import Fields, as_text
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
    result_of,
    role_of,
    with_thinking,
)
from rushlight.history.imports.json_records import read_records

_LISTING_START, _LISTING_END = "[ATTACHED_FILES]", "[/ATTACHED_FILES]"
_LISTED_NAME = re.compile(r"^- file_id: [^,\n]*, name: ([^,\n]*)", re.MULTILINE)


def _is_message(record: Fields) -> bool:
    return "role" in record and (
        "thread_id" in record or any(part["text"] for part in record.each("content"))
    )


def recognises(record: Fields) -> bool:
    return any(map(_is_message, record.each("messages")[:1]))


def read(record: Fields, path: PurePosixPath, bundle: Bundle) -> ForeignChat:
    thread = _thread(path, bundle) or record
    # A message that was written again replaces the earlier line, in its place.
    listed = {
        each.key("id") or f"number {n}": each for n, each in enumerate(record.each("messages"))
    }
    assistant = next(iter(thread.each("assistants")), Fields(None))
    about, model = thread["metadata"], assistant["model"].text("id").strip("*")
    chosen = {each["metadata"].key("activeChildId") for each in listed.values()}
    chosen.add(about.key("activeRootId"))
    # Older releases wrote a message for each round of calls, and one for the answer.
    callers = {key for key, each in listed.items() if each["metadata"].values("tool_calls")}
    data = path.parent.parent.parent
    messages = [
        ForeignMessage(
            key,
            parent,
            role_of(each.text("role")),
            list(_pieces(each, data, bundle)),
            each.time("created_at", "created"),
            each["metadata"].text("modelId") or model,
            continues=each.text("role") == "tool" or parent in callers,
            chosen=key in chosen,
        )
        for (key, each), parent in zip(listed.items(), _parents(listed), strict=True)
    ]
    first = next(iter(listed.values()), record)
    return ForeignChat(
        thread.key("id") or first.key("thread_id"),
        about.text("title") or thread.text("title"),
        messages,
        created_at=thread.time("created"),
        updated_at=thread.time("updated"),
        system_prompt=assistant.text("instructions"),
        pinned=bool(about.get("is_favorite")),
        folder=about["project"].text("name"),
    )


def _thread(path: PurePosixPath, bundle: Bundle) -> Fields:
    """Without it the messages are still a chat, and only its title is lost."""
    if file := bundle.files.get(path.with_name("thread.json")):
        with suppress(RushlightError), file.opened(MAX_JSON_BYTES) as stream:
            return Fields(next(read_records(stream, lambda size: None), None))
    return Fields(None)


def _parents(listed: dict[str, Fields]) -> Iterator[str]:
    """Some releases left a reply unlinked, and linked the next question past it."""
    previous, unlinked = "", dict[str, str]()
    for key, each in listed.items():
        about, is_question = each["metadata"], each.text("role") == "user"
        parent = about.key("parentId")
        if not parent and not (is_question and "parentId" in about):
            parent = previous
            unlinked[parent] = key
        elif is_question and parent in listed and listed[parent].text("role") == "user":
            parent = unlinked.get(parent, parent)
        yield parent
        previous = key


def _pieces(message: Fields, data: PurePosixPath, bundle: Bundle) -> Iterator[Piece]:
    about, role = message["metadata"], message.text("role")
    inline = {
        each.text("name"): each.text("content") for each in about.each("inline_file_contents")
    }
    for part in message.each("content") or [
        Fields({"type": "text", "text": message.get("content")})
    ]:
        kind, text = part.text("type"), part["text"].text("value") or part.text("text")
        if kind == "reasoning":
            yield Thought(text)
        elif kind == "tool_call":
            key = part.key("tool_call_id")
            yield ForeignCall(part.text("tool_name"), part.get("input"), key)
            if part.get("output") is not None:
                yield result_of(part.get("output"), key)
            elif error := about["toolErrors"].text(key):
                yield ForeignResult(error, key, "failed")
        elif kind == "image_url":
            yield ForeignFile.of_address("Picture", part["image_url"].text("url"))
        elif kind == "input_audio":
            yield ForeignFile.of_base64("Recording", part["input_audio"].text("data"))
        elif kind not in ("text", "image", "pdf"):
            yield Unknown("Videos") if kind == "input_video" else Unknown()
        elif role == "tool":
            yield ForeignResult(text, message.key("tool_call_id"))
        elif role == "assistant":
            yield from with_thinking(text)
        else:
            words, _, listing = text.partition(_LISTING_START)
            names = _LISTED_NAME.findall(listing) if _LISTING_END in listing else []
            inline = dict.fromkeys(names, "") | inline
            yield Words(words.rstrip() if names else text)
            # The first releases put a picture's address, or its path in the data folder, here.
            for place in map(as_text, part["text"].values("annotations") if kind != "text" else ()):
                if place.startswith("data:"):
                    yield ForeignFile.of_address("Picture", place)
                else:
                    name = part["text"].text("name") or PurePosixPath(place).name
                    yield ForeignFile.of_bundled(name, bundle.files.get(data / place))
    for name, text in inline.items():
        yield ForeignFile.of_text(name or "File", text)
    for each in about.each("tool_calls"):
        function, key = each["tool"]["function"], each["tool"].key("id")
        yield ForeignCall(function.text("name"), function.get("arguments"), key)
        if each.get("response") is not None:
            yield result_of(each.get("response"), key)
