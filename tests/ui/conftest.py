import shutil
from array import array
from functools import partial
from itertools import count

import pytest

from rushlight.media import devices
from rushlight.models.library import ModelLibrary
from rushlight.models.store.records import ImportRequest
from rushlight.ui.controls.theme import Theme
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.window import MainWindow
from tests.support.tiny import write_model
from tests.ui.driver import STAND_IN, Driver, ScriptedModels


@pytest.fixture(scope="session", autouse=True)
def theme(qapp):
    return Theme(qapp, "light")


@pytest.fixture(scope="session", autouse=True)
def emptied_clipboard(qapp):
    """The offscreen platform frees what was copied after Python has ended, and crashes."""
    yield
    qapp.clipboard().clear()


@pytest.fixture(scope="session")
def two_models(tmp_path_factory):
    """A data folder with the tiny programs `alpha` and `beta` installed."""
    folder = tmp_path_factory.mktemp("two-models")
    program = write_model(tmp_path_factory.mktemp("tiny"))
    for name in ("alpha", "beta"):
        ModelLibrary(folder).import_model(ImportRequest(str(program), name))
    return folder


@pytest.fixture
def data(tmp_path, two_models):
    """Every test of the window has a data folder with an awkward name."""
    return shutil.copytree(two_models, tmp_path / "張 Żó #%")


@pytest.fixture
def scripted():
    return ScriptedModels()


@pytest.fixture
def launch(qtbot, theme, data, scripted, monkeypatch):
    """Opens the window. Replies, if given, are what its model will say."""
    drivers = []

    def launch(*replies, settle=True, home=data, loader=scripted, titles=False, **options):
        if replies:
            scripted.script(*replies, **options)
        window = MainWindow(home, Preferences.read(home), theme, loader)
        if not titles:  # A title would use up one of the scripted replies.
            window.workspace.turns.replied.disconnect()
        scripted.record_requests(window.workspace.host.service)
        drivers.append(Driver(qtbot, window))
        if settle:
            drivers[-1].settle()
        return drivers[-1]

    yield launch
    monkeypatch.setattr("rushlight.ui.window.confirm", lambda *question: True)
    for gate in scripted.gates:
        gate.open()
    for driver in drivers:
        if driver.is_open:
            driver.quit()
    theme.set_scheme("light")


@pytest.fixture(scope="session")
def omni_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("omni")
    program = write_model(tmp_path_factory.mktemp("tiny-omni"), "gemma-omni")
    ModelLibrary(folder).import_model(ImportRequest(str(program), "omni"))
    return folder


@pytest.fixture
def file(tmp_path):
    def write(name, data):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


@pytest.fixture
def humming(monkeypatch):
    """The real recorder on the stand-in for a sound card, whose silence is replaced by a hum."""

    peaks = count(8000)

    class Humming(devices.Recorder):
        def _listen(self):
            next(listener := super()._listen())
            peak = next(peaks)  # No two recordings are the same, as with a real microphone.
            while True:
                listener.send(array("h", [peak, -peak] * (len((yield)) // 2)))

    monkeypatch.setattr(devices, "why_no_microphone", lambda: "")
    monkeypatch.setattr(devices, "Recorder", partial(Humming, backends=STAND_IN))
