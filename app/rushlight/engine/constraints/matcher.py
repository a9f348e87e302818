"""llguidance over a model's tokens. It fails silently, so every step here is checked."""

from collections.abc import Collection, Iterable
from functools import cached_property, partial
from time import thread_time
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.constraints.deep_stack import compile_on_deep_stack
from rushlight.engine.constraints.lark import plain_problem
from rushlight.engine.constraints.token_rule import TokenRule
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError

if TYPE_CHECKING:
    import llguidance

Mask = NDArray[np.uint32]
"""Token t is allowed if bit t % 32 of word t // 32 is set."""

# An ambiguous grammar costs more with every token. llguidance's own limits miss that: they count
# the parser's items, and the time goes into finding the same ones again.
_SECONDS_PER_TOKEN = 0.1
_SECONDS_IN_RESERVE = 1.0


class Matcher:
    """A place in a grammar."""

    def __init__(self, inner: "llguidance.LLMatcher", words: int) -> None:
        self._inner, self._words = inner, words
        self._seconds_left = _SECONDS_IN_RESERVE
        self._check()

    def mask(self) -> Mask:
        began = thread_time()
        bits = np.frombuffer(self._inner.compute_bitmask(), np.uint32)[: self._words]
        self._check()
        self._spend(thread_time() - began)
        return bits

    def advance(self, tokens: Iterable[int]) -> bool:
        """Steps over all of `tokens` if the grammar allows them, and otherwise stays."""
        tokens, began = list(tokens), thread_time()
        if tokens and self._inner.validate_tokens(tokens) < len(tokens):
            self._check()
            return False
        self._inner.consume_tokens(tokens)
        self._check()
        self._spend(thread_time() - began - _SECONDS_PER_TOKEN * len(tokens))
        return True

    def forced(self) -> list[int]:
        """The next tokens, as far as the grammar leaves no choice of text."""
        tokens: list[int] = self._inner.compute_ff_tokens()
        return tokens

    def copy(self) -> "Matcher":
        return Matcher(self._inner.deep_copy(), self._words)

    def _spend(self, seconds: float) -> None:
        self._seconds_left = min(self._seconds_left - seconds, _SECONDS_IN_RESERVE)
        if self._seconds_left < 0:
            raise RushlightError(
                f"The format takes too much work: the limit is {_SECONDS_PER_TOKEN} s of processor "
                "time for a token. The usual cause is an ambiguous grammar, which can match the "
                "same text in many ways."
            )

    def _check(self) -> None:
        if self._inner.is_error():
            raise RushlightError(
                f"The format cannot be kept to: {plain_problem(self._inner.get_error())}"
            )


class Grammars:
    """Makes matchers and masks for one model."""

    def __init__(self, tokenizer: Tokenizer, end_ids: Collection[int]) -> None:
        self._tokenizer = tokenizer
        self.end_ids = sorted(token for token in end_ids if token < tokenizer.size)

    def matcher(self, lark: str) -> Matcher:
        import llguidance

        # The default limits are meant for a server's batch; here a slow step beats an error.
        limits = llguidance.LLParserLimits(
            max_items_in_row=50_000,
            step_max_items=20_000_000,
            step_lexer_fuel=5_000_000,
            verbose_errors=False,
        )
        make = partial(llguidance.LLMatcher, self._vocabulary, log_level=0, limits=limits)
        return Matcher(compile_on_deep_stack(make, lark), -(-self._tokenizer.size // 32))

    def bytes_of(self, token: int) -> bytes:
        return self._vocabulary.decode_bytes([token])

    def tokens_of(self, text: str) -> list[int]:
        """Ids that spell exactly `text`, markers as their own tokens."""
        tokens = self._tokenizer.encode(text)
        if self._vocabulary.decode_bytes(tokens) == text.encode():
            return tokens
        # SentencePiece puts a space in front.
        return self._vocabulary.tokenize_str(text, parse_special=True)

    def mask_of(self, rule: TokenRule) -> Mask:
        size = self._tokenizer.size
        allowed = np.full(-(-size // 32) * 32, rule.allowed is None)
        for ids, value in ((rule.allowed or (), True), (rule.banned, False)):
            index = np.fromiter(ids, np.int64)
            if (unknown := index[(index < 0) | (index >= size)]).size:
                raise RushlightError(f"There is no token {unknown[0]}: the ids end at {size - 1}.")
            allowed[index] = value
        return np.packbits(allowed, bitorder="little").view(np.uint32)

    @cached_property
    def _vocabulary(self) -> "llguidance.LLTokenizer":
        """Takes a few tenths of a second, so it waits for the first constraint."""
        import llguidance

        if not self.end_ids:
            raise RushlightError("The model has no end token, so its output cannot be constrained.")
        try:
            return llguidance.LLTokenizer(
                self._tokenizer.source.lstrip(),
                n_vocab=self._tokenizer.whole_size,
                eos_token=self.end_ids,
            )
        except ValueError as error:
            raise RushlightError(f"This tokenizer cannot be constrained: {error}") from error


def tokens_in(mask: Mask) -> list[int]:
    tokens: list[int] = np.flatnonzero(
        np.unpackbits(mask.view(np.uint8), bitorder="little")
    ).tolist()
    return tokens
