from threading import Event

import pytest

from rushlight.history.database import Database
from rushlight.history.records import MOST_STOP_TEXTS
from rushlight.history.store import Store
from rushlight.ui.lab.stored_reply import StoredReply
from tests.support.exchange import import_chat, json_of


@pytest.fixture
def app(launch):
    app = launch("One.\n\nTwo END three")
    app.window.resize(1200, 800)
    app.window.show_settings(True)
    return app


def add(app, typed):
    box = app.window.settings.reply.stop_texts.box
    box.setFocus()
    box.setText(typed)
    app.press("Return")


def test_a_stop_text_ends_the_reply_and_is_kept_with_the_chat(app, launch, scripted):
    for typed in (" END", r"\n\n", " END", ""):
        add(app, typed)
    assert app.page.settings.settings.stop_texts == (" END", "\n\n")
    app.ask("Count")
    assert app.saved()[-1] == "One." and not app.last().can_continue
    app.quit()
    app = launch("One.\n\nTwo END three")
    app.click(r"Remove “\n\n”")
    app.ask("Again")
    assert app.saved()[-1] == "One.\n\nTwo"
    prompt = scripted.chat.program.tokenizer.decode(scripted.chat.program.cache)
    assert "One.<" in prompt  # The model is not shown what was cut.


def test_a_preset_carries_stop_texts(app, monkeypatch):
    monkeypatch.setattr("rushlight.ui.settings.panel.ask_name", lambda *_: "Short")
    add(app, "Two")
    app.click("Presets")
    app.pick("Save as a preset…")
    assert app.store.presets()["Short"].stop_texts == ("Two",)


def test_an_export_carries_them_to_another_history(app, tmp_path):
    add(app, "Two")
    app.ask("Count")
    (file := tmp_path / "chat.json").write_text(json_of(app.store, app.page.chat_id), "utf-8")
    other = Store(Database(None), tmp_path)
    chat = import_chat(other, file)
    reply = other.message(other.branch(chat)[-1])
    assert other.settings(chat).stop_texts == reply.generation.settings.stop_texts == ("Two",)


def test_the_lab_replays_them_and_sees_no_end_token(app):
    def replayed():
        path = tuple(map(app.store.message, app.view.keys))
        stored = StoredReply(path, app.host.model, app.last().generation, documents=())
        return stored.exchange(app.window.workspace.requests, Event())

    add(app, "END")
    app.ask("Count")
    app.click("Remove “END”")
    assert replayed().request.stop_texts == ("END",) and not replayed().ended
    add(app, "never said")
    app.press("Ctrl+R")
    app.settle()
    assert replayed().ended


def test_too_many_or_too_long_are_refused_and_stay_in_the_box(app):
    field = app.window.settings.reply.stop_texts
    add(app, "x" * 201)
    assert "200 characters" in field.problem.text() and len(field.box.text()) == 201
    for number in range(MOST_STOP_TEXTS + 1):
        add(app, f"stop {number}")
    assert len(app.page.settings.settings.stop_texts) == MOST_STOP_TEXTS
    assert field.problem.isVisible() and field.box.text() == f"stop {MOST_STOP_TEXTS}"
