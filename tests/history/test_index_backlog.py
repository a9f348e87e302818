import pytest

from rushlight.history.store import Store

WORDS = [f"w{number}x" for number in range(30_000)]


@pytest.fixture(autouse=True)
def stepped_by_hand(store):
    store.backlog.on_added = lambda: None


def indexed(store):
    return store.database.rows("SELECT words FROM search WHERE length(words) > 1000")


@pytest.mark.parametrize("gap", [" ", ",", "潮", "e\u0301\n"])
def test_steps_index_what_one_go_does(store, add_chat, gap):
    add_chat(gap.join(WORDS))
    store.backlog.step()
    assert store.backlog and not indexed(store)
    store.backlog.finish()
    store.backlog.on_added = None
    add_chat(gap.join(WORDS))
    in_steps, at_once = indexed(store)
    assert in_steps == at_once


def test_a_search_does_not_miss_what_is_waiting(store, add_chat):
    chat = add_chat(" ".join(WORDS))
    assert [hit.chat.id for hit in store.search(WORDS[-1])] == [chat]


def test_the_next_start_indexes_what_was_left(store, add_chat, path):
    add_chat(" ".join(WORDS))
    restarted = Store(store.database, path.parent)
    assert not restarted.search(WORDS[-1])
    restarted.tidy()
    assert restarted.search(WORDS[-1])


def test_a_message_deleted_meanwhile_is_found_only_once_it_is_back(store, add_chat):
    chat = add_chat("Hello", " ".join(WORDS))
    deletion = store.delete_message(store.branch(chat)[-1])
    assert not store.search(WORDS[-1]) and not indexed(store)
    store.restore(deletion)
    assert store.search(WORDS[-1])
