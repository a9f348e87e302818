"""Searches the hub on a thread of its own, and shows how each result would be built."""

import logging
import re
from collections.abc import Callable
from threading import Event, Thread
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from rushlight.errors import RushlightError
from rushlight.models.catalogue.entries import VariantEntry
from rushlight.models.catalogue.memory import SystemMemory
from rushlight.models.progress import Countdown, Reporter, format_size
from rushlight.ui.controls.widgets import (
    STRETCH,
    ElidedLabel,
    EmptyState,
    button,
    column,
    counted,
    discard,
    label,
    plain_tooltip,
    row,
    styled,
)
from rushlight.ui.model_words import joined
from rushlight.ui.models_page import wording
from rushlight.ui.models_page.chips import chip, chip_row, show_fit

if TYPE_CHECKING:
    from rushlight.models.search import SearchResult

_LONGEST_LICENCE = 32
_INVITATION = (
    "Search Hugging Face",
    "Type some of a model's name and press Enter. Each result says whether it can be built here.",
)


class ResultCard(QFrame):
    def __init__(
        self, result: "SearchResult", memory: SystemMemory, install: Callable[[], object]
    ) -> None:
        super().__init__()
        styled(self, "card")
        self.result = result
        best = None if result.problem else memory.best_of(result.variants)
        title = ElidedLabel("reading", "ink" if best else "muted", strong=True)
        title.setText(result.repo)
        title.setToolTip(plain_tooltip(result.repo))
        self.facts = label(_facts(result, best), "small", "muted", wrap=True)
        # Without the repository's name, which the title shows.
        reason = re.sub(f"^{re.escape(result.repo)} ", "It ", result.problem or result.doubt)
        self.notice = label(reason, "small", "muted" if best else "ink", wrap=True)
        self.notice.setMinimumWidth(1)  # A long name in it must not widen the page.
        self.notice.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.action = button("Install…", install)
        self.action.setAccessibleName(f"Install {result.repo}")
        self.action.setMinimumWidth(88)
        self.fit, gated = chip(), chip("Gated", "Its publisher asks you to accept a licence first.")
        heading = row(title, self.action)
        heading.setStretch(0, 1)
        chips = chip_row(self.fit, gated)
        about = column(heading, self.facts, spacing=3)
        self.setLayout(column(about, chips, self.notice, margins=(16, 14, 16, 14)))
        show_fit(self.fit, best, memory)
        gated.setVisible(result.gated)
        for part, needed in ((chips, best), (self.action, best), (self.notice, reason)):
            part.setVisible(bool(needed))


class HubResults(QWidget):
    install_requested = Signal(object)
    """A `SearchResult` that can be built."""

    _found = Signal(object, object)
    _counted = Signal(object, object)
    _ended = Signal(object, str)

    def __init__(self, memory: Callable[[], SystemMemory]) -> None:
        super().__init__()
        self._memory, self._cancel = memory, Event()
        self.words = ""
        """Those of the search that is shown."""
        self.cards: list[ResultCard] = []
        self.busy = QProgressBar(textVisible=False, maximum=0)
        self.busy.setAccessibleName("Searching")
        self.countdown = label(size="small", tone="muted", wrap=True)
        self.give_up = button("Stop", self._give_up, "quiet")
        self.give_up.setAccessibleName("Stop searching")
        waiting = row(self.countdown, self.give_up, margins=(2, 0, 0, 0))
        waiting.setStretch(0, 1)
        self._waiting = QWidget()
        self._waiting.setLayout(waiting)
        self.message = EmptyState("search", *_INVITATION)
        self.message.setMinimumHeight(340)
        self._buildable, self._others = column(), column()
        self._others_heading = label("Cannot be built", "title", strong=True)
        self._others_heading.setContentsMargins(2, 16, 0, 2)
        self.setLayout(
            column(
                self.busy,
                self._waiting,
                self._buildable,
                self._others_heading,
                self._others,
                self.message,
                STRETCH,
            )
        )
        self._clear()
        self._found.connect(self._on_found, Qt.ConnectionType.QueuedConnection)
        self._counted.connect(self._on_counted, Qt.ConnectionType.QueuedConnection)
        self._ended.connect(self._on_ended, Qt.ConnectionType.QueuedConnection)

    def search(self, words: str) -> None:
        self._clear()
        self.words = words.strip()
        if not self.words:
            self._say(*_INVITATION)
            return
        self.message.hide()
        self.busy.show()
        arguments = self.words, self._cancel
        Thread(target=self._run, args=arguments, name="search", daemon=True).start()

    def stop(self) -> None:
        self._cancel.set()

    def _give_up(self) -> None:
        """The results so far stay, and Enter searches for the same words again."""
        self._abandon()
        self.words = ""
        if not self.cards:
            self._say(*_INVITATION)

    def _abandon(self) -> None:
        self.stop()
        self._cancel = Event()
        self.busy.hide()
        self._waiting.hide()

    def _clear(self) -> None:
        self._abandon()
        while self.cards:
            discard(self.cards.pop())
        self._others_heading.hide()

    def _run(self, words: str, cancel: Event) -> None:
        from rushlight.models.search import search_hub  # Late: it loads the HTTP stack.

        problem = ""
        reporter = Reporter(lambda progress: self._counted.emit(cancel, progress.countdown), cancel)
        try:
            for result in search_hub(words, reporter):
                if cancel.is_set():
                    return
                self._found.emit(cancel, result)
        except RushlightError as error:
            problem = str(error)
        except Exception as error:  # Even after a bug, the page must hear that it is over.
            logging.getLogger(__name__).exception("Searching the hub failed")
            problem = f"Something unexpected went wrong: {error!r}"
        if not cancel.is_set():
            self._ended.emit(cancel, problem)

    def _on_found(self, search: Event, result: "SearchResult") -> None:
        if search is not self._cancel:
            return
        card = ResultCard(result, self._memory(), lambda: self.install_requested.emit(result))
        self.cards.append(card)
        (self._others if result.problem else self._buildable).addWidget(card)
        if result.problem:
            self._others_heading.show()

    def _on_counted(self, search: Event, countdown: Countdown | None) -> None:
        if search is not self._cancel:
            return
        if countdown:
            self.countdown.setText(f"{countdown.reason} {countdown}.")
        self._waiting.setVisible(countdown is not None)

    def _on_ended(self, search: Event, problem: str) -> None:
        if search is not self._cancel:
            return
        self.busy.hide()
        self._waiting.hide()
        if problem:
            self.words = ""
            self._say("The search failed", problem)
        elif not self.cards:
            self._say("Nothing on Hugging Face matches", "Try fewer words, or another spelling.")

    def _say(self, headline: str, sentence: str) -> None:
        self.message.headline.setText(headline)
        self.message.sentence.setText(sentence)
        self.message.show()


def _facts(result: "SearchResult", best: VariantEntry | None) -> str:
    parts = []
    if best and best.size:
        parts.append(
            f"{'About ' if result.doubt else ''}{format_size(best.size)} at {best.precision}"
        )
    if best and best.context:
        parts.append(f"Context {best.context:,}")
    if result.licence not in ("", "other", "unknown"):
        parts.append(f"Licence: {result.licence[:_LONGEST_LICENCE]}")
    if result.downloads is not None:
        parts.append(counted(result.downloads, "download"))
    return "\n".join(filter(None, [joined(parts), wording.costs(best) if best else ""]))
