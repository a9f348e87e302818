import base64
import json
import os
import shutil
import subprocess
import sys

import pytest

from rushlight.errors import RushlightError
from rushlight.history.database import Database
from rushlight.history.errors import StoreError
from rushlight.history.exports.chat_file import ChatSnapshot, to_json
from rushlight.history.store import Store
from rushlight.media.attach import attach_bytes
from tests.support.exchange import import_chat, json_of, markdown_of
from tests.support.media_files import clip, picture


@pytest.fixture
def copies(path):
    return lambda: {file.name for file in (path.parent / "attachments").iterdir()}


@pytest.fixture
def elsewhere(tmp_path):
    """Imports a document into another history, and gives its first message's attachments."""

    def load(text):
        (tmp_path / "chat.json").write_text(text, encoding="utf-8")
        other = Store(Database(None), tmp_path / "other")
        chat = import_chat(other, tmp_path / "chat.json")
        return other.message(other.branch(chat)[0]).attachments

    return load


def chat_with(store, *items):
    chat = store.create_chat()
    store.add_message(chat, None, "user", "Look", attachments=items)
    return chat


def test_a_copy_goes_with_the_last_message_or_draft_that_has_it(store, copies):
    shared, own, drafted = picture(1), picture(2), picture(3)
    first, second = chat_with(store, shared, own), chat_with(store, shared)
    store.hold_draft_attachments(second, [drafted])
    store.flush()
    store.set_deleted(first, True)
    store.tidy()
    assert copies() == {shared.digest, drafted.digest}
    store.set_deleted(second, True)
    store.tidy()
    assert copies() == set()


def test_the_copies_of_another_history_are_left_alone(store, path, copies):
    chat_with(store, picture())
    Store(Database(None), path.parent).tidy()
    assert copies() == {picture().digest}


def test_a_copy_that_a_kill_cut_short_is_erased(store, copies, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr("os.fsync", sys.exit)
        killed.setattr("shutil.rmtree", lambda *folder, **options: None)
        with pytest.raises(SystemExit):
            store.files.keep(picture())
    assert copies()
    store.tidy()
    assert copies() == set()


def test_a_draft_holds_its_file_until_a_copy_can_be_made(store, path, copies):
    chat, obstacle = store.create_chat(), path.parent / "attachments"
    obstacle.touch()
    store.hold_draft_attachments(chat, [picture()])
    with pytest.raises(StoreError, match=r"picture-0\.png"):
        store.flush()
    obstacle.unlink()
    store.flush()
    assert copies() == {picture().digest} and store.blank_chat() != chat


def test_an_export_carries_its_files(store, elsewhere):
    items = picture(), clip()
    chat = chat_with(store, *items)
    imported = elsewhere(json_of(store, chat))
    assert imported == items and [each.read() for each in imported] == [i.read() for i in items]
    assert "Attached: picture-0.png" in markdown_of(store, chat)


def test_a_lost_copy_keeps_its_name_through_an_export(store, path, elsewhere):
    chat = chat_with(store, picture())
    (path.parent / "attachments" / picture().digest).unlink()
    assert elsewhere(json_of(store, chat)) == (picture(),)


def test_an_import_believes_neither_a_digest_nor_a_path(store, elsewhere):
    document = json.loads(json_of(store, chat_with(store, picture())))
    document["files"][picture().digest] = base64.b64encode(picture(1).read()).decode()
    with pytest.raises(RushlightError, match="damaged"):
        elsewhere(json.dumps(document))
    document["messages"][0]["parts"][0]["digest"] = "../history.sqlite3"
    with pytest.raises(RushlightError, match="digest"):
        elsewhere(json.dumps(document))


def test_a_listed_picture_or_clip_is_imported_and_an_address_is_refused(elsewhere):
    def listed(*parts):
        return json.dumps([{"role": "user", "content": parts}])

    image, sound = (base64.b64encode(item.read()).decode() for item in (picture(), clip()))
    imported = elsewhere(
        listed(
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}},
            {"type": "input_audio", "input_audio": {"data": sound, "format": "wav"}},
        )
    )
    assert [item.digest for item in imported] == [picture().digest, clip().digest]
    with pytest.raises(RushlightError, match="image_url"):
        elsewhere(listed({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}))


def test_an_export_needs_no_store_once_begun_and_comes_in_small_pieces(store, elsewhere):
    large = attach_bytes(b"0123456789\n" * 90_001, "large.txt")
    pieces = to_json(ChatSnapshot.take(store, chat_with(store, large)))
    store.database.close()
    pieces = list(pieces)
    assert max(map(len, pieces)) <= 2**20 < sum(map(len, pieces))
    assert elsewhere(b"".join(pieces).decode())[0].read() == large.read()


def test_an_erased_chat_leaves_no_word_of_its_document_in_the_file(store, path):
    def on_disk():
        return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))

    chat_with(store, attach_bytes(b"The wombat stays.", "kept.txt"))
    erased = chat_with(store, attach_bytes(b"The quokka goes.", "erased.txt"))
    assert b"quokka" in on_disk()
    store.set_deleted(erased, True)
    store.tidy()
    store.database.close()
    assert (b"quokka" in on_disk(), b"wombat" in on_disk()) == (False, True)


def test_a_copy_that_nothing_came_to_use_is_erased(store, copies):
    chat_with(store, used := store.files.keep(picture(1)))
    store.files.keep(picture(2))
    with pytest.raises(KeyboardInterrupt), store.transaction():
        chat_with(store, picture(3))
        raise KeyboardInterrupt
    store.tidy()
    assert copies() == {used.digest}


KILLED = """
import os, sys
from pathlib import Path
from rushlight.history.database import Database
from rushlight.history.store import Store
from rushlight.media.attach import attach_bytes

path = Path(sys.argv[1])
Store(Database(path), path.parent).files.keep(attach_bytes(b"Never saved", "notes.txt"))
os._exit(9)
"""


def test_a_copy_that_a_killed_process_never_saved_is_erased(store, path, copies):
    assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == 9
    assert copies()
    store.tidy()
    assert copies() == set()


def test_the_copies_of_a_history_in_memory_go_once_there_is_one_on_disk(store, path, copies):
    chat_with(Store(Database(None), path.parent), picture())
    store.tidy()
    assert copies() == set()


def test_a_copy_that_a_living_process_is_about_to_use_stays(store, copies, monkeypatch):
    with monkeypatch.context() as other:
        other.setattr(os, "getpid", os.getppid)
        store.files.keep(picture())
    store.tidy()
    assert picture().digest in copies()


@pytest.mark.parametrize("use", ["abandoned", "erased"])
def test_a_copy_stays_for_as_long_as_a_history_that_was_set_aside_needs_it(
    store, path, copies, use
):
    with pytest.MonkeyPatch.context() as killed:  # Between the commit and the mark's removal.
        killed.setattr(Database, "after_commit", lambda *_: None)
        chat_with(store, picture())
    store.database.close()
    path.write_bytes(bytes(100) + path.read_bytes()[100:])
    new = Store(Database(None), path.parent)
    aside = new.database.replace_damaged(path)
    if use == "erased":
        new.set_deleted(chat_with(new, picture()), True)
    new.tidy()
    assert copies() == {picture().digest} and new.files.text_digests() == set()
    shutil.rmtree(aside)
    new.tidy()
    new.database.close()
    assert copies() == set()
