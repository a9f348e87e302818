"""Files as people save them, files that are no exports, and the limits."""

import io
import json
import os
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rushlight.history.imports import bundles, json_records
from rushlight.history.imports.importing import import_chats
from rushlight.history.work import HistoryWork
from tests.support.exchange import import_all, import_chat, outline, write_json, write_zip
from tests.support.foreign_chats import (
    PICTURE,
    gpt_chat,
    gpt_node,
    gpt_talk,
    llama_chat,
    llama_lines,
    studio_chat,
)

THREE = [gpt_talk("Żó 張?", "Moon.", key=key) for key in ("one", "two", "three")]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def titles(store):
    return sorted(chat.title for chat in store.chats())


@pytest.fixture
def load(store, tmp_path):
    def load(data, name="in.json"):
        (tmp_path / name).write_bytes(data)
        return import_all(store, tmp_path / name)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("as_lines", [False, True])
def test_a_file_that_an_editor_saved_again_reads_the_same(store, load, encoding, as_lines):
    each = [json.dumps(chat, ensure_ascii=False, indent=None if as_lines else 2) for chat in THREE]
    text = "\n\n".join(each) if as_lines else f"[{','.join(each)}]"
    load(f"\n{text}\n\n".replace("\n", "\r\n").encode(encoding), "export.txt")
    assert [outline(store, chat.id) for chat in store.chats()] == [["Żó 張?", " Moon."]] * 3


@settings(max_examples=30)
@given(st.lists(st.dictionaries(st.text(), JSON_VALUES, max_size=3), max_size=4), st.integers(1, 9))
def test_records_are_those_of_the_standard_parser_wherever_a_read_ends(values, chunk):
    data = json.dumps(values, ensure_ascii=chunk % 2).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "_CHUNK_BYTES", chunk)
        assert list(json_records.read_records(io.BytesIO(data), int)) == json.loads(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"# Tides\n\nWhy?", "it is not JSON, a zip or a folder (it begins “# Tides”)."),
        (PICTURE, "it is not JSON, a zip or a folder."),
        (b"PK\3\4 cut", "the zip in.json is cut short or damaged. Download it again."),
        (b'{"a": 1,\n"b": tru}', "it is cut short or damaged at line 2."),
        (b"[1, 2]", "It reads the chats of ChatGPT, Open WebUI, llama.cpp, LM Studio, Jan and"),
        (b'[{"uuid": "a", "name": "b", "chat_messages": []}]', "in a form that Rushlight knows"),
        (b'{"messages": [{"from": "a", "text": "b"}]}', "in a form that Rushlight knows"),
        (
            b'[{"role": "user", "content": 5}]',
            "message 1 has the wrong kind of value for `content`.",
        ),
        (b'[{"role": "user", "content": "a"}, {"content": "b"}]', "message 2 lacks `role`."),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_another_kind_of_file_gets_plain_words(store, load, data, cause):
    report = load(data)
    assert report.summary.startswith("Cannot import in.json: ") and cause in report.summary
    assert report.has_failed and store.chats() == []


def test_a_zip_of_zips_says_which_to_import(store, tmp_path):
    zipped = write_zip(tmp_path / "a.zip", {"Conversations.zip": b"PK"})
    assert import_all(store, zipped).summary.endswith("such as Conversations.zip.")


def test_in_a_data_folder_only_the_chats_are_read(store, tmp_path):
    write_json(tmp_path / "data/conversations/1.conversation.json", studio_chat())
    write_json(tmp_path / "data/user-files/uploaded.json", THREE).with_name("b.json").touch()
    assert import_all(store, tmp_path / "data").summary == "Imported 1 chat from LM Studio."


def test_a_missing_file_does_not_stop_the_next(store, tmp_path):
    report = import_all(store, tmp_path / "gone.json", write_json(tmp_path / "a.json", THREE))
    assert report.faults == ["Cannot import gone.json: No such file or directory."]
    assert len(store.chats()) == 3


def test_one_bad_chat_does_not_stop_the_rest(store, load):
    ours = {"format": "rushlight-chat", "version": 2, "title": "Ours", "messages": [{"id": 1}]}
    listed = ["junk", THREE[0], ours, {"title": "Odd"}, THREE[1] | {"mapping": None}, THREE[2]]
    report = load(json.dumps(listed).encode())
    assert titles(store) == ["One", "Three"]
    assert report.summary == "Imported 2 chats from ChatGPT. 3 could not be imported."
    assert report.faults == [
        "Cannot import “Ours” in in.json: message 1 lacks `parent`.",
        "Cannot import entry 1 of in.json: it is not in the form of a chat.",
        "Cannot import “Odd” in in.json: it is not in the form of a chat.",
    ]
    assert report.omissions == ["Chats with no messages: 1, in “Two”"]


def test_a_download_that_was_cut_gives_the_chats_before_the_cut(store, load):
    text = json.dumps(THREE, indent=1)[:-50]
    [fault] = load(text.encode()).faults
    assert (
        fault
        == f"Cannot import in.json: it is cut short or damaged at line {text.count(chr(10)) + 1}."
    )
    assert titles(store) == ["One", "Two"]


