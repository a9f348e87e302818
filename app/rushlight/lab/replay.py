"""A finished reply, fed to the model again to see the logits that each token came from.

Logits do not depend on what ran before, so a replay gives the same bits, and a turn stores none.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Event

import numpy as np

from rushlight.chat.grounding import ground
from rushlight.chat.messages import COMPLETE, Message, PassRecord, TurnReply, TurnRequest
from rushlight.chat.model_pass import ModelPass
from rushlight.chat.pass_prompt import PassRequest
from rushlight.chat.prompt import Prompt
from rushlight.chat.reply_writer import tokens_so_far
from rushlight.chat.session import Chat
from rushlight.engine.runtime.program import Logits
from rushlight.errors import Cancelled, RushlightError
from rushlight.history.records import Generation

OnProgress = Callable[[str, int, int], None]
"""Takes what is being done, how much of it is done, and how much there is."""

_SCORED_AT_ONCE = 48


def no_progress(stage: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Exchange:
    """A reply, with all that led to it."""

    request: TurnRequest
    """With the settings and the seed that were in force. Its last message is the reply."""
    ended: bool = False
    """The reply ended by itself, with an end token."""
    prompt_length: int = 0
    """How many tokens its last prompt had, or 0 if that is not known."""
    cached_tokens: int | None = None
    passes: tuple[PassRecord, ...] = ()
    """Empty for a reply from another runtime, or from a version that kept no such record."""

    def __post_init__(self) -> None:
        if not self.request.messages or self.reply.role != "assistant":
            raise RushlightError("There is no reply to look at.")

    @classmethod
    def of(cls, request: TurnRequest, reply: TurnReply) -> "Exchange":
        asked = request.messages[:-1] if request.continue_reply else request.messages
        sampling = replace(request.sampling, seed=reply.seed)
        request = replace(request, messages=ground((*asked, reply.as_message())), sampling=sampling)
        ended, cached = _ended_by_itself(reply), reply.timings.cached_tokens
        return cls(request, ended, len(reply.prompt_tokens), cached, reply.passes)

    @classmethod
    def of_stored(cls, request: TurnRequest, made: Generation) -> "Exchange":
        """`request` ends with the reply, as the history has it."""
        ended = _ended_by_itself(made)
        request = replace(request, messages=ground(request.messages))
        # A reply that was interrupted, or a branch, has only the counts that it started with.
        if not made.timings.first_token_s:
            return cls(request, ended, passes=made.passes)
        return cls(request, ended, made.prompt_tokens, made.timings.cached_tokens, made.passes)

    @property
    def reply(self) -> Message:
        return self.request.messages[-1]


def _ended_by_itself(reply: TurnReply | Generation) -> bool:
    return reply.finish_reason in COMPLETE and not (reply.passes and reply.passes[-1].stop_text)


class Replay:
    """One pass of a reply: its answer, or with `round_index` one of its rounds of calls."""

    def __init__(
        self,
        chat: Chat,
        exchange: Exchange,
        cancel: Event,
        on_progress: OnProgress = no_progress,
        round_index: int | None = None,
    ) -> None:
        self.model, self.runner = chat.model, chat.runner
        self._cancel, self._on_progress = cancel, on_progress
        self.model_pass = _same_pass(chat, exchange, round_index, cancel)
        self._exchange, self._round_index = exchange, round_index
        self._read: list[int] | None = None

    @property
    def prompt(self) -> Prompt:
        return self.model_pass.prompt

    @property
    def written(self) -> Sequence[int]:
        """The pass's own tokens. A reply that has none, such as an edited one, is tokenized."""
        reply, tokenizer = self._exchange.reply, self.model.tokenizer
        tokens = (reply if self._round_index is None else reply.rounds[self._round_index]).tokens
        if tokens or self._round_index is not None:
            return tokens
        format, opened = self.model_pass.format, self.model_pass.opens_in_reasoning
        return tokens_so_far(reply, tokenizer, format, in_reasoning=opened)

    def steps(self, tokens: Sequence[int], stage: str) -> Iterator[Logits]:
        """The logits that each of `tokens` follows from."""
        self.require_fit(tokens)
        for index in range(len(tokens)):
            yield self.logits_after(tokens[:index])
            self._on_progress(stage, index + 1, len(tokens))

    def score(self, tokens: Sequence[int], steps: int, stage: str) -> Iterator[Logits]:
        """The logits after the prompt and then after each of `tokens`, `steps` in all.

        They are those of `logits_after`, at prefill speed where the file allows that.
        """
        self.require_fit(tokens)
        runner, fed = self.runner, tokens[: steps - 1]
        head = None if runner.program.depends_on_chunks else runner.program.head
        self._read = None
        yield self.logits_after([])
        for start in range(0, len(fed), _SCORED_AT_ONCE if head else 1):
            if head is None:
                yield self.logits_after(fed[: start + 1])
            else:
                self._read, before = None, 0
                for done in runner.prefill(fed[start : start + _SCORED_AT_ONCE], self._cancel):
                    for block in head.logits(range(done - before)):
                        yield from map(self._checked, block)
                    before = done
                if self._cancel.is_set():
                    raise Cancelled
            self._on_progress(stage, len(runner.tokens) - len(self.prompt.tokens) + 1, steps)

    def require_fit(self, tokens: Sequence[int]) -> None:
        size, context = self.model.tokenizer.size, self.model.contract.context
        if unknown := [token for token in tokens if not 0 <= token < size]:
            raise RushlightError(
                f"The reply has token {unknown[0]}, but this model's ids end at {size - 1}. "
                "Another model must have written it."
            )
        if (length := len(self.prompt.tokens) + len(tokens)) > context:
            raise RushlightError(
                f"With its prompt the reply takes {length:,} tokens, "
                f"and this model's context holds {context:,}."
            )

    def logits_after(self, written: Sequence[int]) -> Logits:
        """A copy, as wide as the tokenizer. One token more than last time costs one step."""
        runner, before = self.runner, self._read
        self._read = list(written)
        if self._cancel.is_set():
            raise Cancelled
        if written and self._read[:-1] == before:
            runner.force(written[-1])
        elif self._read != before:
            prefill = self.model_pass.start_prefill(written)
            for done in prefill.progress:
                if before is None:
                    self._on_progress("Reading the prompt", done, prefill.total)
        if self._cancel.is_set():
            raise Cancelled
        return self._checked(runner.logits)

    def _checked(self, row: Logits) -> Logits:
        logits = row[: self.model.tokenizer.size].copy()
        if not np.isfinite(logits.max()):
            raise RushlightError("The model gave logits that are NaN or infinite.")
        return logits


