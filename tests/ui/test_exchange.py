"""Import and export through the menus."""

import threading
from contextlib import closing

import pytest
from PySide6.QtWidgets import QFileDialog

from rushlight.history.database import Database
from rushlight.history.exports import many
from rushlight.history.imports import importing
from rushlight.history.store import FILE_NAME, Store
from rushlight.ui.chat.exchange.report_dialog import ReportDialog
from tests.support.exchange import import_all, write_json
from tests.support.foreign_chats import gpt_chat, gpt_node, gpt_picture, gpt_talk
from tests.ui.driver import Gate


@pytest.fixture
def choose(monkeypatch):
    def choose(path):
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *given: ([str(path)], ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *given: str(path))
        return path

    return choose


def report_of(app, command=None):
    if command:
        app.command(command)
    app.wait(lambda: app.window.commands.exchange.job is None)
    return app.notices.text("exchange")


def test_an_imported_chat_opens_and_goes_on_and_the_report_says_what_was_left_out(
    launch, choose, tmp_path
):
    app = launch()
    nodes = {
        "q": gpt_node("root", "user", gpt_picture("file_1"), 1),
        "a": gpt_node("q", "assistant", "A shore.", 2, model_slug="gpt-4o"),
    }
    choose(write_json(tmp_path / "a.json", [gpt_chat(nodes, title="<b>Tides"), "junk"]))
    app.window.show_models()
    assert report_of(app, "Import chats…") == (
        "Imported 1 chat from ChatGPT. 1 could not be imported. Some things were left out."
    )
    assert app.page.isVisible() and app.shown()[1] == "A shore."
    assert "gpt-4o" in app.texts(app.row(1)) and "Continue" not in app.buttons(app.view)
    app.ask("More?")
    assert app.shown()[2:] == ["More?", "Hello there."]
    app.click("Details", app.notices)
    assert app.texts(app.window.findChild(ReportDialog))[2:] == [
        "Not imported",
        "Cannot import entry 2 of a.json: it is not in the form of a chat.",
        "Left out",
        "Attachments that the export names, but does not hold: 1, in “<b>Tides”",
    ]


def test_the_window_works_during_an_import_which_can_be_stopped(
    launch, choose, tmp_path, monkeypatch
):
    app, gate, real = launch(), Gate(), importing.make_ready

    def make_ready(read, kept):
        assert threading.current_thread() is not threading.main_thread()
        if read.title == "Two":
            gate.block()
        return real(read, kept)

    monkeypatch.setattr(importing, "make_ready", make_ready)
    monkeypatch.setattr(importing, "_READ_AHEAD_S", -1)
    choose(write_json(tmp_path / "a.json", [gpt_talk("a", key=key) for key in ("one", "two")]))
    app.command("Import chats…")
    app.wait(lambda: "1 chat" in app.texts(app.notices))
    app.ask("Meanwhile")
    app.click("Stop", app.notices)
    gate.open()
    assert report_of(app) == "Stopped. Imported 1 chat from ChatGPT."
    assert "One" in app.titles() and "Two" not in app.titles()


def test_all_chats_are_exported_with_unsaved_text_even_if_the_window_closes(
    launch, choose, tmp_path, monkeypatch
):
    app, gate, real = launch(), Gate(), many.to_json
    app.ask("One")
    app.command("New chat")
    app.type("Just typed")
    monkeypatch.setattr(many, "to_json", lambda *given: gate.block() or real(*given))
    choose(out := tmp_path / "out")
    app.command("Export all chats…")
    app.wait(gate.reached.is_set)
    gate.open()
    app.quit()
    assert sorted(each.name for each in out.iterdir()) == ["Just typed.json", "One.json"]
    other = launch(home=tmp_path / "other")
    assert report_of(other, "Import a folder of chats…") == "Imported 2 chats from Rushlight."
    assert {"Just typed", "One"} < set(other.titles())


def test_what_another_process_imports_shows_in_the_open_window(launch, data, tmp_path):
    app = launch()
    with closing(Database(data / FILE_NAME)) as database:
        other = Store(database, data)
        import_all(other, write_json(tmp_path / "a.json", gpt_talk("Why?", "Moon.")))
        app.wait(lambda: "Tides" in app.titles())
        app.page.open(other.chats()[0].id)
        import_all(other, write_json(tmp_path / "a.json", gpt_talk("Why?", "Moon.", "More?")))
        app.wait(lambda: app.shown() == ["Why?", "Moon.", "More?"])
