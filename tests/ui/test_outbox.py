"""Messages sent while another chat's reply is being written."""

import pytest

from rushlight.media.attach import attach_bytes


@pytest.fixture
def queued(launch, scripted):
    """Chat `a` is being answered, `b` and `c` each have a message waiting, and a fourth is open."""
    app = launch("First reply", "Second", "Third")
    gate, chats = scripted.hold_after("First"), []
    for text in "abc":
        chats.append(app.page.chat_id)
        app.send(text)
        app.window.commands.new()
    app.wait(lambda: gate.reached.is_set() and app.turns.current.has_written)
    return app, gate, chats


def test_each_goes_in_order_though_its_chat_was_left(queued):
    app, gate, (_, b, c) = queued
    app.type("only a draft")
    gate.open()
    app.settle()
    assert (app.saved(b), app.saved(c)) == (["b", "Second"], ["c", "Third"])
    assert (app.store.draft(b), app.store.draft(c), app.draft()) == ("", "", "only a draft")


def test_it_still_waits_when_its_chat_is_opened_again_and_can_be_changed(queued):
    app, gate, (_, b, _) = queued
    app.page.open(b)
    assert "Sent when" in app.composer.hint.text()
    app.composer.input.set_text("better")
    gate.open()
    app.settle()
    assert (app.saved(), app.draft()) == (["better", "Second"], "")


def test_stopping_the_reply_lets_the_others_go_but_not_a_deleted_one(queued):
    app, gate, (a, b, c) = queued
    app.window.commands.delete(b)
    app.page.open(a)
    app.press("Esc")
    gate.open()
    app.settle()
    assert (app.saved(b), app.saved(c)) == ([], ["c", "Second"])


def test_after_unloading_they_stay_and_a_notice_says_so(queued):
    app, gate, (_, b, c) = queued
    app.window.picker.unload()
    gate.open()
    app.settle()
    assert (app.saved(b), app.store.draft(c), app.loaded()) == ([], "c", [])
    app.click("Go there", app.notices)
    assert app.draft() == "b"


def test_quitting_leaves_them_as_drafts(queued, launch):
    app, gate, (_, b, _) = queued
    app.window.close()
    gate.open()
    app.quit()
    app = launch()
    assert (app.saved(b), app.store.draft(b)) == ([], "b")


def test_a_message_that_waits_for_its_file_goes_from_a_chat_that_was_left(launch, scripted):
    app, gate = launch("Read."), scripted.gate()
    app.page.attached.add("notes.txt", lambda: gate.block() or attach_bytes(b"Six.", "notes.txt"))
    app.send("When?")
    chat = app.page.chat_id
    app.window.commands.new()
    gate.open()
    app.wait(lambda: app.saved(chat) == ["When?", "Read."])
    assert app.store.message(app.store.branch(chat)[0]).attachments[0].name == "notes.txt"


def test_esc_holds_back_this_chats_message_and_never_stops_anothers_reply(queued):
    app, gate, (a, b, c) = queued
    app.press("Esc")
    app.page.open(b)
    app.press("Esc")
    assert not app.composer.hint.text()
    gate.open()
    app.settle()
    assert (app.saved(a), app.saved(c)) == (["a", "First reply"], ["c", "Second"])
    assert (app.saved(b), app.draft()) == ([], "b")


def test_a_chat_that_is_deleted_with_the_one_being_answered_sends_nothing(queued):
    app, gate, (a, b, c) = queued
    app.window.commands.delete(a, b)
    gate.open()
    app.settle()
    app.command("Undo delete")
    assert (app.saved(b), app.store.draft(b), app.saved(c)[0]) == ([], "b", "c")
