"""The rounds of a reply, a page of calls at a time."""

import bisect
from collections.abc import Callable
from itertools import accumulate

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from rushlight.ui.controls.widgets import discard
from rushlight.ui.transcript.folds import Folds
from rushlight.ui.transcript.list_pager import ListPager
from rushlight.ui.transcript.paged_strip import PagedStrip
from rushlight.ui.transcript.places import Place
from rushlight.ui.transcript.round_view import RoundView, running_call
from rushlight.ui.transcript.state import RowState

_CALLS_ON_A_PAGE = 8


class RoundsBlock(QWidget):
    """Until its page is turned, it ends with the call that is running, or else with the last."""

    answered = Signal(str)
    reshaped = Signal()

    def __init__(
        self, state: RowState, folds: Folds, make_strip: Callable[..., PagedStrip], parent: QWidget
    ) -> None:
        super().__init__(parent)
        self._state, self._folds, self._make_strip = state, folds, make_strip
        self.views: dict[int, RoundView] = {}
        self._starts = [0]
        """How many calls come before each round, and then how many there are."""
        self._pager = ListPager("calls", _CALLS_ON_A_PAGE, folds.pages, "calls", self)
        self._pager.turned.connect(self._on_turned)
        if state.asking:
            self._pager.turn_back()

    def show_state(self, state: RowState) -> None:
        if state.asking and state.asking != self._state.asking:
            self._pager.turn_back()  # Nobody should be asked about a call that is not on show.
        self._state, rounds = state, state.message.rounds
        counts = (max(1, len(each.uses) + len(each.malformed)) for each in rounds)
        self._starts = starts = [0, *accumulate(counts)]
        running = running_call(rounds[-1]) if state.phase else None
        end = starts[-1] if running is None else starts[-2] + running + 1
        page = self._pager.page(starts[-1], end - _CALLS_ON_A_PAGE)
        shown = range(bisect.bisect(starts, page.start) - 1, bisect.bisect_left(starts, page.stop))
        old = self.views
        self.views = {
            index: old.pop(index) if index in old else self._make(index) for index in shown
        }
        for gone in old.values():
            discard(gone)
        for index, view in self.views.items():
            view.show_calls(
                rounds[index],
                range(max(0, page.start - starts[index]), page.stop - starts[index]),
                live=bool(state.phase) and index == len(rounds) - 1,
                asking=state.asking[1] if state.asking and state.asking[0] == index else None,
                progress=state.progress,
            )

    def turn_to(self, place: Place) -> None:
        if place.round is not None:
            self._pager.include(self._starts[place.round] + (place.call or 0))

    def fit(self, width: int) -> int:
        top = self._pager.place(0, 0, width)
        for view in self.views.values():
            view.setGeometry(0, top, width, view.fit(width))
            top += view.height()
        return top

    def _make(self, index: int) -> RoundView:
        view = RoundView(index, self._folds, self._make_strip, self)
        view.answered.connect(self.answered)
        view.reshaped.connect(self.reshaped)
        view.show()
        return view

    def _on_turned(self) -> None:
        self.show_state(self._state)
        self.reshaped.emit()
