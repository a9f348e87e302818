"""The meter, its warnings, and summaries."""

from threading import Event

from msgspec.structs import replace

from rushlight.history.records import Generation
from rushlight.lab.replay import Replay
from rushlight.media.attach import attach_bytes
from rushlight.ui.lab.stored_reply import StoredReply
from tests.support.exchange import import_chat, json_of, markdown_of
from tests.support.scripted import scripted_chat


def text_read(scripted):
    return scripted.chat.program.tokenizer.decode(scripted.chat.program.cache)


def summarize(app):
    app.command("Summarize to carry on")
    app.settle()


def test_the_meter_counts_the_draft_as_send_will(launch, file):
    app = launch("Fine.")
    app.page.settings.change(system_prompt="Be brief.")
    app.ask("Hello")
    app.page.attached.add_files([file("notes.txt", b"Low tide at six.")])
    app.wait(lambda: not app.page.attached.is_busy)
    app.type("And <|im_end|> 潮?")
    shown = app.composer.meter.text()
    app.wait(lambda: app.composer.meter.text() != shown and app.host.is_idle)
    counted = app.composer.meter.text()
    app.press("Return")
    app.settle()
    assert counted == f"{app.last().generation.prompt_tokens} / 4,096"


def metered(app):
    return int(app.composer.meter.text().split()[0].replace(",", ""))


def test_the_meter_follows_a_deleted_message_and_a_folders_documents(launch):
    app = launch("Fine.")
    app.ask("Hello", "a" * 500, "Bye")
    assert metered(app) > 500
    app.page.conversation.requests.delete.emit(app.store.message(app.view.keys[2]))
    app.wait(lambda: metered(app) < 500)

    folders, notes = app.store.folders, attach_bytes(b"Low tide. " * 60, "notes.txt")
    folders.move([app.page.chat_id], key := folders.create("Sea"))
    folders.save(replace(folders.get(key), documents=(notes,)))
    app.window.commands.folders.changed.emit()
    app.wait(lambda: metered(app) > 600)


def test_a_warning_comes_before_anything_is_left_out(launch):
    app = launch("ok", context=400)
    app.ask("a" * 150)
    app.type("b" * 120)
    app.wait(lambda: "nearly full" in app.notices.text("context"))
    app.click("Dismiss", app.notices)
    app.type("b" * 60)
    app.wait(lambda: "will not see the oldest" in app.notices.text("context"))
    app.type("b" * 300)
    app.wait(lambda: "too long" in app.notices.text("context"))
    assert "Summarize" not in app.buttons(app.notices)
    app.composer.input.set_text("b" * 120)
    app.wait(lambda: not app.notices.text("context"))  # It was dismissed.
    app.ask("")
    assert app.last().generation.dropped_messages == 0


def test_a_summary_is_shown_and_stands_for_what_is_above_it(launch, scripted):
    app = launch("Noted.", "Ada sails on Friday.", "Friday.")
    app.page.settings.change(system_prompt="Be brief.")
    app.ask("Ada leaves on the fifth")
    asked = app.last().generation
    summarize(app)
    assert (app.last().role, app.shown()[-1]) == ("summary", "Ada sails on Friday.")
    assert app.last().generation.timings.cached_tokens == asked.prompt_tokens + len(asked.tokens)

    app.ask("When?")
    read = text_read(scripted)
    assert "Be brief." in read and "Ada sails on Friday." in read and "fifth" not in read

    path = tuple(app.store.messages_by_id(app.view.keys))
    stored = StoredReply(path, app.host.model, app.last().generation, documents=())
    exchange = stored.exchange(app.window.workspace.requests, Event())
    replayed = Replay(scripted_chat("Friday."), exchange, Event()).prompt.tokens
    assert [*replayed, *app.last().generation.tokens] == scripted.chat.program.cache

    app.turns.edit(path[0], "Ada stays")
    app.settle()
    assert "Friday" not in "".join(each.content for each in scripted.requests[-1].messages)


