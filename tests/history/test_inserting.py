import pytest

from rushlight.chat.messages import Message
from rushlight.history.errors import StoreError
from rushlight.history.inserting import NewChat, NewMessage, copy_of, insert_chat
from rushlight.history.records import ChatSettings
from tests.support.media_files import picture


def chain(count):
    return [
        NewMessage(key, key - 1 if key else None, Message("user", f"m{key}"))
        for key in range(count)
    ]


def test_a_chat_arrives_with_its_versions_dates_and_words(store):
    messages = [
        NewMessage(7, None, Message("user", "Tides?"), 10.0),
        NewMessage(3, 7, Message("assistant", "Moon."), 30.0),
        NewMessage(0, 7, Message("assistant", "Gravity."), 20.0, shown=False),
    ]
    [chat] = insert_chat(store, NewChat(messages))
    question, reply = store.messages_by_id(store.branch(chat))
    assert (question.created_at, reply.content, len(store.versions(reply))) == (10, "Moon.", 2)
    assert [(each.title, each.updated_at) for each in store.chats()] == [("Tides?", 30)]
    assert [hit.chat.id for hit in store.search("gravity")] == [chat]


def test_a_long_chat_is_hidden_until_its_last_step_and_others_may_be_written_between(
    store, add_chat
):
    steps = insert_chat(store, NewChat(chain(450), "Long"))
    assert next(steps) is None and store.chats() == []
    other = add_chat("q", "a")
    *_, chat = steps
    assert [each.content for each in store.messages(chat).values()] == [f"m{n}" for n in range(450)]
    assert (len(store.branch(chat)), len(store.branch(other))) == (450, 2)


def test_an_unfinished_chat_is_erased(store):
    steps = insert_chat(store, NewChat(chain(450)))
    next(steps)
    store.tidy()
    with pytest.raises(StoreError, match="unfinished"):
        next(steps)
    assert store.database.rows("SELECT * FROM messages") == []


def test_a_duplicate_is_whole_and_outlasts_its_original(store, add_chat):
    chat, folder = add_chat("q", "first"), store.folders.create("Work")
    question, first = store.branch(chat)
    store.add_message(chat, question, "assistant", "second", attachments=(picture(),))
    store.reveal(first)
    store.folders.move([chat], folder)
    store.hold_settings(chat, ChatSettings("Be brief."))
    store.hold_draft(chat, "unsent")
    store.permissions.allow(chat, "", "read_file")
    [copy] = insert_chat(store, copy_of(store, chat))
    assert len({uid for (uid,) in store.database.rows("SELECT uid FROM chats")}) == 2
    store.flush()
    store.set_deleted(chat, True)
    store.tidy()
    assert [(each.title, each.folder_id) for each in store.chats()] == [("q (copy)", folder)]
    assert [each.content for each in store.messages_by_id(store.branch(copy))] == ["q", "first"]
    assert [*store.messages(copy).values()][-1].attachments[0].read() == picture().read()
    assert (store.settings(copy).system_prompt, store.draft(copy)) == ("Be brief.", "unsent")
    assert store.permissions.allowed(copy) == set()


def test_the_copy_of_a_draft_is_titled_by_what_is_sent_in_it(store):
    store.hold_draft(chat := store.create_chat(), "Half a thought")
    store.flush()
    *_, copy = insert_chat(store, copy_of(store, chat))
    store.add_message(copy, None, "user", "Tides")
    assert store.chat(copy).title == "Tides"
