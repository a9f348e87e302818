"""What is kept beside messages: a model's title, and unsent edits."""

from contextlib import closing

from rushlight.history.database import Database
from rushlight.history.edits import UnsentEdit
from rushlight.history.store import Store
from tests.support.media_files import picture


def test_a_models_title_belongs_to_its_version_of_the_first_question(store, add_chat):
    chat = add_chat("Why tides?", "Moon.")
    first = store.message(store.branch(chat)[0])
    assert store.titles.is_wanted(chat) and store.titles.suggest(first.id, " Lunar\npull ")
    assert not store.titles.is_wanted(chat) and store.search("lunar")
    store.add_message(chat, None, "user", "Why wind?")
    assert store.chat(chat).title == "Why wind?" and store.titles.is_wanted(chat)
    store.choose_version(first)
    assert store.chat(chat).title == "Lunar pull"


def test_a_models_title_never_replaces_the_users(store, add_chat):
    chat = add_chat("q", "a")
    store.rename(chat, "Mine")
    assert not store.titles.is_wanted(chat)
    assert not store.titles.suggest(store.branch(chat)[0], "Late")
    assert store.chat(chat).title == "Mine"


def test_an_unsent_edit_is_held_then_saved_with_its_files(store, add_chat, path):
    chat, other = add_chat("q", "a"), add_chat("other")
    question, reply = store.branch(chat)
    edit = UnsentEdit("q, rather", (picture(),))
    store.edits.hold(question, edit)
    store.edits.hold(reply, UnsentEdit(""))
    assert store.edits.of(chat)[question] == edit and store.edits.of(other) == {}
    store.flush()
    store.edits.drop(reply)
    assert store.edits.of(chat) == {question: edit}
    store.flush()
    store.tidy()
    with closing(Database(path)) as database:
        found = Store(database, path.parent).edits.of(chat)
    assert found == {question: edit} and found[question].attachments[0].read() == picture().read()


def test_what_comes_late_for_a_withdrawn_message_is_dropped(store, add_chat):
    chat = add_chat("q")
    question = store.message(store.branch(chat)[0])
    store.edits.hold(question.id, UnsentEdit("q2"))
    store.withdraw(question, None)
    store.flush()
    assert not store.titles.suggest(question.id, "Late")
    assert store.edits.of(chat) == {}
