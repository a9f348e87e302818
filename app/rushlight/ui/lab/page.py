"""The lab: a row of tabs over pages that are made when they are first turned to."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from rushlight.history.records import StoredMessage
from rushlight.ui.controls.tabs import Tabs
from rushlight.ui.controls.widgets import STRETCH, button, column, label, row, styled
from rushlight.ui.lab.anatomy import ModelInspector
from rushlight.ui.lab.compare import ComparePage
from rushlight.ui.lab.parity import ParityPage
from rushlight.ui.lab.parts import Activity, Sides
from rushlight.ui.lab.reply import ReplyInspector
from rushlight.ui.lab.sweep import SweepPage
from rushlight.ui.lab.variants import VariantsPage
from rushlight.ui.lab.workbench import Workbench

_PAGES: dict[str, Callable[[Workbench], QWidget]] = {
    "Reply": ReplyInspector,
    "Model": ModelInspector,
    "Parity": ParityPage,
    "Compare": ComparePage,
    "Variants": VariantsPage,
    "Sweep": SweepPage,
}
_TABS_WIDTH, _ROOMY_WIDTH = 480, 780


class LabPage(QWidget):
    dismissed = Signal()

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench, self.notices = bench, bench.notices
        self.pages: dict[str, QWidget] = {}
        self._tabs = Tabs(_PAGES, self.turn_to, "page")
        back = button("Back to chat", self.dismissed.emit, "quiet")
        self._title_line = row(label("Lab", "headline", strong=True), STRETCH, back, spacing=20)
        self._header = column(self._title_line, margins=(24, 16, 24, 12))
        self._stack = column(self.notices, spacing=4, margins=(24, 0, 24, 12))
        content = styled(QWidget(), "bare")
        content.setLayout(self._stack)
        # It scrolls in a small window, and so does not set the least size of the other pages.
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setWidget(content)
        self.setLayout(column(self._header, scroller, spacing=0))
        self.setMinimumWidth(1)
        self.turn_to("Reply")

    def turn_to(self, chosen: str) -> QWidget:
        if chosen not in self.pages:
            self.pages[chosen] = _PAGES[chosen](self._bench)
            self._stack.addWidget(self.pages[chosen], 1)
            self._arrange()
        self.notices.clear("action")
        self._tabs.mark(chosen)
        for name, page in self.pages.items():
            page.setVisible(name == chosen)
        self._current = self.pages[chosen]
        self.take_focus()
        return self._current

    def take_focus(self) -> None:
        proxy = self._current.focusProxy()
        usable = proxy is not None and proxy.isVisibleTo(self)
        (self._current if usable else self._tabs.buttons["Reply"]).setFocus()

    def inspect(self, reply: StoredMessage) -> None:
        page = self.turn_to("Reply")
        assert isinstance(page, ReplyInspector)
        page.open(reply)
        self.take_focus()

    def shut_down(self) -> None:
        if isinstance(sweep := self.pages.get("Sweep"), SweepPage):
            sweep.shut_down()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        activity = self._current.findChild(Activity)
        if event.key() == Qt.Key.Key_Escape and activity and activity.is_busy:
            activity.stop()
        else:
            super().keyPressEvent(event)

    def _arrange(self) -> None:
        narrow = self.width() < _ROOMY_WIDTH
        for sides in self.findChildren(Sides):
            sides.stack(narrow)
        place = self._header if narrow else self._title_line
        if place.indexOf(self._tabs) < 0:
            place.insertWidget(1, self._tabs, 0 if narrow else 1000)
            self._tabs.setMaximumWidth(_ROOMY_WIDTH if narrow else _TABS_WIDTH)
