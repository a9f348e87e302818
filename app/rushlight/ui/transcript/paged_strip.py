"""The attachments of a stored message, of which an import or a tool can bring any number."""

from collections.abc import Hashable, Sequence

from PySide6.QtCore import Signal

from rushlight.media.attachment import Attachment
from rushlight.ui.attachments.inspector import Inspector
from rushlight.ui.attachments.playback import Playback
from rushlight.ui.attachments.strip import Strip
from rushlight.ui.transcript.list_pager import ListPager

_ITEMS_ON_A_PAGE = 8


class PagedStrip(Strip):
    reshaped = Signal()

    def __init__(
        self,
        inspector: Inspector,
        playback: Playback,
        pages: dict[Hashable, int],
        key: Hashable,
        *,
        sent: bool,
        leftward: bool = False,
    ) -> None:
        super().__init__(inspector, playback, sent=sent, leftward=leftward)
        self._all: tuple[Attachment, ...] = ()
        self._pager = ListPager("attachments", _ITEMS_ON_A_PAGE, pages, key, self)
        self._pager.turned.connect(self._on_turned)

    @property
    def items(self) -> tuple[Attachment, ...]:
        return self._all

    def show_items(self, items: Sequence[Attachment]) -> None:
        self._all = tuple(items)
        super().show_items([items[index] for index in self._pager.page(len(items))])

    def fit(self, width: int) -> int:
        self.setFixedHeight(self._pager.place(0, super().fit(width), width))
        return self.height()

    def _on_turned(self) -> None:
        self.show_items(self._all)
        self.reshaped.emit()
