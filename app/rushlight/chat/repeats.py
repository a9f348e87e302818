"""Notices a reply that has begun to go round in circles, and finds where it began to."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

_CHECKED_EVERY = 40
_STALE_CHECKED_EVERY = 4  # Of those checks, since it reads every sentence.
_WINDOW = 24_000
_PROBE, _MOST_PERIODS = 24, 48
_LONG_PASSAGE = 400

# How many characters must repeat, and how often. Code and tables have far more room: a matrix of
# zeros or a blank timetable is no fault.
_PROSE_SPAN, _PROSE_COPIES, _LONG_PASSAGE_COPIES = 500, 5, 3
_DATA_SPAN, _DATA_COPIES = 6000, 8
_STALE_SPAN, _SHORTEST_SENTENCE = 1200, 12
# A model miscounts, so it may write this many times what it was asked for.
_MISCOUNT = 1.5

_ITEM_NUMBER = re.compile(r"(?m)^([ \t#*]*(?:Step )?)\d+(?=[.):、]\**[ \t]*[^\s\d])")
_FENCE = re.compile(r"(?m)^[ \t>]*(?:```|~~~)")
_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|[.!?](?=\S))+[.!?。！？]?")
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[。！？\n]")
_WORD = re.compile(r"[^\W\d_]{2}")
_NUMBER = re.compile(r"(?<![\w.,])\d{1,3}(?:[,. ]\d{3})+(?!\d)|\d{1,6}", re.ASCII)
_NUMBER_WORDS = {
    **dict.fromkeys(("five", "six", "seven", "eight", "nine", "ten"), 10),
    **dict.fromkeys(("eleven", "twelve", "dozen", "fifteen", "twenty"), 30),
    **dict.fromkeys(("thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"), 100),
    "hundred": 900,
    "thousand": 9000,
}
_COUNTED = re.compile(
    r"[ -]?(?:x\b|[×遍次回行个個번]|(?:\w+ ){0,2}"
    r"(?:times?|cop(?:y|ies)|repe\w+|rows?|lines?|items?|entries|bullets?|paragraphs?|verses?"
    r"|mal|zeilen|fois|lignes|veces|líneas|vezes|linhas|volte|righe|razy|keer|раза?|строк)\b)"
    r"(?! ?\d)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Cycle:
    """The end of a text, from `start` on, is its first `period` characters over and over."""

    start: int
    period: int
    span: int

    @property
    def copies(self) -> float:
        return self.span / self.period


class RepeatWatch:
    """Reads one text as it is written. `asked` are the user's words, which may want repeats."""

    def __init__(self, asked: Sequence[str] = (), written: str = "") -> None:
        self._asked = "\n".join(text[:_WINDOW] for text in asked).casefold()
        self._text, self._unchecked, self._checks = written, 0, 0

    def push(self, text: str) -> bool:
        """Whether the text is now repeating itself."""
        self._text += text
        self._unchecked += len(text)
        if self._unchecked < _CHECKED_EVERY or len(self._text) < _PROSE_SPAN:
            return False
        self._unchecked, self._checks = 0, self._checks + 1
        recent, in_code = self._text[-_WINDOW:], len(_FENCE.findall(self._text)) % 2 == 1
        plain = _ITEM_NUMBER.sub(r"\g<1>1", recent)
        if cycle := _last_cycle(plain):
            unit = plain[cycle.start : cycle.start + cycle.period]
            if _is_loop(cycle, as_data=in_code or _is_data(unit)):
                first_item = _ITEM_NUMBER.search(plain)
                is_form = first_item is not None and first_item.end() >= cycle.start
                return cycle.copies > _MISCOUNT * self._copies_wanted(unit, is_form=is_form)
        if in_code or self._checks % _STALE_CHECKED_EVERY or not (start := _stale_start(plain)):
            return False
        [(sentence, copies)] = Counter(_SENTENCE.findall(plain, start)).most_common(1)
        return copies > _MISCOUNT * self._copies_wanted(sentence, is_form=False)

    def _copies_wanted(self, unit: str, *, is_form: bool) -> int:
        """How many copies the user may have asked for, or wrote themselves.

        A number counts if a word such as "times" follows it, if the user's own words are what
        repeats, or if all the items of a numbered list are alike, as in a blank form.
        """
        asked, words = self._asked, set(re.findall(r"[^\W\d_]+", unit.casefold()))
        is_quoted = all(word in asked for word in words)
        wanted = [
            int(re.sub(r"\D", "", number[0]))
            for number in _NUMBER.finditer(asked)
            if is_quoted or (is_form and len(number[0]) < 4) or _COUNTED.match(asked, number.end())
        ]
        wanted += (
            _NUMBER_WORDS[word[0]]
            for word in re.finditer(rf"\b(?:{'|'.join(_NUMBER_WORDS)})\b", asked)
            if is_quoted or is_form or _COUNTED.match(asked, word.end())
        )
        sentences = (each.strip() for each in _SENTENCE.findall(asked))
        wanted += Counter(each for each in sentences if len(each) >= _SHORTEST_SENTENCE).values()
        return max(wanted, default=0)


