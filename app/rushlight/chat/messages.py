"""What goes into a turn and what comes out. These are plain values: ids belong to storage."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from threading import Event
from typing import Any, Literal

from rushlight.chat.policy import OWN, Policy
from rushlight.chat.reading import Reading, SourcePassage, SourcesFound
from rushlight.chat.tools.tool import Tool, ToolCall, ToolKey, ToolProgress
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.constraints.token_rule import TokenFilter
from rushlight.engine.sampling import SamplingOptions
from rushlight.media.attachment import Attachment

Role = Literal["system", "user", "assistant", "summary"]
"""A summary is only ever stored: `summaries.py` makes a turn of it for the prompt."""
FinishReason = Literal["stop", "length", "cancelled", "max_tool_turns", "error"]
Outcome = Literal["pending", "done", "failed", "denied", "repeated", "stopped"]

COMPLETE: tuple[FinishReason, ...] = ("stop", "max_tool_turns")
"""The reasons of a reply that the model ended itself, with an end token."""

MAX_MESSAGE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class ToolInvocation:
    call: ToolCall
    outcome: Outcome = "pending"
    result: str = ""
    """Exactly what the model is given, which is an error's text unless the outcome is `done`."""
    attachments: tuple[Attachment, ...] = ()
    """The pictures that came with the result."""


@dataclass(frozen=True)
class Round:
    """A stretch of a reply that ended in calls."""

    content: str = ""
    reasoning: str = ""
    uses: tuple[ToolInvocation, ...] = ()
    malformed: tuple[str, ...] = ()
    """The text of calls that did not parse."""
    tokens: tuple[int, ...] = ()


@dataclass(frozen=True)
class Message:
    role: Role
    content: str
    reasoning: str = ""
    tokens: tuple[int, ...] = ()
    """A reply's ids as they were generated. Optional: they make continuing it exact."""
    rounds: tuple[Round, ...] = ()
    """What a reply wrote and called before its `reasoning` and `content`."""
    attachments: tuple[Attachment, ...] = ()
    sources: tuple[SourcePassage, ...] = ()
    reading: Reading | None = None
    """Of a reply. `grounding.py` puts this and its sources into the messages before it."""


@dataclass(frozen=True)
class ToolOffer:
    tools: tuple[Tool, ...]
    strict: bool = False
    """Once a call opens, its name and arguments are held to the schema."""
    required: bool = False
    """The reply must begin with a call, which is strict."""
    max_rounds: int = 5
    """After this many rounds of calls, the model is asked for an answer without tools."""
    hand_back: bool = False
    """No call is run: the first pass that has any ends the turn, and the reply lists them."""


@dataclass(frozen=True)
class TurnRequest:
    messages: tuple[Message, ...]
    """The whole chat, with the system prompt first if there is one."""
    sampling: SamplingOptions = field(default_factory=SamplingOptions)
    thinking: bool | None = None
    """The Think switch; None leaves it to the template."""
    continue_reply: bool = False
    """The last message is an unfinished reply, to be extended."""
    tools: ToolOffer | None = None
    output_format: OutputFormat | None = None
    """What the answer must keep to. Any calls come before it."""
    token_filter: TokenFilter | None = None
    policy: Policy = OWN
    """Whose way of prompting and sampling to follow. `policy.sampling` has its defaults."""
    stop_texts: tuple[str, ...] = ()
    """The answer ends before the first of these. Reasoning is not searched."""
    top_logprobs: int | None = None
    """None asks for no log-probabilities, and 0 for those of the written tokens alone."""
    refuse_to_drop: bool = False
    """Raise, rather than leave out old messages or attachments that the model cannot take."""
    raw_prompt: str | tuple[int, ...] | None = None
    """Text or ids to go on from, in place of `messages`. All that is written is the answer."""
    folders: tuple[Path, ...] = ()
    collections: tuple[str, ...] = ()
    """The ids of those that `DocumentService` searches, with `folders`, for the question."""
    answer_now: Event | None = None
    """Once any thread sets it, the reasoning is ended, and so is that of later passes."""
    seed_was_drawn: bool = False
    """The turn chose the seed, since the caller gave none."""

    @property
    def must_repeat(self) -> bool:
        """Whether the caller counts on the same bits each time."""
        chose_seed = self.sampling.seed is not None and not self.seed_was_drawn
        return chose_seed or self.policy.matches_phone


