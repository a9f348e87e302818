import json
import random

import pytest
from msgspec.structs import replace

from rushlight.chat.messages import Round, ToolInvocation
from rushlight.chat.reading import SourcePassage
from rushlight.chat.tools.tool import ToolCall
from rushlight.history.database import Database
from rushlight.history.records import ChatSettings, Generation, ToolSettings
from rushlight.history.store import Store
from tests.support.exchange import import_chat, json_of, markdown_of
from tests.support.media_files import picture
from tests.support.random_messages import random_body

SHOT = Round(uses=(ToolInvocation(ToolCall("shot", {}), "done", "Taken.", (picture(),)),))


@pytest.fixture
def carried_over(store, tmp_path):
    """Exports a chat, and imports it into another history."""

    def carry(chat, change=lambda text: text):
        (tmp_path / "chat.json").write_text(change(json_of(store, chat)), encoding="utf-8")
        other = Store(Database(None), tmp_path / "other")
        return other, import_chat(other, tmp_path / "chat.json")

    return carry


def test_any_message_comes_back_from_the_disk_and_from_an_export(store, carried_over):
    draw, chat = random.Random(0), store.create_chat()
    passages = SourcePassage("a.pdf", "Neap tides", 3, "Kinds", "a" * 64), SourcePassage("b", "")
    with store.transaction():
        added = [
            store.add_message(chat, None, "assistant", **random_body(draw), sources=passages[:n])
            for n in (0, 1, 2) * 50
        ]
    other, copy = carried_over(chat)
    assert [*store.messages(chat).values()] == added == [*other.messages(copy).values()]


def test_an_export_lists_a_replys_parts_in_the_order_written(store):
    chat, waiting = store.create_chat(), ToolInvocation(ToolCall("g", {}))
    done = ToolInvocation(ToolCall("f", {"x": 1}), "done", "2")
    rounds, sources = (Round("a", "b", (done, waiting), ("{",), (7,)),), (SourcePassage("n", "t"),)
    store.add_message(chat, None, "assistant", "c", "d", rounds=rounds, sources=sources)
    exported = json.loads(json_of(store, chat))
    assert exported["version"] == 3
    assert exported["messages"][0]["parts"] == [
        {"type": "source", "name": "n", "text": "t"},
        {"type": "reasoning", "text": "b"},
        {"type": "text", "text": "a"},
        {"type": "call", "name": "f", "arguments": {"x": 1}},
        {"type": "result", "outcome": "done", "text": "2"},
        {"type": "call", "name": "g", "arguments": {}},
        {"type": "malformed_call", "text": "{"},
        {"type": "round_end", "tokens": [7]},
        {"type": "reasoning", "text": "d"},
        {"type": "text", "text": "c"},
    ]


def test_a_results_picture_is_copied_once_and_lives_as_long_as_its_chat(store, path):
    chat, copy = store.create_chat(), path.parent / "attachments" / picture().digest
    reply = store.add_message(chat, None, "assistant", "", generation=Generation("m"))
    files = set()
    for text in ("A", "A shore"):
        store.hold_reply(replace(reply, content=text, rounds=(SHOT,)))
        store.flush()
        files.add(copy.stat().st_ino)
    store.tidy()
    [kept] = store.message(reply.id).rounds[0].uses[0].attachments
    assert len(files) == 1 and kept.source == copy and kept.read() == picture().read()
    store.set_deleted(chat, True)
    store.tidy()
    assert not copy.exists()


def test_a_results_picture_is_exported_and_examined_on_import(store, carried_over):
    chat = store.create_chat()
    store.add_message(chat, None, "assistant", "", rounds=(SHOT,))
    other, copy = carried_over(chat, lambda text: text.replace('"image"', '"audio"'))
    [reply] = other.messages(copy).values()
    assert reply.rounds == (SHOT,)
    assert reply.rounds[0].uses[0].attachments[0].read() == picture().read()
    assert "Attached: picture-0.png" in markdown_of(other, copy)


def test_chosen_servers_travel_with_a_chat_and_its_permissions_do_not(
    store, add_chat, carried_over
):
    chat, tools = add_chat("q"), ToolSettings(servers={"files": ("list",), "time": None})
    granted = ChatSettings(tools=tools, granted_folder="/private")
    store.hold_settings(chat, granted)
    store.add_message(chat, None, "assistant", "a", generation=Generation("m", settings=granted))
    store.permissions.allow(chat, "files", "private_tool")
    store.save_preset("Mine", granted)
    assert "private" not in json_of(store, chat)
    assert store.presets() == {"Mine": ChatSettings(tools=tools)}

    def with_more(text):
        more = '"granted_folder": "/private", "permissions": ["private"], "command": "private"'
        assert text.count('"granted_folder": ""') == 2
        return text.replace('"granted_folder": ""', more)

    other, copy = carried_over(chat, with_more)
    assert other.settings(copy) == ChatSettings(tools=tools)
    assert other.permissions.allowed(copy) == set()
    assert "private" not in str(other.database.rows("SELECT * FROM chats, messages"))


def test_a_permission_is_for_one_tool_of_one_server_in_one_chat(store, add_chat, path):
    first, second = add_chat("a"), add_chat("b")
    for server in ("files", "files", "time", ""):
        store.permissions.allow(first, server, "read")
    reopened = Store(Database(path), path.parent).permissions
    assert reopened.allowed(first) == {("files", "read"), ("time", "read"), ("", "read")}
    assert reopened.allowed(second) == set()
    reopened.revoke(first, "", "read")
    reopened.revoke_server("time")
    assert store.permissions.allowed(first) == {("files", "read")}
    store.set_deleted(first, True)
    store.tidy()
    assert reopened.allowed(first) == set()
