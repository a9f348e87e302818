from queue import Queue

from rushlight.errors import RushlightError
from rushlight.ui.controls.theme import colors


def accent_width(picker):
    image = picker.grab().toImage()
    row = round((picker.height() - 3.5) * image.devicePixelRatio())
    return sum(image.pixelColor(x, row).name() == colors().accent for x in range(image.width()))


def test_a_load_shows_how_far_it_is_and_leaves_nothing_behind(launch, scripted, qtbot):
    steps = Queue()

    def load(files, caches, on_progress):
        while isinstance(step := steps.get(timeout=30), float):
            on_progress(step)
        if step:
            raise step
        return scripted(files, caches, on_progress)

    steps.put(None)
    app = launch(loader=load)
    picker, status = app.window.picker, app.page.header.model_status

    def advance(fraction, text):
        steps.put(fraction)
        qtbot.waitUntil(lambda: status.text() == text)
        return accent_width(picker)

    picker.choose("beta")
    assert advance(0.0, "Loading…") == 0
    assert 0 < advance(0.25, "Loading… 25%") < advance(0.75, "Loading… 75%")
    assert advance(RushlightError("Broken."), "Not loaded") == 0

    app.type("Hello")
    app.press("Return")
    assert app.status() == "Loading beta…"
    advance(0.5, "Loading… 50%")
    qtbot.waitUntil(lambda: app.status() == "Loading beta… 50%")
    steps.put(None)
    app.settle()
    assert status.text().endswith("in memory") and accent_width(picker) == 0
