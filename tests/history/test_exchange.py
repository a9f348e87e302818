import json
from pathlib import Path

import pytest

from rushlight.chat.messages import Round, ToolInvocation
from rushlight.chat.tools.tool import ToolCall
from rushlight.errors import RushlightError
from rushlight.history.imports.importing import import_chats
from rushlight.history.records import ChatSettings, Generation
from rushlight.history.work import HistoryWork
from tests.support.exchange import import_chat, json_of, markdown_of

LISTED = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Żó 張?"}]},
    {"role": "assistant", "content": "Yes.", "reasoning_content": "Hm.\nSure."},
]


def call(key, name, arguments):
    return {"id": key, "type": "function", "function": {"name": name, "arguments": arguments}}


CALLING = [
    {"role": "user", "content": "Weather?"},
    {
        "role": "assistant",
        "tool_calls": [call("a", "sky", '{"city": "Łódź"}'), call("b", "sky", {"city": "Oslo"})],
    },
    {"role": "tool", "tool_call_id": "b", "content": "snow"},
    {"role": "tool", "tool_call_id": "a", "content": "rain"},
    {"role": "assistant", "content": "And now?", "function_call": {"name": "now", "arguments": ""}},
    {"role": "function", "name": "now", "content": "noon"},
    {"role": "assistant", "content": "Wet."},
    {"role": "user", "content": "Again"},
    {"role": "assistant", "content": None, "tool_calls": [call("c", "now", "{}")]},
]
DEEP = '{"x": ' + "[" * 64 + "]" * 64 + "}"
ROUND = Round(
    "Looking.",
    "Hm.",
    (
        ToolInvocation(
            ToolCall("read", {"path": "a\nb", "deep": [{"n": 2**70}]}), "done", "```\n張"
        ),
    ),
    ("<tool_call>{",),
    (7, 8),
)

# As the first release wrote it. Every later one must read it.
VERSION_1 = {
    "format": "rushlight-chat",
    "version": 1,
    "title": "Old",
    "settings": {"system_prompt": "", "sampling": {"top_k": 3}, "thinking": None},
    "messages": [
        {"id": 1, "parent": None, "role": "user", "content": "q"},
        {"id": 2, "parent": 1, "role": "assistant", "content": "a", "generation": {"model": "m"}},
        {"id": 3, "parent": 1, "role": "assistant", "content": "b", "shown": False},
    ],
}
CALL = {"type": "call", "name": "f", "arguments": {}}
RESULT = {"type": "result", "outcome": "done", "text": "4"}


def with_parts(*parts):
    message = {"id": 1, "parent": None, "role": "assistant", "parts": parts}
    return {"format": "rushlight-chat", "version": 2, "messages": [message]}


@pytest.fixture
def load(store, tmp_path):
    def load(data):
        file = tmp_path / "chat.json"
        file.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return import_chat(store, file)

    return load


def test_an_export_imports_as_the_same_tree(store, add_chat, load):
    chat = add_chat("q1", "a1", "q2")
    question, answer, _ = store.branch(chat)
    made = Generation("m", tokens=(4, 5), recipe="plain-1", weights="a" * 64)
    store.add_message(chat, question, "assistant", "b1", "why", made)
    store.choose_version(store.message(answer))
    store.hold_settings(chat, ChatSettings("Be kind.", {"temperature": 0.1}, thinking=False))
    store.hold_draft(chat, "unsent")
    exported = json_of(store, chat)

    assert load(exported.encode()) == chat and json_of(store, chat) == exported
    store.set_deleted(chat, True)
    copy = load(exported.encode())
    assert copy != chat
    assert json_of(store, copy) == exported
    assert made in [message.generation for message in store.messages(copy).values()]
    assert [store.message(key).content for key in store.branch(copy)] == ["q1", "a1", "q2"]


def test_rounds_are_exported_and_imported_whole(store, add_chat, load):
    chat = add_chat("q")
    store.add_message(chat, store.branch(chat)[0], "assistant", "a", rounds=(ROUND,))
    exported = json_of(store, chat)
    store.set_deleted(chat, True)
    copy = load(exported.encode())
    assert store.message(store.branch(copy)[1]).rounds == (ROUND,)
    markdown = markdown_of(store, copy)
    assert "> Hm.\n\nLooking.\n\nTool call:" in markdown
    assert "````\n```\n張\n````\n\nMalformed call:\n\n```\n<tool_call>{\n```\n\na\n" in markdown


def test_a_granted_folder_is_neither_exported_nor_imported(store, add_chat, load):
    chat = add_chat("q")
    store.hold_settings(chat, ChatSettings(granted_folder="/private"))
    assert "/private" not in json_of(store, chat)
    assert store.settings(load(VERSION_1 | {"settings": {"granted_folder": "/"}})) == ChatSettings()


