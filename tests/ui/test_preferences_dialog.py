from pathlib import Path

import pytest
from huggingface_hub import constants
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QScrollArea, QWidget

from rushlight.engine import cores
from rushlight.engine.model import LanguageModel
from rushlight.models.library import ModelLibrary
from rushlight.ui.controls.theme import DARK, colors
from rushlight.ui.server_page.access_card import AccessCard
from rushlight.ui.session.preferences import FILE_NAME, Preferences, declarations
from tests.models import shelf
from tests.ui.driver import name_of

hub, model_folder, program = shelf.hub, shelf.model_folder, shelf.program

SECTIONS = "General", "Chats", "Performance", "Models", "Server"


@pytest.fixture
def app(launch, monkeypatch):
    monkeypatch.setattr(cores, "_preferred", None)
    return launch("Once upon a time")


def turn_to(app, section):
    app.press("Ctrl+,")
    dialog = app.window.preferences_dialog
    app.click(section, dialog)
    return dialog


def enter(app, box, text):
    box.selectAll()
    app.qtbot.keyClick(box, Qt.Key.Key_Delete)
    app.qtbot.keyClicks(box, text)
    app.qtbot.keyClick(box, Qt.Key.Key_Return)


def choose(row, words):
    index = row.box.findText(words)
    assert index >= 0
    row.box.setCurrentIndex(index)
    row.box.activated.emit(index)


def test_every_declared_preference_has_a_named_control_and_fits_the_narrowest_window(app):
    app.window.resize(app.window.minimumSize())
    dialog = app.window.show_preferences()
    for section in SECTIONS:
        app.click(section, dialog)
        [area] = (each for each in dialog.findChildren(QScrollArea) if each.isVisible())
        app.wait(lambda area=area: area.horizontalScrollBar().maximum() == 0)
        for control in area.findChildren(QWidget):
            if control.isVisible() and control.focusPolicy() & Qt.FocusPolicy.TabFocus:
                assert name_of(control), control
    assert {name for name, each in declarations().items() if each.shown} <= dialog.rows.keys()


def test_a_change_takes_effect_and_is_saved_at_once(app, data):
    dialog = turn_to(app, "General")
    app.click("Dark (Theme)", dialog)
    app.click("Plain mode", dialog)
    assert colors() is DARK and app.sidebar.lab.isHidden()
    app.click("Chats", dialog)
    choose(dialog.rows["default_model"], "beta")
    dialog.rows["default_system_prompt"].input.insertPlainText("Be brief.")
    app.qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    stored = Preferences.read(data)
    assert (stored.scheme, stored.plain, stored.default_model) == ("dark", True, "beta")
    assert stored.default_system_prompt == app.page.settings.settings.system_prompt == "Be brief."


def test_threads_change_once_the_reply_has_ended(app, scripted, monkeypatch):
    monkeypatch.delenv("RUSHLIGHT_THREADS", raising=False)
    gate = scripted.hold_after("Once")
    app.send("Story")
    app.wait(gate.reached.is_set)
    dialog = turn_to(app, "Performance")
    row = dialog.rows["threads"]
    enter(app, row.box, "5")
    assert cores.thread_count() == 5 and app.loaded()
    gate.open()
    app.wait(lambda: not app.loaded())
    assert app.saved()[-1] == "Once upon a time"
    for wrong in ("0", "2,5", "many", "64"):
        enter(app, row.box, wrong)
        assert row.note.text() == "Threads must be a whole number from 1 to 63. It stays 5."
    assert dialog.isVisible() and cores.thread_count() == 5
    enter(app, row.box, "")
    assert cores.thread_count() == cores.automatic_thread_count()
    monkeypatch.setenv("RUSHLIGHT_THREADS", "2")
    row.refresh()
    assert (row.box.text(), row.box.isEnabled()) == ("2", False)


def test_a_lower_budget_unloads_what_is_idle_at_once(app, data, monkeypatch):
    app.window.picker.choose("beta")
    app.settle()
    assert app.loaded() == ["alpha", "beta"]
    monkeypatch.setattr(LanguageModel, "weights_memory", 400_000_000)
    enter(app, turn_to(app, "Performance").rows["memory_budget_gb"].box, "0,5 GB")
    app.wait(lambda: app.loaded() == ["beta"])
    assert Preferences.read(data).memory_budget_gb == 0.5


def test_the_models_folder_is_moved_on_the_models_page(app, data, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "moved"))
    app.click("Move…", turn_to(app, "Models"))
    assert app.window.models_page.isVisible()
    app.wait(lambda: app.window.models_page.move_button.text() == "Move…" and app.host.model)
    assert ModelLibrary(data).folder == tmp_path / "moved"
    assert app.window.show_preferences().rows["folder"].path.text() == str(tmp_path / "moved")


def test_a_token_is_checked_stored_outside_the_preferences_and_removed(app, hub, data):
    def agree():
        app.click("Remove", QApplication.activeModalWidget())

    hub.tokens.add("hf_right")
    dialog = turn_to(app, "Models")
    row, stored = dialog.rows["token"], Path(constants.HF_TOKEN_PATH)
    enter(app, row.field.token, "hf_wrong")
    app.wait(row.field.problem.isVisible)
    assert not stored.exists()
    row.field.token.setText("hf_right")
    app.click("Done", dialog)
    app.wait(lambda: row.note.text() == "A token is stored.")
    assert stored.read_text() == "hf_right" and "hf_" not in (data / FILE_NAME).read_text()
    QTimer.singleShot(0, agree)
    app.click("Remove", dialog)
    assert not any("hf_right" in file.read_text() for file in stored.parent.glob("*token*"))


def test_the_server_has_one_set_of_settings_and_rules(app, data):
    page, serving = app.window.show_server(), app.window.workspace.serving
    dialog = turn_to(app, "Server")
    access = dialog.findChild(AccessCard)
    access.host.setText("0.0.0.0")
    app.click("Done", dialog)
    assert dialog.isVisible() and "needs an API key" in dialog.notices.text("action")
    access.host.setText("127.0.0.1")
    access.port.setText("0")
    access.key.setText("rl-secret")
    app.click("Serve to other programs", dialog)
    assert serving.is_on and serving.listener.url in dialog.rows["server"].note.text()
    assert (page.state.text(), page.access.key.text()) == ("Running", "rl-secret")
    app.quit()
    assert "rl-secret" not in (data / FILE_NAME).read_text()


def test_a_change_that_cannot_be_saved_still_holds_and_says_so(app, data):
    (data / FILE_NAME).unlink()
    (data / FILE_NAME).mkdir()
    dialog = turn_to(app, "General")
    app.click("Dark (Theme)", dialog)
    assert colors() is DARK and "Cannot save" in dialog.notices.text("saving")
