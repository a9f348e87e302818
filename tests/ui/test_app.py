"""The window as a process of its own, which can be killed."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtNetwork import QLocalServer
from PySide6.QtWidgets import QFileDialog

from rushlight.errors import RushlightError
from rushlight.history.database import Database
from rushlight.history.store import FILE_NAME, Store
from rushlight.models.library import ModelLibrary
from rushlight.ui.single_instance import SingleInstance

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

# The real entry point, over a model that hangs in the middle of its reply or dies in loading.
PROGRAM = """
import os, sys, time
from PySide6.QtCore import QTimer
from rushlight.ui import app
from tests.support.scripted import scripted_chat

def load(files, *_):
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

# The same, running one line as soon as the window is up.
ONE_ACT = """
import os, signal, sys
from PySide6.QtCore import QTimer
from rushlight.ui import app

class Window(app.MainWindow):
    def showEvent(self, event):
        QTimer.singleShot(0, lambda: exec(sys.argv[2], globals() | {"self": self}))

exec(sys.argv[1])
app.MainWindow = Window
sys.exit(app.run())
"""


def run_window(data, act, before=""):
    command = [sys.executable, "-c", ONE_ACT, before, act]
    environment = os.environ | {"RUSHLIGHT_HOME": str(data)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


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
    query = "SELECT 1 FROM messages WHERE parts LIKE '%Half!%'"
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
    assert launch().loaded() == ["alpha"]


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_second_copy_gives_way_and_a_signal_ends_the_first_cleanly(
    start, wait_for_reply, launch, name
):
    first = start("0.2")
    wait_for_reply()
    second = start("0.2")
    assert "already open" in second.communicate(timeout=30)[1] and second.returncode == 0
    first.send_signal(signal.Signals[name])
    assert "Traceback" not in first.communicate(timeout=30)[1] and first.returncode == 0
    app = launch()
    assert (app.shown()[0], app.status(), app.notices.text("model")) == ("question", "Stopped", "")


@posix_only
def test_a_hangup_saves_the_last_of_a_draft(data, launch):
    typed = "self.page.composer.input.set_text('unsent'); os.kill(os.getpid(), signal.SIGHUP)"
    assert run_window(data, typed).returncode == 0
    assert launch().page.composer.input.toPlainText() == "unsent"


@posix_only
def test_the_window_opens_after_a_kill_when_nothing_can_be_written(data):
    assert run_window(data, "os.kill(os.getpid(), signal.SIGKILL)").returncode == -signal.SIGKILL
    # Every write to a file then fails, as on a full disk.
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    again = run_window(data, "print('open', flush=True); os._exit(0)", before=full)
    assert again.stdout == "open\n", again.stderr


def test_a_window_that_does_not_answer_is_reported_and_keeps_its_folder(qapp, data):
    first, second = SingleInstance(data), SingleInstance(data)
    assert first.claim()
    # No event loop runs meanwhile, so the first is as good as hung.
    with pytest.raises(RushlightError, match="does not answer"):
        second.claim(patience=0.3)
    first.release()
    assert second.claim()
    second.release()


@posix_only
def test_a_launch_waits_for_a_window_that_is_closing(qapp, data, monkeypatch):
    closing, second = SingleInstance(data), SingleInstance(data)
    assert closing.claim()
    closing.findChild(QLocalServer).close()
    waits = []
    monkeypatch.setattr("time.sleep", lambda seconds: waits.append(closing.release()))
    assert second.claim() and len(waits) == 1
    second.release()


def test_lost_models_can_be_located(data, launch, tmp_path, monkeypatch):
    ModelLibrary(data).move_folder(tmp_path / "models")
    (data / "models-folder.json").write_text("{")
    chosen = iter([tmp_path, tmp_path / "models"])
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(next(chosen)))
    app = launch()
    assert "models-folder.json is damaged" in app.notices.text("action")
    app.click("Locate models…")
    assert "is not empty" in app.notices.text("action")
    app.click("Locate models…")
    app.settle()
    assert (app.notices.text("action"), app.host.model.name) == ("", "alpha")