def _same_pass(chat: Chat, exchange: Exchange, round_index: int | None, cancel: Event) -> ModelPass:
    rounds = exchange.reply.rounds[:round_index]
    request = replace(
        exchange.request, messages=exchange.request.messages[:-1], continue_reply=False
    )
    offer = request.tools if request.tools and request.tools.tools else None

    def prepared(*, with_tools: bool) -> ModelPass:
        whole, offered = replace(request, tools=offer), offer if with_tools else None
        asked = PassRequest(whole, rounds, offered, answers=round_index is None)
        model_pass = chat.prepare(asked, cancel)
        model_pass.encode_media()
        return model_pass

    # A pass that declined its tools, or was continued, is followed by the one that counts.
    if records := [each for each in exchange.passes if each.rounds_before == len(rounds)]:
        return prepared(with_tools=bool(records[-1].tools))
    # Without a record, whether tools were offered is inferred from the rounds and the length.
    repeated = any({use.outcome for use in past.uses} == {"repeated"} for past in rounds)
    withdrawn = offer and (repeated or len(rounds) >= offer.max_rounds)
    likely, length = prepared(with_tools=not withdrawn), exchange.prompt_length
    if offer and round_index is None and length not in (0, len(likely.prompt.tokens)):
        with suppress(RushlightError):
            if len((other := prepared(with_tools=bool(withdrawn))).prompt.tokens) == length:
                return other
    return likely
