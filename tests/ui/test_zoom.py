import os
import subprocess
import sys

import pytest
from PySide6.QtWidgets import QApplication

from rushlight.ui.controls import scale_factor
from rushlight.ui.session.preferences import Preferences


@pytest.fixture
def app(launch):
    app = launch()
    app.window.resize(780, 750)
    yield app
    app.window.workspace.preference_editor.change(zoom=100)


def test_the_keys_scale_the_whole_window_within_its_pixels(app, data):
    app.ask("Hello")
    pixels = app.window.grab().size()
    for keys, percent in (("Ctrl++", 110), ("Ctrl+=", 125), ("Ctrl+0", 100), ("Ctrl+-", 90)):
        app.press(keys)
        assert app.composer.devicePixelRatioF() == percent / 100
        assert (app.window.grab().size() - pixels).toTuple() == pytest.approx((0, 0), abs=3)
        assert Preferences.read(data).zoom == percent
    assert app.shown() == ["Hello", "Hello there."]


def test_zoom_ends_where_the_window_would_outgrow_the_screen(app):
    editor, screen = app.window.workspace.preference_editor, app.window.screen()
    assert screen.size().toTuple() == (800, 800)
    for _ in range(6):
        app.press("Ctrl++")
    assert editor.value("zoom") == 150
    editor.change(zoom=200)
    assert editor.value("zoom") == 150 and app.window.height() <= screen.size().height()


def test_the_keys_work_in_the_dialog_which_follows_them(app):
    dialog = app.window.show_preferences()
    dialog.activateWindow()
    app.wait(dialog.isActiveWindow)
    app.qtbot.keySequence(QApplication.focusWidget(), "Ctrl+-")
    assert dialog.rows["zoom"].box.currentText() == "90%" and dialog.devicePixelRatioF() == 0.9
    app.window.workspace.preference_editor.change(zoom=150)
    assert dialog.screen().availableGeometry().contains(dialog.geometry())
    dialog.close()


@pytest.mark.parametrize("change", [("_SET_FACTOR", "renamed"), ("_NEWEST_TRIED", (6, 7))])
def test_a_qt_that_cannot_zoom_at_once_says_when_it_will(app, data, monkeypatch, change):
    monkeypatch.setattr(scale_factor, *change)
    app.press("Ctrl++")
    assert "when you next open" in app.notices.text("preferences")
    assert (app.window.devicePixelRatioF(), Preferences.read(data).zoom) == (1, 110)


def test_it_starts_zoomed_on_top_of_the_users_own_factor_which_it_leaves_as_it_was():
    program = """
import os
from PySide6.QtWidgets import QApplication
from rushlight.ui.controls.scale_factor import rescale, starting_at
with starting_at(150):
    screen = QApplication([]).primaryScreen()
print(screen.devicePixelRatio(), rescale(100) and screen.devicePixelRatio())
print(os.environ["QT_SCALE_FACTOR"])
"""
    environment = os.environ | {"QT_SCALE_FACTOR": "2"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.split() == ["3.0", "2.0", "2"]
