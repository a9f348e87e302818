import json
import threading
from pathlib import Path

import pytest
from huggingface_hub import constants
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QDropEvent
from PySide6.QtWidgets import QFileDialog, QLabel, QMenu

from rushlight.convert.recipe import RECIPE
from rushlight.engine import trial
from rushlight.models.catalogue.memory import SystemMemory
from rushlight.models.install.building import forecast
from rushlight.models.progress import Reporter
from rushlight.models.store.records import ImportRequest
from rushlight.ui.models_page import ModelsPage
from rushlight.ui.models_page import page as page_module
from rushlight.ui.models_page.import_dialog import ImportDialog
from rushlight.ui.session.downloads import Downloads
from tests.models import shelf, tiny_model
from tests.models.imitation_hub import drop_after, rate_limit, stall_after, status
from tests.models.shelf import CHECKPOINT, fresh_files, install_released
from tests.ui.driver import Gate

hub, library, model_folder, program = shelf.hub, shelf.library, shelf.model_folder, shelf.program

BUILT = "tiny:built-int8"
GB = 10**9


class Questions(list):
    answer = True

    def __call__(self, parent, question, detail, yes):
        self.append(f"{question} {detail}")
        return self.answer


@pytest.fixture(autouse=True)
def questions(monkeypatch):
    monkeypatch.setattr(page_module, "confirm", asked := Questions())
    monkeypatch.setattr(
        SystemMemory, "measure", lambda unloading=None: SystemMemory(16 * GB, 8 * GB)
    )
    return asked


@pytest.fixture
def open_page(qtbot, qapp, library):
    pages = []

    def open_page(browse=True, unload=lambda name: None):
        pages.append(page := ModelsPage(library, Downloads(library, qapp), unload))
        qtbot.addWidget(page)
        page.show()
        if browse and page.welcome:
            page.welcome.skip.click()
        return page

    yield open_page
    for page in pages:
        page.shut_down()


@pytest.fixture
def wait(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=30_000)


def shown(page):
    return {model_id for model_id, card in page.browser.cards.items() if card.isVisible()}


def choose_from_menu(card, words):
    card.options.click()
    (menu,) = (menu for menu in card.findChildren(QMenu) if menu.isVisible())
    next(action for action in menu.actions() if words in action.text()).trigger()
    menu.hide()


def test_the_first_run_recommends_one_beside_a_quick_one_and_downloads_nothing(open_page, hub):
    best, quick = open_page(browse=False).welcome.cards
    assert (best.variant.name, quick.entry.id) == ("smollm3-3b:built-int4", "smollm2-360m")
    assert all(card.isVisible() and card.tested.isVisible() for card in (best, quick))
    assert best.entry.good_for in [label.text() for label in best.findChildren(QLabel)]
    assert "of disk while it is built" in best.facts.text().replace("\xa0", " ")
    assert hub.requests == []


def test_only_what_was_really_run_is_marked(open_page):
    cards = open_page().browser.cards
    assert cards["smollm2-1.7b"].tested.isVisible()
    choose_from_menu(cards["smollm2-1.7b"], "published")
    choose_from_menu(cards["qwen-3-4b"], "int4, built here")
    assert not any(cards[name].tested.isVisible() for name in ("smollm2-1.7b", "qwen-3-4b"))


def test_installing_leads_to_a_chat(open_page, qtbot):
    page = open_page()
    card = page.browser.cards["tiny"]
    with qtbot.waitSignal(page.installed_changed, timeout=30_000):
        card.action.click()
    assert card.action.text() == "Chat"
    with qtbot.waitSignal(page.model_chosen) as chosen:
        card.action.click()
    assert chosen.args == [BUILT]
    assert open_page(browse=False).welcome is None


def test_a_paused_download_is_still_there_after_a_restart(open_page, hub, library, wait):
    hub.on_body("model.safetensors", stall_after(50_000))
    page = open_page()
    card = page.browser.cards["tiny"]
    card.action.click()
    wait(lambda: library.disk_use() > 50_000 and card.action.text() == "Pause")
    card.action.click()
    wait(lambda: card.action.text() == "Resume")
    page.shut_down()

    page = open_page(browse=False)
    page.browser.filters["installed"].click()
    card = page.browser.cards["tiny"]
    assert shown(page) == {"tiny"}
    assert card.status.text().startswith("Paused at 5")
    assert "unfinished" in page.disk_use.text()
    card.action.click()
    wait(lambda: card.action.text() == "Chat")
    assert hub.bodies("model.safetensors") == [None, "bytes=50000-"]


