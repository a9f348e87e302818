import shutil
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QApplication

from rushlight.errors import Cancelled, RushlightError
from rushlight.media import devices
from rushlight.media.transcript import TranscriptionProgress
from rushlight.models.library import ModelLibrary
from rushlight.models.progress import Progress, Stage
from rushlight.service.pool import load_chat
from rushlight.service.service import Service
from rushlight.ui.attachments.viewer import Viewer
from rushlight.ui.speech.choices import SpeechChoices
from tests.support.media_files import encoded, melody
from tests.support.speech import EXACT, SAID, error_rate, spoken
from tests.ui.driver import STAND_IN, add, read_in, statuses, tab_stops


@pytest.fixture
def ears(monkeypatch, data, humming):
    """A scripted speech model. It says `text`, or raises it, once its `gate` lets it."""
    ears = SimpleNamespace(text="Spoken words.", gate=None, languages=[], installed=True)
    stand_in = ModelLibrary(data).installed("beta")

    def transcribe(service, model, sound, cancel, *, language, priority, on_progress):
        ears.languages.append(language)
        on_progress(TranscriptionProgress(sound.seconds / 2, sound.seconds, ()))
        if ears.gate:
            ears.gate.block()
        if cancel.is_set():
            raise Cancelled
        if isinstance(ears.text, Exception):
            raise ears.text
        return SimpleNamespace(text=ears.text)

    monkeypatch.setattr(Service, "transcribe", transcribe)
    monkeypatch.setattr(Service, "load_transcriber", lambda *given: None)
    monkeypatch.setattr(SpeechChoices, "model", lambda _: stand_in if ears.installed else None)
    return ears


@pytest.fixture
def memo(file):
    return file("memo.wav", encoded(melody(4)))


def listen(app):
    app.press("Ctrl+D")
    microphone = app.composer.microphone
    app.wait(lambda: microphone.meter.isVisible() and microphone.meter.peaks[-1] > 0.5)


def dictate(app):
    listen(app)
    app.press("Ctrl+D")
    app.wait(lambda: not app.page.attached.is_busy)


def test_dictation_goes_in_at_the_cursor_and_can_be_undone(launch, ears):
    app = launch()
    app.type("Before.After.")
    for _ in "After.":
        app.composer.input.moveCursor(QTextCursor.MoveOperation.Left)
    dictate(app)
    assert app.draft() == app.store.draft(app.page.chat_id) == "Before. Spoken words. After."
    assert (app.page.attached.items, app.saved()) == ((), [])
    app.press("Ctrl+Z")
    assert app.draft() == "Before.After."


@pytest.mark.parametrize(
    ("typed", "spoken", "result"),
    [
        ("", "Hi", "Hi"),
        ("One ", "two", "One two"),
        ("你好", "世界", "你好世界"),
        ("😀", "a", "😀 a"),
    ],
)
def test_dictated_words_are_spaced_as_their_script_wants(launch, typed, spoken, result):
    app = launch()
    app.type(typed)
    app.composer.input.selectAll()
    app.composer.input.insert_words(spoken)
    assert app.draft() == result


def test_escape_cancels_while_it_listens_and_while_it_transcribes(launch, ears, scripted):
    app = launch()
    listen(app)
    assert {"Cancel the recording", "Stop dictating"} <= set(tab_stops(app))
    app.composer.setFocus()
    app.press("Esc")
    assert not app.composer.microphone.is_active and not app.page.attached.is_busy
    ears.gate = scripted.gate()
    listen(app)
    app.click("Stop dictating")
    app.wait(ears.gate.reached.is_set)
    assert app.composer.microphone.status.text() == "Transcribing…"
    assert app.composer.strip.isHidden()
    app.press("Esc")
    ears.gate.open()
    ears.text = "Second try."
    dictate(app)
    assert (app.draft(), app.page.attached.items, len(ears.languages)) == ("Second try.", (), 2)


def test_send_while_dictating_waits_for_the_words(launch, ears):
    app = launch()
    listen(app)
    app.send("Typed.")
    app.wait(app.saved)
    assert app.saved()[0] == "Typed. Spoken words."
    assert app.store.message(app.view.keys[0]).attachments == ()


def test_silence_says_so_and_holds_the_message_back(launch, ears):
    app, ears.text = launch(), ""
    listen(app)
    app.send("Typed.")
    app.wait(lambda: "No speech" in app.notices.text("action"))
    assert (app.draft(), app.saved(), app.page.attached.items) == ("Typed.", [], ())


def test_the_words_go_to_the_chat_in_which_they_were_spoken(launch, ears):
    app = launch()
    app.ask("First chat")
    app.type("Typed.")
    listen(app)
    app.press("Ctrl+N")
    app.wait(lambda: "Go there" in app.buttons(app.notices))
    assert app.draft() == ""
    app.click("Go there")
    assert (app.saved()[0], app.draft()) == ("First chat", "Typed. Spoken words.")


@pytest.mark.parametrize("fault", [RushlightError("Out of memory."), ZeroDivisionError()])
def test_a_failure_keeps_the_recording_to_be_tried_again(launch, ears, fault):
    app, ears.text = launch(), fault
    listen(app)
    app.send("Typed.")
    app.wait(lambda: "Try again" in app.buttons(app.notices))
    [(name, _)] = read_in(app)
    assert name in app.notices.text("attachment") and len(ears.languages) == 1
    ears.text = "At last."
    app.click("Try again")
    assert (read_in(app), app.draft(), app.saved()) == ([], "Typed. At last.", [])


