"""The pieces of a foreign message, put together as one of ours."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from rushlight.chat.messages import MAX_MESSAGE_CHARACTERS, Message, Role, Round, ToolInvocation
from rushlight.chat.tools.tool import ToolCall
from rushlight.errors import Cancelled, RushlightError
from rushlight.history.imports.checks import is_too_deep
from rushlight.history.imports.fields import as_text, sound_text, unpacked
from rushlight.history.imports.foreign import (
    ForeignCall,
    ForeignFile,
    ForeignResult,
    Piece,
    Thought,
    Unknown,
    Words,
)
from rushlight.media.attachment import Attachment

Attach = Callable[[bytes, str], Attachment]

STAND_IN = "[Not imported: "
"""Begins the text of a message that was nothing but files, none of which could be had."""

_PARAGRAPH = "\n\n"
_MOST_FILE_BYTES = 1_000_000_000


class BodyBuilder:
    """For one chat. It gathers the chat's files, and counts what it has to leave out."""

    def __init__(self, attach: Attach, left_out: Counter[str]) -> None:
        self._attach, self._left_out = attach, left_out
        self.files: dict[str, bytes] = {}
        self._room = _MOST_FILE_BYTES

    def build(self, role: Role, pieces: Iterable[Piece]) -> Message:
        stretches = [_OpenRound()]
        files: list[ForeignFile] = []
        for piece in pieces:
            current = stretches[-1]
            match piece:
                case Words(text) | Thought(text) if text.strip():
                    if current.uses:
                        stretches.append(current := _OpenRound())
                    (current.texts if isinstance(piece, Words) else current.thoughts).append(text)
                case ForeignCall():
                    if current.uses and not current.waiting:
                        stretches.append(current := _OpenRound())
                    current.call(piece)
                case ForeignResult():
                    # A few words may stand between a call and its result.
                    asker = next(
                        (each for each in stretches[-2:] if piece.key in each.waiting), None
                    )
                    (asker or current).answer(piece, self._attached(piece.files))
                case ForeignFile():
                    files.append(piece)
                case Unknown(kind):
                    self._left_out[kind] += 1
        rounds = [each.closed() for each in stretches]
        last = Round() if rounds[-1].uses else rounds.pop()
        attached = self._attached(files)
        content = last.content
        if files and not (content or attached or rounds):
            content = f"{STAND_IN}{', '.join(file.name for file in files)}]"
        if len(content) > MAX_MESSAGE_CHARACTERS:
            self._left_out[f"Ends of messages over {MAX_MESSAGE_CHARACTERS:,} characters"] += 1
        content = content[:MAX_MESSAGE_CHARACTERS]
        return Message(role, content, last.reasoning, (), tuple(rounds), attached)

    def _attached(self, files: Iterable[ForeignFile]) -> tuple[Attachment, ...]:
        return tuple(dict.fromkeys(filter(None, map(self._attachment, files))))

    def _attachment(self, file: ForeignFile) -> Attachment | None:
        if file.load is None:
            self._left_out["Attachments that the export names, but does not hold"] += 1
            return None
        try:
            item = self._attach(file.load(), file.name)
        except Cancelled:
            raise
        except RushlightError:
            self._left_out["Attachments that are damaged, too large or of another kind"] += 1
            return None
        if item.digest not in self.files:
            if len(data := item.read()) > self._room:
                self._left_out[
                    f"Attachments past {_MOST_FILE_BYTES // 10**6:,} MB in one chat"
                ] += 1
                return None
            self.files[item.digest] = data
            self._room -= len(data)
        spoken = item.kind == "audio" and file.transcript
        return replace(item, transcript=file.transcript) if spoken else item


class _OpenRound:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.thoughts: list[str] = []
        self.uses: list[ToolInvocation] = []
        self.waiting: dict[object, int] = {}
        """The places of the calls that have no result yet, by key, the oldest first."""

    def call(self, call: ForeignCall) -> None:
        place = len(self.uses)
        self.waiting[place if call.key in self.waiting else call.key or place] = place
        self.uses.append(ToolInvocation(ToolCall(call.name or "tool", _arguments(call.arguments))))

    def answer(self, result: ForeignResult, files: tuple[Attachment, ...]) -> None:
        if not (self.waiting or result.text or files):
            return
        if not self.waiting:
            self.call(ForeignCall(result.name, {}))
        place = self.waiting.pop(
            result.key if result.key in self.waiting else next(iter(self.waiting))
        )
        self.uses[place] = ToolInvocation(self.uses[place].call, result.outcome, result.text, files)

    def closed(self) -> Round:
        uses = list(self.uses)
        for place in self.waiting.values():  # It will never run, so it is not shown as waiting.
            uses[place] = replace(uses[place], outcome="stopped")
        return Round(_PARAGRAPH.join(self.texts), _PARAGRAPH.join(self.thoughts), tuple(uses))


def _arguments(given: Any) -> dict[str, Any]:
    """Code, or anything else that is not an object, goes under `input`."""
    value = unpacked(given)
    if isinstance(value, dict) and not is_too_deep(value):
        sound: dict[str, Any] = json.loads(sound_text(json.dumps(value, ensure_ascii=False)))
        return sound
    return {"input": as_text(given)} if given else {}
