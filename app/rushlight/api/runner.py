"""A model's cache and its two loops, with no template, parser or format."""

import operator
from collections.abc import Generator, Iterable, Iterator, Mapping
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.api.session import Session
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError


class Runner:
    """Get it from `Model.runner`. A `cancel` flag is only read, and never cleared."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def tokens(self) -> tuple[int, ...]:
        """Exactly what the cache holds. The rows of pictures and clips have negative ids."""
        return tuple(self._session.chat.runner.tokens)

    @property
    def logits(self) -> NDArray[np.float32]:
        """A copy of those that follow `tokens`, one for each id of the tokenizer."""
        chat = self._session.chat
        return chat.runner.logits[: chat.model.tokenizer.size].copy()

    def encode(self, text: str) -> list[int]:
        """Adds nothing. Here, text that spells a control token becomes that token."""
        return self._session.chat.model.tokenizer.encode(text)

    def decode(self, tokens: Iterable[int]) -> str:
        """Control tokens are spelled out."""
        return self._session.chat.model.tokenizer.decode(self._checked(tokens))

    def prefill(self, tokens: Iterable[int], *, cancel: Event | None = None) -> int:
        """Appends to the cache, and returns how many were read: all, unless it was cancelled."""
        ids = self._checked(tokens)
        if len(ids) > (
            room := self._session.context_length - len(self._session.chat.runner.tokens)
        ):
            raise RushlightError(f"The context has room for {room:,} tokens, not {len(ids):,}.")
        with self._session.first_cache() as chat:
            return max(chat.runner.prefill(ids, cancel or Event()), default=0)

    def generate(
        self, *, sampling: Mapping[str, Any] | None = None, cancel: Event | None = None
    ) -> Iterator[int]:
        """Yields tokens, each already in the cache. An end token is neither yielded nor kept."""
        options = self._session.sampling(sampling)
        return self._session.on_first_cache(self._generate(options, cancel or Event()))

    def rewind(self, position: int) -> int:
        """Goes back to `position`, or further where only that is exact, and returns where it is."""
        runner = self._session.chat.runner
        if not 0 <= position <= len(runner.tokens):
            raise RushlightError(
                f"position must be from 0 to {len(runner.tokens)}, not {position}."
            )
        if position < len(runner.tokens):
            with self._session.first_cache() as chat:
                chat.runner.rewind(position)
        return len(runner.tokens)

    def reset(self) -> None:
        """Empties the cache and any other state."""
        with self._session.first_cache() as chat:
            chat.runner.reset()

    def _generate(self, options: SamplingOptions, cancel: Event) -> Generator[int, None, None]:
        model = self._session.chat.model
        sampler = model.make_sampler(options, options.seeded().seed or 0, self.tokens)
        # A step at a time, since the loop would leave its last token out of the cache.
        for _ in range(options.max_tokens or model.contract.context):
            with self._session.first_cache() as chat:
                if options.seed is not None:
                    chat.runner.place(exact=True)
                step = next(chat.runner.generate(sampler, model.end_ids, cancel, 1))
                if isinstance(step, str):
                    return
                chat.runner.force(step)
            yield step

    def _checked(self, tokens: Iterable[int]) -> list[int]:
        ids, size = [*map(operator.index, tokens)], self._session.chat.model.tokenizer.size
        if unknown := [token for token in ids if not 0 <= token < size]:
            raise RushlightError(f"There is no token {unknown[0]}: the ids end at {size - 1}.")
        return ids
