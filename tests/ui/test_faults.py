import sqlite3
from contextlib import closing

import pytest
from PySide6.QtWidgets import QFileDialog

from rushlight.errors import RushlightError
from rushlight.history.store import FILE_NAME


@pytest.fixture
def midway(launch, scripted):
    """A window whose reply has got as far as "Half", and the gate that lets it go on."""
    app = launch("Half and the rest")
    gate = scripted.hold_after("Half")
    app.send("question")
    app.wait(lambda: app.shown() == ["question", "Half"])
    return app, gate


def fail(error):
    def raise_it(*ignored):
        raise error

    return raise_it


def test_tokens_reach_only_their_own_chat(midway):
    app, gate = midway
    chat = app.page.chat_id
    app.press("Ctrl+N")
    assert app.sidebar.list.chats.busy_id == chat
    gate.open()
    app.settle()
    assert (app.shown(), app.saved()) == ([], [])
    app.page.open(chat)
    assert app.shown() == ["question", "Half and the rest"]


def test_coming_back_to_a_chat_picks_the_stream_up(midway):
    app, gate = midway
    chat = app.page.chat_id
    app.press("Ctrl+N")
    app.page.open(chat)
    assert (app.shown()[-1], app.status()) == ("Half", "Writing…")
    gate.open()
    app.wait(lambda: app.shown()[-1] == "Half and the rest")


def test_deleting_the_chat_stops_the_reply_and_undo_brings_it_back(midway):
    app, gate = midway
    app.command("Delete")
    gate.open()
    app.settle()
    assert (app.titles(), app.shown()) == ([], [])
    app.click("Undo")
    assert (app.shown(), app.status()) == (["question", "Half"], "Stopped")


@pytest.mark.parametrize("next_model", ["beta", None])
def test_changing_or_unloading_the_model_keeps_what_was_written(midway, next_model):
    app, gate = midway
    app.window.picker.open_menu()
    app.pick(next_model or "Unload alpha")
    gate.open()
    app.settle()
    made = app.last().generation
    assert (app.saved()[-1], made.finish_reason, made.model) == ("Half", "cancelled", "alpha")
    assert app.loaded() == (["alpha", "beta"] if next_model else [])
    app.ask("again")
    assert app.last().generation.model == (next_model or "alpha")


@pytest.mark.parametrize("next_model", ["beta", None])
def test_a_waiting_message_stays_in_the_box_when_the_model_goes(launch, scripted, next_model):
    app = launch()
    app.ask("question")
    gate = scripted.hold_when(lambda tokens, position: True)
    app.press("Ctrl+R")
    app.send("waiting")
    app.window.picker.open_menu()
    app.pick(next_model or "Unload alpha")
    gate.open()
    app.settle()
    assert (app.draft(), app.saved()) == ("waiting", ["question", "Hello there."])


def test_an_edit_of_a_question_that_is_withdrawn_joins_it_in_the_box(launch, scripted):
    app = launch()
    scripted.hold_when(lambda tokens, position: True)
    app.send("question")
    app.press("Ctrl+Shift+E")
    app.type(", better put")
    app.click("Stop")
    assert (app.draft(), app.saved()) == ("question\n\nquestion, better put", [])


def test_removing_the_model_lets_go_of_it(midway):
    app, gate = midway
    app.window.show_models()
    app.window.models_page.about_to_remove.emit("alpha")
    gate.open()
    app.settle()
    assert (app.saved()[-1], app.loaded(), app.host.model) == ("Half", [], None)


def test_a_chosen_model_that_is_not_in_memory_is_let_go_of_too(launch, monkeypatch):
    monkeypatch.setattr("rushlight.ui.models_page.page.confirm", lambda *question: True)
    app = launch()
    app.window.picker.unload()
    app.settle()
    app.window.show_models()
    app.window.models_page.browser.cards["alpha"].delete.click()
    app.wait(lambda: app.host.model and app.host.model.name == "beta")


@pytest.mark.parametrize("in_memory", [True, False])
def test_the_chosen_model_is_found_where_it_has_moved(launch, monkeypatch, tmp_path, in_memory):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "moved"))
    app = launch()
    app.window.picker.choose("beta")
    if not in_memory:
        app.window.picker.unload()
    app.settle()
    app.window.show_models()
    app.click("Move…")
    app.wait(lambda: app.host.model and tmp_path / "moved" in app.host.model.files.program.parents)
    assert app.host.model.name == "beta"


