from msgspec.structs import replace

from rushlight.history.records import ChatSettings

COLD = ChatSettings(sampling={"temperature": 0.1}, stop_texts=("END",))


def prefer(app, **changes):
    app.window.workspace.preference_editor.change(**changes)


def test_new_chats_start_with_the_defaults_and_old_ones_keep_their_own(launch, scripted):
    app = launch()
    app.ask("Before")
    old = app.page.chat_id
    app.store.save_preset("Cold", COLD)
    prefer(app, default_preset="Cold", default_system_prompt="Be brief.", thinking=False)
    assert app.store.settings(old) == ChatSettings()
    app.quit()
    app = launch()
    app.press("Ctrl+N")
    app.ask("After")
    request = scripted.requests[-1]
    assert (request.messages[0].content, request.sampling.temperature) == ("Be brief.", 0.1)
    assert (request.stop_texts, request.thinking) == (("END",), False)
    assert app.store.settings(old) == ChatSettings()


def test_a_blank_chat_follows_the_defaults_until_the_user_changes_it(launch):
    app = launch()
    app.ask("Hello")
    other = app.page.chat_id
    app.press("Ctrl+N")
    prefer(app, default_system_prompt="First.")
    assert app.page.settings.settings.system_prompt == "First."
    app.page.open(other)
    prefer(app, default_system_prompt="Second.")
    app.press("Ctrl+N")
    assert app.page.settings.settings.system_prompt == "Second."
    app.page.settings.change(system_prompt="Mine.")
    prefer(app, default_system_prompt="Third.")
    app.page.open(other)
    app.press("Ctrl+N")
    assert app.page.settings.settings.system_prompt == "Mine."


def test_a_presets_or_a_folders_own_prompt_comes_first(launch):
    app = launch()
    app.store.save_preset("Poet", ChatSettings("Rhyme."))
    prefer(app, default_preset="Poet", default_system_prompt="Be brief.")
    assert app.page.settings.settings.system_prompt == "Rhyme."
    prefer(app, default_preset="Gone")
    assert app.page.settings.settings.system_prompt == "Be brief."
    folders = app.store.folders
    folder = folders.get(folders.create("Work"))
    folders.save(replace(folder, settings=ChatSettings("Be formal.")))
    app.page.open(app.store.blank_chat(folder.id))
    assert app.store.settings_in_force(app.page.chat_id).system_prompt == "Be formal."


def test_the_default_model_is_chosen_at_the_start_and_for_each_new_chat(launch, scripted):
    app = launch("Once upon a time")
    gate = scripted.hold_when(lambda tokens, position: position == 0)
    prefer(app, default_model="beta")
    assert app.host.model.name == "beta"
    app.window.picker.choose("alpha")
    app.settle()
    app.send("Story")
    app.wait(gate.reached.is_set)
    story = app.page.chat_id
    app.press("Ctrl+N")
    assert app.host.model.name == "alpha"
    gate.open()
    app.settle()
    assert (app.host.model.name, app.saved(story)[-1]) == ("beta", "Once upon a time")
    app.window.picker.choose("alpha")
    app.quit()
    app = launch()
    assert app.loaded() == ["beta"]
    prefer(app, default_model="removed")
    app.quit()
    assert launch().loaded() == ["beta"]
