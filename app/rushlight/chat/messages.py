"""What goes into a turn and what comes out. These are plain values: ids belong to storage."""

from dataclasses import dataclass, field
from typing import Literal

from rushlight.engine.sampling import SamplingOptions

Role = Literal["system", "user", "assistant"]
FinishReason = Literal["stop", "length", "cancelled", "error"]

MAX_MESSAGE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Message:
    role: Role
    content: str
    reasoning: str = ""
    tokens: tuple[int, ...] = ()
    """A reply's ids as they were generated. Optional: they make continuing it exact."""


@dataclass(frozen=True)
class TurnRequest:
    messages: tuple[Message, ...]
    """The whole chat, with the system prompt first if there is one."""
    sampling: SamplingOptions = field(default_factory=SamplingOptions)
    thinking: bool | None = None
    """The Think switch; None leaves it to the template."""
    continue_reply: bool = False
    """The last message is an unfinished reply, to be extended."""


@dataclass(frozen=True)
class Timings:
    cached_tokens: int = 0
    """Prompt tokens that did not have to be read again."""
    prefill_tokens: int = 0
    prefill_s: float = 0.0
    decode_tokens: int = 0
    """Tokens fed back during the reply. The first token costs no step: prefill gives it."""
    decode_s: float = 0.0
    first_token_s: float = 0.0
    reasoning_s: float = 0.0

    @property
    def prefill_tokens_per_s(self) -> float:
        return self.prefill_tokens / self.prefill_s if self.prefill_s else 0.0

    @property
    def decode_tokens_per_s(self) -> float:
        return self.decode_tokens / self.decode_s if self.decode_s else 0.0


@dataclass(frozen=True)
class Prompted:
    """The first event of a turn: the prompt is built."""

    prompt_tokens: int
    dropped_messages: int
    """How many of the oldest messages were left out to make room. The system prompt stays."""
    seed: int


@dataclass(frozen=True)
class Reading:
    """Progress through the part of the prompt that is not in the cache."""

    done: int
    total: int


@dataclass(frozen=True)
class TextDelta:
    part: Literal["reasoning", "content"]
    text: str


@dataclass(frozen=True)
class Reply:
    """The last event of a turn. For a continued reply, texts and `tokens` include the old part."""

    content: str
    reasoning: str
    finish_reason: FinishReason
    prompt_tokens: tuple[int, ...]
    tokens: tuple[int, ...]
    """The reply's ids, without the end token."""
    timings: Timings
    seed: int
    dropped_messages: int = 0
    error: str = ""
    """What went wrong, when the reason is `error`."""

    @property
    def withdrawn(self) -> bool:
        """Stopped before anything was written, so the turn leaves no trace."""
        return self.finish_reason == "cancelled" and not (self.content or self.reasoning)

    def as_message(self) -> Message:
        return Message("assistant", self.content, self.reasoning, self.tokens)


TurnEvent = Prompted | Reading | TextDelta | Reply
