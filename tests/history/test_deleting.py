import random
import shutil
from contextlib import closing

import pytest

from rushlight.history.database import Database
from rushlight.history.edits import UnsentEdit
from rushlight.history.errors import StoreError
from rushlight.history.migrations import MIGRATIONS
from rushlight.history.store import Store
from rushlight.media.attach import attach_bytes
from tests.support.stored_content import read_chat
from tests.support.tiny import FIXTURES


def shown(store, chat):
    return [each.content for each in store.messages_by_id(store.branch(chat))]


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.rglob("*") if file.is_file())


def assert_whole(rows):
    """Every message hangs from an earlier one of its chat, and each parent shows a child."""
    messages = {
        key: rest for key, *rest in rows("SELECT id, chat_id, parent_id, next_id FROM messages")
    }
    for chat, first in rows("SELECT id, first_id FROM chats WHERE NOT deleted"):
        own = {key: rest for key, (owner, *rest) in messages.items() if owner == chat}
        assert all(
            parent is None or (parent in own and parent < key) for key, (parent, _) in own.items()
        )
        for key, child in [(None, first), *((key, child) for key, (_, child) in own.items())]:
            assert child in ([each for each in own if own[each][0] == key] or [None])


def test_a_message_goes_alone_and_the_title_and_search_follow(store, add_chat):
    chat = add_chat("Quokkas?", "Yes.", "Wombats?", "Too.")
    deletion = store.delete_message(store.branch(chat)[0])
    assert shown(store, chat) == ["Yes.", "Wombats?", "Too."]
    assert [each.title for each in store.chats()] == ["Yes."] and not store.search("quokkas")
    store.restore(deletion)
    assert [hit.chat.title for hit in store.search("quokkas")] == ["Quokkas?"]
    assert not store.has_deleted_chats


def test_a_version_goes_with_what_follows_it_and_the_one_before_is_shown(store, add_chat):
    chat = add_chat("q", "first", "after the first")
    question = store.branch(chat)[0]
    second = store.add_message(chat, question, "assistant", "second")
    store.add_message(chat, question, "assistant", "third")
    store.reveal(store.add_message(chat, second.id, "user", "after the second").id)
    store.delete_message(second.id)
    assert shown(store, chat) == ["q", "first", "after the first"]
    assert len(store.messages(chat)) == 4


@pytest.mark.parametrize("seed", range(8))
def test_any_deletions_leave_a_whole_tree_and_are_undone_exactly(tmp_path, seed):
    draw, store = random.Random(seed), Store(Database(None), tmp_path)
    chat, ids = store.create_chat(), [None]
    for number in range(25):
        role = draw.choice(["user", "assistant"])
        ids.append(store.add_message(chat, draw.choice(ids[-3:]), role, f"m{number}").id)
    undo = []
    while keys := list(store.messages(chat)):
        store.reveal(key := draw.choice(keys))
        undo.append((read_chat(store, chat), store.delete_message(key)))
        assert_whole(store.database.rows)
    for before, deletion in reversed(undo):
        store.restore(deletion)
        assert_whole(store.database.rows)
        after = read_chat(store, chat)
        assert after["messages"] == before["messages"]
        assert deletion.message_ids[0] in after["branch"]


def test_what_was_written_meanwhile_becomes_a_version_or_follows(store, add_chat):
    chat = add_chat("q", "old")
    question, old = store.branch(chat)
    deletion = store.delete_message(old)
    new = store.add_message(chat, question, "assistant", "new")
    store.restore(deletion)
    assert store.versions(new) == [old, new.id] and shown(store, chat) == ["q", "old"]

    chat = add_chat("q", "a")
    deletion = store.delete_message(store.branch(chat)[1])
    store.add_message(chat, store.branch(chat)[0], "user", "next")
    store.restore(deletion)
    assert shown(store, chat) == ["q", "a", "next"]


def test_an_emptied_chat_is_not_handed_out_as_a_new_one(store, add_chat):
    chat = add_chat("q")
    store.delete_message(store.branch(chat)[0])
    assert store.blank_chat() != chat


def test_nothing_of_an_erased_message_stays_on_disk(store, add_chat, path):
    chat = add_chat()
    file = attach_bytes(b"A quokka in a file.", "notes.txt")
    first = store.add_message(chat, None, "user", "A quokka?", attachments=(file,))
    store.add_message(chat, first.id, "assistant", "The wombat stays.")
    store.titles.suggest(first.id, "On the quokka")
    store.edits.hold(first.id, UnsentEdit("Or a quokka?", (file,)))
    deletion = store.delete_message(first.id)
    store.tidy()
    with pytest.raises(StoreError, match="no longer"):
        store.restore(deletion)
    store.database.close()
    assert b"quokka" not in on_disk(path) and b"wombat" in on_disk(path)


@pytest.mark.parametrize("release", [1, 2])
def test_erased_messages_leave_the_backup_whose_trees_stay_whole(path, release):
    kept = FIXTURES / "stored" / str(release) / "home"
    shutil.copytree(kept, path.parent, ignore=shutil.ignore_patterns("models"))
    with closing(Database(path)) as database:
        store = Store(database, path.parent)
        for word in ("daily", "story", "gravity"):
            store.delete_message(store.search(word)[0].message_id)
        store.tidy()
        parents = database.rows("SELECT id, parent_id FROM messages ORDER BY id")
        [(backup, _)] = database.backups()
    left = on_disk(path).lower()
    assert not any(word in left for word in (b"daily", b"a story", b"gravity"))
    with closing(Database(backup, MIGRATIONS[:release])) as database:
        assert_whole(database.rows)
        assert database.rows("SELECT id, parent_id FROM messages ORDER BY id") == parents
