"""The small controls that every page is made of. All of them show their text as plain text."""

import html
import json
import unicodedata
from collections.abc import Callable
from typing import Literal, TypeVar

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QAction, QColor, QFocusEvent, QKeyEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QBoxLayout,
    QComboBox,
    QDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QSizePolicy,
    QStyledItemDelegate,
    QVBoxLayout,
    QWidget,
)

from rushlight.ui.controls.icons import draw_icon
from rushlight.ui.controls.theme import TextSize, colors, font

Tone = Literal["ink", "muted", "accent", "danger", "success"]
Margins = tuple[int, int, int, int]
STRETCH = None
"""In a `row` or a `column`, the place that takes up the spare room."""

_Widget = TypeVar("_Widget", bound=QWidget)
_Layout = TypeVar("_Layout", bound=QBoxLayout)
_Item = QWidget | QBoxLayout | int | None


def styled(widget: _Widget, look: str) -> _Widget:
    """Give the widget one of the looks in `resources/window.qss`."""
    widget.setProperty("look", look)
    return widget


def restyle(widget: QWidget, name: str, value: str) -> None:
    if widget.property(name) != value:
        widget.setProperty(name, value)
        # A style sheet does not notice a changed property by itself.
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def discard(widget: QWidget) -> None:
    """Off the screen now, and deleted once nothing that it called can still be running."""
    widget.hide()
    widget.deleteLater()


def frame(look: str, layout: QBoxLayout | None = None) -> QFrame:
    result = styled(QFrame(), look)
    if layout is not None:
        result.setLayout(layout)
    return result


def label(
    text: str = "",
    size: TextSize = "normal",
    tone: Tone = "ink",
    *,
    strong: bool = False,
    wrap: bool = False,
) -> QLabel:
    result = QLabel()
    result.setTextFormat(Qt.TextFormat.PlainText)
    result.setText(text)
    result.setFont(font(size, strong=strong))
    result.setProperty("tone", tone)
    result.setWordWrap(wrap)
    return result


def button(text: str, on_click: Callable[[], object], look: str = "plain") -> QPushButton:
    """`look` is `plain`, `primary`, `quiet`, `starter`, `tab`, `filter` or `source`."""
    result = styled(QPushButton(without_mnemonic(text)), look)
    result.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    result.setAutoDefault(True)  # Outside a dialog, this only lets Enter press it.
    result.clicked.connect(lambda: on_click())
    return result


def drop_down() -> QComboBox:
    result = QComboBox()
    result.setItemDelegate(QStyledItemDelegate(result))  # The default one ignores style sheets.
    return result


def row(*items: _Item, spacing: int = 8, margins: Margins = (0, 0, 0, 0)) -> QHBoxLayout:
    """Widgets and layouts side by side. A number is a gap."""
    return _filled(QHBoxLayout(), items, spacing, margins)


def column(*items: _Item, spacing: int = 8, margins: Margins = (0, 0, 0, 0)) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, spacing, margins)


def _filled(layout: _Layout, items: tuple[_Item, ...], spacing: int, margins: Margins) -> _Layout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QBoxLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout


def without_mnemonic(text: str) -> str:
    """Text for a button or a menu, where `&` would otherwise vanish."""
    return text.replace("&", "&&")


