"""The texts of a message, each with a name that outlasts the widget that shows it."""

import json
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rushlight.chat.messages import ToolInvocation
from rushlight.history.records import StoredMessage
from rushlight.ui.controls.widgets import unmasked
from rushlight.ui.transcript.folding import one_line

Field = Literal["Arguments", "Result", "Written"]


class Place(NamedTuple):
    kind: Literal["reasoning", "content", "name", Field]
    round: int | None = None
    call: int | None = None
    """Counted through the round's calls, and then those that did not parse."""


class PlacedText(NamedTuple):
    place: Place
    text: str
    is_markdown: bool = False


def is_markdown(message: StoredMessage) -> bool:
    """A question is shown as it was typed, and an answer held to a format is data."""
    held = message.generation and message.generation.settings.format.kind
    return message.role != "user" and not held


def fields_of(call: ToolInvocation | str) -> dict[Field, str]:
    """What a card says of a call, or of the text of one that did not parse."""
    if isinstance(call, str):
        return {"Written": call}
    arguments = unmasked(json.dumps(call.call.arguments, ensure_ascii=False))
    if call.outcome == "pending":
        return {"Arguments": arguments}
    return {"Arguments": arguments, "Result": call.result}


def texts_of(message: StoredMessage) -> Iterator[PlacedText]:
    """In reading order, folded or not."""
    for index, written in enumerate(message.rounds):
        yield PlacedText(Place("reasoning", index), written.reasoning, True)
        yield PlacedText(Place("content", index), written.content, True)
        calls: tuple[ToolInvocation | str, ...] = (*written.uses, *written.malformed)
        for number, call in enumerate(calls):
            if isinstance(call, ToolInvocation):
                yield PlacedText(Place("name", index, number), one_line(call.call.name))
            for name, text in fields_of(call).items():
                yield PlacedText(Place(name, index, number), text)
    yield PlacedText(Place("reasoning"), message.reasoning, True)
    yield PlacedText(Place("content"), message.content, is_markdown(message))
