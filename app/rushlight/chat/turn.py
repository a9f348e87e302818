"""One reply: passes of the model, with the calls of each run before the next."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import replace
from threading import Event
from typing import Protocol

from rushlight.chat.messages import (
    COMPLETE,
    FinishReason,
    Message,
    PermissionRequest,
    Round,
    RoundUpdate,
    Timings,
    ToolInvocation,
    ToolOffer,
    TurnEvent,
    TurnReply,
    TurnRequest,
)
from rushlight.chat.model_pass import ModelPass, PassResult
from rushlight.chat.pass_prompt import PassRequest
from rushlight.chat.tool_runner import ToolRunner, refused, wait_for
from rushlight.chat.tools.tool import ToolCall
from rushlight.errors import Cancelled, RushlightError, TooLong

_WHY_NOT_RUN = {
    "length": "Not run: the reply was cut short.",
    "max_tool_turns": "Not run: no more calls were allowed.",
}


class LeasedChat(Protocol):
    """What a turn needs of a `Chat`."""

    context_length: int

    def prepare(self, asked: PassRequest, cancel: Event) -> ModelPass: ...


Lease = Callable[[], AbstractContextManager[LeasedChat]]


def run_turn(request: TurnRequest, cancel: Event, lease: Lease) -> Generator[TurnEvent, None, None]:
    """Yields the turn's events, and last a TurnReply. `cancel` is only read, never cleared.

    `lease` is entered once for each pass. Tools run, permission is asked and the reply is yielded
    outside it, with no reference to the model. A lease may raise `Cancelled`, which ends the turn
    as any stop does. Any other error is raised before the first event, and is the reply's after it.
    """
    yield from _TurnLoop(request, cancel, lease).run()


class _TurnLoop:
    def __init__(self, request: TurnRequest, cancel: Event, lease: Lease) -> None:
        self._cancel, self._lease = cancel, lease
        self._request, self._unfinished = _settled(request)
        self._offer = self._request.tools
        self._hands_back = bool(self._offer and self._offer.hand_back)
        offer = self._offer or ToolOffer(())
        self._tools = ToolRunner(offer.tools, strict=offer.strict)
        self._longest_result = 0
        self._rounds = list(self._unfinished.rounds) if self._unfinished else []
        self._earlier_rounds = len(self._rounds)
        self._passes: list[PassResult] = []

    def run(self) -> Iterator[TurnEvent]:
        while True:
            try:
                result = yield from self._run_pass()
            except Cancelled:
                yield self._reply("cancelled") if self._passes else self._unchanged_reply()
                return
            except RushlightError as error:
                if not self._passes:
                    raise
                failed = self._reply("error", str(error))
                yield replace(failed, overflowed=isinstance(error, TooLong))
                return
            reason = result.reason
            runs_calls = result.called and not self._hands_back
            if reason == "stop" and (self._out_of_rounds or (runs_calls and not self._offer)):
                reason = "max_tool_turns"
            gave_up = (result.declined or result.made_up_result) and not result.called
            if runs_calls:
                yield from self._run_calls(result, reason)
            elif gave_up and self._offer and not result.content:
                # Some families only say that no tool fits, and answer when they are offered none.
                self._offer = None
            else:
                yield self._answer(result, reason)
                return
            if reason == "stop" and self._cancel.is_set():
                reason = "cancelled"
            elif reason == "stop" and self._tokens_left == 0:
                reason = "length"
            if reason != "stop":
                yield self._reply(reason, result.error)
                return

    @property
    def _out_of_rounds(self) -> bool:
        offer = self._request.tools
        return offer is not None and len(self._rounds) - self._earlier_rounds >= offer.max_rounds

    @property
    def _tokens_left(self) -> int | None:
        if (limit := self._request.sampling.max_tokens) is None:
            return None
        return limit - sum(past.record.written_tokens for past in self._passes)

    def _run_pass(self) -> Generator[TurnEvent, None, PassResult]:
        """The only place that refers to the model."""
        offer = None if self._out_of_rounds else self._offer
        unfinished = None if self._passes else self._unfinished
        asked = PassRequest(self._request, tuple(self._rounds), offer, unfinished)
        with self._lease() as chat:
            # In characters, so one result takes up to about a quarter of the context.
            self._longest_result = chat.context_length
            model_pass = chat.prepare(asked, self._cancel)
            result = yield from model_pass.run(self._tokens_left)
            self._passes.append(result)
            written = result.content or result.reasoning or result.called or self._rounds
            if result.reason == "cancelled" and not written:
                model_pass.withdraw()
        return result

    def _run_calls(self, result: PassResult, reason: FinishReason) -> Iterator[TurnEvent]:
        index, uses = len(self._rounds), [ToolInvocation(call) for call in result.calls]
        written = Round(result.content, result.reasoning, (), result.malformed, result.tokens)
        earlier = [use for past in self._rounds[self._earlier_rounds :] for use in past.uses]
        yield RoundUpdate(index, replace(written, uses=tuple(uses)))
        for number, call in enumerate(result.calls):
            outcome: ToolInvocation | None
            if reason != "stop" or self._cancel.is_set():
                why = _WHY_NOT_RUN.get(reason, "Not run: the reply was stopped.")
                outcome = refused(call, "stopped", why)
            else:
                outcome = self._tools.objection(call, earlier, self._longest_result)
            if not outcome and self._tools.asks(call):
                answer: Future[bool] = Future()
                yield PermissionRequest(index, number, call, answer, self._tools.key(call))
                if not wait_for(answer, self._cancel) or self._cancel.is_set():
                    outcome = refused(call, "stopped", "Not run: the reply was stopped.")
                elif not answer.result():
                    outcome = refused(call, "denied", "The user did not allow this call.")
            uses[number] = outcome or (
                yield from self._tools.run(call, self._cancel, self._longest_result)
            )
            yield RoundUpdate(index, replace(written, uses=tuple(uses)))
        self._rounds.append(replace(written, uses=tuple(uses)))
        if uses and all(use.outcome == "repeated" for use in uses):
            self._offer = None

    def _answer(self, result: PassResult, reason: FinishReason) -> TurnReply:
        error = result.error
        if reason in COMPLETE and (problem := self._broken_promise(result.calls)):
            reason, error = "error", problem
        elif reason in COMPLETE and not result.content and not self._hands_back:
            if self._rounds:
                reason, error = "error", "The model wrote no answer after its tool calls."
            elif result.made_up_result:
                reason, error = "error", "The model made up a tool's result instead of answering."
            elif result.declined:
                reason, error = "error", "The model found no tool that fits, and wrote no answer."
        return replace(
            self._reply(reason, error),
            content=result.content,
            reasoning=result.reasoning,
            tokens=result.tokens,
            choice_probabilities=result.choice_probabilities,
            calls=result.calls,
            malformed=result.malformed,
        )

    def _broken_promise(self, calls: Sequence[ToolCall]) -> str:
        """Nobody else checks a strict call that is handed back, and a grammar may hold less."""
        if not (calls and self._offer and self._offer.strict):
            return ""
        from rushlight.chat.tools.arguments import argument_problem  # Slow to import.

        strict = {tool.name: tool for tool in self._offer.tools if not tool.lenient}
        for call in (call for call in calls if call.name in strict):
            if problem := argument_problem(strict[call.name], call.arguments, formats=True):
                return f"The call of {call.name} does not fit its schema: {problem}."
        return ""

    def _reply(self, reason: FinishReason, error: str = "") -> TurnReply:
        """A reply that ends with its rounds."""
        prompt, timings = self._passes[-1].prompt, [past.timings for past in self._passes]
        return TurnReply(
            content="",
            reasoning="",
            finish_reason=reason,
            prompt_tokens=tuple(prompt.tokens),
            tokens=(),
            timings=Timings.total(timings),
            seed=self._request.sampling.seed or 0,
            dropped_messages=prompt.dropped_messages,
            error=error,
            unseen=prompt.unseen,
            rounds=tuple(self._rounds),
            passes=tuple(past.record for past in self._passes),
            stop_text=self._passes[-1].stop_text,
            reasoning_tokens=sum(past.reasoning_tokens for past in self._passes),
        )

    def _unchanged_reply(self) -> TurnReply:
        """After a stop that came before the model was free. A continued reply keeps its text."""
        before = self._unfinished or Message("assistant", "")
        return TurnReply(
            content=before.content,
            reasoning=before.reasoning,
            finish_reason="cancelled",
            prompt_tokens=(),
            tokens=before.tokens,
            timings=Timings(),
            seed=self._request.sampling.seed or 0,
            rounds=before.rounds,
        )


def _settled(request: TurnRequest) -> tuple[TurnRequest, Message | None]:
    """The request with a seed and up to its question, and the reply that it continues."""
    messages, unfinished = request.messages, None
    if request.continue_reply:
        if not messages or messages[-1].role != "assistant":
            raise RushlightError("There is no reply to continue.")
        messages, unfinished = messages[:-1], messages[-1]
    offer = request.tools if request.tools and request.tools.tools else None
    if request.sampling.seed is None:
        request = replace(request, sampling=request.sampling.seeded(), seed_was_drawn=True)
    return replace(request, messages=messages, tools=offer), unfinished