def test_cancelling_a_running_download_leaves_nothing(open_page, hub, library, wait):
    hub.on_body("model.safetensors", stall_after(50_000))
    card = open_page().browser.cards["tiny"]
    card.action.click()
    wait(lambda: hub.stalled.is_set() and card.cancel.isVisible())
    card.cancel.click()
    wait(lambda: card.action.text() == "Install")
    assert library.disk_use() == 0


@pytest.mark.parametrize("name", ["tiny", "mine"])
def test_a_gated_model_leads_to_its_page_and_takes_a_token(open_page, hub, wait, monkeypatch, name):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    hub.gated[CHECKPOINT] = "hf_right"
    hub.tokens.add("hf_right")
    page = open_page()
    if name == "tiny":
        page.browser.cards[name].action.click()
    else:
        dialog = page.open_import(CHECKPOINT)
        dialog.name.setText(name)
        dialog.confirm.click()
    wait(lambda: name in page.browser.cards and page.browser.cards[name].access)
    card = page.browser.cards[name]
    card.access.open_page.click()
    assert opened == [f"{hub.url}/{CHECKPOINT}"]
    card.access.field.token.setText("hf_wrong")
    card.access.field.save.click()
    wait(lambda: "did not accept" in card.access.field.problem.text())
    card.access.field.token.setText("hf_right")
    card.access.field.save.click()
    wait(lambda: card.action.text() == "Chat")
    assert not card.access.isVisible()
    assert Path(constants.HF_TOKEN_PATH).read_text() == "hf_right"


def test_the_hub_is_searched_only_on_request_and_a_result_installs(
    open_page, hub, library, wait, qtbot
):
    hub.publish("maker/fresh-GGUF", {"m.gguf": b"x"})
    hub.cards["maker/fresh-GGUF"] = {"license": "<b>mit</b>"}
    page = open_page()
    results = page.browser.hub
    qtbot.keyClicks(page.browser.search, "fresh\r")
    assert hub.requests == []
    page.browser.tabs.buttons["Hugging Face"].click()
    wait(lambda: len(results.cards) == 2 and not results.busy.isVisible())
    sound, foreign = results.cards
    assert (sound.fit.text(), "download" in sound.facts.text()) == ("Fits in memory", True)
    assert ("only GGUF" in foreign.notice.text(), foreign.action.isVisible()) == (True, False)
    assert {label.textFormat() for label in foreign.findChildren(QLabel)} == {
        Qt.TextFormat.PlainText
    }
    sound.action.click()
    dialog = page.findChild(ImportDialog)
    assert "Fits in memory" in dialog.precision.currentText()
    dialog.confirm.click()
    card = page.browser.cards["fresh-import"]
    wait(lambda: card.isVisible() and card.action.text() == "Chat")
    assert library.installed("fresh-import").record.precision == "int8"


def test_a_search_that_fails_finds_nothing_or_is_overtaken(open_page, hub, wait):
    results = open_page().browser.hub
    hub.on_api("models", status(429), stall_after(None))
    results.search("fresh")
    wait(lambda: "limiting requests" in results.message.sentence.text())
    results.search("fresh")
    wait(hub.stalled.is_set)
    results.search("no such thing")
    wait(lambda: "Nothing" in results.message.headline.text())
    assert results.cards == []


@pytest.fixture
def seconds(monkeypatch):
    """A wait's seconds pass only as they are released."""
    passed = threading.Semaphore(0)

    def sleep(reporter, _):
        while not passed.acquire(timeout=0.01):
            reporter.check()

    monkeypatch.setattr(Reporter, "sleep", sleep)
    return passed


def test_a_card_counts_a_rate_limit_down_and_can_be_paused(open_page, hub, wait, seconds):
    card = open_page().browser.cards["tiny"]
    card.choose("xnnpack-int8")
    hub.on_body("tiny.pte", drop_after(3000), rate_limit(60), rate_limit(1))

    def says(words):
        return words in card.status.text().replace("\N{NO-BREAK SPACE}", " ")

    card.action.click()
    wait(lambda: says("Trying again in 1 min 1 s"))
    seconds.release(2)
    wait(lambda: says("Trying again in 59 s"))
    assert says("Waiting at") and card.notice.text().endswith("is limiting requests (429).")
    card.action.click()
    wait(lambda: says("Paused at"))
    assert not card.notice.isVisible()
    seconds.release(2)
    card.action.click()
    wait(lambda: card.action.text() == "Chat")
    assert hub.bodies("tiny.pte")[-1] == "bytes=3000-"


