"""The window as a process of its own, which can be killed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rushlight.history.database import Database
from rushlight.history.store import FILE_NAME, Store
from rushlight.ui.single_instance import SingleInstance

# The real entry point, over a model that hangs in the middle of its reply or dies in loading.
PROGRAM = """
import os, sys, time
from PySide6.QtCore import QTimer
from rushlight.ui import app
from tests.support.scripted import scripted_chat

def load(files, caches):
    if sys.argv[1] == "die":
        os._exit(139)
    [end] = scripted_chat("").program.tokenizer.encode("!")
    pause = lambda tokens, position: list(tokens) == [end] and time.sleep(float(sys.argv[1]))
    return scripted_chat("Half!" + "!" * 999, before_call=pause)

class Window(app.MainWindow):
    def __init__(self, *arguments):
        super().__init__(*arguments, load)
        self.page.composer.input.set_text("question")
        QTimer.singleShot(200, self.page.send)

app.MainWindow = Window
sys.exit(app.run())
"""


@pytest.fixture
def start(data, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_HOME", str(data))
    processes = []

    def start(behaviour):
        command, root = [sys.executable, "-c", PROGRAM, behaviour], Path(__file__).parents[2]
        processes.append(subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def wait_for_reply(qtbot, data):
    store = Store(Database(data / FILE_NAME), data)
    query = "SELECT 1 FROM messages WHERE content LIKE 'Half!%'"
    yield lambda: qtbot.waitUntil(lambda: bool(store.database.rows(query)), timeout=30_000)
    store.database.close()


def test_a_kill_leaves_the_question_and_the_partial_reply(start, wait_for_reply, launch, data):
    process = start("60")
    wait_for_reply()
    process.kill()
    process.wait()
    log = (data / "logs" / "window.log").read_text()
    assert ("Loading alpha" in log, "question" in log, "Half" in log) == (True, False, False)
    app = launch()
    assert (app.shown(), app.status()) == (["question", "Half!"], "Interrupted")
    assert "Continue" in app.buttons(app.view)
    app.quit()


def test_a_model_that_took_the_process_down_waits_to_be_asked(start, launch, scripted):
    assert start("die").wait(30) == 139
    launch().quit()
    app = launch()
    assert scripted.loads == [] and "ended suddenly while alpha" in app.notices.text("model")
    app.click("Load it")
    app.settle()
    app.quit()
    assert launch().host.loaded.name == "alpha"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal that asks politely")
def test_a_second_copy_gives_way_and_a_signal_ends_the_first_cleanly(start, wait_for_reply, launch):
    first = start("0.2")
    wait_for_reply()
    second = start("0.2")
    assert "already open" in second.communicate(timeout=30)[1] and second.returncode == 0
    first.terminate()
    assert "Traceback" not in first.communicate(timeout=30)[1] and first.returncode == 0
    app = launch()
    assert (app.shown()[0], app.status(), app.notices.text("model")) == ("question", "Stopped", "")


def test_a_lock_that_was_left_empty_is_taken_and_a_live_one_never_is(data):
    lock, first = data / "window.lock", SingleInstance(data)
    lock.touch()
    os.utime(lock, (1e9, 1e9))
    assert first.claim()
    os.utime(lock, (1e9, 1e9))
    assert not SingleInstance(data).claim()
    first.release()
