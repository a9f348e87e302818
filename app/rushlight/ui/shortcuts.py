"""Help's list of shortcuts, read from the menus' own actions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu, QWidget

from rushlight.ui.controls.columns import scrolling
from rushlight.ui.controls.search_box import SearchBox
from rushlight.ui.controls.widgets import STRETCH, button, column, label, row, styled

_DIRECT = Qt.FindChildOption.FindDirectChildrenOnly


@dataclass(frozen=True)
class Shortcut:
    group: str
    action: str
    keys: tuple[str, ...]


def shortcuts_of(window: QMainWindow, send_key: str) -> list[Shortcut]:
    # These belong to whatever has the focus, and so have no action.
    typing = {
        "Send": send_key,
        "New line": "Shift+Enter" if send_key == "enter" else "Enter",
        "Recall the last question, in an empty box": "Up",
        "Scroll the chat up": "PgUp",
        "Scroll the chat down": "PgDown",
        "Select every chat, in the list": "Ctrl+A",
        "Delete the selected chats, in the list": "Del",
        "Go back to the chat, from another page": "Esc",
    }
    found = [Shortcut("Basics", act, _names([QKeySequence(key)])) for act, key in typing.items()]
    for menu in window.menuBar().findChildren(QMenu, options=_DIRECT):
        found += _in_menu(menu, _words(menu.title()))
    return found


def _in_menu(menu: QMenu, group: str) -> Iterator[Shortcut]:
    for action in menu.actions():
        if action.isVisible() and (keys := _names(action.shortcuts())):
            yield Shortcut(group, _words(action.text()), keys)
    for submenu in menu.findChildren(QMenu, options=_DIRECT):
        yield from _in_menu(submenu, group)


def _words(text: str) -> str:
    return text.replace("&", "").removesuffix("…")


def _names(keys: Iterable[QKeySequence]) -> tuple[str, ...]:
    return tuple(key.toString(QKeySequence.SequenceFormat.NativeText) for key in keys if key)


class ShortcutsDialog(QDialog):
    def __init__(self, shortcuts: list[Shortcut], parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Keyboard shortcuts")
        self.search = SearchBox("Search shortcuts")
        self._headings: dict[str, QWidget] = {}
        self._lines = {shortcut: _line(shortcut) for shortcut in shortcuts}
        self._nothing = label("No shortcut matches.", tone="muted")
        listing = column(self._nothing, spacing=0)
        for shortcut, line in self._lines.items():
            if shortcut.group not in self._headings:
                self._headings[shortcut.group] = heading = label(shortcut.group, strong=True)
                heading.setContentsMargins(0, 12, 0, 4)
                listing.addWidget(heading)
            listing.addWidget(line)
        listing.addStretch()
        scroller = scrolling(listing)
        self.search.left_downward.connect(scroller.setFocus)
        scroller.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        scroller.setAccessibleName("Shortcuts")
        title = label("Keyboard shortcuts", "title", strong=True)
        header = column(title, self.search, spacing=12, margins=(24, 18, 24, 4))
        footer = row(STRETCH, button("Close", self.accept, "primary"), margins=(24, 4, 24, 16))
        self.setLayout(column(header, scroller, footer))
        self.resize(min(520, parent.width()), min(680, parent.height() - 40))
        self.search.textChanged.connect(self._narrow)
        self._nothing.hide()

    def _narrow(self, query: str) -> None:
        words, groups = query.casefold().split(), set()
        for shortcut, line in self._lines.items():
            text = " ".join((shortcut.action, *shortcut.keys)).casefold()
            line.setVisible(matches := all(word in text for word in words))
            if matches:
                groups.add(shortcut.group)
        for group, heading in self._headings.items():
            heading.setVisible(group in groups)
        self._nothing.setVisible(not groups)


def _line(shortcut: Shortcut) -> QWidget:
    keys = (styled(label(name, "small"), "key") for name in shortcut.keys)
    layout = row(label(shortcut.action, wrap=True), *keys, spacing=6, margins=(0, 3, 0, 3))
    layout.setStretch(0, 1)
    line = QWidget()
    line.setLayout(layout)
    return line
