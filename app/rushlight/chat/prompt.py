"""Turns a chat into token ids that fit the context."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from rushlight.chat.messages import MAX_MESSAGE_CHARACTERS, Message, Round
from rushlight.chat.prompt_size import SizeBudget, require_near_fit
from rushlight.chat.splicing import MediaSlot, Splicer
from rushlight.chat.tools.tool import Tool
from rushlight.chat.wire import Dialect
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError, TooLong
from rushlight.media.attachment import Attachment

_HEADER_BYTES = 16


@dataclass(frozen=True)
class DiscardedSpan:
    """Under Match phone: tokens that are fed at `position` and dropped, but change the state."""

    position: int
    tokens: tuple[int, ...]


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: list[int]
    dropped_messages: int
    slots: Sequence[MediaSlot] = ()
    """Where `tokens` still waits for the ids of a picture or a clip."""
    unseen: tuple[Attachment, ...] = ()
    discarded: tuple[DiscardedSpan, ...] = ()
    header_length: int = 0
    """Under Match phone, how many characters at the end of `text` open the reply."""

    def with_last_slot(self, ids: Sequence[int]) -> "Prompt":
        """Fills that slot. A clip's mask may leave it fewer rows than were kept for it."""
        *waiting, slot = self.slots
        unused = slot.end - slot.start - len(ids)
        discarded = (
            replace(d, position=d.position - unused) if d.position >= slot.end else d
            for d in self.discarded
        )
        tokens = [*self.tokens[: slot.start], *ids, *self.tokens[slot.end :]]
        return replace(self, tokens=tokens, slots=waiting, discarded=tuple(discarded))


class PromptBuilder:
    def __init__(
        self,
        dialect: Dialect,
        tokenizer: Tokenizer,
        context: int,
        splicer: Splicer | None = None,
        *,
        may_drop: bool = True,
    ) -> None:
        self._dialect, self._tokenizer, self._context = dialect, tokenizer, context
        self._may_drop = may_drop
        self._splicer = splicer or Splicer(tokenizer)

    def build(
        self,
        messages: Sequence[Message],
        thinking: bool | None,
        reply_room: int,
        tools: Sequence[Tool] = (),
        rounds: Sequence[Round] = (),
    ) -> Prompt:
        """Leaves out the oldest whole turns until `reply_room` tokens are free.

        The system prompt and the last turn always stay, even if they leave less room than that.
        `rounds` are those that the reply has been through so far.
        """
        splicer = self._splicer
        inlined = [splicer.inline(message) for message in messages]
        inlined = [replace(each, rounds=splicer.inline_results(each.rounds)) for each in inlined]
        rounds = splicer.inline_results(rounds)
        check_messages(inlined)
        unseen, messages = splicer.unseen(messages), inlined
        kept_head = 1 if messages[0].role == "system" else 0
        system, turns = messages[:kept_head], messages[kept_head:]

        @cache
        def starting_at(start: int) -> Prompt:
            kept = [*system, *turns[start:]]
            budget = SizeBudget(self._context)
            budget.spend([tool.as_json()["function"] for tool in tools])
            budget.spend_chat(kept, rounds)
            text = self._dialect.render(kept, thinking, tools, rounds, splicer.shape)
            require_near_fit(text, self._tokenizer, self._context)
            tokens, slots = splicer.encode(text, kept, rounds)
            return Prompt(text, tokens, start, slots, unseen)

        def fits(start: int) -> bool:
            try:
                return len(starting_at(start).tokens) + reply_room <= self._context
            except TooLong:
                return False

        starts, index = self._possible_starts(turns), 0
        if len(starts) > 1 and not fits(0):
            if not self._may_drop:
                raise TooLong(
                    "The messages leave no room for the reply in the model's context of "
                    f"{self._context:,} tokens. Send fewer, or lower max_tokens."
                )
            index = bisect.bisect_left(starts, True, hi=len(starts) - 1, key=fits)
        prompt = starting_at(starts[index])
        if not prompt.tokens:
            raise RushlightError("The model's chat template gave an empty prompt.")
        require_fit(prompt.tokens, self._context)
        return prompt

    def _possible_starts(self, turns: Sequence[Message]) -> list[int]:
        """Where a shortened chat may begin.

        Moving the start costs a full prefill. So the starts lie far apart, at places that later
        turns do not shift; after the last of those, every user message is a start. A token has at
        least one byte, so one step drops at most about half the context.
        """
        starts, recent, size = [0], [], 0
        for index, message in enumerate(turns):
            if index and message.role == "user":
                recent.append(index)
                if size >= self._context // 2:
                    starts.append(index)
                    recent, size = [], 0
            size += len(message.content.encode()) + _HEADER_BYTES
            size += sum(map(self._splicer.rows, message.attachments))
            for use in (use for past in message.rounds for use in past.uses):
                size += len(use.result.encode()) + sum(map(self._splicer.rows, use.attachments))
        return starts + recent


def require_fit(tokens: Sequence[int], context: int) -> None:
    if len(tokens) >= context:
        raise TooLong(
            f"The message is too long: its prompt takes {len(tokens)} tokens, and the "
            f"model's context holds {context}, reply included."
        )


def check_messages(messages: Sequence[Message]) -> None:
    if not any(message.role == "user" for message in messages):
        raise RushlightError("There is no message to reply to.")
    for message in messages:
        if len(message.content) > MAX_MESSAGE_CHARACTERS:
            raise RushlightError(
                f"The message is too long: it has {len(message.content):,} characters, "
                f"and the limit is {MAX_MESSAGE_CHARACTERS:,}."
            )
        try:
            message.content.encode()
        except UnicodeEncodeError:
            raise RushlightError("The message is not valid text. Save it as UTF-8.") from None
