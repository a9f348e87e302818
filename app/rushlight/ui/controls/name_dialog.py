"""Asks for a name, and stays open while the name is refused."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from rushlight.errors import RushlightError
from rushlight.ui.controls.widgets import STRETCH, button, column, label, row


class NameDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        title: str,
        apply: Callable[[str], object],
        *,
        action: str = "Save",
        text: str = "",
        longest: int = 100,
    ) -> None:
        """`apply` refuses a name by raising `RushlightError`."""
        super().__init__(parent)
        self._apply = apply
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(title)
        self.name = QLineEdit(text, maxLength=longest, placeholderText="Name")
        self.name.setAccessibleName("Name")
        self.name.selectAll()
        self.error = label(tone="danger", wrap=True)
        save = button(action, self._save, "primary")
        save.setDefault(True)
        buttons = row(STRETCH, button("Cancel", self.reject), save)
        parts = label(title, "title", strong=True), self.name, self.error, buttons
        self.setLayout(column(*parts, spacing=10, margins=(20, 16, 20, 16)))
        self.error.hide()
        self.setMinimumWidth(380)

    def _save(self) -> None:
        try:
            self._apply(self.name.text())
        except RushlightError as error:
            self.error.setText(str(error))
            self.error.show()
        else:
            self.accept()


def ask_name(parent: QWidget, title: str, action: str, text: str = "") -> str | None:
    """A name that is not blank, with single spaces. None if the user cancels."""
    answer = None

    def take(typed: str) -> None:
        nonlocal answer
        if not typed.strip():
            raise RushlightError("Type a name.")
        answer = " ".join(typed.split())

    NameDialog(parent, title, take, action=action, text=text).exec()
    return answer
