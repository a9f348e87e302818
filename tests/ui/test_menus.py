from PySide6.QtWidgets import QApplication, QMenu

from tests.ui.test_tools import call, switch_on

CALL = {"Allow the tool call", "Deny the tool call"}
REPLY = {"Regenerate", "Copy the last reply", "Inspect the last reply", "Edit the last question"}
CHAT = {"Rename", "Pin or unpin", "Delete", "Export as Markdown…", "Previous message"}
TEXT = {"Undo", "Redo", "Cut", "Copy", "Paste", "Select all"}


def greyed(app):
    """As the user sees them, with each menu open in its turn."""
    names = set()
    for menu in app.window.menuBar().findChildren(QMenu):
        menu.aboutToShow.emit()
        names |= {each.text().replace("&", "") for each in menu.actions() if not each.isEnabled()}
        menu.aboutToHide.emit()
    return names


def test_only_what_can_be_done_to_the_chat_is_enabled(launch, tmp_path):
    app = launch(call("read_file", path="note.txt"), "Noted.")
    never = {"Continue the reply", "Undo delete", "Next chat"}
    assert greyed(app) >= CALL | REPLY | CHAT | never | {"Stop"}
    switch_on(app, "read_file")
    app.page.settings.change(granted_folder=str(tmp_path))
    app.send("Read it")
    app.wait(lambda: app.turns.current.asking)
    assert greyed(app) & (CALL | REPLY | CHAT) == REPLY - {"Edit the last question"}
    app.press("Ctrl+Shift+N")
    app.settle()
    assert greyed(app) & (CALL | REPLY | CHAT | never) == CALL | never
    assert "Unload from memory" not in greyed(app)
    app.command("Unload from memory")
    app.settle()
    assert "Unload from memory" in greyed(app)


def test_a_shortcut_works_after_its_action_was_greyed(launch):
    app = launch("A", "B")
    assert "Regenerate" in greyed(app)
    app.ask("q")
    app.press("Ctrl+R")
    app.settle()
    assert app.shown() == ["q", "B"]


def test_the_edit_menu_follows_the_focused_text(launch):
    app = launch("A")
    app.ask("q")
    QApplication.clipboard().clear()
    assert greyed(app) >= TEXT
    app.type("words")
    app.composer.input.selectAll()
    assert greyed(app) & TEXT == {"Redo", "Paste"}
    app.window.menuBar().setFocus()
    assert greyed(app) & TEXT == {"Redo", "Paste"}
    app.row(1).body.setFocus()
    app.command("Select all")
    app.command("Copy")
    assert greyed(app) & TEXT == {"Undo", "Redo", "Cut"}
