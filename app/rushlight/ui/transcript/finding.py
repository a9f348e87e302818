"""Counting the matches in the branch on show, and stepping through them."""

import re
import time
from collections.abc import Generator, Iterator
from itertools import islice

from PySide6.QtCore import QObject, QTimer, Signal

from rushlight.ui.markdown.words import read_words
from rushlight.ui.transcript.conversation import Conversation
from rushlight.ui.transcript.marks import FindHit
from rushlight.ui.transcript.message_row import MessageRow
from rushlight.ui.transcript.places import Place, texts_of
from rushlight.ui.workspace import Workspace

_SLICE_S, _MATCHES_IN_A_STEP = 0.01, 10_000
_RECOUNT_MS = 300

_Counts = dict[Place, int]


class Finder(QObject):
    """It counts in the messages and not in their rows, of which few exist, a slice at a time."""

    changed = Signal()

    def __init__(self, workspace: Workspace, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._turns, self._conversation = workspace.turns, conversation
        self._view = conversation.view
        self.pattern: re.Pattern[str] | None = None
        self.current: FindHit | None = None
        self._counts: dict[int, _Counts] = {}
        """By message, in reading order within each."""
        self._words: dict[tuple[int, Place], tuple[str, str]] = {}
        """Markdown and its words, since parsing costs far more than matching."""
        self._stale: set[int] = set()
        self._work: Iterator[None] | None = None
        self._goes_to_first = False
        self._next_slice = QTimer(self, singleShot=True, interval=0)
        self._next_slice.timeout.connect(self._count_a_slice)
        self._recount = QTimer(self, singleShot=True, interval=_RECOUNT_MS)
        self._recount.timeout.connect(self._catch_up)
        conversation.row_made.connect(self._mark)
        conversation.changed.connect(self._on_branch_read)
        self._turns.progressed.connect(self._on_turn_progressed)

    @property
    def is_counting(self) -> bool:
        return self._work is not None

    @property
    def total(self) -> int:
        return sum(sum(counts.values()) for counts in self._counts.values())

    @property
    def position(self) -> int | None:
        """Of the current match among all, from 0."""
        before, hit = 0, self.current
        for key, place, count in self._texts_with_matches() if hit else ():
            if hit and (key, place) == (hit.message_id, hit.place):
                return before + hit.number
            before += count
        return None

    def find(self, pattern: re.Pattern[str] | None, start: int | None = None) -> None:
        """Go to the first match in or after the message `start`, or else after where we are."""
        start = start or (self.current.message_id if self.current else None)
        self.pattern, self.current, self._counts = pattern, None, {}
        rows = self._conversation.rows
        for key, folds in self._conversation.folds.items():
            if folds.found:
                folds.found.clear()
                if key in rows:
                    rows[key].show_folds()
        self._view.release_part()
        self._mark_rows()
        self._goes_to_first = True
        self._begin(start)

    def end(self) -> None:
        """What was unfolded for a match stays so."""
        for folds in self._conversation.folds.values():
            folds.keep_found()
        self._words.clear()
        self.find(None)

    def step(self, step: int) -> None:
        if not (total := self.total):
            return
        if (position := self.position) is None:
            above = set(self._view.keys[: self._view.first_in_sight])
            position = sum(count for key, _, count in self._texts_with_matches() if key in above)
            position -= step > 0
        left = (position + step) % total
        for key, place, count in self._texts_with_matches():
            if left < count:
                self._go_to(FindHit(key, place, left))
                break
            left -= count
        self.changed.emit()

    def _texts_with_matches(self) -> Iterator[tuple[int, Place, int]]:
        for key in self._view.keys:
            for place, count in self._counts.get(key, {}).items():
                yield key, place, count

    def _go_to(self, hit: FindHit) -> None:
        self.current, self._goes_to_first = hit, False
        row = self._view.row(hit.message_id)
        assert isinstance(row, MessageRow)
        row.unfold(hit.place)
        self._mark_rows()
        self._view.show_part(hit.message_id, lambda: row.area_of(hit))

    def _mark_rows(self) -> None:
        for row in self._conversation.rows.values():
            self._mark(row)

    def _mark(self, row: MessageRow) -> None:
        row.show_marks(self.pattern, self.current)

    def _begin(self, start: int | None) -> None:
        keys = self._view.keys
        first = keys.index(start) if start in keys else self._view.first_in_sight
        self._work = self._count(keys[first:] + keys[:first])
        self._count_a_slice()

    def _count_a_slice(self) -> None:
        deadline = time.monotonic() + _SLICE_S
        for _ in self._work or ():
            if time.monotonic() > deadline:
                self._next_slice.start()
                break
        else:
            self._work, self._goes_to_first = None, False
        self.changed.emit()

    def _count(self, keys: list[int]) -> Iterator[None]:
        for key in keys if self.pattern else ():
            if key in self._counts and key not in self._stale:
                continue
            counts = self._counts[key] = yield from self._count_in(key)
            self._stale.discard(key)
            hit = self.current
            if hit and hit.message_id == key and hit.number >= counts.get(hit.place, 0):
                self.current = None
                self._mark_rows()
            if counts and self._goes_to_first:
                self._go_to(FindHit(key, next(iter(counts)), 0))

    def _count_in(self, key: int) -> Generator[None, None, _Counts]:
        counts: _Counts = {}
        for place, text, is_markdown in texts_of(self._conversation.message(key)):
            if not (text and self.pattern):
                continue
            if is_markdown and self._words.get((key, place), ("", ""))[0] != text:
                self._words[key, place] = text, (yield from read_words(text))
            matches = self.pattern.finditer(self._words[key, place][1] if is_markdown else text)
            while found := len(list(islice(matches, _MATCHES_IN_A_STEP))):
                counts[place] = counts.get(place, 0) + found
                yield
            yield
        return counts

    def _on_branch_read(self) -> None:
        if self.pattern:
            shown = set(self._view.keys)
            self._counts = {key: counts for key, counts in self._counts.items() if key in shown}
            if self.current and self.current.message_id not in shown:
                self.current = None
            self._stale.update(self._view.keys[-1:])  # It may have been written further.
            # Begun later, since the view is not yet in its place.
            self._work = self._count(self._view.keys)
            self._next_slice.start()

    def _on_turn_progressed(self) -> None:
        turn = self._turns.current
        is_here = turn and turn.chat_id == self._conversation.chat_id
        if self.pattern and is_here and not self._recount.isActive():
            self._recount.start()

    def _catch_up(self) -> None:
        if self.is_counting:
            self._recount.start()
        elif self.pattern:
            self._stale.update(self._view.keys[-1:])
            self._begin(None)
