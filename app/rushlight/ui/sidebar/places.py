"""The buttons at the sidebar's foot, which lead to the other pages."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QWidget

from rushlight.ui.controls.widgets import IconButton, column


class Places(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._icons: dict[IconButton, str] = {}
        self._box = column(spacing=2)
        self.setLayout(self._box)

    def add(self, icon: str, name: str, *, is_page: bool = True) -> IconButton:
        place = IconButton(icon, name, look="item", size=34, caption=name)
        place.setCheckable(is_page)
        self._icons[place] = icon
        self._box.addWidget(place)
        return place

    def set_compact(self, compact: bool) -> None:
        """One row of icons, which leaves a short window's height to the chats."""
        direction = QBoxLayout.Direction
        self._box.setDirection(direction.LeftToRight if compact else direction.TopToBottom)
        self._box.setAlignment(Qt.AlignmentFlag.AlignLeft if compact else Qt.AlignmentFlag(0))
        self._box.setSpacing(6 if compact else 2)
        for place, icon in self._icons.items():
            name = place.accessibleName()
            place.change(icon, name, "" if compact else name)
