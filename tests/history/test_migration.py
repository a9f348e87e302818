"""From the released formats to today's. `tests/ui/test_stored.py` compares whole data folders."""

import json
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import msgspec
import pytest

from rushlight.history import database as database_module
from rushlight.history.database import Database
from rushlight.history.errors import StoreError
from rushlight.history.folders import Folder
from rushlight.history.migrations import MIGRATIONS
from rushlight.history.store import Store
from rushlight.media.attach import attach_bytes
from tests.support.exchange import import_chat
from tests.support.random_messages import random_body
from tests.support.tiny import FIXTURES

RELEASED = FIXTURES / "stored" / "1"


def copy_release(name, path):
    kept = RELEASED.with_name(name) / "home"
    shutil.copytree(kept, path.parent, ignore=shutil.ignore_patterns("models"))


@pytest.fixture
def old(path):
    """A copy of the released history, held open as by another program."""
    copy_release("1", path)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("PRAGMA wal_autocheckpoint = 0")
        yield connection


@pytest.fixture
def migrate(path):
    opened = []

    def migrate():
        opened.append(Database(path))
        return Store(opened[-1], path.parent)

    yield migrate
    for database in opened:
        database.close()


def everything(path):
    with closing(sqlite3.connect(path)) as connection:
        tables = connection.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table'")
        return {
            name: (sql, connection.execute(f"SELECT * FROM {name}").fetchall())
            for name, sql in tables.fetchall()
        } | {"format": connection.execute("PRAGMA user_version").fetchone()}


def backups_of(path):
    return [folder / path.name for folder in path.parent.glob("backups/*")]


def as_released(body):
    fields = msgspec.to_builtins(body)
    for use in (use for each in fields["rounds"] for use in each["uses"]):
        del use["attachments"]
    return fields


def add_old_messages(old, count):
    draw = random.Random(0)
    bodies = [random_body(draw) for _ in range(count)]
    old.execute("BEGIN")
    old.execute("INSERT INTO chats (id, updated_at) VALUES (99, 0)")
    old.executemany(
        """INSERT INTO messages (chat_id, role, created_at, content, reasoning, rounds, attachments)
        VALUES (99, 'assistant', 0, :content, :reasoning, :rounds, '[]')""",
        (each | {"rounds": json.dumps(each["rounds"])} for each in map(as_released, bodies)),
    )
    old.execute("COMMIT")
    return bodies


def bodies_in(store, chat):
    names = "content", "reasoning", "rounds"
    return [{name: getattr(each, name) for name in names} for each in store.messages(chat).values()]


def test_any_released_message_is_the_same_afterwards(old, migrate):
    bodies = add_old_messages(old, 1100)
    assert repr(bodies_in(migrate(), 99)) == repr(bodies)  # Unlike ==, it tells 1 from 1.0.


def test_any_released_message_is_the_same_from_an_export(store, tmp_path):
    draw = random.Random(1)
    bodies = [random_body(draw) for _ in range(150)]
    listed = [
        {"id": key, "parent": None, "role": "assistant", **as_released(body)}
        for key, body in enumerate(bodies)
    ]
    document = {"format": "rushlight-chat", "version": 1, "messages": listed}
    (tmp_path / "chat.json").write_text(json.dumps(document))
    assert repr(bodies_in(store, import_chat(store, tmp_path / "chat.json"))) == repr(bodies)


def test_every_search_finds_what_the_release_found(old, migrate):
    store = migrate()
    released = (RELEASED / "searches.json").read_text(encoding="utf-8")
    # The release left Markdown's marks in an excerpt, and cut one at a match inside a word.
    expected = json.loads(released.replace("**Moon**", "Moon"))
    expected["moon"][0][2] = "Mostly the Moon. The Moon?"
    expected["a"][1][2] = "…High water at 6:10"
    for _ in ("with the index as it was", "with one made afresh"):
        found = {
            query: [[hit.chat.id, hit.message_id, hit.excerpt] for hit in store.search(query)]
            for query in expected
        }
        assert found == expected
        store.database.rows("UPDATE messages SET indexed = 0")
        store.tidy()


def test_files_that_are_in_use_stay(old, migrate, path):
    migrate().tidy()
    assert len([*path.parent.glob("attachments/*")]) == 3


@pytest.mark.parametrize("erased", ["id > 3", "true"])
def test_the_ids_of_erased_messages_are_not_used_again(old, migrate, erased):
    [(last,)] = old.execute("SELECT max(id) FROM messages")
    old.execute(f"DELETE FROM messages WHERE {erased}")
    store = migrate()
    assert store.add_message(store.create_chat(), None, "user", "q").id == last + 1


