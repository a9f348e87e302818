"""Open WebUI's `chat-export-….json`: records with a `chat`, whose `history` is a tree.

A reply's reasoning and calls are items of its `output`. Before that they were `<details>` elements
in its text.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator

from rushlight.chat.messages import Outcome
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
    result_of,
    role_of,
    with_thinking,
)

_DETAILS = re.compile(r'<details\s+type="(reasoning|tool_calls|code_interpreter)"([^<>]*)>')
_ATTRIBUTE = re.compile(r'\b(\w+)="([^"]*)"')
_QUOTE = re.compile(r"^(?:>|&gt;) ?", re.MULTILINE)
_OUTCOMES: dict[str, Outcome] = {"failed": "failed", "rejected": "denied"}


def recognises(record: Fields) -> bool:
    chat = record["chat"] or record
    return "messages" in chat["history"] or ("chat" in record and "messages" in chat)


def read(record: Fields) -> ForeignChat:
    chat = record["chat"] or record
    messages = [
        _message(key, Fields(each).key("parentId"), Fields(each))
        for key, each in chat["history"]["messages"].raw.items()
    ] or [
        _message(str(number), str(number - 1), each)
        for number, each in enumerate(chat.each("messages"))
    ]
    key = record.key("id")
    return ForeignChat(
        "" if key == "local" else key,  # Every temporary chat has that one.
        record.text("title") or chat.text("title"),
        messages,
        chat["history"].key("currentId") or record.key("current_message_id"),
        record.time("created_at") or chat.time("timestamp"),
        record.time("updated_at"),
        chat["params"].text("system") or chat.text("system"),
        pinned=bool(record.get("pinned")),
        left_out=Counter(
            {
                "Tags": len(record["meta"].values("tags") or chat.values("tags")),
                "Places in folders, whose names the export lacks": bool(record.get("folder_id")),
            }
        ),
    )


def _message(key: str, parent: str, message: Fields) -> ForeignMessage:
    role = role_of(message.text("role"))
    pieces: list[Piece] = list(map(_file, message.each("files")))
    text = as_text(message.get("content"))
    if role != "assistant":
        pieces.append(Words(text))
    elif output := list(_from_output(message.each("output"))):
        pieces += output
        if not any(isinstance(each, Words) for each in output):
            pieces += (each for each in _from_details(text) if isinstance(each, Words))
    else:
        pieces += _from_details(text)
    pieces += [Unknown("Cited sources")] * len(message.values("sources"))
    model = message.text("modelName", "model")
    return ForeignMessage(key, parent, role, pieces, message.time("timestamp"), model)


def _file(file: Fields) -> ForeignFile:
    """Of a document, the export has the text that was read from it."""
    name = file.text("name") or ("Picture" if file.text("type") == "image" else "File")
    if text := file["file"]["data"].text("content") or file.text("content"):
        return ForeignFile.of_text(name, text)
    return ForeignFile.of_address(name, file.text("url"))


def _from_output(items: list[Fields]) -> Iterator[Piece]:
    statuses: dict[str, str] = {}
    for item in items:
        kind, key = item.text("type"), item.key("call_id")
        if kind == "message":
            yield Words("".join(part.text("text") for part in item.each("content")))
        elif kind == "reasoning":
            parts = item.each("summary") or item.each("content")
            yield Thought("".join(part.text("text") for part in parts), item.number("duration"))
        elif kind == "function_call":
            statuses[key] = item.text("status")
            yield ForeignCall(item.text("name"), item.get("arguments"), key)
        elif kind == "function_call_output":
            yield result_of(item.get("output"), key, _OUTCOMES.get(statuses.get(key, ""), "done"))
        elif kind == "open_webui:code_interpreter":
            yield ForeignCall("code_interpreter", {"code": item.text("code")})
            yield ForeignResult(as_text(item.get("output")))
        else:
            yield Unknown()


def _from_details(text: str) -> Iterator[Piece]:
    place = 0
    while opening := _DETAILS.search(text, place):
        yield Words(text[place : opening.start()].strip())
        end = text.find("</details>", opening.end())
        end = len(text) if end < 0 else end
        before, summary, after = text[opening.end() : end].partition("</summary>")
        body = (after if summary else before).strip()
        about = Fields({name: html.unescape(each) for name, each in _ATTRIBUTE.findall(opening[2])})
        if opening[1] == "reasoning":
            yield Thought(html.unescape(_QUOTE.sub("", body)), about.number("duration"))
        elif opening[1] == "code_interpreter":
            yield ForeignCall("code_interpreter", {"code": body})
            yield ForeignResult(about.text("output"))
        else:
            # Both are texts that were written out as JSON once more.
            yield ForeignCall(about.text("name"), unpacked(about.text("arguments")))
            if result := about.text("result") or html.unescape(body):
                yield ForeignResult(as_text(unpacked(result)))
        place = end + len("</details>")
    yield from [Words(text[place:].strip())] if place else with_thinking(text)
