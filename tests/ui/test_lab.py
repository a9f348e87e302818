"""The lab's pages, over the tiny real models wherever probabilities matter."""

import json
import subprocess
import sys

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFileDialog

from rushlight.chat.phone.policy import PHONE
from rushlight.history.records import ToolSettings
from rushlight.models.library import ModelLibrary
from rushlight.service.pool import load_chat
from rushlight.ui.lab.token_view import wash_of
from tests.support.lab import note_a_rebuild
from tests.ui.driver import tab_stops


@pytest.fixture
def real(launch):
    app = launch(loader=load_chat)
    app.window.resize(1200, 800)
    app.page.settings.change(sampling={"max_tokens": 12})
    return app


def turn_to(app, name):
    app.press("Ctrl+Shift+I")
    app.click(f"{name} page")
    return app.window.lab.pages[name]


def inspect(app):
    app.click("Inspect", app.row(-1))
    app.settle()
    return app.window.lab.pages["Reply"]


def problem(app):
    return app.window.lab.notices.text("action")


def test_the_window_starts_without_the_lab():
    check = "import sys, rushlight.ui.app; sys.exit(any('.lab' in name for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_a_reply_is_shown_token_by_token_and_a_click_branches_from_it(real):
    real.ask("One", "<b>Two</b> 🌊")
    original = real.last()
    made, page = original.generation, inspect(real)
    assert "<b>Two</b>" in page.prompt.toPlainText() and page.notes.isHidden()
    washes = [piece.wash for piece in page.prompt.pieces]
    assert (len(washes), washes.count("cached")) == (made.prompt_tokens, made.timings.cached_tokens)
    assert page.prompt.pieces[0].token.kind == "control" and "cached" in washes
    assert tuple(piece.token.id for piece in page.tokens.pieces)[: len(made.tokens)] == made.tokens

    page.tokens.mark(2)
    place = page.tokens.cursorRect().center() + QPoint(3, 0)
    page.tokens.mark(0)
    real.qtbot.mouseClick(page.tokens.viewport(), Qt.MouseButton.LeftButton, pos=place)
    real.press("Right")
    step = page.inspection.steps[3]
    assert page.tokens.current == 3 and f"Token {step.token.id} " in page.alternatives.facts.text()
    assert all(tab_stops(real))
    number, other = next(
        (number, each.token)
        for number, each in enumerate(step.alternatives)
        if each.token.kind == "text" and each.token != step.token
    )
    real.page.settings.change(system_prompt="Changed since")
    page.alternatives.bars[number].click()
    real.wait(real.page.isVisible)
    real.settle()
    branched = real.last()
    assert real.store.versions(branched) == [original.id, branched.id]
    assert branched.generation.tokens[:4] == (*made.tokens[:3], other.id)
    assert len(branched.generation.tokens) > 4
    assert branched.generation.settings == made.settings


@pytest.mark.parametrize(
    ("probability", "wash"), [(1, "sure"), (0.74, "doubt_1"), (0.1, "doubt_2"), (0, "doubt_3")]
)
def test_a_less_likely_token_has_a_stronger_colour(probability, wash):
    assert wash_of(probability) == wash


def test_a_branch_at_an_end_token_is_a_finished_reply(launch, scripted):
    app = launch()
    app.ask("Hello")
    page = inspect(app)
    app.press("End")
    assert page.alternatives.title.text() == "<|im_end|>"
    page.alternatives.bars[0].click()
    app.wait(app.page.isVisible)
    assert len(app.store.versions(app.last())) == 2 and len(scripted.requests) == 1
    assert (app.last().content, app.last().can_continue) == ("Hello there.", False)


def test_each_round_of_a_reply_can_be_inspected(launch):
    call = '<tool_call>\n{"name": "calculator", "arguments": {"expression": "6*7"}}\n</tool_call>'
    app = launch(call, "It is 42.")
    app.page.settings.change(tools=ToolSettings(("calculator",)))
    app.ask("6*7?")
    page = inspect(app)
    assert page.tokens.toPlainText().startswith("It is 42.")
    app.qtbot.keyClick(page.rounds, Qt.Key.Key_Up)
    app.settle()
    assert '"6*7"' in page.tokens.toPlainText()


