"""All chats to a folder, and back."""

import re
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rushlight.chat.messages import Round, ToolInvocation
from rushlight.chat.tools.tool import ToolCall
from rushlight.errors import RushlightError
from rushlight.history.database import Database
from rushlight.history.exports import many
from rushlight.history.exports.file_names import file_stem
from rushlight.history.inserting import copy_of, insert_chat
from rushlight.history.records import ChatSettings, Generation
from rushlight.history.store import Store
from rushlight.history.work import HistoryWork
from rushlight.media.attach import attach_bytes
from tests.support.exchange import import_all
from tests.support.media_files import picture

NOTES, SHORE = attach_bytes(b"High water", "notes.txt"), picture(size=(8, 6))
TEXT = st.text(max_size=12)
FILES = st.lists(st.sampled_from([NOTES, SHORE]), max_size=2, unique=True).map(tuple)
USES = st.builds(ToolInvocation, st.just(ToolCall("f", {"x": [1]})), st.just("done"), TEXT, FILES)
MESSAGES = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "assistant"]),
        "content": TEXT,
        "reasoning": TEXT,
        "generation": st.none() | st.just(Generation("m", tokens=(4, 5))),
        "created_at": st.floats(0, 2e9),
        "rounds": st.lists(st.builds(Round, TEXT, TEXT, st.tuples(USES)), max_size=1).map(tuple),
        "attachments": FILES,
    }
)
CHATS = st.tuples(
    st.sampled_from(["Tides", "tides", "Tides (2)", "a/b", "NUL"]) | TEXT.filter(str.strip),
    st.lists(st.tuples(st.integers(0, 9), MESSAGES), max_size=4),
    st.tuples(TEXT, FILES, st.booleans(), st.integers(0, 9)),
)
FOLDERS = st.dictionaries(st.sampled_from(["Sea", "sea", "Tides"]), st.tuples(TEXT, FILES))


def export(store, folder, *chat_ids, **options):
    return many.export_chats(HistoryWork(store), folder, chat_ids or None, **options)


def names(folder):
    return sorted(each.name for each in folder.iterdir())


def content(store):
    """All that the user can see, without the ids."""

    def tree(chat_id, parent_id):
        shown = store.shown_ids(chat_id)
        return [
            (key in shown, plain(each, id=0, chat_id=0, parent_id=0), tree(chat_id, key))
            for key, each in store.messages(chat_id).items()
            if each.parent_id == parent_id
        ]

    def plain(value, **changes):
        value = msgspec.structs.replace(value, **changes) if changes else value
        return msgspec.json.encode(value, enc_hook=lambda copy: copy.read_bytes())

    folders = {folder.id: plain(folder, id=0) for folder in store.folders.all()}
    chats = [
        (
            plain(chat, id=0, folder_id=0),
            folders.get(chat.folder_id, b""),
            plain(
                [store.settings(chat.id), store.draft(chat.id), store.draft_attachments(chat.id)]
            ),
            tree(chat.id, None),
        )
        for chat in store.chats()
    ]
    return sorted(folders.values()), sorted(chats)


def add_folder(store, name, prompt="", documents=()):
    folder = store.folders.get(store.folders.create(name))
    changes = {"settings": ChatSettings(prompt), "documents": documents}
    store.folders.save(msgspec.structs.replace(folder, **changes))
    return folder.id


@settings(max_examples=15)
@given(st.lists(CHATS, min_size=1, max_size=4), FOLDERS)
def test_an_export_imports_as_the_same_history_and_only_once(tmp_path_factory, chats, folders):
    home = tmp_path_factory.mktemp("round-trip")
    store, other = Store(Database(None), home / "a"), Store(Database(None), home / "b")
    folder_ids = [None, *(add_folder(store, name, *rest) for name, rest in folders.items())]
    for title, messages, (draft, files, pinned, choice) in chats:
        chat, ids = store.create_chat(), [None]
        for place, fields in messages:
            ids.append(store.add_message(chat, ids[place % len(ids)], **fields).id)
        if shown := ids[choice % len(ids)]:
            store.reveal(shown)
        store.rename(chat, title)
        store.set_pinned(chat, pinned)
        store.folders.move([chat], folder_ids[choice % len(folder_ids)])
        store.hold_settings(chat, ChatSettings(draft, {"top_k": choice}))
        store.add_to_draft(chat, draft, files)
    store.flush()
    before = content(store)

    assert export(store, home / "out").written == len(chats)
    written = names(home / "out")
    assert len({name.casefold() for name in written}) == len(chats) + len(folders)
    for target in (other, other, store):
        assert import_all(target, home / "out").faults == []
        assert content(target) == before
    export(store, home / "out")
    assert names(home / "out") == written


