from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication


def test_esc_leaves_every_other_page_and_the_hidden_reply_goes_on(launch, scripted):
    app = launch("Once upon a time")
    gate = scripted.hold_after("Once")
    app.send("Story")
    app.wait(gate.reached.is_set)
    pages = "Manage models", "Collections", "MCP servers", "API server", "Open the lab"
    for page in pages:
        app.command(page)
        assert not app.page.isVisible()
        app.press("Esc")
        assert app.page.isVisible(), page
    held = QKeyEvent(
        QEvent.Type.ShortcutOverride, Qt.Key.Key_Escape, Qt.KeyboardModifier.NoModifier, "", True
    )
    held.ignore()
    QApplication.sendEvent(app.composer.input, held)
    assert held.isAccepted()  # So it is no shortcut.
    gate.open()
    app.settle()
    assert app.saved()[-1] == "Once upon a time"


def test_esc_first_clears_a_pages_search(launch):
    app = launch()
    app.command("Manage models")
    search = app.window.models_page.browser.search
    search.setFocus()
    search.setText("alpha")
    app.press("Esc")
    assert search.isVisible() and not search.text()
    app.press("Esc")
    assert app.page.isVisible()


def test_ctrl_enter_can_be_the_key_that_sends(launch):
    app = launch()
    app.window.workspace.preference_editor.change(send_key="ctrl+enter")
    app.send("one")
    app.type("two")
    assert (app.draft(), app.saved()) == ("one\ntwo", [])
    app.press("Ctrl+Return")
    app.settle()
    app.press("Ctrl+Shift+E")
    app.press("Return")
    app.type("three")
    assert app.saved()[0] == "one\ntwo"
    app.press("Ctrl+Return")
    app.settle()
    assert app.saved()[0] == "one\ntwo\nthree"


def test_help_lists_the_shortcut_of_every_action(launch):
    app = launch()
    app.press("Ctrl+/")
    dialog = QApplication.activeModalWidget()
    bound = {
        keys.toString(QKeySequence.SequenceFormat.NativeText)
        for action in app.window.findChildren(QAction)
        for keys in action.shortcuts()
        if keys
    }
    assert len(bound) > 30 and bound <= set(app.texts(dialog))
    dialog.search.setText("zoom out")
    assert sorted(app.texts(dialog)) == ["Ctrl+-", "Keyboard shortcuts", "View", "Zoom out"]
    dialog.close()