def test_lab_work_stops_on_esc_and_gives_way_to_the_chat(launch, scripted):
    app = launch()
    app.ask("Hello")
    for stop in (lambda: app.press("Esc"), lambda: app.press("Ctrl+R")):
        gate = scripted.hold_when(lambda tokens, position: True)
        app.press("Ctrl+I")
        app.wait(gate.reached.is_set)
        stop()
        gate.open()
        app.settle()
        page = app.window.lab.pages["Reply"]
        assert (page.activity.status.text(), page.inspection, problem(app)) == ("Stopped", None, "")
    assert len(app.store.versions(app.last())) == 2 and app.last().content == "Hello there."


def test_the_lab_leaves_a_reply_that_is_being_written_alone(launch, scripted):
    app = launch()
    gate = scripted.hold_after("Hello")
    app.send("Hi")
    app.wait(gate.reached.is_set)
    app.press("Ctrl+I")
    assert "still being written" in problem(app)
    gate.open()
    app.settle()
    assert app.last().generation.finish_reason == "stop"


def test_a_reply_is_inspected_with_the_model_that_wrote_it(launch):
    app = launch()
    app.ask("Hello")
    app.window.picker.choose("beta")
    app.window.picker.unload("alpha")
    app.settle()
    inspect(app)
    assert (app.loaded(), app.host.model.name) == (["alpha", "beta"], "beta")
    app.window.picker.let_go_of("alpha")
    app.settle()
    assert app.loaded() == ["beta"]


def test_match_phone_is_kept_with_each_reply(launch, scripted):
    app = launch()
    app.command("Match phone")
    app.ask("One")
    app.click("Match phone", app.composer)
    app.ask("Two")
    assert [request.policy is PHONE for request in scripted.requests] == [True, False]
    made = [app.store.message(key).generation.settings for key in app.view.keys[1::2]]
    assert [(each.match_phone, each.sampling["max_tokens"]) for each in made] == [
        (True, 512),
        (False, None),
    ]


def test_a_setting_that_the_phone_lacks_is_refused_and_the_draft_stays(launch):
    app = launch()
    app.page.settings.change(match_phone=True, sampling={"presence_penalty": 1.0})
    app.ask("Hello")
    assert "no presence_penalty" in app.notices.text("action") and app.draft() == "Hello"


@pytest.mark.parametrize("match_phone", [False, True])
def test_an_exported_record_passes_parity_until_it_is_changed(
    real, match_phone, tmp_path, monkeypatch
):
    file = tmp_path / "record #1.json"
    for dialog in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *given: (str(file), ""))
    real.page.settings.set_match_phone(match_phone)
    real.ask("Hello")
    inspect(real)
    real.click("Export as a record…")
    real.wait(lambda: problem(real).startswith("Exported"))
    record, page = json.loads(file.read_bytes()), turn_to(real, "Parity")

    def check(expected):
        real.click("Open a record…")
        real.wait(lambda: expected in page.summary.text() + problem(real))

    check("writes the same tokens")
    file.write_text(json.dumps(record | {"prompt_tokens": record["prompt_tokens"][1:]}))
    check("The prompt differs")
    file.write_text(json.dumps(record | {"model": "gone"}))
    check("gone")
    file.write_text("{\n]")
    check("line 2")


def test_a_reply_from_before_a_rebuild_is_not_passed_off_as_the_new_weights(
    launch, data, tmp_path, monkeypatch
):
    file, installed = tmp_path / "record.json", ModelLibrary(data).installed("alpha")
    for dialog in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *given: (str(file), ""))
    note_a_rebuild(installed, "plain-1", "a" * 64)
    app = launch()
    app.ask("Hello")
    assert (app.last().generation.recipe, app.last().generation.weights) == ("plain-1", "a" * 64)
    note_a_rebuild(installed)
    page = inspect(app)
    assert page.notes.isVisible() and "not the weights that wrote" in page.notes.text()

    app.click("Export as a record…")
    app.wait(lambda: problem(app).startswith("Exported"))
    record = json.loads(file.read_bytes())
    assert record["weights"] == "a" * 64 and "top_logits" not in record
    page = turn_to(app, "Parity")
    app.click("Open a record…")
    app.wait(lambda: "not the weights that wrote" in page.evidence.toPlainText())


