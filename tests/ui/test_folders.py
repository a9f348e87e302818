"""Folders of chats, selecting several chats, and duplicates."""

import dataclasses
import json
from threading import Event

import pytest
from msgspec.structs import replace
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog

from rushlight.errors import RushlightError
from rushlight.history.errors import StoreError
from rushlight.history.records import ChatSettings
from rushlight.media.attach import attach_bytes
from rushlight.ui.lab.stored_reply import StoredReply
from rushlight.ui.sidebar.folder_dialog import MAX_DOCUMENTS
from rushlight.ui.sidebar.list_view import DRAGGED_CHATS
from tests.support.handbook import fact, handbook
from tests.support.media_files import picture

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
NOTES = attach_bytes(b"The gate code is 4711.", "gate.txt")


def add_chats(app, *titles, folder=None):
    ids = [app.store.create_chat() for _ in titles]
    for chat, title in zip(ids[::-1], titles[::-1], strict=True):
        app.store.add_message(chat, None, "user", title)
    app.store.folders.move(ids, folder)
    app.sidebar.refresh()
    return ids


def add_folder(app, name="Work", prompt="", documents=(), **grants):
    folders = app.store.folders
    folder = folders.get(folders.create(name))
    folders.save(replace(folder, settings=ChatSettings(prompt, **grants), documents=documents))
    app.sidebar.refresh()
    return folder.id


def index_of(app, title):
    return app.sidebar.list.chats.index(app.titles().index(title))


def place(app, title, from_right=120):
    area = app.sidebar.list.visualRect(index_of(app, title))
    return QPoint(area.right() - from_right, area.center().y())


def click(app, title, keys=PLAIN, from_right=120):
    app.qtbot.mouseClick(app.sidebar.list.viewport(), LEFT, keys, place(app, title, from_right))


def choose(app, title, *path):
    """From the row's context menu, and on through its submenus."""
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, place(app, title), QPoint(50, 50))
    QApplication.sendEvent(app.sidebar.list.viewport(), event)
    top = menu = QApplication.activePopupWidget()
    for text in path:
        [item] = (action for action in menu.actions() if action.text() == text)
        menu = item.menu()
    top.hide()
    item.trigger()


def dialog(app):
    app.wait(QApplication.activeModalWidget)
    return QApplication.activeModalWidget()


def come_back(app):
    app.window.activateWindow()
    app.wait(app.window.isActiveWindow)


def prompt_of(scripted):
    program = scripted.chat.program
    return program.tokenizer.decode(program.cache)


def test_a_folder_is_made_filled_collapsed_renamed_and_found_again_at_the_next_start(launch):
    app = launch()
    add_chats(app, "one", "two")
    choose(app, "two", "Move to", "New folder…")
    dialog(app).name.setText(" R&D  <b> ")
    app.click("Create", dialog(app))
    come_back(app)
    assert app.titles() == ["Folders", "R&D <b>", "two", "Today", "one"]
    choose(app, "one", "Move to", "R&&D <b>")
    choose(app, "two", "Move to", "No folder")
    click(app, "R&D <b>")
    assert app.titles() == ["Folders", "R&D <b>", "Today", "two"]
    app.sidebar.list.setFocus()
    app.press("F2")
    app.qtbot.keyClicks(QApplication.focusWidget(), "Work")
    app.press("Return")
    app.wait(lambda: "Work" in app.titles())
    app.quit()

    app = launch()
    assert app.titles() == ["Folders", "Work", "Today", "two"]
    app.sidebar.search.setFocus()
    app.press("Down")
    app.press("Right")
    assert app.titles() == ["Folders", "Work", "one", "Today", "two"]


def test_two_folders_cannot_share_a_name(launch):
    app = launch()
    add_folder(app, "Work")
    app.click("New folder")
    dialog(app).name.setText("work")
    app.click("Create", dialog(app))
    assert dialog(app).error.text() == "There is already a folder called “Work”."
    dialog(app).reject()


def test_the_folders_prompt_and_documents_reach_the_model_while_the_chat_is_in_it(launch, scripted):
    app = launch()
    add_folder(app, prompt="Speak as a porter.", documents=(NOTES,))
    click(app, "Work", from_right=40)
    app.page.settings.change(system_prompt="Be brief.")
    app.ask("Code?", "Again?")
    prompt = prompt_of(scripted)
    assert "Speak as a porter.\n\nBe brief." in prompt
    assert prompt.count("4711") == 1 and prompt.index("4711") < prompt.index("Code?")
    start = scripted.chat.program.tokenizer.encode(prompt[: prompt.index("Code?")])
    assert app.last().generation.timings.cached_tokens > len(start)
    assert app.row(0).state.message.attachments == ()

    choose(app, "Code?", "Move to", "No folder")
    app.ask("And now?")
    request = scripted.requests[-1]
    assert request.messages[0].content == "Be brief." and request.messages[1].attachments == ()