@dataclass(frozen=True)
class Timings:
    cached_tokens: int = 0
    """Prompt tokens that were already in the cache."""
    prefill_tokens: int = 0
    prefill_s: float = 0.0
    decode_tokens: int = 0
    """Tokens fed back during the reply. The first token costs no step: prefill gives it."""
    decode_s: float = 0.0
    first_token_s: float = 0.0
    reasoning_s: float = 0.0
    encoded_items: int = 0
    """Pictures and clips that went through an encoder, because their rows were not kept."""
    encode_s: float = 0.0
    drafted_tokens: int = 0
    """Guesses that a call checked."""
    accepted_tokens: int = 0
    """Those of them that the reply then had."""
    draft_calls: int = 0
    """Calls that checked guesses."""
    draft_call_s: float = 0.0
    plain_call_s: float = 0.0
    """What as many calls of one token would have taken, going by the latest of those."""
    drafting_s: float = 0.0
    """Spent on guessing, which with a draft model includes its reading of the prompt."""
    device: Literal["", "cpu", "gpu", "gpu+cpu"] = ""
    """What ran the model. Both did if the GPU failed midway. Older replies do not say."""
    why_cpu: str = ""
    """Why `auto` did not use a GPU that it had, or did not stay on it."""

    @classmethod
    def total(cls, passes: Sequence["Timings"]) -> "Timings":
        summed = (each.name for each in fields(cls) if each.type in (int, float))
        sums: dict[str, Any] = {name: sum(getattr(t, name) for t in passes) for name in summed}
        sums["first_token_s"] = next((t.first_token_s for t in passes if t.first_token_s), 0.0)
        return cls(**sums, why_cpu=passes[-1].why_cpu, device=passes[-1].device).after(passes[0])

    def after(self, earlier: "Timings") -> "Timings":
        """For a reply whose start `earlier` describes."""
        mixed = earlier.device and self.device and earlier.device != self.device
        return replace(self, device="gpu+cpu") if mixed else self

    @property
    def involves_gpu(self) -> bool:
        """Where there is no GPU, naming the device beside each reply would be noise."""
        return "gpu" in self.device or bool(self.why_cpu)

    @property
    def device_name(self) -> str:
        return self.device.upper().replace("+", " and ")

    @property
    def prefill_tokens_per_s(self) -> float:
        return self.prefill_tokens / self.prefill_s if self.prefill_s else 0.0

    @property
    def decode_tokens_per_s(self) -> float:
        return self.decode_tokens / self.decode_s if self.decode_s else 0.0

    @property
    def draft_acceptance(self) -> float | None:
        return self.accepted_tokens / self.drafted_tokens if self.drafted_tokens else None

    @property
    def draft_call_cost(self) -> float | None:
        """What a call with guesses took on average, as a multiple of a call of one token."""
        return self.draft_call_s / self.plain_call_s if self.plain_call_s else None

    @property
    def about_drafts(self) -> str:
        """For people to read. Empty if nothing was drafted."""
        if not self.drafted_tokens:
            return ""
        accepted = f"{self.accepted_tokens:,} of {self.drafted_tokens:,} drafted tokens accepted"
        if not self.draft_calls or (cost := self.draft_call_cost) is None:
            return accepted
        rows = 1 + self.drafted_tokens / self.draft_calls
        return f"{accepted}; a call of {rows:.1f} tokens cost {cost:.2f} times a call of one"


