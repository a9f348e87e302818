"""Stops a turn whose reasoning or answer has begun to repeat itself."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from threading import Event

from rushlight.chat.messages import Message, RoundUpdate, TextDelta, TurnEvent, TurnRequest
from rushlight.chat.repeats import RepeatWatch

# "Once more" goes back to the question before it.
_QUESTIONS_READ = 2


@dataclass(frozen=True)
class RepeatNoticed:
    """The turn's cancel flag has been set for this reason."""


def stop_repeats(
    events: Iterable[TurnEvent], request: TurnRequest, cancel: Event
) -> Iterator[TurnEvent | RepeatNoticed]:
    """A phone would go on, so Match phone does. An answer in a format is left to the format."""
    if request.policy.matches_phone:
        yield from events
        return
    questions = [each.content for each in request.messages if each.role == "user"]
    rules = [each.content for each in request.messages[:1] if each.role == "system"]
    asked = [*rules, *questions[-_QUESTIONS_READ:]]

    def watches(written: Message) -> dict[str, RepeatWatch]:
        watched = {"reasoning": RepeatWatch(asked, written.reasoning)}
        if not request.output_format:
            watched["content"] = RepeatWatch(asked, written.content)
        return watched

    blank = Message("assistant", "")
    watching = watches(request.messages[-1] if request.continue_reply else blank)
    for event in events:
        yield event
        if isinstance(event, RoundUpdate):
            watching = watches(blank)
        elif isinstance(event, TextDelta) and not cancel.is_set():
            watch = watching.get(event.part)
            if watch and watch.push(event.text):
                cancel.set()
                yield RepeatNoticed()
