"""A second import adds what is new, and takes nothing away."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rushlight.history.database import Database
from rushlight.history.store import Store
from tests.support.exchange import import_all, json_of, outline, write_json, write_zip
from tests.support.foreign_chats import (
    NOON,
    PICTURE,
    gpt_chat,
    gpt_node,
    gpt_picture,
    gpt_talk,
    studio_chat,
)

GROWN = "Added to 1 chat that had grown."
SAME = "Nothing was added. 1 chat was here already."


@pytest.fixture
def load(store, tmp_path):
    return lambda *chats: import_all(store, write_json(tmp_path / "in.json", chats)).summary


def only_chat(store):
    [chat] = store.chats()
    return chat


def test_a_chat_that_has_grown_gains_the_rest_and_keeps_the_users_changes(store, load):
    load(gpt_talk("Why?", "Mo"))
    chat = only_chat(store).id
    store.rename(chat, "Mine")
    assert load(gpt_talk("Why?", "Moon.", "More?", "Sun.")) == GROWN
    assert load(gpt_talk("Why?", "Mo")) == SAME
    assert outline(store, chat) == ["Why?", " Moon.", "  More?", "   Sun."]
    assert (only_chat(store).title, only_chat(store).updated_at) == ("Mine", NOON + 4)
    assert [hit.message_id for hit in store.search("moon")] == [store.branch(chat)[1]]


def test_a_chat_that_went_on_in_both_places_stays_on_the_users_branch(store, load):
    load(gpt_talk("Why?", "Moon."))
    chat = only_chat(store).id
    store.add_message(chat, store.branch(chat)[-1], "user", "Here")
    updated_at = only_chat(store).updated_at
    assert load(gpt_talk("Why?", "Moon.", "There", "Yes.")) == GROWN
    assert outline(store, chat) == ["Why?", " Moon.", "  *Here", "  There", "   Yes."]
    assert only_chat(store).updated_at == updated_at


def test_a_message_that_was_rewritten_there_becomes_a_version_beside_the_one_on_show(store, load):
    load(gpt_talk("Why?", "Wind."))
    assert load(gpt_talk("Why?", "Moon.")) == GROWN
    assert outline(store, only_chat(store).id) == ["Why?", " *Wind.", " Moon."]


def test_the_same_file_brings_back_a_deleted_chat_but_not_a_deleted_message(store, load):
    load(talk := gpt_talk("Why?", "Moon."))
    chat = only_chat(store).id
    store.delete_message(store.branch(chat)[-1])
    assert (load(talk), outline(store, chat)) == (SAME, ["Why?"])
    store.set_deleted(chat, True)
    assert load(talk) == "Imported 1 chat from ChatGPT."


def test_the_zip_adds_its_pictures_to_chats_that_came_without(store, load, tmp_path):
    nodes = {"q": gpt_node("root", "user", gpt_picture("file_1"), 1)}
    chat = gpt_chat(nodes | {"a": gpt_node("q", "assistant", "A shore.", 2)})
    load(chat)
    zipped = write_zip(tmp_path / "a.zip", {"conversations.json": [chat], "file_1.dat": PICTURE})
    assert import_all(store, zipped).summary == GROWN
    assert load(chat) == SAME
    store.tidy()
    question, _ = store.messages(only_chat(store).id).values()
    assert (question.content, question.attachments[0].read()) == ("", PICTURE)


def test_chats_with_no_id_are_told_apart_by_their_words(store, tmp_path):
    first, second = ({"messages": [{"role": "user", "content": text}]} for text in "ab")
    file = write_json(tmp_path / "lines.jsonl", first, second, first)
    assert import_all(store, file).summary == "Imported 2 chats. 1 chat was here already."
    assert import_all(store, file).summary == "Nothing was added. 3 chats were here already."


def test_an_old_export_does_not_bring_back_a_draft_that_was_sent(store, add_chat, tmp_path):
    store.hold_draft(chat := add_chat("Why?", "Moon."), "More?")
    (tmp_path / "old.json").write_text(json_of(store, chat), encoding="utf-8")
    store.hold_draft(chat, "")
    store.add_message(chat, store.branch(chat)[-1], "user", "More?")
    assert (import_all(store, tmp_path / "old.json").summary, store.draft(chat)) == (SAME, "")


def test_a_later_draft_replaces_its_own_beginning_and_joins_any_other(store, load):
    for later, (draft, expected) in enumerate([("A", "A"), ("And", "And"), ("Or", "Or\n\nAnd")]):
        load(studio_chat() | {"clientInput": draft, "userLastMessagedAt": NOON + 99 + later})
        assert (store.draft(only_chat(store).id), store.has_unsaved_text) == (expected, False)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 99), st.sampled_from("ab")), min_size=1, max_size=10),
    st.lists(st.integers(1, 10), max_size=3),
)
def test_exports_of_any_ages_in_any_order_end_as_the_latest_alone(tmp_path_factory, nodes, ages):
    def export(count):
        mapping, depths = {}, {-1: -1}
        for number, (choice, text) in enumerate(nodes[:count]):
            parent = choice % (number + 1) - 1
            depths[number] = depths[parent] + 1
            role = ("user", "assistant")[depths[number] % 2]
            mapping[f"n{number}"] = gpt_node(f"n{parent}", role, text, number + 1)
        return write_json(folder / f"{count}.json", [gpt_chat(mapping)])

    def tree(*counts):
        store = Store(Database(None), folder)
        import_all(store, *map(export, counts))
        messages = store.messages(only_chat(store).id)
        times = {None: None} | {key: each.created_at for key, each in messages.items()}
        return sorted((e.created_at, times[e.parent_id], e.content) for e in messages.values())

    folder = tmp_path_factory.mktemp("ages")
    assert tree(*ages, len(nodes), *ages) == tree(len(nodes))
