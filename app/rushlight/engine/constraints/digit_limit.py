"""Bounds the digits of a number, which llguidance's JSON does not, in any family's syntax."""

import math
import re
from collections.abc import Iterable

from rushlight.engine.constraints.matcher import Grammars, Mask, Matcher, tokens_in
from rushlight.engine.constraints.token_rule import TokenRule

MOST_DIGITS = 20
"""On each side of the point. Any 64-bit integer fits, and any float as programs print it."""

_DIGITS = rb"-?([0-9]+)(?:\.([0-9]*))?(?:[eE][+-]?([0-9]*))?"
_NUMBER = re.compile(_DIGITS)
_NUMBER_AT_END = re.compile(rb"(?:^|[\s:,=\[])(" + _DIGITS + rb")\Z")
# No token has so many digits that it could pass the limit from a shorter number than this.
_NEAR = 8
_REMEMBERED_BYTES = 1000


class DigitLimit:
    """A matcher whose numbers end in time, unless the grammar itself demands more digits."""

    def __init__(self, matcher: Matcher, grammars: Grammars) -> None:
        self._matcher, self._grammars = matcher, grammars
        self._tail = b""
        self._text_only = [grammars.tokens_of(text)[0] for text in ("x", '"')]

    def advance(self, tokens: Iterable[int]) -> bool:
        tokens = list(tokens)
        if moved := self._matcher.advance(tokens):
            written = b"".join(map(self._grammars.bytes_of, tokens))
            self._tail = (self._tail + written)[-_REMEMBERED_BYTES:]
        return moved

    def forced(self) -> list[int]:
        return self._matcher.forced()

    def mask(self) -> Mask:
        mask = self._matcher.mask()
        # Digits inside a string are told by what else may follow them.
        if any(mask[token // 32] >> (token % 32) & 1 for token in self._text_only):
            return mask
        found = _NUMBER_AT_END.search(self._tail)
        if not found or (len(found[1]) < _NEAR and found[4] is None):
            return mask
        spelled = {token: self._grammars.bytes_of(token) for token in tokens_in(mask)}
        kept = [token for token, data in spelled.items() if _is_in_bounds(found[1], data)]
        kept = kept or [t for t, data in spelled.items() if len(data) == 1 and self._may_end(t)]
        return self._grammars.mask_of(TokenRule(kept)) if kept else mask

    def _may_end(self, token: int) -> bool:
        after = self._matcher.copy()
        after.advance([token])
        return not all(self._grammars.bytes_of(t)[:1].isdigit() for t in tokens_in(after.mask()))


def _is_in_bounds(number: bytes, following: bytes) -> bool:
    longer = _NUMBER.match(number + following)
    assert longer
    if longer.end() == len(number):
        return True
    whole, fraction, exponent = (digits or b"" for digits in longer.groups())
    if max(len(whole), len(fraction)) > MOST_DIGITS or len(exponent) > 3:
        return False
    return not exponent or math.isfinite(float(longer[0]))