def test_listed_calls_and_results_become_rounds_of_one_reply(store, load):
    _, reply, _, unanswered = map(store.message, store.branch(load(CALLING)))
    assert reply.content == "Wet."
    assert reply.rounds == (
        Round(
            uses=(
                ToolInvocation(ToolCall("sky", {"city": "Łódź"}), "done", "rain"),
                ToolInvocation(ToolCall("sky", {"city": "Oslo"}), "done", "snow"),
            )
        ),
        Round("And now?", uses=(ToolInvocation(ToolCall("now", {}), "done", "noon"),)),
    )
    assert unanswered.rounds == (Round(uses=(ToolInvocation(ToolCall("now", {})),)),)


@pytest.mark.parametrize("word", ["Łódź", "snow", "sky", "And now"])
def test_what_a_round_holds_can_be_found(store, load, word):
    chat = load(CALLING)
    [hit] = store.search(word)
    assert hit.message_id == store.branch(chat)[1] and word in hit.excerpt


def test_version_1_still_opens(store, load):
    chat = load(VERSION_1)
    assert markdown_of(store, chat) == "# Old\n\n## User\n\nq\n\n## Assistant\n\na\n"
    assert store.settings(chat).sampling == {"top_k": 3}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("document", [LISTED, {"model": "any", "messages": LISTED}])
def test_a_list_of_messages_imports(store, load, document, encoding):
    text = json.dumps(document, ensure_ascii=False, indent=1).replace("\n", "\r\n")
    assert markdown_of(store, load(text.encode(encoding))) == (
        "# Żó 張?\n\n## System\n\nBe brief.\n\n## User\n\nŻó 張?\n\n"
        "## Assistant\n\n> Hm.\n> Sure.\n\nYes.\n"
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b'[{"role": "user",', "line 1"),
        ('[{"role": "user", "content": "é"}]'.encode("cp1252"), "not Unicode"),
        (b'[{"role": "user", "content": "\\ud800"}]', "not Unicode"),
        (b"[" * 100_000, "damaged at line 1"),
        ([], "no messages"),
        ({"hello": 1}, "no messages in a form that Rushlight knows"),
        ([{"role": "narrator", "content": "x"}], "narrator"),
        ([{"role": "user", "text": "x"}], "content"),
        ([*LISTED, {"role": "tool", "content": "4"}], "message 4 is the result of no call"),
        ([*CALLING[:2], CALLING[2] | {"tool_call_id": "c"}], "message 3 is the result of no call"),
        ([{"role": "assistant", "tool_calls": [call("a", "f", "[1")]}], "no JSON object"),
        ([{"role": "assistant", "tool_calls": [call("a", "f", '{"x": "\\ud800"}')]}], "Unicode"),
        ([{"role": "assistant", "tool_calls": [call("a", "f", DEEP)]}], "64 levels deep"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], "image_url"),
        ([{"role": "user", "content": "x" * 1_000_001}], "limit is 1,000,000"),
        (with_parts({"type": "video"}), "video"),
        (with_parts(CALL, RESULT, RESULT), "message 1, a result does not follow its call"),
        (with_parts(CALL, RESULT), "message 1, a call has no `round_end`"),
        (with_parts(*[{"type": "text", "text": "x" * 500_001}] * 2), "limit is 1,000,000"),
        (VERSION_1 | {"messages": [{"id": 1, "parent": None, "role": "user"}]}, "content"),
        (VERSION_1 | {"version": 4}, "newer Rushlight"),
        (VERSION_1 | {"messages": VERSION_1["messages"][1:]}, "parent of message 2"),
        (VERSION_1 | {"messages": VERSION_1["messages"] * 2}, "two messages"),
        (VERSION_1 | {"settings": {"sampling": {"top_p": 7}}}, "top_p"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_cause_and_adds_nothing(store, load, data, cause):
    with pytest.raises(RushlightError, match=f"chat.json.*{cause}"):
        load(data)
    assert store.database.rows("SELECT * FROM chats") == []


def test_a_long_chat_comes_in_steps_and_one_that_is_cut_short_leaves_nothing(
    store, load, tmp_path, monkeypatch
):
    texts = [f"text {number}" for number in range(250)]
    whole = load([{"role": "user", "content": text} for text in texts])
    assert [store.message(key).content for key in store.branch(whole)] == texts
    (tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": "text"}] * 250))
    monkeypatch.setattr("rushlight.history.imports.importing._STEP_S", 0)
    work = HistoryWork(store, lambda step: work.cancel.set() or step())
    assert import_chats(work, [tmp_path / "chat.json"]).summary == "Stopped. Nothing was added."
    assert 250 < len(store.database.rows("SELECT id FROM messages")) < 500
    assert [chat.id for chat in store.chats()] == [hit.chat.id for hit in store.search("text")]
    store.tidy()
    assert store.database.rows("SELECT DISTINCT chat_id FROM messages") == [(whole,)]


def test_the_manuals_example_imports(store, load):
    manual = (Path(__file__).parents[2] / "docs/data-formats.md").read_text(encoding="utf-8")
    chat = load(manual.rpartition("```json")[2].partition("```")[0].encode())
    assert store.message(store.branch(chat)[-1]).content == "Mostly the Moon."
