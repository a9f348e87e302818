import shutil

from rushlight.history.records import ChatSettings
from rushlight.ui.worker import load_chat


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
