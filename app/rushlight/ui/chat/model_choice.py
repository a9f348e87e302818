"""A model as an item of the picker's menu, with its size and features."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QMenu, QWidget, QWidgetAction

from rushlight.models.catalogue.entries import Entry, VariantEntry
from rushlight.ui.controls.icons import draw_icon
from rushlight.ui.controls.theme import colors
from rushlight.ui.controls.widgets import (
    STRETCH,
    ElidedLabel,
    column,
    label,
    row,
    styled,
    without_mnemonic,
)
from rushlight.ui.model_words import FEATURES, joined, size_and_context, variant_title

_WIDEST, _TICK_WIDTH = 520, 30


class ModelChoice(QWidgetAction):
    def __init__(self, menu: QMenu, text: str, entry: Entry, variant: VariantEntry) -> None:
        super().__init__(menu)
        self.setText(without_mnemonic(text))
        self.setCheckable(True)
        self.setDefaultWidget(_ModelFace(menu, self, entry, variant))


class _ModelFace(QWidget):
    """The menu takes the mouse and the keys, as it does for any other item."""

    def __init__(self, menu: QMenu, item: ModelChoice, entry: Entry, variant: VariantEntry) -> None:
        super().__init__()
        self._menu, self._item = menu, item
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setMaximumWidth(_WIDEST)
        name = ElidedLabel(strong=True)
        name.setText(entry.display_name)
        features = [words for trait, words in FEATURES.items() if trait in entry.traits]
        chips = (styled(label(words, "small"), "chip") for words in features)
        kind = [variant_title(variant)] if variant.precision else []
        facts = [*kind, *size_and_context(entry, variant)]
        heading = row(name, 12, STRETCH, *chips, spacing=4)
        self.setLayout(
            column(
                heading,
                label(joined(facts), "small", "muted"),
                spacing=2,
                margins=(_TICK_WIDTH, 7, 8, 7),
            )
        )
        self.setAccessibleName(entry.display_name)
        self.setAccessibleDescription(joined([*facts, *features]))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self._menu.activeAction() is self._item:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(colors().hover))
                painter.drawRoundedRect(self.rect(), 6, 6)
            if self._item.isChecked():
                area = QRect(0, 0, _TICK_WIDTH, self.height())
                draw_icon(painter, "check", colors().accent, area, 15)
