import shutil
import subprocess
import sys
import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from rushlight.chat.reading import DocumentProgress
from rushlight.documents.index import DocumentIndex
from rushlight.documents.readers import reader
from rushlight.errors import Cancelled
from rushlight.models.library import ModelLibrary
from rushlight.service.documents import DocumentService
from rushlight.ui.attachments.encoding_dialog import EncodingDialog
from rushlight.ui.attachments.text_pages import TextPages
from rushlight.ui.attachments.viewer import Viewer
from rushlight.ui.controls.name_dialog import NameDialog
from tests.support.document_files import pdf
from tests.ui.driver import add, read_in, statuses, tab_stops, ticking

FACT = "The quokka <b>sleeps</b> in **thickets**."


@pytest.fixture
def report(file):
    pages = [f"Nothing of note happened on day {day}." for day in range(1, 61)]
    pages[41], pages[2] = FACT, ""
    return file("report.pdf", pdf(pages))


@pytest.fixture
def notes(tmp_path):
    (folder := tmp_path / "Field notes").mkdir()
    (folder / "animals.txt").write_text(FACT)
    (folder / "old.txt").write_bytes("Café".encode("cp1252"))
    return folder


def prompt_of(scripted):
    program = scripted.chat.program
    return program.tokenizer.decode(program.cache)


def searched(app, path):
    add(app, path)
    app.click(f"How {path.name} is sent")
    app.pick("Search it for each question")
    return read_in(app)


def test_a_searched_document_gives_sources_that_open_as_text(launch, scripted, report):
    app = launch()
    assert searched(app, report) == [("report.pdf", "60 pages · Word search")]
    assert "report.pdf: Page 3 has no text" in app.notices.text("action")
    assert "words alone" in app.notices.text("embedding") and " MB" in app.notices.text("embedding")
    app.ask("Where does the quokka sleep?")
    assert FACT in prompt_of(scripted) and "day 17" not in prompt_of(scripted)
    assert not app.window.workspace.downloads.jobs
    app.quit()

    app = launch()
    sources = app.row(-1).sources
    assert sources.way.text().startswith("Searched report.pdf by words.")
    assert "Source 1: report.pdf, page 42" in tab_stops(app)
    assert not sources.passage.isVisible()
    app.click("Source 1: report.pdf, page 42")
    assert sources.passage.isVisible() and FACT in sources.passage.toPlainText()
    assert app.row(-1).rect().contains(sources.geometry())


def test_the_inspector_replays_the_prompt_that_had_the_sources(launch, scripted, report):
    app = launch()
    searched(app, report)
    app.ask("Where does the quokka sleep?")
    given = app.last().generation.prompt_tokens
    sent = scripted.chat.program.cache[:given]
    app.command("Inspect the last reply")
    page = app.window.lab.pages["Reply"]
    app.wait(lambda: page.inspection)
    assert [token.id for token in page.inspection.prompt] == list(sent)


def test_a_short_document_goes_whole_and_shows_its_text(launch, scripted, file):
    app = launch()
    path = file("memo.pdf", pdf(["First page.", "Second page."]))
    assert add(app, path) == [("memo.pdf", "2 pages · Whole")]
    app.click("memo.pdf")
    viewer = app.window.findChild(Viewer)
    app.wait(lambda: "Second page." in viewer.body.box.toPlainText())
    shown = viewer.body.box.toPlainText()
    viewer.reject()
    app.window.activateWindow()
    app.wait(app.window.isActiveWindow)
    app.ask("What is it?")
    assert shown in prompt_of(scripted)
    assert app.row(-1).sources.way.text() == "Read memo.pdf whole."
    assert not app.notices.text("embedding")


def test_a_long_text_is_shown_in_parts_that_lose_nothing_and_can_be_searched(qtbot):
    text = "".join(f"😀 line {number}\n" for number in range(20_000)) + "x" * 90_000
    qtbot.addWidget(pages := TextPages())
    pages.show_text(text)
    parts = [pages.box.toPlainText()]
    while pages._later.isEnabled():
        pages._later.click()
        parts.append(pages.box.toPlainText())
    assert "".join(parts) == text and max(map(len, parts)) <= 40_000
    pages.search.setText("LINE  12345")
    qtbot.keyClick(pages.search, Qt.Key.Key_Return)
    assert pages.box.textCursor().selectedText() == "line 12345"


def test_reading_shows_its_progress_and_can_be_cancelled(launch, scripted, report, monkeypatch):
    gate, flags = scripted.gate(), []

    def slowly(path, *, encoding, cancel, on_progress):
        on_progress(15, 60)
        gate.block()
        flags.append(cancel.is_set())
        return reader.attach_bytes(b"Too late", path.name)

    monkeypatch.setattr(reader, "attach_path", slowly)
    app = launch()
    app.page.attached.add_files([report])
    app.send("Go")
    app.wait(lambda: statuses(app) == [("report.pdf", "Reading 15 of 60")])
    app.click("Cancel report.pdf")
    gate.open()
    app.page.attached.intake.finish()
    assert (flags, read_in(app), app.saved(), app.draft()) == ([True], [], [], "Go")