@pytest.mark.parametrize("column", ["rounds", "attachments"])
def test_an_unreadable_message_keeps_its_text_and_holds_up_no_other(old, migrate, path, column):
    old.execute(f"UPDATE messages SET {column} = {column} || '{{' WHERE id = 1")
    old.execute("UPDATE messages SET content = CAST(x'41ff42' AS TEXT) WHERE id = 2")
    store = migrate()
    store.tidy()
    with pytest.raises(StoreError, match="cannot be read"):
        store.message(1)
    assert "have tides?" in store.database.rows("SELECT parts FROM messages WHERE id = 1")[0][0]
    assert store.message(2).content == "A\ufffdB"
    assert len([*path.parent.glob("attachments/*")]) == 3


def test_the_backup_is_one_file_with_what_was_still_in_the_log(old, migrate, path):
    old.execute("UPDATE chats SET title = 'Only in the log'")
    assert b"Only in the log" not in path.read_bytes()
    before = everything(path)
    migrate()
    migrate()
    [backup] = backups_of(path)
    assert [*backup.parent.iterdir()] == [backup] and everything(backup) == before


KILLED = """
import os, sqlite3, sys
from pathlib import Path
from rushlight.history.database import Database

def connect(*args, connect=sqlite3.connect, **options):
    connection = connect(*args, **options)
    connection.execute("PRAGMA cache_size = 5")  # So that unfinished work reaches the disk.
    connection.set_trace_callback(lambda sql: sys.argv[2] in sql and os._exit(9))
    return connection

sqlite3.connect = connect
Database(Path(sys.argv[1]))
"""


def test_a_kill_at_any_stage_leaves_the_old_format_and_the_next_start_migrates(old, migrate, path):
    bodies = add_old_messages(old, 1100)
    old.close()
    before = everything(path)
    for statement in ("DROP INDEX", "DELETE FROM old_messages WHERE id <= 1000", "COMMIT"):
        assert subprocess.run([sys.executable, "-c", KILLED, path, statement]).returncode == 9
        assert everything(path) == before
    assert bodies_in(migrate(), 99) == bodies
    assert [everything(backup) for backup in backups_of(path)] == [before]


def test_a_disk_that_fills_in_mid_migration_changes_nothing(old, migrate, path, monkeypatch):
    bodies = add_old_messages(old, 1100)
    before, connect = everything(path), database_module._connect

    def nearly_full(path):
        connection = connect(path)
        [(pages,)] = connection.execute("PRAGMA page_count")
        connection.execute(f"PRAGMA max_page_count = {pages + 10}")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(database_module, "_connect", nearly_full)
        with pytest.raises(StoreError, match="disk is full"):
            migrate()
    assert everything(path) == before and backups_of(path) == []
    assert bodies_in(migrate(), 99) == bodies


def test_without_room_for_the_backup_nothing_is_migrated(old, migrate, path):
    resource = pytest.importorskip("resource")
    before, limits = everything(path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size - 4096, limits[1]))
    try:
        with pytest.raises(StoreError, match="backup"):
            migrate()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert everything(path) == before and backups_of(path) == []


def test_a_reader_keeps_its_view_and_an_old_writer_can_do_no_harm(old, migrate):
    old.execute("BEGIN")
    before = old.execute("SELECT content FROM messages").fetchall()
    store = migrate()
    assert old.execute("SELECT content FROM messages").fetchall() == before
    old.execute("COMMIT")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        old.execute("UPDATE messages SET content = 'late'")
    assert store.message(1).content == before[0][0]


def test_another_programs_write_is_waited_for_and_then_reported(old, migrate, path):
    old.execute("BEGIN IMMEDIATE")
    old.execute("UPDATE messages SET content = 'Meanwhile' WHERE id = 1")
    with pytest.raises(StoreError, match="locked by another program"):
        migrate()
    assert backups_of(path) == []
    old.execute("COMMIT")
    assert migrate().message(1).content == "Meanwhile"


def test_of_two_that_start_together_one_migrates(old, migrate, path, monkeypatch):
    transaction = Database.transaction

    def overtaken(database):
        monkeypatch.setattr(Database, "transaction", transaction)
        migrate()
        return transaction(database)

    monkeypatch.setattr(Database, "transaction", overtaken)
    assert migrate().message(1).content == "Why do we have tides?"
    assert len(backups_of(path)) == 1


