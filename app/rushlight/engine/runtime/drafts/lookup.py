"""Guesses that a reply goes on as the text did where its last tokens stood before."""

import sys
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import count

from rushlight.engine.runtime.drafts.odds import Odds

# A match's grade goes by its length: the shortest of each grade, and the belief in it.
_LENGTHS = (1, 2, 3, 4, 6, 10, 20)
_BELIEFS = (0.15, 0.3, 0.45, 0.6, 0.72, 0.82, 0.9)
# After an edit, a copy usually goes on near where it left its source. A match of `_COPYING` tokens
# is a copy. It is looked for within `_NEAR` tokens, and then counts as `_RESUMED` long.
_COPYING, _NEAR, _RESUMED = 6, 8, 4
_MEDIA = "\0"


class Lookup:
    """The tokens are kept as the characters of a string, whose searches need no index."""

    def __init__(self, tokens: Sequence[int]) -> None:
        self._text = "".join(map(_character, tokens))
        self._odds = Odds(_BELIEFS)
        self._left_source = self._left_at = 0
        """Where the last copy broke off: in its source, and at the text's end."""
        self._next, self._length = self._longest_match()
        """Where the text went on after the match, and how many tokens match."""

    def append(self, token: int) -> bool:
        """Whether it was the first guess. That is learnt from, even if no call checked it."""
        self._text += _character(token)
        right = bool(self._length) and self._text[self._next] == self._text[-1]
        if self._length:
            self._odds.record(_grade(self._length), right)
        if right:
            self._next, self._length = self._next + 1, self._length + 1
            return True
        if self._length >= _COPYING:
            self._left_source, self._left_at = self._next, len(self._text)
        self._next, self._length = self._longest_match()
        if self._length < _COPYING and (resumed := self._resumed()):
            self._next, self._length = resumed, max(self._length, _RESUMED)
        return False

    def guesses(self) -> Iterator[tuple[int, float]]:
        """Each with its chance, if those before it are right."""
        period = len(self._text) - self._next
        for ahead in count() if self._length else ():
            # A match that runs into the end of the text repeats.
            if (character := self._text[self._next + ahead % period]) == _MEDIA:
                return
            yield ord(character) - 1, self._odds.chance(_grade(self._length + ahead))

    def _longest_match(self) -> tuple[int, int]:
        """The latest of them. Each search goes on from the last, so the text is read once."""
        text, end, length = self._text, len(self._text) - 1, 0
        while length < _LENGTHS[-1] and (found := text.rfind(text[-length - 1 :], 0, end)) >= 0:
            length += 1
            end = found + length
        return end, length

    def _resumed(self) -> int:
        if not self._left_at or len(self._text) - self._left_at >= _NEAR:
            return 0
        end = min(self._left_source + _NEAR, len(self._text) - 1)
        return self._text.find(self._text[-1], self._left_source, end) + 1


def _character(token: int) -> str:
    return chr(token + 1) if 0 <= token < sys.maxunicode else _MEDIA


def _grade(length: int) -> int:
    return bisect_right(_LENGTHS, length) - 1
