"""One pass of the model for a client. Its calls are handed back, and never run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import Event
from typing import Any, Literal

from rushlight.chat.generation import Generation, Task
from rushlight.chat.messages import TextDelta, ToolOffer
from rushlight.chat.session import Chat
from rushlight.chat.tools.tool import ToolCall
from rushlight.errors import RushlightError, TooLong
from rushlight.server.logprobs import Noting
from rushlight.server.order import Order
from rushlight.server.refusal import Refusal
from rushlight.server.stop_texts import StopTexts


@dataclass(frozen=True)
class Piece:
    content: str = ""
    reasoning: str = ""
    logprobs: tuple[dict[str, Any], ...] = ()


@dataclass(frozen=True)
class Ending:
    reason: Literal["stop", "length", "tool_calls"]
    calls: tuple[ToolCall, ...]
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


Step = Piece | Ending


class Completion:
    def __init__(self, chat: Chat, order: Order, cancel: Event) -> None:
        self._chat, self._order, self._cancel = chat, order, cancel
        self._stops, self._notes = StopTexts(order.stops), Noting(order.top_logprobs or 0)
        self._request = replace(order.request, sampling=order.request.sampling.seeded())
        if order.top_logprobs is not None:
            self._request = replace(self._request, policy=self._notes)

    def run(self) -> Iterator[Step]:
        """An empty piece once the request is known to be sound, then the text, then the ending."""
        generation = self._prepare(self._request.tools)
        yield Piece()
        yield from self._write(generation, self._request.sampling.max_tokens)
        splitter, spent = generation.parser.splitter, len(generation.writer.tokens)
        wrote = generation.parser.content or splitter.calls or splitter.malformed
        if generation.reason == "stop" and (splitter.declined or splitter.ended) and not wrote:
            # Some families only say that no tool fits, and answer when they are offered none.
            generation, longest = self._prepare(None), self._request.sampling.max_tokens
            yield from self._write(generation, longest and longest - spent)
            spent += len(generation.writer.tokens)
        yield from self._end(generation, spent)

    def _prepare(self, offer: ToolOffer | None) -> Generation:
        """Where a chat would quietly leave something out, a program is told."""
        generation = self._chat.prepare(Task(self._request, (), offer), self._cancel)
        if generation.prompt.dropped_messages:
            raise TooLong(
                "The messages leave no room for the reply in the model's context of "
                f"{self._chat.context_length:,} tokens. Send fewer, or lower max_tokens."
            )
        if unseen := generation.prompt.unseen:
            raise RushlightError(f"This model cannot take {unseen[0].plural}.")
        return generation

    def _write(self, generation: Generation, max_tokens: int | None) -> Iterator[Piece]:
        for event in generation.run(max_tokens):
            if isinstance(event, TextDelta) and event.part == "reasoning":
                yield self._piece(reasoning=event.text)
            elif isinstance(event, TextDelta):
                if text := self._stops.push(event.text):
                    yield self._piece(text)
                if self._stops.found:
                    return
        if generation.reason == "error":
            raise Refusal(500, "model_error", generation.error)
        if generation.reason == "cancelled":
            raise Refusal(503, "cancelled", "The reply was stopped.")

    def _end(self, generation: Generation, spent: int) -> Iterator[Step]:
        splitter, rest = generation.parser.splitter, self._stops.held
        if splitter.malformed and not self._stops.found:
            # OpenAI has no place for a call that does not parse, so it is left as text.
            rest += "\n" * bool(generation.parser.content) + "\n".join(splitter.malformed)
        if rest or self._notes.entries:
            yield self._piece(rest)
        calls = tuple(splitter.calls[: 1 if self._order.one_call else None])
        cut = generation.reason == "length" and not self._stops.found
        yield Ending(
            "length" if cut else "tool_calls" if calls else "stop",
            calls,
            len(generation.prompt.tokens),
            generation.timings.cached_tokens,
            spent,
        )

    def _piece(self, content: str = "", reasoning: str = "") -> Piece:
        logprobs = tuple(self._notes.entries)
        self._notes.entries.clear()
        return Piece(content, reasoning, logprobs)
