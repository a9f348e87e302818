import shutil

from rushlight.history.records import ChatSettings
from rushlight.ui.worker import load_chat
from tests.support import real_vision
from tests.support.media_files import printed, sideways_jpeg


def test_a_conversation_with_smollm2_can_be_stopped_and_continued(launch, smollm2_home, tmp_path):
    app = launch(home=shutil.copytree(smollm2_home, tmp_path / "real 張 #%"), loader=load_chat)
    greedy = ChatSettings(sampling={"temperature": 0, "max_tokens": 80})
    app.store.hold_settings(app.page.chat_id, greedy)
    app.ask("What is the capital of France?")
    assert "Paris" in app.shown()[-1]
    app.ask("Write a long story about a lighthouse.")
    unbroken = app.last()
    assert unbroken.generation.timings.cached_tokens > 0

    app.press("Ctrl+R")
    app.wait(lambda: app.turns.current.has_written)
    app.press("Esc")
    app.settle()
    assert app.last().generation.finish_reason == "cancelled"
    app.click("Continue")
    app.settle()
    assert app.last().generation.tokens[:80] == unbroken.generation.tokens


def test_smolvlm_reads_a_sideways_photo_and_does_not_encode_it_again(launch, tmp_path):
    app = launch(home=real_vision.install(tmp_path / "vision"), loader=load_chat)
    app.page.settings.change(sampling={"temperature": 0, "max_tokens": 20})
    (tmp_path / "photo.jpg").write_bytes(sideways_jpeg(printed("HARBOUR")))
    app.page.attached.add_files([tmp_path / "photo.jpg"])
    app.wait(lambda: not app.page.attached.is_busy)
    app.ask("What word is written here?")
    assert "harbour" in app.shown()[-1].lower()
    assert app.last().generation.timings.encoded_items == 1
    app.ask("What colour is the text?")
    assert "black" in app.shown()[-1].lower()
    assert app.last().generation.timings.encoded_items == 0