def test_a_search_counts_a_rate_limit_down_and_can_be_stopped(open_page, hub, wait, seconds):
    browser = open_page().browser
    results = browser.hub
    results.show()
    hub.on_api("models", rate_limit(1))
    results.search("fresh")
    wait(lambda: results.countdown.text().endswith("(429). Trying again in 2 s."))
    seconds.release()
    wait(lambda: results.countdown.text().endswith("Trying again in 1 s."))
    assert results.give_up.isVisible()
    seconds.release()
    wait(lambda: results.cards)
    assert not results.give_up.isVisible()

    hub.on_api("models", rate_limit(200))
    results.search("maker")
    wait(results.give_up.isVisible)
    results.give_up.click()
    assert not (results.give_up.isVisible() or results.busy.isVisible() or results.words)
    wait(lambda: all(thread.name != "search" for thread in threading.enumerate()))
    assert results.cards == []


def test_the_dialog_suggests_the_precision_that_fits_and_takes_a_context(
    open_page, library, tmp_path, monkeypatch, wait
):
    files = fresh_files(max_position_embeddings=4096)
    folder = tiny_model.write_files(tmp_path / "run", files)
    int8, int4 = forecast("", json.loads(files["config.json"]), None)
    assert int8.with_context(2048).memory < int4.memory < int8.memory
    monkeypatch.setattr(
        SystemMemory, "measure", lambda unloading=None: SystemMemory(GB, int4.memory)
    )
    dialog = open_page().open_import(str(folder))
    wait(lambda: dialog.precision.currentData() == "int4")
    assert "Needs" in dialog.precision.itemText(0)
    dialog.context.setCurrentIndex(shorter := dialog.context.findData(2048))
    dialog.context.activated.emit(shorter)
    dialog.confirm.click()
    wait(lambda: library.installed("run"))
    record = library.installed("run").record
    assert (record.precision, record.facts.context) == ("int8", 2048)


def test_the_dialog_refuses_a_folder_by_its_config(open_page, tmp_path, wait):
    folder = tiny_model.write_files(tmp_path / "run", fresh_files(model_type="mamba"))
    dialog = open_page().open_import(str(folder))
    wait(dialog.problem.isVisible)
    dialog.confirm.click()
    assert (dialog.isVisible(), "mamba" in dialog.problem.text()) == (True, True)
    dialog.reject()


def test_a_card_takes_a_context(open_page, hub, library, wait):
    hub.publish("HuggingFaceTB/SmolLM3-3B", fresh_files(max_position_embeddings=65536))
    card = open_page().browser.cards["smollm3-3b"]
    choose_from_menu(card, "4,096 tokens")
    assert "4,096" in card.facts.text()
    card.action.click()
    wait(lambda: card.action.text() == "Chat")
    assert library.installed("smollm3-3b").record.facts.context == 4096


def test_a_poor_check_stays_on_the_card(open_page, library, monkeypatch):
    monkeypatch.setattr(trial, "score_in_child", lambda *_: 99.0)
    library.pull("fresh:built-int4")
    card = open_page().browser.cards["fresh"]
    assert (card.action.text(), "Try it at int8" in card.notice.text()) == ("Chat", True)


def test_an_old_model_is_usable_while_it_is_rebuilt(open_page, hub, library, program, wait, qtbot):
    old = install_released(library, program)
    hub.on_body("model.safetensors", stall_after(1000))
    page = open_page()
    card = page.browser.cards["fresh"]
    assert "older recipe" in card.notice.text()
    card.rebuild.click()
    wait(lambda: hub.stalled.is_set() and card.rebuild.text() == "Pause")
    assert card.action.text() == "Chat"
    card.cancel.click()
    wait(lambda: card.rebuild.text() == "Rebuild")
    assert library.installed("fresh") == old
    with qtbot.waitSignal(page.installed_changed, timeout=30_000):
        card.rebuild.click()
    assert library.installed("fresh").recipe == RECIPE
    assert not (card.rebuild.isVisible() or card.notice.isVisible())


def test_search_and_filters(open_page, library):
    page = open_page()
    page.browser.filters["vision"].click()
    page.browser.search.setText("gemma")
    assert shown(page) == {"gemma-4-omni-e2b"}
    page.browser.search.setText("qwen")
    assert page.browser.no_matches.isVisible()
    page.browser.clear_filters()
    assert shown(page) == {entry.id for entry in library.entries()}