def test_quitting_while_it_listens_loses_no_recording(launch, ears):
    app = launch()
    listen(app)
    app.quit()
    again = launch()
    again.wait(lambda: again.composer.strip.transcripts)
    assert again.composer.strip.transcripts.text() == "“Spoken words.”"


def test_the_language_is_detected_until_one_is_chosen(launch, ears):
    app = launch()
    dictate(app)
    app.click("Speech options")
    menu = QApplication.activePopupWidget()
    [languages] = (action.menu() for action in menu.actions() if action.menu())
    next(action for action in languages.actions() if action.text() == "German").trigger()
    menu.close()
    app.quit()
    dictate(launch())
    assert ears.languages == [None, "de"]


def test_the_speech_model_is_offered_and_only_then_downloaded(launch, ears, scripted, monkeypatch):
    gate, pulled, ears.installed = scripted.gate(), [], False

    def finish(library, name, on_progress, cancel):
        pulled.append(name)
        on_progress(Progress(Stage.DOWNLOADING, 10_000_000, 40_000_000))
        gate.block()
        ears.installed = True

    monkeypatch.setattr(ModelLibrary, "finish", finish)
    app = launch()
    app.click("Dictate")
    app.wait(lambda: "Download" in app.buttons(app.notices))
    assert " MB" in app.notices.text("transcription")
    assert not pulled and not app.composer.microphone.is_active
    app.click("Download")
    app.wait(lambda: "Downloading 10 of 40 MB" in app.texts(app.notices))
    gate.open()
    app.wait(lambda: "is ready" in app.notices.text("transcription"))
    dictate(app)
    assert app.draft() == "Spoken words." and [n.split(":")[0] for n in pulled] == ["whisper-base"]


def test_a_recording_for_a_text_model_is_transcribed_and_shown(launch, ears, scripted, memo):
    app, ears.gate, ears.text = launch(), scripted.gate(), "<b>Buy milk</b>"
    app.page.attached.add_files([memo])
    app.wait(lambda: statuses(app) == [("memo.wav", "Transcribing 0:02 of 0:04")])
    app.send("What now?")
    assert app.saved() == []
    ears.gate.open()
    app.wait(app.saved)
    app.settle()
    program = scripted.chat.program
    assert "<b>Buy milk</b>" in program.tokenizer.decode(program.cache)
    assert app.row(0).strip.transcripts.text() == "“<b>Buy milk</b>”"
    app.click("memo.wav", app.row(0))
    viewer = app.window.findChild(Viewer)
    app.wait(lambda: "<b>Buy milk</b>" in viewer.body.box.toPlainText())


def test_a_recording_waits_for_the_speech_model(launch, ears, memo):
    app, ears.installed = launch(), False
    add(app, memo)
    app.ask("What now?")
    assert app.saved() == [] and "memo.wav" in app.notices.text("transcription")
    ears.installed = True
    app.window.workspace.transcriber.choices.offer.installed.emit("whisper-base")
    app.wait(lambda: app.composer.strip.transcripts)
    assert not app.notices.text("transcription")


def test_a_recording_without_speech_is_named_and_not_sent(launch, ears, memo):
    app, ears.text = launch(), ""
    app.page.attached.add_files([memo])
    app.send("What now?")
    app.wait(lambda: app.notices.text("attachment") == "No speech was heard in memo.wav.")
    assert (app.saved(), app.draft(), len(ears.languages)) == ([], "What now?", 1)


def test_for_a_model_that_hears_the_user_chooses(launch, ears, data, omni_folder, memo):
    shutil.copytree(omni_folder, data, dirs_exist_ok=True)
    app = launch(loader=load_chat)
    app.window.picker.choose("omni")
    dictate(app)
    [clip] = app.page.attached.items
    assert (clip.transcript, app.draft(), ears.languages) == (None, "", [])
    for choice, transcript in (("Send its transcript", "Spoken words."), ("Send the sound", None)):
        app.click(f"How {clip.name} is sent")
        app.pick(choice)
        read_in(app)
        assert [item.transcript for item in app.page.attached.items] == [transcript]
    app.click("Speech options")
    app.pick("Type what is said")
    dictate(app)
    assert (app.draft(), app.page.attached.items) == ("Spoken words.", (clip,))


def test_the_real_model_takes_dictation_in_the_middle_of_a_reply(
    launch, scripted, data, whisper_home, monkeypatch
):
    class Speaking(devices.Recorder):
        def _listen(self):
            self._pcm.extend(np.repeat(spoken("teacher") * 32767, 3).astype(np.int16))
            self.level = 1.0
            while True:
                yield

    monkeypatch.setattr(devices, "why_no_microphone", lambda: "")
    monkeypatch.setattr(devices, "Recorder", partial(Speaking, backends=STAND_IN))
    shutil.copytree(whisper_home, data, dirs_exist_ok=True)
    app = launch(" ".join(map(str, range(900))))
    assert list(app.window.picker.installed()) == ["alpha", "beta"]
    app.click("Models")
    card = app.window.models_page.browser.cards["whisper-tiny"]
    card.choose("built-float32")
    assert card.action.text() == "Use"
    card.action.click()
    assert card.action.text() == "In use"
    app.window.show_chat()
    scripted.before_call = lambda tokens, position: time.sleep(0.05)
    app.send("Go on")
    app.wait(lambda: app.turns.current.has_written)
    dictate(app)
    assert error_rate(SAID["teacher"], app.draft()) < 0.1 and app.turns.current
    assert EXACT in app.loaded() and app.host.model.name == "alpha"