def unmasked(text: str) -> str:
    """With invisible characters escaped as in JSON: a bidi mark could disguise a path."""
    invisible = (c for c in set(text) if unicodedata.category(c) in ("Cf", "Cc", "Zl", "Zp"))
    escapes = {ord(each): json.dumps(each)[1:-1] for each in invisible}
    return text.translate(escapes) if escapes else text


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def plain_tooltip(text: str) -> str:
    """Text for a tooltip, which would otherwise guess whether it is HTML."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def draw_elided(
    painter: QPainter,
    area: QRect,
    text: str,
    size: TextSize,
    color: str,
    elide: Qt.TextElideMode = Qt.TextElideMode.ElideRight,
    side: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
) -> None:
    painter.setFont(font(size))
    painter.setPen(QColor(color))
    elided = painter.fontMetrics().elidedText(" ".join(text.split()), elide, area.width())
    painter.drawText(area, side | Qt.AlignmentFlag.AlignVCenter, elided)


def add_item(menu: QMenu, text: str, on_choose: Callable[[], object]) -> QAction:
    action = menu.addAction(without_mnemonic(text))
    action.triggered.connect(lambda: on_choose())
    return action


def add_choice(menu: QMenu, text: str, on_choose: Callable[[], object], chosen: bool) -> QAction:
    item = add_item(menu, text, on_choose)
    item.setCheckable(True)
    item.setChecked(chosen)
    return item


def open_above(menu: QMenu, control: QWidget) -> None:
    """For a control near the window's foot. The menu stays inside the window if it can."""
    size, window = menu.sizeHint(), control.window()
    corner = control.mapTo(window, QPoint(0, -size.height() - 4))
    corner.setX(max(0, min(corner.x(), window.width() - size.width() - 8)))
    menu.popup(window.mapToGlobal(corner))


def popup_menu(parent: QWidget) -> QMenu:
    """A menu that deletes itself when it closes."""
    menu = QMenu(parent)
    menu.aboutToHide.connect(menu.deleteLater)
    return menu


def confirm(parent: QWidget, question: str, detail: str, yes: str) -> bool:
    """Enter and Esc both cancel, so that a stray key agrees to nothing."""
    dialog = QDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle("Rushlight")
    dialog.setAccessibleName(question)
    dialog.setAccessibleDescription(detail)
    cancel = button("Cancel", dialog.reject)
    cancel.setDefault(True)
    layout = column(
        label(question, "title", strong=True, wrap=True),
        label(detail, tone="muted", wrap=True),
        10,
        row(STRETCH, cancel, button(yes, dialog.accept, "primary")),
        margins=(20, 18, 20, 16),
    )
    dialog.setLayout(layout)
    width = max(400, layout.minimumSize().width())
    dialog.resize(width, layout.heightForWidth(width))
    cancel.setFocus()
    return dialog.exec() == QDialog.DialogCode.Accepted


