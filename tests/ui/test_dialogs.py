import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QApplication,
    QFileDialog,
    QMessageBox,
    QPushButton,
    QStyle,
    QWidget,
)

from rushlight.ui.controls.name_dialog import ask_name
from rushlight.ui.controls.widgets import confirm


def when_open(act):
    QTimer.singleShot(0, lambda: act(QApplication.activeModalWidget()))


@pytest.fixture
def parent(qtbot):
    qtbot.addWidget(widget := QWidget())
    return widget


def test_qts_own_dialogs_have_no_stock_icons(parent, tmp_path):
    files = QFileDialog(parent, "Open", str(tmp_path))
    files.setOption(QFileDialog.Option.DontUseNativeDialog)
    answers = QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No
    question = QMessageBox(QMessageBox.Icon.Warning, "Save", "Replace it?", answers, parent)
    for dialog in (files, question):
        dialog.show()
        assert [each.icon().isNull() for each in dialog.findChildren(QPushButton)] == [True, True]
        dialog.close()
    assert QApplication.style().standardIcon(QStyle.StandardPixmap.SP_DirIcon).name() == "folder"


@pytest.mark.parametrize("key", [Qt.Key.Key_Return, Qt.Key.Key_Escape])
def test_a_stray_key_agrees_to_nothing(qtbot, parent, key):
    when_open(lambda dialog: qtbot.keyClick(dialog.focusWidget(), key))
    assert not confirm(parent, "Delete it?", "It is gone for good.", "Delete")


def test_a_blank_name_is_asked_for_again(qtbot, parent):
    def answer(dialog):
        for typed in ("  ", " Short   replies "):
            dialog.name.setText(typed)
            qtbot.keyClick(dialog.name, Qt.Key.Key_Return)

    when_open(answer)
    assert ask_name(parent, "Save as a preset", "Save") == "Short replies"
