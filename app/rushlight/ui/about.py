"""The About box, with the report of `rushlight doctor`."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog, QLabel, QPlainTextEdit, QWidget

from rushlight import __version__
from rushlight.diagnostics.report import report
from rushlight.ui.controls.icons import application_icon
from rushlight.ui.controls.widgets import STRETCH, button, column, label, row


class About(QDialog):
    def __init__(self, home: Path, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("About Rushlight")
        icon = QLabel()
        icon.setPixmap(application_icon().pixmap(56))
        words = column(
            label(f"Rushlight {__version__}", "title", strong=True),
            label("Chat with ExecuTorch language models on your own computer.", wrap=True),
            spacing=2,
        )
        heading = row(icon, words, spacing=14)
        heading.setStretchFactor(words, 1)
        self._details = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self._details.setPlainText(report(home, waits=False))
        self._details.setAccessibleName("Details of this installation")
        self._copy = button("Copy", self._on_copy)
        close = button("Close", self.accept, "primary")
        buttons = row(STRETCH, self._copy, close)
        self.setLayout(
            column(heading, self._details, buttons, spacing=14, margins=(20, 20, 20, 20))
        )
        self.resize(540, 500)
        close.setFocus()

    def _on_copy(self) -> None:
        QApplication.clipboard().setText(self._details.toPlainText())
        self._copy.setText("Copied")
