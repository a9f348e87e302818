"""The whole report of an import or an export."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog, QScrollArea, QWidget

from rushlight.ui.controls.widgets import STRETCH, button, column, frame, label, row, styled

_WIDTH, _TALLEST_LIST = 540, 360


class ReportDialog(QDialog):
    def __init__(
        self, title: str, summary: str, sections: Mapping[str, Sequence[str]], parent: QWidget
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(title)
        listed, lines = column(spacing=6, margins=(0, 0, 8, 0)), [summary]
        for heading, entries in sections.items():
            if entries:
                listed.addSpacing(10 if listed.count() else 0)
                listed.addWidget(label(heading, strong=True))
                lines += "", heading, *entries
            for entry in entries:
                words = label(entry, tone="muted", wrap=True)
                words.setMinimumWidth(120)
                listed.addWidget(words)
        listed.addStretch()
        scroll = styled(QScrollArea(widgetResizable=True), "bare")
        scroll.setAccessibleName("Details")
        scroll.setWidget(frame("bare", listed))
        copy = button("Copy", lambda: QApplication.clipboard().setText("\n".join(lines)))
        close = button("Close", self.accept, "primary")
        close.setDefault(True)
        heading_row = column(
            label(title, "title", strong=True), label(summary, wrap=True), spacing=4
        )
        layout = column(
            heading_row, scroll, row(STRETCH, copy, close), spacing=16, margins=(20, 20, 20, 20)
        )
        layout.setStretchFactor(scroll, 1)
        self.setLayout(layout)
        width = min(_WIDTH, parent.window().width())
        self.ensurePolished()
        scroll.setMinimumHeight(min(_TALLEST_LIST, listed.heightForWidth(width - 40) + 8))
        self.resize(width, layout.minimumHeightForWidth(width))
        close.setFocus()
