"""Several models in memory, and a cache for each chat."""

from PySide6.QtWidgets import QApplication, QFileDialog

from rushlight.service.pool import load_chat


def with_both(app):
    app.window.picker.choose("beta")
    app.settle()
    return app


def was_all_cached(app, earlier):
    cached = app.last().generation.timings.cached_tokens
    return cached >= earlier.prompt_tokens + len(earlier.tokens)


def test_going_back_to_a_chat_or_to_a_model_prefills_nothing_again(launch, scripted):
    app = launch()
    app.ask("a" * 100)
    first, earlier = app.page.chat_id, app.last().generation
    app.press("Ctrl+N")
    app.ask("b" * 100)
    with_both(app).ask("c")
    app.window.picker.choose("alpha")
    app.page.open(first)
    app.ask("More")
    assert was_all_cached(app, earlier) and len(scripted.loads) == 2


def test_the_lab_leaves_the_chats_cache_alone(launch):
    app = launch()
    app.ask("a" * 100, "b" * 100)
    earlier = app.last().generation
    app.window.inspect(app.store.message(app.view.keys[1]))
    app.settle()
    assert app.window.lab.pages["Reply"].inspection
    app.click("Compare page")
    app.type("Hello")
    app.press("Return")
    app.settle()
    assert app.window.lab.pages["Compare"].agreement.values
    app.window.show_chat()
    app.ask("More")
    assert was_all_cached(app, earlier)


def test_the_picker_shows_each_loaded_model_with_its_memory_and_unloads_it(launch):
    app = with_both(launch())
    assert app.page.header.model_status.text() == "1.0 MB in memory"
    app.ask("x" * 975)  # With its reply, about 1,000 tokens of 1 kB each.
    assert app.page.header.model_status.text() == "2.0 MB in memory"
    app.window.picker.open_menu()
    items = [action.text() for action in QApplication.activePopupWidget().actions()]
    assert [text for text in items if "\t" in text] == [
        "Unload beta\t2.0 MB",
        "Unload alpha\t1.0 MB",
        "Unload all\t3.0 MB",
    ]
    app.pick("Unload alpha")
    app.settle()
    assert app.loaded() == ["beta"]
    app.click("Unload the model")
    app.settle()
    assert (app.loaded(), app.page.header.model_status.text()) == ([], "Not loaded")


def test_the_models_page_shows_memory_and_unloads(launch):
    app = with_both(launch())
    app.window.show_models()
    cards = app.window.models_page.browser.cards
    app.window.show_chat()
    app.ask("x" * 975)
    app.window.show_models()
    assert [cards[name].loaded.text()[-6:] for name in ("alpha", "beta")] == ["1.0 MB", "2.0 MB"]
    cards["alpha"].unload.click()
    app.settle()
    assert app.loaded() == ["beta"]
    assert cards["alpha"].loaded.isHidden() and not cards["beta"].loaded.isHidden()


def test_unloading_another_model_does_not_stop_the_reply(launch, scripted):
    app = with_both(launch())
    gate = scripted.hold_after("Hello")
    app.send("Hi")
    app.wait(gate.reached.is_set)
    app.window.picker.unload("alpha")
    gate.open()
    app.settle()
    assert (app.saved()[-1], app.loaded()) == ("Hello there.", ["beta"])


def test_moving_the_models_unloads_all_and_loads_the_chosen_one(launch, monkeypatch, tmp_path):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "moved"))
    app = with_both(launch())
    app.window.show_models()
    app.click("Move…")
    app.wait(
        lambda: app.host.is_ready and tmp_path / "moved" in app.host.model.files.program.parents
    )
    assert app.loaded() == ["beta"]


def test_deleting_a_chat_frees_its_cache_in_every_model(launch):
    app = launch()
    app.ask("Hello")
    with_both(app).ask("Again")
    assert [each.caches for each in app.host.loaded.values()] == [1, 1]
    app.command("Delete")
    app.wait(lambda: [each.caches for each in app.host.loaded.values()] == [0, 0])


def test_no_cache_of_an_erased_chat_is_saved_on_quitting(launch, data):
    app = launch(loader=load_chat)
    app.page.settings.change(sampling={"max_tokens": 1})
    app.ask("A secret. " * 45)
    app.press("Ctrl+I")  # The lab's cache holds the words too.
    app.settle()
    app.command("Delete")
    app.quit()
    assert not list(data.glob("caches/*"))