@dataclass(frozen=True)
class PassRecord:
    """One pass of the model: a prefill, and a decode up to an end token."""

    rounds_before: int
    """So it wrote the round with this index or, after the last round, the answer."""
    prompt_tokens: int
    cached_tokens: int
    written_tokens: int
    tools: tuple[str, ...]
    """The names of those that its prompt offered."""
    seed: int
    stop_text: str = ""
    """The one that ended it, in place of an end token."""


@dataclass(frozen=True)
class Prompted:
    """The first event of each pass: the prompt is built."""

    prompt_tokens: int
    dropped_messages: int
    """How many of the oldest messages were left out to make room. The system prompt stays."""
    seed: int
    unseen: tuple[Attachment, ...] = ()
    """Earlier pictures and clips that this model cannot take."""
    content: str = field(default="", compare=False)
    """Of a continued reply, what the deltas go on from. They repeat any end that was held back."""


@dataclass(frozen=True)
class PrefillProgress:
    """Progress through the part of the prompt that is not in the cache."""

    done: int
    total: int


@dataclass(frozen=True)
class TokenLogprob:
    """The model's own, before penalties, filters, temperature and formats."""

    data: bytes
    logprob: float
    top: tuple["TokenLogprob", ...] = ()


@dataclass(frozen=True)
class TextDelta:
    part: Literal["reasoning", "content"]
    text: str
    """Empty only in a pass's last delta, when log-probabilities are left over."""
    logprobs: tuple[TokenLogprob, ...] = ()
    """Of the tokens since the last delta, if the request asks for them."""


@dataclass(frozen=True)
class RoundUpdate:
    """A round was written, or one of its calls has its result.

    The text streamed before a new `index` belongs to that round, and the reply's own starts afresh.
    """

    index: int
    round: Round


@dataclass(frozen=True)
class PermissionRequest:
    """The turn waits for `answer`, or for the cancel flag. Any thread may set the answer."""

    round_index: int
    use_index: int
    call: ToolCall
    answer: "Future[bool]"
    key: ToolKey


@dataclass(frozen=True)
class TurnReply:
    """The last event of a turn. For a continued reply, texts and `tokens` include the old part."""

    content: str
    reasoning: str
    finish_reason: FinishReason
    prompt_tokens: tuple[int, ...]
    tokens: tuple[int, ...]
    """The ids written after `prompt_tokens`, without the end token. Rounds keep their own."""
    timings: Timings
    seed: int
    dropped_messages: int = 0
    error: str = ""
    """What went wrong, when the reason is `error`."""
    rounds: tuple[Round, ...] = ()
    choice_probabilities: tuple[tuple[str, float], ...] = ()
    """Under a choice, each option with its probability."""
    unseen: tuple[Attachment, ...] = ()
    passes: tuple[PassRecord, ...] = ()
    """Those of this turn alone, even if it continues a reply."""
    calls: tuple[ToolCall, ...] = ()
    """The calls that are handed back."""
    malformed: tuple[str, ...] = ()
    """The text of calls that would be handed back, but did not parse."""
    stop_text: str = ""
    """The one of `stop_texts` that ended the answer."""
    reasoning_tokens: int = 0
    sources: tuple[SourcePassage, ...] = ()
    reading: Reading | None = None
    overflowed: bool = False
    """The error is that its rounds have left no room in the context."""

    @property
    def withdrawn(self) -> bool:
        """Stopped before anything was written, so the turn leaves no trace."""
        written = self.content or self.reasoning or self.rounds or self.calls or self.malformed
        return self.finish_reason == "cancelled" and not written

    def as_message(self) -> Message:
        written = Message("assistant", self.content, self.reasoning, self.tokens, self.rounds)
        return replace(written, sources=self.sources, reading=self.reading)


TurnEvent = (
    SourcesFound
    | Prompted
    | PrefillProgress
    | TextDelta
    | RoundUpdate
    | PermissionRequest
    | ToolProgress
    | TurnReply
)