def test_a_corrected_family_is_used_at_once(launch):
    app = launch()
    app.window.show_models()
    app.click("Family of alpha")
    app.pick("Qwen 3")
    assert app.host.model.family.id == "qwen-3"


def test_quitting_keeps_the_reply_and_the_draft(midway, launch):
    app, gate = midway
    app.type("next thought")
    app.window.close()
    gate.open()
    app.quit()
    again = launch()
    assert (again.shown(), again.status()) == (["question", "Half"], "Stopped")
    assert again.draft() == "next thought" and again.host.loaded


def test_a_model_that_will_not_load_returns_the_text_and_its_error_leaves_with_it(launch, scripted):
    scripted.before_load = fail(RushlightError("The file is <b>broken</b>."))
    app = launch()
    assert app.notices.text("model") == "alpha did not load. The file is <b>broken</b>."
    app.ask("Hello")
    assert (app.draft(), app.saved()) == ("Hello", [])

    scripted.before_load = None
    app.window.picker.choose("beta")
    assert app.notices.text("model") == ""
    app.ask("!")
    assert app.saved() == ["Hello!", "Hello there."]


@pytest.mark.parametrize("error", [RushlightError("Out of memory."), ZeroDivisionError("a bug")])
def test_a_failure_in_the_middle_keeps_the_reply_and_says_why(midway, scripted, error):
    app, gate = midway
    scripted.before_call = fail(error)
    gate.open()
    app.settle()
    assert app.shown()[-1].startswith("Half") and app.status().startswith("Failed")
    assert str(error) in app.row(-1).error.text()
    scripted.before_call = None
    app.ask("again")
    assert app.last().generation.finish_reason == "stop"


def fill_the_disk(app, full=True):
    app.store.database.rows(f"PRAGMA max_page_count = {1 if full else 1_000_000}")


def test_a_full_disk_keeps_the_question_in_the_composer(launch):
    app = launch()
    fill_the_disk(app)
    app.ask("word " * 2000)
    assert "disk is full" in app.notices.text("action")
    assert (app.draft(), app.saved()) == ("word " * 2000, [])


def test_a_full_disk_keeps_the_reply_on_screen_and_saves_it_later(launch, scripted, monkeypatch):
    reply = "Half" + "".join(f" {number}" for number in range(900))
    app = launch(reply)
    gate = scripted.hold_after("Half")
    app.send("question")
    fill_the_disk(app)
    gate.open()
    app.settle()
    assert "disk is full" in app.notices.text("saving")
    app.page.conversation.repaint_rows()
    assert app.shown()[-1] == reply

    monkeypatch.setattr("rushlight.ui.window.confirm", lambda *question: False)
    assert not app.window.close()
    fill_the_disk(app, full=False)
    app.wait(lambda: not app.notices.text("saving"))
    app.quit()
    assert launch().shown()[-1] == reply


def test_a_damaged_history_is_reported_and_can_be_set_aside(launch, data):
    (data / FILE_NAME).write_bytes(b"rubbish" * 999)
    app = launch()
    app.ask("Still works")
    assert "damaged" in app.notices.text("history")
    assert (data / FILE_NAME).read_bytes() == b"rubbish" * 999

    app.click("Set it aside")
    app.quit()
    [aside] = data.glob(f"backups/*/{FILE_NAME}")
    assert aside.read_bytes() == b"rubbish" * 999
    assert launch().saved() == ["Still works", "Hello there."]


def test_a_newer_history_is_left_alone(launch, data, monkeypatch):
    launch().quit()
    with closing(sqlite3.connect(data / FILE_NAME)) as newer:
        newer.execute("PRAGMA user_version = 999")
    before = (data / FILE_NAME).read_bytes()
    app = launch()
    app.ask("Hello")
    assert "newer Rushlight" in app.notices.text("history")
    asked = []
    monkeypatch.setattr("rushlight.ui.window.confirm", lambda *text: asked.append(text) or True)
    app.quit()
    assert asked and (data / FILE_NAME).read_bytes() == before


def test_one_unreadable_message_does_not_take_the_chat_with_it(launch):
    app = launch()
    app.ask("q")
    app.store.database.rows("UPDATE messages SET generation = '{' WHERE role = 'assistant'")
    app.page.open(app.page.chat_id)
    assert app.shown() == ["q", "This cannot be read."]
    assert "cannot be read" in app.notices.text("history")
