import pytest

from rushlight.engine.devices import backend
from rushlight.service.pool import load_chat
from rushlight.ui.transcript.footer import _details, _summary
from tests.support.gpu_faults import FaultyGpu


@pytest.fixture(autouse=True)
def unforced(monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_DEVICE", "")
    monkeypatch.setattr("rushlight.engine.devices.choice._preferred", "auto")


def test_a_reply_names_its_device_and_the_preference_changes_it(launch, monkeypatch):
    def regenerate():
        app.page.conversation.regenerate(app.last())
        app.settle()
        return app.last()

    pytest.importorskip("mlx.core")
    monkeypatch.setenv("RUSHLIGHT_MLX_DEVICE", "cpu")
    gpu, app = FaultyGpu(monkeypatch), launch(loader=load_chat)
    app.page.settings.change(sampling={"max_tokens": 12, "temperature": 0})
    app.ask("Hello")
    first = app.last()
    assert "·  GPU  ·" in _summary(first)

    gpu.fail(after=3)
    both = regenerate()
    assert both.content == first.content and "·  GPU and CPU  ·" in _summary(both)
    assert "The GPU failed" in _details(both.generation)

    app.window.workspace.preference_editor.change(device="cpu")
    app.wait(lambda: not app.loaded())
    last = regenerate()
    assert "PU" not in _summary(last) and "Written on the CPU" in _details(last.generation)


def test_the_row_says_when_the_choice_cannot_hold(launch, monkeypatch):
    monkeypatch.setattr(backend, "find_spec", lambda name: None)
    app = launch()
    dialog = app.window.show_preferences()
    dialog.turn_to("Performance")
    row = dialog.rows["device"]
    row.change("gpu")
    assert row.note.text() == "No model will load, because MLX is not installed."
    monkeypatch.setenv("RUSHLIGHT_DEVICE", "cpu")
    row.refresh()
    assert "--device" in row.note.text()
