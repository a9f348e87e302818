"""The choice of the release of react-native-executorch to follow."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QStyledItemDelegate

from rushlight.chat.phone.policy import PHONES
from rushlight.chat.policy import PhoneVersion


class PhoneVersionChoice(QComboBox):
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setItemDelegate(QStyledItemDelegate(self))
        self.setAccessibleName("Release of react-native-executorch")
        self.setToolTip("0.10 takes only a temperature and a longest reply.")
        self.setMinimumWidth(1)  # It must not widen the panel.
        for version in PHONES:
            self.addItem(f"react-native-executorch {version}", version)
        self.activated.connect(lambda: self.chosen.emit(self.version))

    @property
    def version(self) -> PhoneVersion:
        return list(PHONES)[self.currentIndex()]

    def show_version(self, version: PhoneVersion) -> None:
        self.setCurrentIndex(self.findData(version))