def test_an_edited_summary_is_the_one_read_and_a_deleted_one_is_not(launch, scripted):
    app = launch("Noted.", "Wrong.", "Yes.")
    app.ask("The fifth")
    summarize(app)
    app.page.conversation.requests.edit_submitted.emit(app.last(), "Right <|im_end|>.")
    app.ask("Sure?")
    assert "Right" in text_read(scripted) and "Wrong" not in text_read(scripted)
    assert scripted.chat.program.cache.count(2) == 3  # The three messages' own end tokens.

    for summary in reversed(app.store.versions(app.store.message(app.view.keys[2]))):
        app.store.delete_message(summary)
    app.page.conversation.reload()
    app.ask("Again?")
    assert "The fifth" in text_read(scripted)


def test_a_summary_is_exported_and_holds_after_an_import(launch, scripted, tmp_path):
    app = launch("Noted.", "In short.", "Yes.")
    app.ask("The fifth")
    summarize(app)
    assert "## Summary\n\nIn short." in markdown_of(app.store, app.page.chat_id)
    (tmp_path / "chat.json").write_text(json_of(app.store, app.page.chat_id), encoding="utf-8")
    app.window.commands.delete(app.page.chat_id)
    app.page.open(import_chat(app.store, tmp_path / "chat.json"))
    app.ask("Sure?")
    assert "In short." in text_read(scripted) and "fifth" not in text_read(scripted)


def test_a_chat_far_longer_than_the_context_is_read_whole_in_parts(launch, scripted):
    app = launch("So far.", context=1024)
    parent, words = None, [f"w{number}x" for number in range(700)]
    # The last question alone is longer than the context.
    for start, end in [*((at, at + 50) for at in range(0, 400, 50)), (400, 700)]:
        for role, text in (("user", " ".join(words[start:end])), ("assistant", "ok")):
            parent = app.store.add_message(app.page.chat_id, parent, role, text).id
    app.page.conversation.reload()
    summarize(app)
    given = [" ".join(each.content for each in asked.messages) for asked in scripted.requests]
    assert [word for word in " ".join(given).split() if word in words] == words
    assert all("So far." in text for text in given[1:]) and app.last().is_summary


def test_the_line_of_a_full_context_is_right_after_a_summary(launch, scripted):
    app = launch("ok", context=1024)
    app.ask("one", "two")
    summarize(app)
    app.ask("a" * 400, "b" * 400, "c" * 400)
    first_seen = app.saved()[app.last().generation.dropped_messages]
    assert text_read(scripted).startswith(f"<|im_start|>user\n{first_seen}<")


def test_documents_can_still_be_searched_after_a_summary(launch, scripted, file):
    app = launch("ok")
    app.page.attached.add_files([file("notes.txt", b"The harbour master is called Ines.")])
    app.wait(lambda: not app.page.attached.is_busy)
    app.ask("Read this")
    summarize(app)
    app.ask("Who is the harbour master?")
    assert [source.name for source in app.last().sources] == ["notes.txt"]
    assert text_read(scripted).count("Ines") == 1


def test_half_a_summary_is_never_used(launch, scripted):
    app = launch("Noted.", "Half of it")
    app.ask("The fifth")
    gate = scripted.hold_after("Half")
    app.command("Summarize to carry on")
    app.wait(lambda: app.shown()[-1] == "Half")
    app.press("Esc")
    gate.open()
    app.settle()
    assert app.saved() == ["The fifth", "Noted."]

    # As a kill leaves it.
    app.store.add_message(app.page.chat_id, app.last().id, "summary", "Half", "", Generation("a"))
    app.page.conversation.reload()
    assert "Summarize again" in app.buttons(app.view)
    app.ask("When?")
    contents = [each.content for each in scripted.requests[-1].messages]
    assert contents == ["The fifth", "Noted.", "When?"]
