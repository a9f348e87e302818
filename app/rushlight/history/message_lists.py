"""A chat from a list of messages in OpenAI's style.

There, a reply that uses tools is several messages. Here it is one, with rounds.
"""

import base64
import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Literal

import msgspec

from rushlight.chat.messages import Round, ToolUse
from rushlight.chat.tools.tool import ToolCall
from rushlight.errors import RushlightError
from rushlight.history.exporting import ExportedChat, ExportedMessage
from rushlight.history.files import FileRecord
from rushlight.history.records import ChatSettings
from rushlight.media.attach import attach_bytes
from rushlight.media.attachment import Attachment


class _Image(msgspec.Struct):
    url: str


class _Audio(msgspec.Struct):
    data: str


class _Part(msgspec.Struct):
    type: str
    text: str | None = None
    image_url: _Image | None = None
    input_audio: _Audio | None = None

    @property
    def encoded_file(self) -> str:
        """Its Base64. An address is never fetched."""
        if self.image_url and self.image_url.url.startswith("data:"):
            return self.image_url.url.partition(";base64,")[2]
        return self.input_audio.data if self.input_audio else ""


class _Function(msgspec.Struct):
    name: str
    arguments: str | dict[str, Any] = {}


class _Call(msgspec.Struct):
    function: _Function
    id: str | None = None


class _Listed(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None
    tool_call_id: str | None = None

    @property
    def calls(self) -> list[_Call]:
        return self.tool_calls or ([_Call(self.function_call)] if self.function_call else [])

    @property
    def is_result(self) -> bool:
        return self.role in ("tool", "function")


def from_message_list(document: list[Any]) -> ExportedChat:
    listed = msgspec.convert(document, list[_Listed])
    system_prompts: list[str] = []
    messages: list[ExportedMessage] = []
    files: dict[str, bytes] = {}
    awaits_answer, index = False, 0
    while index < len(listed):
        item, number = listed[index], index + 1
        if item.role == "tool" or item.role == "function":
            raise RushlightError(f"message {number} is the result of no call")
        role = "system" if item.role == "developer" else item.role
        text, reasoning = _text(item, number), item.reasoning_content or item.reasoning or ""
        index += 1
        if role == "system" and not messages:
            system_prompts.append(text)
            continue
        if not (awaits_answer and role == "assistant"):
            messages.append(
                ExportedMessage(number, messages[-1].id if messages else None, role, "")
            )
        awaits_answer = role == "assistant" and bool(item.calls)
        if awaits_answer:
            following = listed[index : index + len(item.calls)]
            results = [*takewhile(lambda each: each.is_result, following)]
            messages[-1].rounds += (Round(text, reasoning, _uses(item.calls, results, number)),)
            index += len(results)
        else:
            attached = _attachments(item, number)
            files |= {each.digest: each.read() for each in attached}
            messages[-1].content, messages[-1].reasoning = text, reasoning
            messages[-1].attachments = tuple(map(FileRecord.of, attached))
    settings = ChatSettings("\n\n".join(system_prompts))
    return ExportedChat(settings=settings, messages=messages, files=files)


def _uses(calls: Sequence[_Call], results: Sequence[_Listed], number: int) -> tuple[ToolUse, ...]:
    """A result belongs to the call with its id or, without one, to the first that has none."""
    texts: dict[int, str] = {}
    for place, result in enumerate(results, number + 1):
        unanswered = (
            index
            for index, call in enumerate(calls)
            if index not in texts and (not call.id or result.tool_call_id in (None, call.id))
        )
        if (index := next(unanswered, None)) is None:
            raise RushlightError(f"message {place} is the result of no call")
        texts[index] = _text(result, place)
    return tuple(
        ToolUse(_call(call.function, number), "done", texts[index])
        if index in texts
        else ToolUse(_call(call.function, number))
        for index, call in enumerate(calls)
    )


def _call(function: _Function, number: int) -> ToolCall:
    arguments: object = function.arguments
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments or "{}")
        except ValueError:
            arguments = None
    if not isinstance(arguments, dict):
        raise RushlightError(f"a call in message {number} has arguments that are no JSON object")
    return ToolCall(function.name, arguments)


def _text(item: _Listed, number: int) -> str:
    if item.content is None and not (item.calls or item.role == "assistant"):
        raise RushlightError(f"message {number} has no content")
    if not isinstance(item.content, list):
        return item.content or ""
    for part in item.content:
        if part.text is None and not (item.role == "user" and part.encoded_file):
            raise RushlightError(
                f"message {number} holds {part.type!r}, which is neither text nor a user's file "
                "that is written out in place"
            )
    return "\n\n".join(part.text for part in item.content if part.text is not None)


def _attachments(item: _Listed, number: int) -> list[Attachment]:
    parts = item.content if isinstance(item.content, list) else []
    encoded = [part.encoded_file for part in parts if part.encoded_file]
    return [
        attach_bytes(base64.b64decode(text), f"File {place} of message {number}")
        for place, text in enumerate(encoded, 1)
    ]
