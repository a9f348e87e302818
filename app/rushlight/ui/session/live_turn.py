"""The turn that is under way: what it has written so far, and what phase it is in."""

import bisect
import dataclasses
import time
from threading import Event

from msgspec.structs import replace

from rushlight.chat.messages import (
    PermissionRequest,
    PrefillProgress,
    Prompted,
    RoundUpdate,
    TextDelta,
    Timings,
    TurnReply,
)
from rushlight.chat.reading import DocumentProgress, SourcesFound
from rushlight.chat.repeat_stop import RepeatNoticed
from rushlight.chat.tools.tool import ToolProgress
from rushlight.history.records import Generation, StoredMessage
from rushlight.service.summarizing import SummaryProgress

THINKING, WRITING = "Thinking…", "Writing…"

LiveEvent = (
    DocumentProgress
    | SummaryProgress
    | SourcesFound
    | Prompted
    | PrefillProgress
    | TextDelta
    | RoundUpdate
    | PermissionRequest
    | ToolProgress
    | RepeatNoticed
)


class LiveTurn:
    def __init__(
        self,
        before: StoredMessage,
        generation: Generation,
        added: StoredMessage | None,
        instead_of: StoredMessage | None,
        *,
        answer_now: bool = False,
    ) -> None:
        self.generation, self.model_name = generation, ""
        self.cancel = Event()
        """Its task's flag, which also identifies it."""
        self.answer_now = Event()
        if answer_now:
            self.answer_now.set()
        self.before = before
        """The reply as it was when the turn began: empty, unless it is being continued."""
        self.added = added
        """The first message that the turn added, which goes again if it is withdrawn."""
        self.shown_before = instead_of.id if instead_of else None
        """The version that `added` took the place of."""
        self.phase = ""
        self.stopping = self.has_written = self._repeated = False
        self.used_tokens = 0
        self.asking: PermissionRequest | None = None
        self.progress: ToolProgress | None = None
        self._texts = {"content": before.content, "reasoning": before.reasoning}
        self._rounds, self._sources = list(before.rounds), before.sources
        self._thinking_since: float | None = None
        self._reasoning_s = 0.0

    @property
    def chat_id(self) -> int:
        return self.before.chat_id

    @property
    def is_summary(self) -> bool:
        return self.before.role == "summary"

    @property
    def is_worth_keeping(self) -> bool:
        """If it ends now. Half a summary is not."""
        return self.has_written and not self.is_summary

    def take(self, event: LiveEvent) -> None:
        match event:
            case DocumentProgress():
                self.phase = f"{event}…"
            case SummaryProgress():
                self.phase = f"Reading the chat in parts: {event.share_read:.0%} done…"
            case RepeatNoticed():
                self._repeated = True
            case SourcesFound():
                self.phase, self._sources = "", event.sources
                self.generation = replace(self.generation, reading=event.reading)
            case Prompted():
                self.used_tokens = event.prompt_tokens
                self.generation = replace(
                    self.generation,
                    seed=event.seed,
                    prompt_tokens=event.prompt_tokens,
                    dropped_messages=event.dropped_messages,
                    unseen=tuple(item.name for item in event.unseen),
                )
            case PrefillProgress():
                # A tool call streams no text, so the last chunk itself must end this phase.
                reading = f"Reading {event.done:,} of {event.total:,} tokens…"
                self.phase = reading if event.done < event.total else WRITING
            case TextDelta():
                self._take_text(event)
            case RoundUpdate():
                self._take_round(event)
            case PermissionRequest():
                self.asking = event
            case ToolProgress():
                self.progress = event

    def reply_so_far(self, **changes: object) -> StoredMessage:
        timings = self._timings(Timings(reasoning_s=self._reasoning_s))
        generation = replace(self.generation, timings=timings, **changes)
        return replace(
            self.before,
            generation=generation,
            rounds=(*self._rounds,),
            sources=self._sources,
            **self._texts,
        )

    def finished_reply(self, reply: TurnReply) -> StoredMessage:
        earlier = self.before.generation
        repeated = self._repeated and reply.finish_reason == "cancelled"
        generation = replace(
            self.generation,
            finish_reason="repeated" if repeated else reply.finish_reason,
            error=reply.error,
            overflowed=reply.overflowed,
            tokens=reply.tokens,
            prompt_tokens=len(reply.prompt_tokens),
            timings=self._timings(reply.timings),
            choice_probabilities=reply.choice_probabilities,
            passes=(*earlier.passes, *reply.passes) if earlier else reply.passes,
        )
        texts = {"content": reply.content, "reasoning": reply.reasoning}
        return replace(
            self.before, generation=generation, rounds=reply.rounds, sources=self._sources, **texts
        )

    def without_room(self, context: int) -> StoredMessage:
        """The reply as it was, marked so that it is not offered a Continue that would fail."""
        made = self.before.generation or self.generation
        marked = replace(made, overflowed=True, context_length=context)
        return replace(self.before, generation=marked)

    def _take_text(self, delta: TextDelta) -> None:
        self.has_written = True
        self._texts[delta.part] += delta.text
        self.used_tokens += 1  # Near enough for the meter, until the reply has its ids.
        self.phase = THINKING if delta.part == "reasoning" else WRITING
        if delta.part == "reasoning":
            self._thinking_since = self._thinking_since or time.monotonic()
            self._reasoning_s = time.monotonic() - self._thinking_since

    def _take_round(self, update: RoundUpdate) -> None:
        if update.index == len(self._rounds):
            self._texts = {"content": "", "reasoning": ""}
            self._thinking_since, self._reasoning_s = None, 0.0
        self._rounds[update.index : update.index + 1] = [update.round]
        self.has_written, self.asking, self.progress = True, None, None
        uses = update.round.uses  # They run in order, and there can be thousands.
        ended = bisect.bisect(uses, False, key=lambda use: use.outcome == "pending")
        self.phase = f"Running {uses[ended].call.name}…" if ended < len(uses) else WRITING

    def _timings(self, measured: Timings) -> Timings:
        earlier = self.before.generation.timings if self.before.generation else Timings()
        reasoning_s = earlier.reasoning_s + measured.reasoning_s
        return dataclasses.replace(measured, reasoning_s=reasoning_s).after(earlier)