def without_repeats(text: str) -> str:
    """A text that `RepeatWatch` has stopped, up to the end of what it said for the first time."""
    plain = _ITEM_NUMBER.sub(r"\g<1>1", text)
    cycle = _last_cycle(plain)
    if cycle and _is_loop(cycle, as_data=False):
        end = cycle.start + cycle.period
        # The cycle may be found to begin a little early, as with the full stop before it.
        ends = _SENTENCE_END.finditer(plain, cycle.start + cycle.period // 2)
        end = min((each.end() for each in ends), key=lambda at: abs(at - end), default=end)
    elif (start := _stale_start(plain)) is not None:
        end = start
    else:
        return text
    # The two texts differ only near the starts of their lines.
    line = plain.count("\n", 0, end)
    rest = len(plain[end:].partition("\n")[0])
    kept = "\n".join(text.split("\n")[: line + 1])
    kept = kept[: len(kept) - rest]
    head, _, last = kept.rpartition("\n")
    return (kept if _WORD.search(last) or not head else head).rstrip()


def _is_loop(cycle: _Cycle, *, as_data: bool) -> bool:
    if as_data:
        return cycle.span >= _DATA_SPAN and cycle.copies >= _DATA_COPIES
    copies = _LONG_PASSAGE_COPIES if cycle.period >= _LONG_PASSAGE else _PROSE_COPIES
    return cycle.span >= _PROSE_SPAN and cycle.copies >= copies


def _is_data(unit: str) -> bool:
    """Rows of a table or a matrix, JSON, or anything with no word in it."""
    return any(mark in unit for mark in ("|", "\t", '":', "</", "\\\\")) or not _WORD.search(unit)


def _last_cycle(text: str) -> _Cycle | None:
    """The longest end of the text that is something said at least twice."""
    best: _Cycle | None = None
    for period in islice(_distances_to_same_ending(text), _MOST_PERIODS):
        if best and period % best.period == 0 and period <= best.span:
            continue
        span = period + _shared_end(text, period)
        if span >= 2 * period and span > (best.span if best else 0):
            best = _Cycle(len(text) - span, period, span)
    return best


def _distances_to_same_ending(text: str) -> Iterator[int]:
    probe, end = text[-_PROBE:], len(text) - 1
    while end > 0 and (found := text.rfind(probe, 0, end)) >= 0:
        yield len(text) - len(probe) - found
        end = found + len(probe) - 1


def _shared_end(text: str, shift: int) -> int:
    """How many characters at the end are the same as those `shift` before them."""
    low, high = 0, len(text) - shift
    while low < high:
        middle = (low + high + 1) // 2
        if text.endswith(text[-middle:], 0, len(text) - shift):
            low = middle
        else:
            high = middle - 1
    return low


def _stale_start(text: str) -> int | None:
    """The start of a long last stretch whose sentences, in any order, were each said twice."""
    seen: Counter[str] = Counter()
    start, span = 0, 0
    for match in list(_SENTENCE.finditer(text))[:-1]:  # The last may be unfinished.
        if len(sentence := match[0].strip()) < _SHORTEST_SENTENCE:
            continue
        if not seen[sentence] or _is_data(sentence):
            start, span = match.end(), 0
        elif seen[sentence] > 1:
            span += len(sentence)
        seen[sentence] += 1
    return start if span >= _STALE_SPAN else None