def test_a_scan_is_refused_by_name_and_the_draft_stays(launch, file):
    app = launch()
    app.page.attached.add_files([file("scan.pdf", pdf(["", ""]))])
    app.send("Read it")
    assert (read_in(app), app.draft(), app.saved()) == ([], "Read it", [])
    assert "scan.pdf has no text" in app.notices.text("action")


def test_the_user_names_the_encoding_of_each_file_that_is_not_utf_8(launch, file):
    app, texts = launch(), {"cp1251": "Привет, мир", "cp1252": "Café crème"}
    assert add(app, *(file(f"{name}.txt", text.encode(name)) for name, text in texts.items())) == []
    assert "cp1251.txt is not UTF-8" in app.notices.text("action")
    app.click("Name the encoding…")
    for typed, text in zip(("Cyrillic (Windows-1251)", "latin-1"), texts.values(), strict=True):
        [dialog] = (each for each in app.window.findChildren(EncodingDialog) if each.isVisible())
        dialog.choice.setCurrentText("base64")
        assert not app.buttons(dialog)["Attach"].isEnabled()
        dialog.choice.setCurrentText(typed)
        app.wait(lambda: dialog.preview.toPlainText() == text)  # noqa: B023
        app.click("Attach", dialog)
    read_in(app)
    assert [item.text() for item in app.page.attached.items] == [*texts.values()]


def test_the_reply_names_each_phase_and_the_header_shows_indexing(launch, scripted, monkeypatch):
    gate, respond = scripted.gate(), DocumentService.respond

    def in_parts(self, *given, on_progress, **options):
        on_progress(DocumentProgress("parts", 2, 12, "book.epub"))
        gate.block()
        return respond(self, *given, **options)

    monkeypatch.setattr(DocumentService, "respond", in_parts)
    app = launch()
    app.send("Summarize it")
    app.wait(lambda: app.status() == "Reading book.epub: part 3 of 12…")
    status, indexing = app.page.header.indexing_status, app.window.workspace.indexing
    indexing._reported.emit(DocumentProgress("embedding", 300, 1200))
    app.wait(status.isVisible)
    assert (status.words.text(), status.bar.value()) == ("Indexing: 300 of 1,200 passages", 250)
    indexing._reported.emit(None)
    app.wait(status.isHidden)


def test_a_folder_is_searched_in_its_chat_until_it_is_removed(launch, scripted, notes):
    app = launch()
    app.page.attached.add_files([notes])
    app.wait(lambda: statuses(app) == [("Field notes", "1 file · 1 skipped")])
    app.ask("Where does the quokka sleep?")
    assert [source.text for source in app.last().sources] == [FACT]
    chat = app.page.chat_id
    app.press("Ctrl+N")
    assert statuses(app) == []
    app.page.open(chat)
    app.wait(lambda: statuses(app))
    app.click("Remove Field notes")
    app.ask("And the quokka again?")
    assert app.last().sources == ()


def test_a_collection_is_kept_chosen_renamed_and_removed(launch, notes, monkeypatch):
    def name_it(name):
        [dialog] = (each for each in page.findChildren(NameDialog) if each.isVisible())
        dialog.name.setText(name)
        app.click("Save", dialog)
        return dialog

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(notes))
    monkeypatch.setattr("rushlight.ui.documents.collections_page.confirm", lambda *_: True)
    app = launch()
    app.click("Collections")
    page = app.window.collections_page
    app.click("Add a folder…")
    assert "needs a name" in name_it(" ").error.text()
    name_it("R&D <b>")
    app.wait(lambda: any("1 file · 1 skipped" in c.status.text() for c in page.cards.values()))
    [card] = page.cards.values()
    app.click("Show what is left out of R&D <b>")
    assert card.remarks.isVisible() and "old.txt is not UTF-8" in card.remarks.toPlainText()
    app.click("Rename R&D <b>")
    name_it("Wildlife")
    app.wait(lambda: "Remove Wildlife" in app.buttons(page))
    app.quit()

    (notes / "birds.txt").write_text("The kakapo cannot fly.")
    app = launch()
    app.click("Folders and collections")
    app.pick("Wildlife")
    app.wait(lambda: statuses(app) == [("Wildlife", "2 files · 1 skipped")])
    app.ask("What about the kakapo?")
    assert app.last().sources[0].text == "The kakapo cannot fly."
    app.click("Wildlife", app.composer)
    page = app.window.collections_page
    app.wait(lambda: "Remove Wildlife" in app.buttons(page))
    assert "Use Wildlife in this chat" in tab_stops(app)
    app.click("Remove Wildlife", page)
    app.wait(lambda: not page.cards)
    assert app.page.settings.settings.collections == () and (notes / "birds.txt").exists()