def test_a_bad_line_costs_only_itself(store, load):
    lines = [*map(json.dumps, llama_lines(llama_chat()))]
    lines[2] = lines[2][:40]
    [fault] = load("\n".join(lines).encode()).faults
    assert fault.endswith("at line 3.")
    assert outline(store, store.chats()[0].id) == ["Why?", " Moon."]


def test_odd_trees_and_texts_are_kept_as_far_as_they_can_be(store, load):
    nodes = {
        "q": gpt_node("root", "user", "Half \ud83d", 1),
        "a": gpt_node("q", "assistant", "x" * 1_000_001, 2),
        "orphan": gpt_node("gone", "user", "Alone", 3),
        "x": gpt_node("y", "user", "Round", 4),
        "y": gpt_node("x", "assistant", "and round", 5),
    }
    report = load(json.dumps([gpt_chat(nodes, "x", create_time=float("nan"))]).encode())
    assert outline(store, store.chats()[0].id) == ["Half \ufffd", " " + "x" * 1_000_000, "*Alone"]
    assert report.omissions == [
        "Ends of messages over 1,000,000 characters: 1, in “Tides”",
        "Messages that are joined to no others: 2, in “Tides”",
    ]


def test_a_chat_may_be_longer_than_pythons_stack(store, tmp_path):
    chat = import_chat(store, write_json(tmp_path / "a.json", gpt_talk(*["x"] * 1500)))
    assert len(store.branch(chat)) == 1500


def test_a_file_past_the_limit_is_refused_unread(store, tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(1_000_000_001)
    assert import_all(store, tmp_path / "big.json").summary.endswith("the limit is 1,000 MB.")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"file_size": 1_000_000_001}, "the limit is 1,000 MB"),
        ({"file_size": 900_000_000}, "more than 200 times its size"),
        ({"file_size": 10_000_000_001}, "more than 10 GB of JSON"),
        ({"file_size": 100}, "the zip is damaged there"),
        ({"flag_bits": 1}, "has a password"),
        ({"compress_type": 99}, "the zip is damaged there"),
    ],
)
def test_a_zip_is_held_to_what_it_says_of_itself(store, tmp_path, change, cause):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", json.dumps(THREE))
        for name, value in change.items():
            setattr(archive.filelist[0], name, value)
    assert cause in import_all(store, tmp_path / "a.zip").summary
    assert store.chats() == []


def test_too_many_files_are_refused(store, tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "MAX_FILES", 2)
    zipped = write_zip(tmp_path / "a.zip", {f"{n}.json": chat for n, chat in enumerate(THREE)})
    assert import_all(store, zipped).summary == "Cannot import a.zip: it has more than 2 files."


def test_a_zip_of_very_many_files_is_refused_before_they_are_listed(store, tmp_path, monkeypatch):
    monkeypatch.setattr("zipfile.ZIP_FILECOUNT_LIMIT", 1)  # As past 65,535.
    zipped = write_zip(tmp_path / "a.zip", {f"{n}.json": chat for n, chat in enumerate(THREE)})
    assert len(import_all(store, zipped).chat_ids["added"]) == 3
    monkeypatch.setattr(bundles, "MAX_FILES", 2)
    monkeypatch.delattr("zipfile.ZipFile")
    assert import_all(store, zipped).summary == "Cannot import a.zip: it has more than 2 files."


def test_nothing_is_unpacked_and_no_link_is_followed(store, tmp_path):
    (folder := tmp_path / "in").mkdir()
    import_all(store, write_zip(folder / "a.zip", {"../out.json": THREE[0]}))
    assert titles(store) == ["One"] and not (tmp_path / "out.json").exists()
    if hasattr(os, "mkfifo"):
        (folder / "link.json").symlink_to(write_json(tmp_path / "other/two.json", THREE[1]))
        (folder / "linked").symlink_to(tmp_path / "other")
        os.mkfifo(folder / "pipe.json")
    assert import_all(store, folder).has_failed and titles(store) == ["One"]


def test_a_stopped_import_keeps_whole_chats_and_can_be_finished(store, tmp_path, monkeypatch):
    monkeypatch.setattr("rushlight.history.imports.importing._STEP_S", 0)
    file = write_json(tmp_path / "a.json", THREE)
    work = HistoryWork(store, on_progress=lambda now: now.chats == 2 and work.cancel.set())
    assert import_chats(work, [file]).summary == "Stopped. Imported 2 chats from ChatGPT."
    again = import_all(store, file)
    assert again.summary == "Imported 1 chat from ChatGPT. 2 chats were here already."


def test_a_full_disk_is_reported_and_counts_only_what_was_stored(store, tmp_path):
    [(pages,)] = store.database.rows("PRAGMA page_count")
    store.database.rows(f"PRAGMA max_page_count = {pages + 30}")
    chats = [gpt_talk("Why?", "Moon. " * 2000, key=f"c{number}") for number in range(20)]
    report = import_all(store, write_json(tmp_path / "a.json", chats))
    assert report.faults[0].startswith("The disk is full") and report.total == len(store.chats())