def test_a_long_document_and_a_folder_on_disk_are_searched(launch, scripted, tmp_path):
    app = launch(context_length=8192)
    disk = tmp_path / "notes"
    disk.mkdir()
    (disk / "birds.txt").write_text("The heron nests by the weir.")
    book = dataclasses.replace(handbook(6, 0), way="search")
    app.window.commands.new(add_folder(app, documents=(book,), folders=(str(disk),)))
    app.ask(f"{fact(4)} And the heron?")
    assert {book.name, "birds.txt"} <= {each.name.split("/")[-1] for each in app.last().sources}
    assert "by the weir" in prompt_of(scripted)


def test_a_folders_documents_are_read_ahead_while_the_first_question_is_typed(launch, scripted):
    app = launch()
    app.window.commands.new(add_folder(app, documents=(NOTES,)))
    app.type("Co")
    app.wait(lambda: "4711" in prompt_of(scripted))


def test_a_document_that_came_later_is_left_out_of_a_continued_reply(launch, scripted):
    app = launch("One two three four five six")
    app.page.settings.change(sampling={"max_tokens": 3})
    app.ask("Count")
    app.store.folders.move([app.page.chat_id], add_folder(app, documents=(NOTES,)))
    app.press("Ctrl+Shift+R")
    app.settle()
    assert scripted.requests[-1].continue_reply and "4711" not in prompt_of(scripted)
    app.ask("Code?")
    assert "4711" in prompt_of(scripted)


def test_the_lab_rebuilds_the_prompt_or_says_that_a_document_has_gone(launch):
    app = launch()
    app.window.commands.new(add_folder(app, documents=(NOTES,)))
    app.ask("Code?")
    bench = app.window.show_lab()._bench
    exchange = StoredReply.read(bench, app.last()).exchange(bench.workspace.requests, Event())
    assert exchange.request.messages[0].attachments == (NOTES,)
    app.store.folders.move([app.page.chat_id], None)
    with pytest.raises(RushlightError, match=r"gate\.txt"):
        StoredReply.read(bench, app.last())


def test_a_new_chat_is_in_no_folder_unless_it_was_asked_for_there(launch):
    app = launch()
    add_folder(app)
    choose(app, "Work", "New chat in this folder")
    come_back(app)
    assert app.page.header.folder.words == "Work"
    app.press("Ctrl+N")
    assert app.page.header.folder.isHidden()
    app.ask("loose")
    assert app.titles() == ["Folders", "Work", "Today", "loose"]


def test_the_dialog_saves_as_it_goes_and_names_what_it_refuses(launch, file):
    app = launch()
    folder = add_folder(app)
    choose(app, "Work", "System prompt and documents…")
    box = dialog(app)
    box.prompt.insertPlainText("Be kind.")
    box.add_paths([file("a.txt", b"Alpha"), file("b.png", picture().read()), file("c.txt", b"")])
    app.wait(app.buttons(box)["Done"].isEnabled)
    refusals = box.notices.text("attachment")
    assert "b.png is not a document" in refusals and "c.txt" in refusals
    box.prompt.insertPlainText(" Always.")
    app.qtbot.keyClick(box, Qt.Key.Key_Escape)
    saved = app.store.folders.get(folder)
    assert saved.settings.system_prompt == "Be kind. Always."
    assert [item.text() for item in saved.documents] == ["Alpha"]

    app.window.commands.folders.set_up(folder)
    app.click("Remove a.txt", dialog(app))
    assert app.store.folders.get(folder).documents == ()
    dialog(app).accept()
    come_back(app)
    app.press("Ctrl+Shift+T")
    assert app.store.folders.get(folder) == saved


def test_the_dialog_stops_at_its_limit_and_keeps_what_cannot_be_saved(launch, file, monkeypatch):
    app = launch()
    full = tuple(attach_bytes(b"%d" % n, f"{n}.txt") for n in range(MAX_DOCUMENTS))
    app.window.commands.folders.set_up(folder := add_folder(app, documents=full))
    box = dialog(app)
    box.add_paths([file("more.txt", b"More")])
    assert "more.txt and any after it were not added" in box.notices.text("attachment")

    def refuse(folder):
        raise StoreError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(app.store.folders, "save", refuse)
        patch.setattr("rushlight.ui.sidebar.folder_dialog.confirm", lambda *question: False)
        box.prompt.insertPlainText("Unsaved")
        box.accept()
        assert box.isVisible() and box.notices.text("saving") == "The disk is full."
    box.accept()
    assert app.store.folders.get(folder).settings.system_prompt == "Unsaved"


def test_a_folder_is_deleted_with_or_without_its_chats_and_comes_back(launch):
    app = launch()
    add_chats(app, "one", "two", folder=add_folder(app, prompt="Be a porter."))
    before = app.titles()
    click(app, "one")
    choose(app, "Work", "Delete the folder")
    assert app.titles() == ["Today", "one", "two"] and app.page.header.prompt.isHidden()
    app.click("Undo")
    assert app.titles() == before and app.page.header.prompt.words == "Be a porter."
    choose(app, "Work", "Delete the folder and 2 chats")
    assert (app.titles(), app.shown()) == ([], [])
    app.click("Undo")
    assert (app.titles(), app.shown()) == (before, ["one"])


