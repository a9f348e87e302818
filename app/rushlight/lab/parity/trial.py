"""A record, replayed as it is stated and then under each suspect."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Event

import numpy as np
from msgspec.structs import replace

from rushlight.chat.prompt import Prompt
from rushlight.chat.session import Chat
from rushlight.errors import RushlightError
from rushlight.lab.parity.exchanges import exchange_of
from rushlight.lab.parity.fitting import Assessment
from rushlight.lab.parity.likelihood import draws
from rushlight.lab.parity.noise import LEAST_DRIFT, Noise, measure_noise
from rushlight.lab.parity.prompts import split_echo, with_tokens
from rushlight.lab.parity.record import Record
from rushlight.lab.parity.settings import has_ended, require_known_ids
from rushlight.lab.parity.spelling import Speller
from rushlight.lab.parity.suspects import Mistake, Suspects, wrong_prompts
from rushlight.lab.parity.trace import Trace, trace_tokens
from rushlight.lab.replay import OnProgress, Replay

_MOST_SPELLINGS = 6
# In logits. An end that lies further below the reply's next token than this was not the model's,
# even under another prompt.
_REMOTE_END = 4.0
_NO_NOISE = Noise(LEAST_DRIFT, is_measured=False)


@dataclass(frozen=True)
class Tried:
    mistake: Mistake
    found: Assessment


class Trial:
    """Only the first replay is made at once. The noise and the suspects are tried when needed."""

    def __init__(
        self, chat: Chat, record: Record, suspects: Suspects, cancel: Event, on_progress: OnProgress
    ) -> None:
        self.model, self._chat, self._suspects = chat.model, chat, suspects
        self._cancel, self._on_progress = cancel, on_progress
        tokenizer = chat.model.tokenizer
        require_known_ids(record, tokenizer)
        self._exchange = exchange_of(record, tokenizer)
        self.options = self._exchange.request.sampling
        replay = self._replay(chat)
        self.prompt, self._seed = replay.prompt, replay.model_pass.seed
        self.echo, rest, ids = split_echo(record.reply, record.tokens, self.prompt, tokenizer)
        self.record = replace(record, reply=rest, tokens=ids)
        self.noise: Noise | None = None
        """None unless the verdict has needed it."""
        self.untried: list[str] = []
        self._tokens = tokenizer.encode(rest) if ids is None else list(ids)
        self._then_ends = False
        self.whole = self._first_trace()
        """With the end token, if the record says that the reply ended."""
        self.end_gap = self._end_gap()
        """How far below the best logit the end lies, if that is too far. Otherwise 0."""
        self._then_ends &= not self.end_gap
        self.trace = self.whole.first(len(self.whole.tokens) - bool(self.end_gap))
        self._tokens = self._tokens[: len(self.trace.tokens)]

    @property
    def is_repeatable(self) -> bool:
        options = self.options
        greedy = not options.temperature or options.top_k == 1
        return options.seed is not None or (greedy and not options.xtc_probability)

    @property
    def has_logits(self) -> bool:
        """For every token, but perhaps the end."""
        return len(self.trace.drifts) >= max(len(self.trace.tokens) - 1, 1)

    @property
    def has_same_logits(self) -> bool:
        return self.has_logits and max(self.trace.drifts) < LEAST_DRIFT

    @cached_property
    def stated(self) -> Assessment:
        if self.has_same_logits:
            return self._assess(self.trace, _NO_NOISE)
        self.noise = self._noise(self._chat, self.trace)
        return self._assess(self.trace, self.noise)

    @cached_property
    def tried(self) -> list[Tried]:
        wrong = self._wrong_prompts()
        prompts = [Tried(each, self._try(prompt, f"Trying {each.name}")) for each, prompt in wrong]
        return prompts + self._try_variants()

    def with_prompt(self, tokens: Sequence[int]) -> Assessment | None:
        """None if the reply does not fit after it."""
        if not self._fits(tokens):
            return None
        return self._try(with_tokens(self.prompt, tokens), "Trying the recorded prompt")

    def prompts_that_end_there(self) -> list[str]:
        """The usual mistakes under which the model writes the whole reply and ends it."""
        request, names = self._exchange.request, []
        for mistake, prompt in self._wrong_prompts():
            replay, stage = self._replay(self._chat), f"Trying {mistake.name}"
            replay.model_pass.prompt = prompt
            trace = trace_tokens(replay, request, self._tokens, (), stage, then_ends=True)
            if self._assess(trace, _NO_NOISE).shortfalls.max() < _REMOTE_END / 2:
                names.append(mistake.name)
        return names

    def _first_trace(self) -> Trace:
        ends = [token for token in self.model.end_ids if token < self.model.tokenizer.size]
        if not ends and not self._tokens:
            raise RushlightError("The record's reply is empty, and the model has no end token.")
        speller = Speller(self.model.tokenizer, self.record.reply)
        for attempt in range(_MOST_SPELLINGS):
            tokens = self._tokens
            # An empty reply can only have ended by itself.
            ended = not tokens or has_ended(self.record, self.options, len(tokens))
            self._then_ends = bool(ends) and ended and not (tokens and tokens[-1] in ends)
            trace = self._trace(self._replay(self._chat), "Replaying the record")
            if self.record.tokens is not None or attempt == _MOST_SPELLINGS - 1:
                break
            if not speller.respell(self._replay(self._chat), trace):
                break
            self._tokens = list(speller.tokens)
        return trace

    def _end_gap(self) -> float:
        whole = self.whole
        if whole.tokens[-1] not in self.model.end_ids or len(whole.drifts) == len(whole.tokens):
            return 0
        shown = self.model.tokenizer.decode(whole.tokens[-1:])
        if whole.chosen == whole.tokens or (shown and self.record.reply.rstrip().endswith(shown)):
            return 0
        exact = self._assess(whole, _NO_NOISE)
        last = whole.penalized[-1]
        return float(last.max() - last[0]) if exact.shortfalls[-1] > _REMOTE_END else 0

    def _wrong_prompts(self) -> list[tuple[Mistake, Prompt]]:
        if self.record.prompt_tokens is not None:
            return []
        system = self._suspects.system_prompt
        wrong = wrong_prompts(self._chat, self._exchange, self.prompt, system, self._cancel)
        return [(mistake, prompt) for mistake, prompt in wrong if self._fits(prompt.tokens)]

    def _fits(self, prompt: Sequence[int]) -> bool:
        return len(prompt) + len(self._tokens) <= self.model.contract.context

    def _try(self, prompt: Prompt, stage: str) -> Assessment:
        noise, replay = self.stated.noise, self._replay(self._chat)
        replay.model_pass.prompt = prompt
        return self._assess(self._trace(replay, stage), noise)

    def _try_variants(self) -> list[Tried]:
        tried = []
        for name, load in self._suspects.variants.items():
            self._on_progress(f"Loading {name}", 0, 1)
            try:
                other = load()
                other.runner.before_call = self._chat.runner.before_call
                require_known_ids(self.record, other.model.tokenizer)
                trace = self._trace(self._replay(other), f"Trying {name}")
                found = self._assess(trace, self._noise(other, trace))
            except RushlightError as error:
                if self._cancel.is_set():
                    raise
                self.untried.append(f"{name} could not be tried. {error}")
            else:
                tried.append(Tried(Mistake("variant", name, name), found))
        return tried

    def _replay(self, chat: Chat) -> Replay:
        return Replay(chat, self._exchange, self._cancel, self._on_progress)

    def _trace(self, replay: Replay, stage: str) -> Trace:
        request, tops = self._exchange.request, self.record.top_logits or ()
        return trace_tokens(replay, request, self._tokens, tops, stage, then_ends=self._then_ends)

    def _noise(self, chat: Chat, trace: Trace) -> Noise:
        return measure_noise(chat, self._exchange, trace, self._cancel, self._on_progress)

    def _assess(self, trace: Trace, noise: Noise) -> Assessment:
        numbers = None
        if self.options.seed is not None:
            numbers = draws(self._exchange.request.policy, self._seed, len(trace.tokens))
        return Assessment(trace, self.options, numbers, noise)

    def first_difference(self) -> int | None:
        """A step of `whole`."""
        whole = self.whole
        if not self.is_repeatable:
            exact = self._assess(whole, _NO_NOISE)
            beyond = np.flatnonzero(exact.shortfalls > 0)
            return int(beyond[0]) if beyond.size else None
        last = len(whole.chosen) - 1
        return last if whole.chosen[last] != whole.tokens[last] else None
