import shutil

from rushlight.media.attach import attach_bytes
from tests.ui.stored_chats import open_chat


def test_a_message_is_deleted_alone_and_comes_back_from_another_chat(launch, scripted):
    app = launch("Fine")
    chat = open_chat(app, "one", "A1", "two", "A2")
    app.click("Delete this message", app.row(1))
    app.click("Delete this message", app.row(0))
    assert app.shown() == ["two", "A2"] and app.titles()[-1] == "two"
    app.ask("three")
    assert [each.content for each in scripted.requests[-1].messages] == ["two", "A2", "three"]
    app.press("Ctrl+Shift+T")
    app.press("Ctrl+N")
    app.press("Ctrl+Shift+T")
    assert app.page.chat_id == chat and app.titles()[-1] == "one"
    assert app.shown() == ["one", "A1", "two", "A2", "three", "Fine"]


def test_a_version_takes_what_follows_it_and_says_so(launch):
    app = launch("A", "B", "C")
    app.ask("q")
    app.press("Ctrl+R")
    app.settle()
    app.ask("more")
    app.click("Delete this version", app.row(1))
    assert app.shown() == ["q", "A"] and "2 messages" in app.notices.text("action")
    assert "Delete this message" in app.buttons(app.row(1))
    app.click("Undo")
    assert app.shown() == ["q", "B", "more", "C"]


def test_nothing_is_deleted_or_brought_back_under_a_reply(launch, scripted):
    app = launch("Half done")
    open_chat(app, "one", "A1", "two", "A2")
    app.click("Delete this message", app.row(3))
    gate = scripted.hold_after("Half")
    app.press("Ctrl+R")
    assert not app.buttons(app.row(0))["Delete this message"].isEnabled()
    app.press("Ctrl+Shift+T")
    assert "still being written" in app.notices.text("action")
    gate.open()
    app.settle()
    app.press("Ctrl+Shift+T")
    assert app.shown()[-1] == "A2" and "Next version" in app.buttons(app.row(3))


def test_an_edit_is_saved_after_the_message_above_it_is_deleted(launch):
    app = launch()
    open_chat(app, "one", "A1")
    app.click("Edit", app.row(1))
    app.type("!")
    app.click("Delete this message", app.row(0))
    app.click("Save")
    assert app.shown() == ["A1!"]


def test_the_last_message_can_go_too(launch):
    app = launch()
    open_chat(app, "only")
    app.click("Delete this message")
    assert app.page.welcome.isVisible() and not app.titles()
    app.click("Undo")
    assert app.shown() == ["only"]


def after_a_kill(app, launch, copy):
    """A second window, on what the first has on disk once it has had its moment to save."""
    app.wait(lambda: not app.store.has_unsaved_text)
    killed = launch(home=shutil.copytree(app.window.home, copy))
    killed.page.open(app.page.chat_id)
    return killed


def test_an_open_edit_is_still_open_after_a_kill_and_a_cancelled_one_is_not(launch, tmp_path):
    app = launch()
    files = tuple(app.store.files.keep(attach_bytes(b"x" * n, f"{n}.txt")) for n in (1, 2))
    open_chat(app, "one", "A1", "two", attachments=files)
    app.click("Edit", app.row(0))
    app.type(" never mind")
    app.press("Esc")
    app.click("Edit", app.row(2))
    app.type(" and more")
    app.click("Remove 1.txt")
    killed = after_a_kill(app, launch, tmp_path / "killed")
    editor = killed.row(2).editor
    assert killed.row(0).editor is None and editor.input.text() == "two and more"
    killed.click("Send", editor)
    killed.settle()
    assert killed.row(2).state.message.attachments[0].name == "2.txt"
    assert killed.store.edits.of(killed.page.chat_id) == {}


def test_an_open_edit_is_erased_with_the_version_that_held_it(launch, data):
    app = launch("One", "Two", "Three")
    app.ask("First")
    app.press("Ctrl+R")
    app.settle()
    app.ask("My password is swordfish")
    app.press("Ctrl+Shift+E")
    app.type(", I think")
    app.page.conversation.requests.delete.emit(app.store.message(app.view.keys[1]))
    app.quit()
    assert not any(b"swordfish" in path.read_bytes() for path in data.glob("history.sqlite3*"))