def test_pasted_text_gets_a_verdict(real):
    page = turn_to(real, "Parity")
    real.click("Check")
    assert problem(real) == "The prompt is empty."
    page.prompt.set_text("Hello")
    page.reply.set_text("Hi<|im_end|>more")
    real.click("Check")
    real.settle()
    assert "An end token was missed" in page.summary.text()
    assert page.tokens.toPlainText() == "Hi<|im_end|>more" and all(tab_stops(real))


def test_one_message_goes_to_both_models(launch, scripted):
    app = launch()
    app.window.resize(1200, 800)
    page, replies = turn_to(app, "Compare"), iter(["<i>Same</i> start", "<i>Same</i> other"])
    scripted.before_load = lambda: scripted.script(next(replies))
    app.type("Hello")
    app.press("Return")
    app.settle()
    assert [each.text.toPlainText() for each in page.columns] == [
        "<i>Same</i> start",
        "<i>Same</i> other",
    ]
    assert [folder.parent.name for folder in scripted.loads[1:]] == ["alpha", "beta"]
    assert page.agreement.values["Same top token"] not in ("0%", "100%")
    assert (page.message.text(), app.loaded()) == ("Hello", ["alpha"]) and all(tab_stops(app))


def test_any_model_is_described_without_loading_it(launch, scripted):
    app = launch()
    page = turn_to(app, "Model")
    app.press("Down")
    app.wait(lambda: page.figures.values)
    rows = page.methods.model()
    names = [rows.index(number, 0).data() for number in range(rows.rowCount())]
    assert names[0] == "forward" and "llama::custom_sdpa.out" in names
    assert page.model.name == "beta" and len(scripted.loads) == 1 and all(tab_stops(app))


def test_a_sweep_is_stopped_resumed_and_there_next_time(launch, data, tmp_path, monkeypatch):
    suite = tmp_path / "mine.toml"
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *given: (str(suite), ""))

    def open_suite(app):
        page = turn_to(app, "Sweep")
        app.wait(lambda: not page.activity.is_busy)
        app.click("Suite")
        app.pick("Open a suite…")
        return page

    app = launch()
    suite.write_text("format = 1\nchecks = 3")
    open_suite(app)
    app.wait(lambda: "mine.toml" in problem(app))
    suite.write_text(
        'format = 1\n[[checks]]\nid = "rewind"\nkind = "rewind"\n'
        '[[checks]]\nid = "fact"\nprompt = "<b>Hi"\nsampling.max_tokens = 4\n'
        'expect.matches = "never said"'
    )
    page = open_suite(app)
    app.wait(lambda: "mine" in page.activity.status.text())
    page.table.setFocus()
    page.table.setCurrentIndex(page.matrix.index(1, 0))
    app.press("Space")
    page.names.setText("al*")
    app.click("Run")
    app.click("Stop")
    app.wait(lambda: "Resume" in app.buttons(page))
    app.click("Resume")
    app.wait(lambda: "1 passed, 1 failed" in page.activity.status.text())
    app.quit()

    app = launch()
    page = open_suite(app)
    app.wait(lambda: page.matrix.models == ["alpha"])
    assert [page.matrix.index(n, 1).data() for n in range(3)] == ["Passed", None, "Failed"]
    page.table.setCurrentIndex(page.matrix.index(2, 1))
    app.settle()
    shown = page.table.grab().toImage()
    page.table.setTextElideMode(Qt.TextElideMode.ElideNone)
    assert page.table.grab().toImage() == shown, "A title is cut short."
    assert "<b>Hi" in page.evidence.toPlainText() and all(tab_stops(app))

    assert page.notes.isHidden()
    note_a_rebuild(ModelLibrary(data).installed("alpha"))
    page.names.setText("alpha")
    app.click("Run")
    app.wait(page.notes.isVisible)
    assert "other weights" in page.notes.text()
