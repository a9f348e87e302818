"""What can be done to several selected chats, under the list."""

from PySide6.QtWidgets import QFrame

from rushlight.ui.controls.widgets import STRETCH, IconButton, label, row, styled


class SelectionBar(QFrame):
    def __init__(self) -> None:
        super().__init__()
        styled(self, "card")
        self._count = label(size="small", strong=True)
        self.move_to = IconButton("move-to-folder", "Move the selected chats", size=30)
        self.export = IconButton("download", "Export the selected chats", size=30)
        self.delete = IconButton("trash", "Delete the selected chats", size=30)
        self.end = IconButton("close", "End the selection", size=26)
        actions = self.move_to, self.export, self.delete
        self.setLayout(
            row(self.end, 2, self._count, STRETCH, *actions, spacing=0, margins=(4, 4, 4, 4))
        )
        self.hide()

    def show_count(self, count: int) -> None:
        self._count.setText(f"{count:,} selected")
        self.setVisible(count > 1)
