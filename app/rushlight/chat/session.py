"""The chat object behind every front: a loaded model that answers one turn at a time."""

import secrets
from collections.abc import Iterator
from threading import Event
from time import perf_counter
from typing import Any

from rushlight.chat.messages import (
    FinishReason,
    Prompted,
    Reading,
    Reply,
    Timings,
    TurnEvent,
    TurnRequest,
)
from rushlight.chat.prompt import PromptBuilder
from rushlight.chat.reasoning import markers_for
from rushlight.chat.reply_writer import ReplyWriter, tokens_so_far
from rushlight.chat.template import ChatTemplate
from rushlight.engine.files import ModelFiles
from rushlight.engine.model import Model
from rushlight.errors import RushlightError


class Chat:
    """Holds no history: each request brings its own, and the cache is reused by token ids.

    For one thread at a time; any thread may set the cancel flag.
    """

    def __init__(self, model: Model) -> None:
        self._model: Model | None = model
        self._template = ChatTemplate(model.config)
        self.context_length = model.contract.context
        self.thinking_default = self._template.thinking_default

    @classmethod
    def load(cls, files: ModelFiles) -> "Chat":
        return cls(Model.load(files))

    def close(self) -> None:
        """Frees the model's memory, even if something still refers to this object."""
        self._model = None

    def respond(self, request: TurnRequest, cancel: Event) -> Iterator[TurnEvent]:
        """Yields Prompted, Reading and TextDelta events, and last one Reply.

        A request that cannot start raises before the first event. `cancel` is only read: whoever
        hands a turn over clears it, once, so that a stop that comes first still counts.
        """
        if self._model is None:
            raise RushlightError("The model has been unloaded.")
        yield from _Turn(self._model, self._template, request, cancel).run()


class _Turn:
    def __init__(
        self, model: Model, template: ChatTemplate, request: TurnRequest, cancel: Event
    ) -> None:
        self._began = perf_counter()
        self._model, self._cancel, self._options = model, cancel, request.sampling
        tokenizer, context = model.tokenizer, model.contract.context
        messages, unfinished = request.messages, None
        if request.continue_reply:
            if not messages or messages[-1].role != "assistant":
                raise RushlightError("There is no reply to continue.")
            messages, unfinished = messages[:-1], messages[-1]

        builder = PromptBuilder(template, tokenizer, context)
        markers = markers_for(template.source)
        room = min(context // 8, self._options.max_tokens or context)
        self._prompt = builder.build(messages, request.thinking, room)
        written = (
            tokens_so_far(unfinished, tokenizer, markers, self._prompt.text) if unfinished else ()
        )
        if written:
            self._prompt = builder.build(messages, request.thinking, room + len(written))
        self._input = [*self._prompt.tokens, *written]
        if len(self._input) >= context:
            raise RushlightError(
                f"The reply cannot go on: with its question it takes {len(self._input)} tokens, "
                f"and the model's context holds {context}."
            )
        self._writer = ReplyWriter(tokenizer, markers, self._prompt.text)
        self._writer.push(written)
        self._seed = secrets.randbits(32) if self._options.seed is None else self._options.seed
        self._sampler = model.make_sampler(self._options, self._seed, self._input)
        self._reason: FinishReason = "cancelled"
        self._timings: dict[str, Any] = {}

    def run(self) -> Iterator[TurnEvent]:
        prompt, runner, error = self._prompt, self._model.runner, ""
        yield Prompted(len(self._input), prompt.dropped_messages, self._seed)
        start = len(runner.tokens)
        try:
            if not self._cancel.is_set():
                start = runner.reuse(self._input)
                yield from self._read(start)
            if not self._cancel.is_set():
                yield from self._write()
        except RushlightError as failure:
            self._reason, error = "error", str(failure)
        yield from self._writer.finish(cut_short=self._reason != "stop")
        reply = Reply(
            content=self._writer.parts.text("content"),
            reasoning=self._writer.parts.text("reasoning"),
            finish_reason=self._reason,
            prompt_tokens=tuple(prompt.tokens),
            tokens=tuple(self._writer.tokens),
            timings=Timings(**self._timings),
            seed=self._seed,
            dropped_messages=prompt.dropped_messages,
            error=error,
        )
        if reply.withdrawn:
            runner.rewind(start)
        yield reply

    def _read(self, cached: int) -> Iterator[TurnEvent]:
        unread = self._input[cached:]
        self._timings["cached_tokens"] = cached
        yield Reading(0, len(unread))
        began = perf_counter()
        for done in self._model.runner.prefill(unread, self._cancel):
            self._timings.update(prefill_tokens=done, prefill_s=perf_counter() - began)
            yield Reading(done, len(unread))

    def _write(self) -> Iterator[TurnEvent]:
        model, timings = self._model, self._timings
        began = perf_counter()
        steps = model.runner.generate(
            self._sampler, model.end_ids, self._cancel, self._options.max_tokens
        )
        for step in steps:
            now = perf_counter()
            fed = len(model.runner.tokens) - len(self._input)
            timings.update(decode_tokens=fed, decode_s=now - began)
            if isinstance(step, str):
                self._reason = step
                return
            timings.setdefault("first_token_s", now - self._began)
            if self._writer.parts.in_reasoning:
                timings["reasoning_s"] = now - began
            yield from self._writer.push([step])