def test_a_duplicate_and_folders_of_one_name_stay_apart(store, add_chat, tmp_path):
    first = add_chat("Why?")
    *_, second = insert_chat(store, replace(copy_of(store, first), title="Why?"))
    for chat, prompt in ((first, "One"), (second, "Two")):
        store.folders.move([chat], add_folder(store, "Sea", prompt))
    export(store, tmp_path / "out")
    import_all(other := Store(Database(None), tmp_path / "other"), tmp_path / "out")
    prompts = {other.settings_in_force(chat.id).system_prompt for chat in other.chats()}
    assert prompts == {"One", "Two"}


def test_no_file_is_replaced(store, add_chat, tmp_path):
    chat = add_chat("Tides")
    (out := tmp_path / "out").mkdir()
    (out / "Tides.json").write_text("Mine")
    (out / "Tides (2).json").mkdir()
    export(store, out)
    earlier = (out / "Tides (3).json").read_bytes()
    store.add_message(chat, store.branch(chat)[0], "assistant", "Moon.")
    export(store, out)
    assert names(out) == ["Tides (2).json", "Tides (3).json", "Tides (4).json", "Tides.json"]
    assert (out / "Tides.json").read_text() == "Mine"
    assert (out / "Tides (3).json").read_bytes() == earlier
    with pytest.raises(RushlightError, match="It is a file"):
        export(store, out / "Tides.json")


@pytest.mark.parametrize(
    ("title", "stem"),
    [
        ("../../a\\b: c?", "a b c"),
        ("con.txt", "_con.txt"),
        ("Contents", "Contents"),
        ("-rf .", "rf"),
        ("..", "Chat"),
        ("a\u202egnp\0", "a gnp"),
        ("張" * 200, "張" * 40),
    ],
)
def test_a_title_gives_a_safe_name(title, stem):
    assert file_stem(title) == stem


def test_chosen_chats_bring_their_folders_but_no_access_to_the_disk(store, add_chat, tmp_path):
    chosen, _ = add_chat("Chosen"), add_chat("Other")
    add_folder(store, "Unused")
    folder = store.folders.get(add_folder(store, "Sea"))
    store.folders.save(msgspec.structs.replace(folder, settings=ChatSettings(folders=("/mine",))))
    store.folders.move([chosen], folder.id)
    export(store, tmp_path / "out", chosen)
    assert names(tmp_path / "out") == ["Chosen.json", "Sea.folder.json"]
    assert b"/mine" not in (tmp_path / "out/Sea.folder.json").read_bytes()
    export(store, tmp_path / "read", markdown=True)
    assert names(tmp_path / "read") == ["Chosen.md", "Other.md"]


def test_what_cannot_be_read_is_named_and_the_rest_exported(store, add_chat, tmp_path):
    broken, lost = add_chat("Broken"), store.create_chat()
    store.database.write("UPDATE messages SET parts = '[' WHERE chat_id = ?", broken)
    added = store.add_message(lost, None, "user", "Lost", attachments=(NOTES,))
    store.message(added.id).attachments[0].source.unlink()
    first, second = export(store, tmp_path / "out").problems
    assert first.startswith("“Broken” is not exported.")
    assert re.match("“Lost” is exported without .*notes.txt", second)
    assert names(tmp_path / "out") == ["Lost.json"]


def test_files_that_would_make_a_chat_too_large_go_beside_it(store, tmp_path, monkeypatch):
    monkeypatch.setattr(many, "_MOST_HELD_BYTES", 20)
    store.add_message(store.create_chat(), None, "user", "See", attachments=(NOTES, SHORE))
    export(store, tmp_path / "out")
    assert names(tmp_path / "out/attachments") == [SHORE.digest]
    import_all(other := Store(Database(None), tmp_path / "other"), tmp_path / "out")
    assert content(other) == content(store)
