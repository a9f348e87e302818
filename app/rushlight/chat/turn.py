"""One reply: passes of the model, with the calls of each run before the next."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import astuple, replace
from threading import Event

from rushlight.chat.generation import Generation, Task
from rushlight.chat.messages import (
    FinishReason,
    Message,
    PermissionRequest,
    Reply,
    Round,
    RoundUpdate,
    Timings,
    ToolUse,
    TurnEvent,
    TurnRequest,
)
from rushlight.chat.tools.running import ToolRunner, refused, wait_for
from rushlight.chat.wire import Dialect
from rushlight.engine.model import Model
from rushlight.errors import RushlightError

_WHY_NOT_RUN = {
    "length": "Not run: the reply was cut short.",
    "max_tool_turns": "Not run: no more calls were allowed.",
}


class Turn:
    def __init__(self, model: Model, dialect: Dialect, request: TurnRequest, cancel: Event) -> None:
        self._model, self._dialect, self._cancel = model, dialect, cancel
        self._request, unfinished = _settled(request)
        self._offer = self._request.tools
        # One result takes up to about a quarter of the context.
        longest_result = model.contract.context
        self._tools = ToolRunner(self._offer.tools if self._offer else (), longest_result)
        self._rounds = list(unfinished.rounds) if unfinished else []
        self._earlier_rounds = len(self._rounds)
        self._tokens_left = request.sampling.max_tokens
        self._timings = Timings()
        self._pass = self._begin(unfinished)

    def run(self) -> Iterator[TurnEvent]:
        while True:
            written_before = len(self._pass.writer.tokens)
            yield from self._pass.run(self._tokens_left)
            self._count(len(self._pass.writer.tokens) - written_before)
            reason, parser = self._pass.reason, self._pass.parser
            called = parser.splitter.calls or parser.splitter.malformed
            gave_up = parser.splitter.declined or parser.splitter.ended
            if reason == "stop" and (self._out_of_rounds or (called and not self._offer)):
                reason = "max_tool_turns"
            if called:
                yield from self._play_round(reason)
            elif gave_up and self._offer and not parser.content:
                self._offer = None
            else:
                yield self._answer(reason)
                return
            if reason == "stop" and self._cancel.is_set():
                reason = "cancelled"
            elif reason == "stop" and self._tokens_left == 0:
                reason = "length"
            if reason != "stop":
                yield self._reply(reason, self._pass.error)
                return
            try:
                self._pass = self._begin()
            except RushlightError as error:
                yield self._reply("error", str(error))
                return

    @property
    def _out_of_rounds(self) -> bool:
        offer = self._request.tools
        return offer is not None and len(self._rounds) - self._earlier_rounds >= offer.max_rounds

    def _begin(self, unfinished: Message | None = None) -> Generation:
        offer = None if self._out_of_rounds else self._offer
        task = Task(self._request, tuple(self._rounds), offer, unfinished)
        return Generation(self._model, self._dialect, task, self._cancel)

    def _count(self, tokens: int) -> None:
        if self._tokens_left is not None:
            self._tokens_left -= tokens
        first, latest = self._timings, self._pass.timings
        total = Timings(*(a + b for a, b in zip(astuple(first), astuple(latest), strict=True)))
        self._timings = replace(total, first_token_s=first.first_token_s or latest.first_token_s)

    def _play_round(self, reason: FinishReason) -> Iterator[TurnEvent]:
        parser, index = self._pass.parser, len(self._rounds)
        uses = [ToolUse(call) for call in parser.splitter.calls]
        written = Round(
            content=parser.content,
            reasoning=parser.reasoning,
            malformed=tuple(parser.splitter.malformed),
            tokens=tuple(self._pass.writer.tokens),
        )
        earlier = [use for past in self._rounds[self._earlier_rounds :] for use in past.uses]
        yield RoundUpdate(index, replace(written, uses=tuple(uses)))
        for number, use in enumerate(uses):
            outcome: ToolUse | None
            if reason != "stop" or self._cancel.is_set():
                why = _WHY_NOT_RUN.get(reason, "Not run: the reply was stopped.")
                outcome = refused(use.call, "stopped", why)
            else:
                outcome = self._tools.objection(use.call, earlier)
            if not outcome and self._tools.asks(use.call):
                answer: Future[bool] = Future()
                yield PermissionRequest(index, number, use.call, answer)
                if not wait_for(answer, self._cancel):
                    outcome = refused(use.call, "stopped", "Not run: the reply was stopped.")
                elif not answer.result():
                    outcome = refused(use.call, "denied", "The user did not allow this call.")
            uses[number] = outcome or self._tools.run(use.call, self._cancel)
            yield RoundUpdate(index, replace(written, uses=tuple(uses)))
        self._rounds.append(replace(written, uses=tuple(uses)))
        if uses and all(use.outcome == "repeated" for use in uses):
            self._offer = None

    def _answer(self, reason: FinishReason) -> Reply:
        parser, error = self._pass.parser, self._pass.error
        if reason in ("stop", "max_tool_turns") and not parser.content:
            if self._rounds:
                reason, error = "error", "The model wrote no answer after its tool calls."
            elif parser.splitter.ended:
                reason, error = "error", "The model made up a tool's result instead of answering."
            elif parser.splitter.declined:
                reason, error = "error", "The model found no tool that fits, and wrote no answer."
        reply = replace(
            self._reply(reason, error),
            content=parser.content,
            reasoning=parser.reasoning,
            tokens=tuple(self._pass.writer.tokens),
            choice_probabilities=self._pass.choice_probabilities,
        )
        if reply.withdrawn:
            self._pass.withdraw()
        return reply

    def _reply(self, reason: FinishReason, error: str) -> Reply:
        """A reply that ends with its rounds."""
        return Reply(
            content="",
            reasoning="",
            finish_reason=reason,
            prompt_tokens=tuple(self._pass.prompt.tokens),
            tokens=(),
            timings=self._timings,
            seed=self._request.sampling.seed or 0,
            dropped_messages=self._pass.prompt.dropped_messages,
            error=error,
            unseen=self._pass.prompt.unseen,
            rounds=tuple(self._rounds),
        )


def _settled(request: TurnRequest) -> tuple[TurnRequest, Message | None]:
    """The request with a seed and up to its question, and the reply that it continues."""
    messages, unfinished = request.messages, None
    if request.continue_reply:
        if not messages or messages[-1].role != "assistant":
            raise RushlightError("There is no reply to continue.")
        messages, unfinished = messages[:-1], messages[-1]
    offer = request.tools if request.tools and request.tools.tools else None
    sampling = request.sampling.seeded()
    return replace(request, messages=messages, sampling=sampling, tools=offer), unfinished
