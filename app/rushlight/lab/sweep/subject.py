"""The loaded model that the checks run on, and a record of its prompts and replies."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Event

from rushlight.chat.messages import Message, TurnEvent, TurnReply, TurnRequest
from rushlight.chat.session import Chat
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.program import Logits
from rushlight.engine.sampling import SamplingOptions
from rushlight.lab.evaluation.scores import TextScore
from rushlight.lab.sweep.references import Standard
from rushlight.lab.sweep.results import SweepExchange
from rushlight.lab.sweep.stored_weights import StoredMatrix, delegated_matrices
from rushlight.lab.sweep.traits import Traits, read_traits
from rushlight.models.library import InstalledModel

TOKEN_SHAPED = re.compile(r"<\|[\w/]+\|>")

_LONGEST_TEXT = 6000
_REASONING_TOKENS = 4096
_THINGS = ("baker", "ferry", "library", "market", "orchard", "school", "workshop")
_EVENTS = ("opened late", "was quiet all day", "had many visitors", "closed early", "was busy")


@dataclass(frozen=True)
class Listing:
    """What the registry says of a model. Of an import it says nothing."""

    context: int | None = None
    modalities: tuple[str, ...] | None = None
    reasoning: bool = False
    standard: Standard | None = None


class Subject:
    def __init__(
        self, chat: Chat, installed: InstalledModel, listing: Listing, load_s: float
    ) -> None:
        self.chat, self.model = chat, chat.model
        self.installed, self.listing, self.load_s = installed, listing, load_s
        self.exchanges: list[SweepExchange] = []
        self.score: TextScore | None = None
        """Of the probe text, which two checks share."""

    @cached_property
    def file(self) -> ProgramFile:
        return ProgramFile(self.installed.files.program)

    @cached_property
    def matrices(self) -> list[StoredMatrix]:
        return delegated_matrices(self.file)

    @cached_property
    def traits(self) -> Traits:
        return read_traits(self.model.tokenizer, self.model.config)

    def respond(
        self,
        request: TurnRequest,
        label: str = "",
        *,
        cancel: Event | None = None,
        on_event: Callable[[TurnEvent], None] = lambda event: None,
    ) -> TurnReply:
        for event in self.chat.respond(request, cancel or Event()):
            on_event(event)
        assert isinstance(event, TurnReply)
        # Earlier rounds are in the last prompt. A reply that ends among its calls is the last one.
        written = event.tokens
        if event.rounds and not written and event.finish_reason != "error":
            written = event.rounds[-1].tokens
        self.note(event.prompt_tokens, written, event.finish_reason, label)
        return event

    def note(self, prompt: Sequence[int], reply: Sequence[int], reason: str, label: str) -> None:
        self.exchanges.append(SweepExchange(self._spelt(prompt), self._spelt(reply), reason, label))

    def prompt_tokens(self, *turns: str) -> list[int]:
        """The prompt that the chat builds for texts of the user and the model in turn."""
        stopped = Event()
        stopped.set()
        *_, reply = self.chat.respond(plain_request(*turns), stopped)
        assert isinstance(reply, TurnReply)
        return list(reply.prompt_tokens)

    def read(self, tokens: Sequence[int]) -> Logits:
        """Appends `tokens` to the cache."""
        list(self.chat.runner.prefill(tokens, Event()))
        return self.chat.runner.logits.copy()

    @cached_property
    def reasons(self) -> bool:
        opened = self._spelt(self.prompt_tokens("?")).rstrip().endswith("<think>")
        return self.listing.reasoning or self.chat.thinking_default is not None or opened

    def with_room_to_reason(self, options: SamplingOptions, thinking: bool) -> SamplingOptions:
        """A check's token limit is for the answer, and some models always reason first."""
        will = self.reasons and (thinking or self.chat.thinking_default is None)
        if not will or options.max_tokens is None:
            return options
        limit = min(options.max_tokens + _REASONING_TOKENS, self.model.contract.context)
        return options.changed({"max_tokens": limit})

    @cached_property
    def control_tokens(self) -> dict[int, str]:
        tokenizer = self.model.tokenizer
        return {token: tokenizer.spelling(token) for token in tokenizer.control_ids}

    def control_tokens_in(self, text: str) -> list[str]:
        """Whether written as one token or spelt out, and another family's too."""
        own = (token for token in self.control_tokens.values() if token in text)
        return sorted({*own, *TOKEN_SHAPED.findall(text)})

    def filler(self, tokens: int) -> str:
        """Dull sentences that take about `tokens` tokens, and no more."""
        lines, encode = [], self.model.tokenizer.encode
        for day in itertools.count(1):
            line = f" On day {day} the {_THINGS[day % 7]} {_EVENTS[day % 5]}."
            if (tokens := tokens - len(encode(line))) < 0:
                break
            lines.append(line)
        return "".join(lines).strip()

    def _spelt(self, tokens: Sequence[int]) -> str:
        text = "".join(
            f"[{len(list(run))} rows of media]" if media else self.model.tokenizer.decode(list(run))
            for media, run in itertools.groupby(tokens, key=lambda token: token < 0)
        )
        if (excess := len(text) - _LONGEST_TEXT) <= 0:
            return text
        kept = _LONGEST_TEXT // 2
        return f"{text[:kept]}\n[{excess:,} characters left out]\n{text[-kept:]}"


def plain_request(*turns: str, sampling: SamplingOptions | None = None) -> TurnRequest:
    messages = (Message("assistant" if n % 2 else "user", text) for n, text in enumerate(turns))
    sampling = sampling or SamplingOptions(temperature=0, seed=1, max_tokens=8)
    return TurnRequest(tuple(messages), sampling, thinking=False)