def test_an_erased_folder_leaves_no_word_in_the_history_the_copies_or_the_index(launch, data):
    app = launch(context_length=8192)
    book = dataclasses.replace(attach_bytes(b"The quokka has the key.", "key.txt"), way="search")
    app.window.commands.new(folder := add_folder(app, "Quokkas", "Be a quokka.", (book,)))
    app.ask("Who has the key?")
    app.window.commands.delete_folder(folder, [app.page.chat_id])

    def holders():
        files = (each for each in data.rglob("*") if each.is_file())
        return {each.name.split(".")[0] for each in files if b"quokka" in each.read_bytes().lower()}

    assert holders() == {"history", "documents", book.digest}
    app.quit()
    assert holders() == set()


def test_several_chats_are_selected_moved_deleted_and_brought_back(launch):
    app = launch()
    add_folder(app)
    add_chats(app, "a", "b", "c", "d")
    click(app, "a")
    assert app.sidebar.selection.isHidden()
    click(app, "c", CTRL)
    assert "2 selected" in app.texts(app.sidebar.selection) and app.shown() == ["a"]
    add_chats(app, "new")
    app.window.resize(app.window.width() + 10, app.window.height())
    app.click("Move the selected chats")
    app.pick("Work")
    before = ["Folders", "Work", "a", "c", "Today", "new", "b", "d"]
    assert app.titles() == before and app.sidebar.selection.isHidden()

    click(app, "c")
    click(app, "b", SHIFT)
    app.press("Del")
    assert app.titles() == ["Folders", "Work", "a", "Today", "d"]
    assert app.notices.text("action") == "Deleted 3 chats."
    app.press("Ctrl+Shift+T")
    assert (app.titles(), app.shown()) == (before, ["c"])

    app.sidebar.list.setFocus()
    app.press("Ctrl+A")
    assert "5 selected" in app.texts(app.sidebar.selection)
    app.press("Esc")
    assert app.sidebar.selection.isHidden()


def test_only_the_selected_chats_are_exported(launch, tmp_path, monkeypatch):
    app, target = launch(), tmp_path / "out"
    target.mkdir()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *given: str(target))
    add_chats(app, "apple", "banana", "cherry")
    click(app, "apple")
    click(app, "cherry", CTRL)
    app.click("Export the selected chats")
    app.wait(lambda: len([*target.rglob("*.json")]) == 2)
    titles = {json.loads(file.read_bytes())["title"] for file in target.rglob("*.json")}
    assert titles == {"apple", "cherry"}


def test_the_selected_chats_are_dropped_into_a_folder_and_out_of_it(launch):
    app = launch()
    add_chats(app, "in", folder=add_folder(app))
    add_chats(app, "a", "b")

    def drop_on(title):
        data, at, move = QMimeData(), QPointF(place(app, title)), Qt.DropAction.MoveAction
        data.setData(DRAGGED_CHATS, b"")
        viewport = app.sidebar.list.viewport()
        QApplication.sendEvent(viewport, QDragEnterEvent(at, move, data, LEFT, PLAIN))
        QApplication.sendEvent(viewport, QDropEvent(at, move, data, LEFT, PLAIN))

    click(app, "a")
    click(app, "b", CTRL)
    drop_on("in")
    assert app.titles() == ["Folders", "Work", "a", "b", "in"]
    add_chats(app, "out")
    drop_on("out")
    assert app.titles() == ["Folders", "Work", "b", "in", "Today", "out", "a"]


def test_a_duplicate_opens_and_goes_its_own_way(launch):
    app = launch()
    app.ask("one")
    original = app.page.chat_id
    choose(app, "one", "Duplicate")
    come_back(app)
    app.ask("more")
    assert app.titles() == ["Today", "one (copy)", "one"]
    assert (len(app.saved()), len(app.saved(original))) == (4, 2)


def test_a_chat_with_only_a_draft_says_so_until_it_is_sent(launch):
    app = launch()
    app.type("unsent")
    app.press("Ctrl+N")
    click(app, "unsent")
    role = Qt.ItemDataRole.AccessibleDescriptionRole
    assert index_of(app, "unsent").data(role) == "Draft"
    app.ask("")
    assert index_of(app, "unsent").data(role) == ""


def test_the_list_keeps_its_place_when_it_changes(launch):
    app = launch()
    with app.store.transaction():
        ids = add_chats(app, *map(str, range(80)))
    QApplication.processEvents()
    bar = app.sidebar.list.verticalScrollBar()
    bar.setValue(900)
    app.window.commands.delete(ids[-1])
    QApplication.processEvents()
    assert bar.value() == 900
