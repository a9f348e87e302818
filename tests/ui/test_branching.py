def test_editing_a_question_forks_and_reuses_the_cache(launch):
    app = launch("A1", "A2", "B2")
    app.ask("first", "second")
    first_prompt = app.row(1).state.message.generation.prompt_tokens
    app.click("Edit", app.row(2))
    app.type(", edited")
    app.press("Return")
    app.settle()
    assert app.shown() == ["first", "A1", "second, edited", "B2"]
    assert app.last().generation.timings.cached_tokens > first_prompt

    app.click("Previous version", app.row(2))
    assert app.shown() == ["first", "A1", "second", "A2"]
    app.click("Next version", app.row(2))
    assert app.shown() == ["first", "A1", "second, edited", "B2"]


def test_an_edited_reply_is_a_new_version_that_the_model_sees(launch, scripted):
    app = launch("Wrong")
    app.ask("q")
    app.click("Edit", app.row(1))
    app.row(1).editor.input.set_text("Right")
    app.click("Save")
    app.ask("sure?")
    assert [each.content for each in scripted.requests[-1].messages] == ["q", "Right", "sure?"]
    app.click("Previous version", app.row(1))
    assert app.shown() == ["q", "Wrong"]


def test_escape_leaves_an_edit_and_changes_nothing(launch):
    app = launch("A")
    app.ask("q")
    app.press("Ctrl+Shift+E")
    app.type("!")
    app.press("Esc")
    assert app.row(0).editor is None and app.saved() == ["q", "A"]
    assert app.composer.input.hasFocus()


def test_an_open_edit_outlasts_another_chat_and_quitting(launch):
    app = launch("A")
    app.ask("q")
    chat = app.page.chat_id
    app.press("Ctrl+Shift+E")
    app.type(" and more")
    app.press("Ctrl+N")
    app.page.open(chat)
    assert app.row(0).editor.input.text() == "q and more"
    app.quit()
    assert launch().draft() == "q and more"


def test_regenerating_with_another_model_keeps_both_replies(launch, scripted):
    app = launch("From alpha")
    app.ask("q")
    scripted.script("From beta")
    app.click("Regenerate with another model")
    app.pick("beta")
    app.settle()
    assert (app.shown(), app.last().generation.model) == (["q", "From beta"], "beta")
    app.click("Previous version")
    assert (app.shown(), app.last().generation.model) == (["q", "From alpha"], "alpha")


def test_stopping_a_regeneration_early_shows_the_old_reply_again(launch, scripted):
    app = launch("A1", "A2")
    app.ask("q", "r")
    scripted.hold_when(lambda tokens, position: True)
    app.click("Regenerate", app.row(1))
    assert len(app.view.keys) == 2
    app.press("Esc")
    assert app.shown() == ["q", "A1", "r", "A2"] and app.draft() == ""
    assert len(app.store.messages(app.page.chat_id)) == 4


def test_an_old_chat_offers_its_model_and_does_not_load_it(launch, scripted):
    app = launch()
    app.ask("q")
    chat = app.page.chat_id
    app.press("Ctrl+N")
    app.window.picker.choose("beta")
    app.settle()
    app.page.open(chat)
    app.settle()
    assert app.host.model.name == "beta"
    app.click("Switch back")
    app.settle()
    assert app.host.model.name == "alpha" and app.shown() == ["q", "Hello there."]


def test_a_message_is_sent_without_reading_the_other_branches(launch):
    app = launch("First", "Second", "Third")
    app.ask("q")
    hidden = app.last().id
    app.press("Ctrl+R")
    app.settle()
    app.store.database.rows("UPDATE messages SET generation = '{' WHERE id = ?", hidden)
    app.ask("more")
    assert app.saved() == ["q", "Second", "more", "Third"]


def test_the_title_and_the_model_notice_follow_the_version_on_show(launch):
    app = launch("A")
    app.ask("tides")
    app.window.picker.choose("beta")
    app.press("Ctrl+Shift+E")
    app.row(0).editor.input.set_text("moons")
    app.press("Return")
    app.settle()
    app.click("Previous version", app.row(0))
    assert app.titles()[-1] == "tides" and "alpha" in app.notices.text("original model")
    app.click("Next version", app.row(0))
    assert app.titles()[-1] == "moons" and not app.notices.text("original model")
