import json
import os
import shutil
from contextlib import closing, contextmanager

import pytest
from click.testing import CliRunner

from rushlight.cli.chats import chats
from rushlight.history.backups import read_only
from rushlight.history.database import Database
from rushlight.history.migrations import MIGRATIONS
from rushlight.history.store import FILE_NAME, Store
from rushlight.history.window_lock import lock_folder
from tests.support.exchange import write_json, write_zip
from tests.support.foreign_chats import gpt_chat, gpt_node, gpt_picture, gpt_talk
from tests.support.tiny import FIXTURES


def run(*arguments):
    return CliRunner().invoke(chats, list(map(str, arguments)))


def listed():
    return json.loads(run("list", "--json").stdout)


def format_of(home):
    with read_only(home / FILE_NAME) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@contextmanager
def window_on(home):
    lock = lock_folder(home)
    try:
        yield
    finally:
        os.close(lock)


@pytest.fixture
def export(tmp_path):
    return write_json(tmp_path / "conversations.json", [gpt_talk("Why?", "Moon.")])


def test_chats_go_in_and_out_and_in_again(rushlight, home, tmp_path, monkeypatch):
    files = [{"id": "file-Page", "name": "tides.html"}]
    nodes = {"q": gpt_node("root", "user", gpt_picture("file_gone"), 1, attachments=files)}
    page = b"<!doctype html><html><body><h1>High water</h1></body></html>"
    talks = [gpt_chat(nodes, title="Tides \x1b[2J"), gpt_talk("a", "b", key="old")]
    zipped = write_zip(tmp_path / "a.zip", {"conversations.json": talks, "file-Page.dat": page})
    result = rushlight("chats", "import", zipped)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "Imported 2 chats from ChatGPT.",
        "Left out:",
        "  Attachments that the export names, but does not hold: 1, in “Tides ␛[2J”",
    ]
    with closing(Database(home / FILE_NAME)) as database:
        assert Store(database, home).message(1).attachments[0].text() == "# High water"
    assert run("list").stdout.splitlines()[2].endswith("1  Tides ␛[2J")
    before = listed()
    assert before[0] == {
        "id": 2,
        "title": "Old",
        "folder": None,
        "pinned": False,
        "updated_at": "2023-11-14T22:13:22+00:00",
        "messages": 2,
    }

    assert run("export", out := tmp_path / "new/out").stdout == f"Exported 2 chats to {out}.\n"
    monkeypatch.setenv("RUSHLIGHT_HOME", str(tmp_path / "other"))
    assert run("import", *sorted(out.iterdir(), reverse=True)).exit_code == 0
    assert listed() == before


@pytest.mark.parametrize("format_", ["1", "2"])
def test_an_export_from_before_the_migration_adds_nothing_after_it(home, tmp_path, format_):
    shutil.copytree(FIXTURES / "stored" / format_ / "home", home)
    before = listed()
    run("export", tmp_path / "out")
    assert run("import", tmp_path / "out").exit_code == 0
    assert before and listed() == before


def test_reading_an_empty_data_folder_makes_no_history(home, tmp_path):
    assert listed() == [] and "no chats" in run("list").stderr
    assert run("export", tmp_path / "out").stdout.startswith("Exported 0 chats")
    assert not (home / FILE_NAME).exists()


def test_a_fault_is_told_on_standard_error_with_a_status(export, tmp_path):
    partly = run("import", tmp_path / "gone.json", export)
    assert partly.exit_code == 1 and partly.stdout.startswith("Imported 1 chat")
    assert partly.stderr == "Cannot import gone.json: No such file or directory.\n"
    assert "Cannot import gone.json" in str(run("import", tmp_path / "gone.json").exception)


def test_an_older_history_is_migrated_only_to_import_and_never_under_its_window(home, export):
    shutil.copytree(FIXTURES / "stored/2/home", home)
    with window_on(home):
        count = len(listed())
        assert run("export", home / "out").stdout.startswith(f"Exported {count} chats")
        assert "Close that window" in str(run("import", export).exception)
    assert count and format_of(home) == 2 and not (home / "backups").exists()
    assert run("import", export).exit_code == 0
    assert format_of(home) == len(MIGRATIONS) and len(listed()) == count + 1


def test_chats_are_read_while_a_window_is_writing(home, export, tmp_path):
    run("import", export)
    with window_on(home), closing(Database(home / FILE_NAME)) as database, database.transaction():
        Store(database, home).rename(1, "Not committed")
        assert [chat["title"] for chat in listed()] == ["Tides"]
        assert run("export", tmp_path / "out").exit_code == 0
