"""Has the model summarize a chat, in several readings if the chat is longer than its context."""

import re
from bisect import bisect_left
from collections.abc import Generator, Hashable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from threading import Event

from rushlight.chat.grounding import ground
from rushlight.chat.messages import Message, TextDelta, TurnEvent, TurnReply, TurnRequest
from rushlight.chat.repeats import without_repeats
from rushlight.chat.summaries import as_turn
from rushlight.errors import Cancelled, RushlightError, TooLong
from rushlight.history.records import ChatSettings
from rushlight.models.library import InstalledModel
from rushlight.service.service import Service

_ASK = (
    "Summarize our whole conversation, from its start, in at most {words} words. The summary will "
    "replace it, so keep every name, number, decision and request of mine, and say where we "
    "stopped. Use the conversation's language, and write only the summary."
)
_PIECE = "This is part of our conversation:\n\n{text}"
_MOST_TOKENS, _SHORTEST_PIECE = 700, 64
_TEMPERATURE = 0.3
_UNFINISHED_SENTENCE = re.compile(r"(?<=[.!?。\n])[^.!?。\n]*\Z")

_Part = tuple[Message, ...] | str
"""A question with its reply, or a piece of the text of one that is too long to read at once."""


@dataclass(frozen=True)
class SummaryProgress:
    """Comes before each reading but the last, which is the one that streams."""

    share_read: float


def summary_settings(chat: ChatSettings) -> ChatSettings:
    """Only what keeps the start of the chat's prompt as it is, and so its cache."""
    return ChatSettings(chat.system_prompt, {"temperature": _TEMPERATURE}, chat.thinking)


def summarize(
    service: Service, model: InstalledModel, request: TurnRequest, cancel: Event, cache: Hashable
) -> Generator[TurnEvent | SummaryProgress, None, None]:
    """`request` ends with a reply. In the chat's own `cache`, what that holds is not read again."""
    with service.use(model, cancel, cache=cache) as chat:
        context = chat.context_length
    yield from _Summarizer(service, model, request, cancel, cache, context).run()


class _Summarizer:
    def __init__(
        self,
        service: Service,
        model: InstalledModel,
        request: TurnRequest,
        cancel: Event,
        cache: Hashable,
        context: int,
    ) -> None:
        self._service, self._model, self._cancel, self._cache = service, model, cancel, cache
        self._context, self._most = context, min(context // 8, _MOST_TOKENS)
        sampling = replace(request.sampling, max_tokens=self._most)
        # The Think switch stays as it is, since some templates write it at the top of the prompt.
        answer_now = Event()
        answer_now.set()
        self._blank = TurnRequest((), sampling, request.thinking, answer_now=answer_now)
        messages = ground(request.messages)
        self._system = messages[:1] if messages[0].role == "system" else ()
        self._parts: list[_Part] = [*_turns(messages[len(self._system) :])]
        self._so_far: tuple[Message, ...] = ()

    def run(self) -> Iterator[TurnEvent | SummaryProgress]:
        if not self._fits(len(self._parts)) and not self._fits(0, spare=self._context // 2):
            self._system = ()
        read = 0
        while (count := self._longest_reading()) < len(self._parts):
            yield SummaryProgress(read / (read + sum(map(_size, self._parts))))
            *_, reply = self._write(count)
            assert isinstance(reply, TurnReply)
            self._so_far = as_turn(reply.content)
            read += sum(map(_size, self._parts[:count]))
            del self._parts[:count]
        yield from self._write(count)

    def _longest_reading(self) -> int:
        """How many parts fit. The first is cut in two until it does."""
        if self._fits(len(self._parts)):
            return len(self._parts)
        while not self._fits(1):
            text = _text_of(self._parts[0])
            if len(text) < _SHORTEST_PIECE:
                raise RushlightError(
                    f"Its context of {self._context:,} tokens has no room to write a summary."
                )
            middle = text.rfind(" ", len(text) // 4, len(text) // 2) + 1 or len(text) // 2
            self._parts[:1] = text[:middle], text[middle:]
        counts = range(2, len(self._parts) + 1)
        return 1 + bisect_left(counts, True, key=lambda count: not self._fits(count))

    def _fits(self, count: int, spare: int = 0) -> bool:
        with self._service.use(self._model, self._cancel, cache=self._cache) as chat:
            try:
                prompt = chat.prompt_for(self._request(count))
            except TooLong:
                return False
        needed = len(prompt.tokens) + max(self._most, spare)
        return not prompt.dropped_messages and needed <= self._context

    def _request(self, count: int) -> TurnRequest:
        read = (message for part in self._parts[:count] for message in _messages_of(part))
        ask = Message("user", _ASK.format(words=self._most // 2))
        return replace(self._blank, messages=(*self._system, *self._so_far, *read, ask))

    def _write(self, count: int) -> Iterator[TurnEvent]:
        request = self._request(count)
        events = self._service.respond(self._model, request, self._cancel, cache=self._cache)
        with closing(events):
            for event in events:
                if isinstance(event, TurnReply):
                    yield _finished(event)
                elif not (isinstance(event, TextDelta) and event.part == "reasoning"):
                    yield event


def _finished(reply: TurnReply) -> TurnReply:
    if reply.finish_reason == "cancelled":
        raise Cancelled
    if reply.finish_reason == "error":
        raise RushlightError(reply.error)
    text = without_repeats(reply.content)
    if reply.finish_reason == "length" and text == reply.content:
        text = _UNFINISHED_SENTENCE.sub("", text).rstrip()
    if not text:
        raise RushlightError("It wrote nothing.")
    return replace(reply, content=text, reasoning="", finish_reason="stop")


def _turns(messages: Sequence[Message]) -> Iterator[tuple[Message, ...]]:
    starts = [at for at, each in enumerate(messages) if at == 0 or each.role == "user"]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        yield tuple(messages[start:end])


def _messages_of(part: _Part) -> tuple[Message, ...]:
    if isinstance(part, str):
        return Message("user", _PIECE.format(text=part)), Message("assistant", "Noted.")
    return part


def _text_of(part: _Part) -> str:
    if isinstance(part, str):
        return part
    texts = []
    for message in part:
        texts.append(f"{message.role.capitalize()}:")
        texts += (item.quoted() for item in message.attachments if item.is_text)
        for each in message.rounds:
            texts += (each.content, *(f"{use.call.name}: {use.result}" for use in each.uses))
        texts.append(message.content)
    return "\n".join(filter(None, texts))


def _size(part: _Part) -> int:
    return 1 + (len(part) if isinstance(part, str) else sum(len(each.content) for each in part))