class IconButton(QAbstractButton):
    """An icon, named for screen readers and the tooltip. With a caption, that is shown beside it.

    `quiet` has no fill until hovered, `primary` is round and filled, `outlined` is a pill, and
    `item` is a row as wide as its place.
    """

    def __init__(
        self,
        icon: str,
        name: str,
        on_click: Callable[[], object] | None = None,
        *,
        look: Literal["quiet", "primary", "outlined", "item"] = "quiet",
        size: int = 28,
        caption: str = "",
    ) -> None:
        super().__init__()
        self._look, self._size = look, size
        self._icon, self._caption = icon, caption
        self._focus_is_visible = self._concealed = False
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        policy = QSizePolicy.Policy
        self.setSizePolicy(policy.Preferred if look == "item" else policy.Fixed, policy.Fixed)
        self.change(icon, name, caption)
        if on_click is not None:
            self.clicked.connect(lambda: on_click())

    @property
    def caption(self) -> str:
        return self._caption

    def change(self, icon: str, name: str, caption: str = "") -> None:
        if (icon, name, caption) == (self._icon, self.accessibleName(), self._caption):
            return
        self.updateGeometry()
        self._icon, self._caption = icon, caption
        self.setAccessibleName(name)
        self.setToolTip("" if name == caption else plain_tooltip(name))
        self.update()

    def set_concealed(self, concealed: bool) -> None:
        """A concealed button keeps its place, and shows itself when the keyboard reaches it."""
        if concealed != self._concealed:
            self._concealed = concealed
            self.update()

    def sizeHint(self) -> QSize:
        text_width = self.fontMetrics().horizontalAdvance(self._caption)
        height = max(self._size, self.fontMetrics().height() + 4)
        return QSize(self._size + (text_width + 12 if self._caption else 0), height)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._focus_is_visible = event.reason() != Qt.FocusReason.ActiveWindowFocusReason
        super().focusInEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.click()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._concealed and not self.hasFocus():
            return
        fill, outline, ink = self._colors()
        square = self._look in ("quiet", "item")
        radius = 8 if square else self.height() / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(outline), 1))
            painter.setBrush(QColor(fill))
            area = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
            painter.drawRoundedRect(area, radius, radius)
            icon_area = QRect(2 if self._caption else 0, 0, self._size, self.height())
            if self._icon:
                draw_icon(painter, self._icon, ink, icon_area, 18 if self._size > 28 else 16)
            if self._caption:
                painter.setPen(QColor(colors().ink if self._look == "item" else ink))
                text_area = self.rect().adjusted(self._size, 0, 0, 0)
                painter.drawText(text_area, Qt.AlignmentFlag.AlignVCenter, self._caption)

    def _colors(self) -> tuple[str, str, str]:
        theme, primary = colors(), self._look == "primary"
        hovered = self.underMouse() or self.isDown()
        if not self.isEnabled():
            fill, ink = theme.surface if primary else "transparent", theme.faint
        elif primary:
            fill, ink = theme.accent_hover if hovered else theme.accent, theme.on_accent
        elif self.isChecked() and self._look == "outlined":
            fill, ink = theme.accent_wash, theme.accent
        elif hovered or self.isChecked():
            fill, ink = theme.hover, theme.ink
        else:
            fill, ink = theme.raised if self._look == "outlined" else "transparent", theme.muted
        if self.hasFocus() and self._focus_is_visible:
            return fill, theme.ink if primary else theme.accent, ink
        outlined = self._look == "outlined" and not self.isChecked()
        return fill, theme.border if outlined else "transparent", ink


class CopyButton(IconButton):
    def __init__(self, name: str, text: Callable[[], str]) -> None:
        super().__init__("copy", name)
        self._name, self._text = name, text
        self.clicked.connect(self._copy)

    def _copy(self) -> None:
        QApplication.clipboard().setText(self._text())
        self.change("check", "Copied")
        QTimer.singleShot(1500, self, self._reset)

    def _reset(self) -> None:
        self.change("copy", self._name)


class Glyph(QWidget):
    """An icon that is not a button."""

    def __init__(self, icon: str, size: int, tone: Tone = "muted") -> None:
        super().__init__()
        self._icon, self._tone = icon, tone
        self.setFixedSize(size, size)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_icon(painter, self._icon, getattr(colors(), self._tone), self.rect(), self.width())


class ElidedLabel(QLabel):
    """One line, cut with an ellipsis when it does not fit."""

    def __init__(
        self, size: TextSize = "normal", tone: Tone = "ink", *, strong: bool = False
    ) -> None:
        super().__init__()
        self._tone = tone
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setFont(font(size, strong=strong))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.setPen(QColor(getattr(colors(), self._tone)))
            painter.drawText(self.rect(), self.alignment(), text)


class EmptyState(QWidget):
    """An icon, a headline and a sentence, centred, with actions below them."""

    def __init__(self, icon: str, headline: str, sentence: str, *actions: QWidget) -> None:
        super().__init__()
        self.icon, self.buttons = Glyph(icon, 56, "accent"), actions
        self.headline = label(headline, "headline", strong=True, wrap=True)
        self.sentence = label(sentence, "reading", "muted", wrap=True)
        for text in (self.headline, self.sentence):
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(
            column(
                STRETCH,
                row(STRETCH, self.icon, STRETCH),
                8,
                self.headline,
                self.sentence,
                16,
                row(STRETCH, column(*actions), STRETCH),
                STRETCH,
                margins=(24, 8, 24, 8),
            )
        )
