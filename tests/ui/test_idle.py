from PySide6.QtCore import QTimer


def ticking(app):
    return [timer for timer in app.window.findChildren(QTimer) if timer.isActive()]


def test_no_timer_runs_in_an_idle_window(launch):
    app = launch("<think>Hm</think>```py\nx = 1\n```")
    app.window.show_settings(True)
    app.ask("Hello")
    app.type("draft")
    assert ticking(app)
    app.wait(lambda: not ticking(app))


def test_a_model_is_unloaded_after_the_chosen_time_but_never_at_work(launch, scripted):
    app = launch("Hello there.")
    timer = app.window.workspace.idle.timer
    assert not timer.isActive()
    app.command("After 5 minutes")
    gate = scripted.hold_after("Hello")
    app.send("Hi")
    app.wait(gate.reached.is_set)
    assert not timer.isActive()
    gate.open()
    app.settle()
    assert timer.isActive() and timer.interval() == 5 * 60_000
    timer.start(0)
    app.wait(lambda: app.host.loaded is None)
    app.ask("Again")
    assert app.shown()[-1] == "Hello there." and len(scripted.loads) == 2
    app.quit()
    assert launch().window.workspace.idle.timer.isActive()