def test_a_collection_catches_up_at_start_unasked(launch, notes, data):
    app = launch()
    index = app.window.workspace.indexing.documents.index
    index.scan(index.collections.add("Notes", [notes]).paths)
    app.quit()
    (notes / "birds.txt").write_text("The kakapo cannot fly.")
    app = launch()
    app.wait(lambda: len(index.last_scan([notes]).documents) == 2)


def test_a_preset_or_a_reset_leaves_the_chats_folders(launch, notes):
    app = launch()
    app.page.attached.add_files([notes])
    app.page.settings.replace_all(type(app.page.settings.settings)(), "Reset.")
    assert app.page.settings.settings.folders == (str(notes),)


def test_erasing_a_chat_erases_its_passages(launch, report, data):
    def traces():
        return [p for p in data.rglob("*") if p.is_file() and b"thickets" in p.read_bytes()]

    app = launch()
    searched(app, report)
    app.ask("Where does the quokka sleep?")
    assert traces()
    app.command("Delete")
    app.quit()
    assert traces() == []


def test_the_welcome_gives_way_to_a_full_message_box(launch, file):
    app = launch()
    app.window.resize(440, 560)
    add(app, *(file(f"{number}.txt", b"x" * number) for number in range(1, 7)))
    app.wait(lambda: app.composer.strip.geometry().bottom() < app.composer.input.y())
    app.wait(app.page.welcome.buttons[0].isHidden)
    assert app.page.welcome.headline.isVisible()
    app.page.attached.replace(())
    app.window.resize(440, 700)
    app.wait(app.page.welcome.buttons[0].isVisible)


def test_a_collection_that_is_gone_can_still_be_taken_off_its_chat(launch):
    app = launch()
    app.page.settings.change(collections=("gone",))
    app.wait(lambda: statuses(app) == [("A collection", "It has been removed")])
    app.click("Remove A collection")
    assert app.page.settings.settings.collections == ()


def test_opening_a_chat_with_a_document_in_its_draft_loads_no_model(launch, scripted, file):
    app = launch()
    add(app, file("a.txt", b"A note"))
    chat = app.page.chat_id
    app.wait(lambda: not ticking(app))
    app.command("Unload from memory")
    app.settle()
    app.page.open(chat)
    app.wait(lambda: not ticking(app))
    app.settle()
    assert len(scripted.loads) == 1


def test_quitting_gives_up_a_document_that_takes_long(launch, report, monkeypatch):
    def endlessly(path, *, encoding, cancel, on_progress):
        assert cancel.wait(20)
        raise Cancelled

    monkeypatch.setattr(reader, "attach_path", endlessly)
    monkeypatch.setattr("rushlight.ui.chat.intake._PATIENCE_AT_QUITTING_S", 0.01)
    app = launch()
    app.page.attached.add_files([report])
    app.type("Still here")
    app.quit()
    assert launch().draft() == "Still here"


def test_an_embedder_that_is_imported_finishes_the_index_and_never_chats(
    launch, report, embedder_home
):
    app = launch()
    searched(app, report)
    app.click("Models")
    program = ModelLibrary(embedder_home).installed("finder").files.program
    dialog = app.window.models_page.open_import(str(program))
    assert "For embedding" in dialog.summary.text()
    dialog.name.setText("finder")
    dialog.confirm.click()
    indexing = app.window.workspace.indexing
    app.wait(lambda: indexing.embedder)
    card = app.window.models_page.browser.cards["finder"]
    assert (card.action.text(), card.action.isEnabled()) == ("In use", False)
    assert list(app.window.picker.installed()) == ["alpha", "beta"]
    app.wait(lambda: is_embedded(indexing))
    assert read_in(app) == [("report.pdf", "60 pages · Searched")]
    assert not app.notices.text("embedding")


@pytest.mark.parametrize("crashed", [False, True])
def test_indexing_resumes_at_start_unless_the_embedder_crashed(
    launch, notes, data, embedder_home, crashed
):
    DocumentIndex(data).scan([notes])
    shutil.copytree(embedder_home, data, dirs_exist_ok=True)
    if crashed:
        (data / "model-at-work").write_text("finder")
    app = launch()
    indexing = app.window.workspace.indexing
    app.wait(lambda: not any(thread.name == "indexer" for thread in threading.enumerate()))
    assert is_embedded(indexing) != crashed


def is_embedded(indexing):
    done, total = indexing.documents.index.coverage(indexing.embedder.identity)
    return done == total > 0


def test_the_window_starts_without_numpy_or_any_parser():
    script = "import sys, rushlight.ui.app, rushlight.ui.window; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "rushlight.ui.window" in loaded
    assert not loaded & {"numpy", "pypdfium2", "docx", "pptx", "openpyxl", "lxml"}
    assert "rushlight.documents.index" not in loaded