def test_nothing_is_written_once_a_newer_release_has_migrated_the_file(store, add_chat, path):
    chat = add_chat("q")
    Database(path, (*MIGRATIONS, ("ALTER TABLE chats ADD COLUMN color",))).close()
    before = everything(path)
    with pytest.raises(StoreError, match="newer Rushlight"):
        store.rename(chat, "Late")
    assert everything(path) == before


def test_an_erased_chat_leaves_the_backup_too(old, migrate, path):
    store = migrate()
    [backup] = backups_of(path)
    store.set_deleted(store.search("wet")[0].chat.id, True)
    assert "water wet" in str(everything(backup))
    store.tidy()
    left = everything(backup)
    assert "water wet" not in str(left) and "have tides" in str(left["messages"])
    assert left["format"] == (1,)


def test_another_historys_backup_is_left_alone(old, migrate, path):
    old.close()
    migrate().database.close()
    [backup] = backups_of(path)
    before = everything(backup)
    path.unlink()
    store = migrate()
    store.set_deleted(store.create_chat(), True)
    store.tidy()
    assert everything(backup) == before


def test_a_backup_that_is_damaged_or_gone_does_not_keep_a_chat_from_being_erased(
    old, migrate, path
):
    store = migrate()
    [backup] = backups_of(path)
    backup.write_bytes(b"rubbish" * 100)
    store.set_deleted(1, True)
    for _ in ("as the window closes", "as it next starts"):
        with pytest.raises(StoreError, match="not from the backup"):
            store.tidy()
        assert store.messages(1) == {} and "Tides" not in str(everything(path)["chats"])
    shutil.rmtree(backup.parent)
    store.set_deleted(2, True)
    store.tidy()
    assert store.messages(2) == {} and not store.has_deleted_chats


@pytest.mark.parametrize("release", ["1", "2"])
def test_a_migrated_history_has_the_tables_of_a_new_one_and_a_uid_for_each_chat(
    path, migrate, release
):
    copy_release(release, path)
    before, rows = everything(path), migrate().database.rows
    schema = "SELECT name, sql FROM sqlite_schema ORDER BY name"
    assert rows(schema) == Database(None).rows(schema)
    assert len({uid for (uid,) in rows("SELECT uid FROM chats") if uid}) == len(before["chats"][1])
    assert [everything(backup) for backup in backups_of(path)] == [before]


def test_a_kill_while_format_2_is_migrated_leaves_it_as_it_was(path, migrate):
    copy_release("2", path)
    before = everything(path)
    killed = subprocess.run([sys.executable, "-c", KILLED, path, "CREATE TABLE edits"])
    assert killed.returncode == 9 and everything(path) == before
    assert migrate().message(1).content == "Why do we have tides?"
    assert len(backups_of(path)) == 1


def test_a_deleted_message_leaves_the_backups_of_both_migrations_once_they_can_be_changed(
    old, migrate, path
):
    old.close()
    Database(path, MIGRATIONS[:2]).close()
    store = migrate()
    first, _ = backups_of(path)
    whole = first.read_bytes()
    first.write_bytes(b"rubbish" * 100)
    store.delete_message(store.search("gravity")[0].message_id)
    with pytest.raises(StoreError, match="not from the backup"):
        store.tidy()
    first.write_bytes(whole)
    store.tidy()
    assert not any("Gravity" in str(everything(each)) for each in (path, *backups_of(path)))
    assert not store.has_deleted_chats


@pytest.mark.parametrize("release", ["1", "2"])
def test_a_file_stays_while_a_backup_needs_it_unless_its_chat_is_erased(path, migrate, release):
    copy_release(release, path)
    store = migrate()
    shore, waves = store.draft_attachments(1)
    store.hold_draft_attachments(1, [waves])
    store.flush()
    store.tidy()
    assert shore.source.exists()
    store.set_deleted(1, True)
    store.tidy()
    assert [*path.parent.glob("attachments/*")] == []


def test_a_folder_keeps_its_files_and_its_chats_outlast_it(store, add_chat):
    chat, folder = add_chat("q"), store.folders.create("Work")
    store.folders.save(Folder(folder, "Work", documents=(attach_bytes(b"Notes", "notes.txt"),)))
    store.folders.move([chat], folder)
    store.tidy()
    [kept] = store.folders.documents_for(chat)
    assert kept.text() == "Notes"
    store.folders.set_deleted(folder, True)
    store.tidy()
    assert not kept.source.exists()
    assert store.database.rows("SELECT id, folder_id FROM chats") == [(chat, None)]