def test_a_phone_only_variant_says_what_runs_here(open_page):
    card = open_page().browser.cards["tiny"]
    choose_from_menu(card, "phone only")
    assert not card.action.isEnabled()
    assert f"{BUILT} runs here" in card.notice.text()


def test_the_memory_warning_can_be_overridden(open_page, library, questions, monkeypatch, qtbot):
    library.pull("tiny")
    monkeypatch.setattr(
        SystemMemory, "measure", lambda unloading: SystemMemory(GB, GB if unloading else 10)
    )
    page = open_page()
    card = page.browser.cards["tiny"]
    assert card.fit.text().startswith("Needs")
    questions.answer = False
    with qtbot.assertNotEmitted(page.model_chosen):
        card.action.click()
    questions.answer = True
    with qtbot.waitSignal(page.model_chosen):
        card.action.click()
    page.set_loaded({BUILT: GB})
    assert page.browser.cards["smollm2-135m"].fit.text() == "Fits in memory"


def test_a_loaded_model_is_deleted_only_once_it_is_unloaded(open_page, library, questions, qtbot):
    library.pull("tiny")
    gate = Gate()
    page = open_page(unload=lambda name: name == BUILT and gate.block())
    page.set_loaded({BUILT: GB})
    questions.answer = False
    with qtbot.assertNotEmitted(page.about_to_remove):
        page.browser.cards["tiny"].delete.click()
    questions.answer = True
    with qtbot.waitSignal(page.about_to_remove):
        page.browser.cards["tiny"].delete.click()
    qtbot.waitUntil(gate.reached.is_set)
    assert library.installed("tiny")
    with qtbot.waitSignal(page.installed_changed):
        gate.open()
    assert library.installed("tiny") is None


def test_a_file_removed_behind_our_back_can_be_repaired(open_page, library, wait):
    model = library.pull("tiny")
    page = open_page()
    model.files.program.unlink()
    page.hide(), page.show()
    card = page.browser.cards["tiny"]
    assert (card.action.text(), card.notice.text()) == (
        "Repair",
        f"{model.files.program} is missing.",
    )
    card.action.click()
    wait(lambda: card.action.text() == "Chat")


def test_a_dropped_model_is_described_imported_and_corrected(
    open_page, model_folder, library, wait
):
    page, dragged = open_page(browse=False), QMimeData()
    dragged.setUrls([QUrl.fromLocalFile(path) for path in sorted(model_folder.iterdir())[::-1]])
    buttons = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    page.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dragged, *buttons))
    dialog = page.findChild(ImportDialog)
    assert f"Context {tiny_model.CONTEXT}" in dialog.summary.text()
    dialog.in_place.click()
    dialog.confirm.click()
    card = page.browser.cards["my-export"]
    wait(lambda: card.action.text() == "Chat")
    choose_from_menu(card, "Qwen 3")
    model = library.installed("my-export")
    assert (model.family.id, model.left_in_place) == ("qwen-3", True)


def test_the_dialog_stays_open_on_a_problem(open_page, model_folder, library):
    library.import_model(ImportRequest(str(model_folder), "my-export"))
    dialog = open_page().open_import(str(model_folder / "tokenizer.json"))
    assert "not an ExecuTorch program" in dialog.problem.text()
    dialog.set_source(str(model_folder))
    dialog.confirm.click()
    assert dialog.isVisible()
    assert "already a model named my-export" in dialog.problem.text()
    dialog.reject()


def test_a_refused_import_is_explained_in_plain_text(open_page, hub, wait):
    hub.publish("me/tune", tiny_model.checkpoint_files(hidden_act="<b>gelu</b>"))
    page = open_page()
    page.open_import("me/tune").confirm.click()
    wait(page.notices.isVisible)
    assert 'hidden_act to "<b>gelu</b>"' in page.notices.text("action")
    assert "tune" not in page.browser.cards
    assert {label.textFormat() for label in page.findChildren(QLabel) if label.isVisible()} == {
        Qt.TextFormat.PlainText
    }


def test_the_folder_moves_beside_other_files(open_page, library, model_folder, monkeypatch, wait):
    library.pull("tiny")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(model_folder))
    page = open_page()
    page.move_button.click()
    wait(lambda: "Rushlight models" in page.disk_use.text())
    assert library.installed("tiny").files.program.is_relative_to(model_folder)
    assert page.browser.isEnabled()
