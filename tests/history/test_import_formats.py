"""Each program's export, in its newer and older shapes."""

import base64
import html
import json

import pytest

from rushlight.chat.messages import Round, ToolInvocation
from rushlight.chat.tools.tool import ToolCall
from tests.support.exchange import import_all, import_chat, outline, write_json, write_zip
from tests.support.foreign_chats import (
    JAN_MESSAGES,
    JAN_THREAD,
    NOON,
    PICTURE,
    PICTURE_ADDRESS,
    gpt_chat,
    gpt_node,
    gpt_picture,
    gpt_talk,
    jan_message,
    jan_text,
    llama_chat,
    llama_lines,
    llama_message,
    studio_chat,
    studio_step,
    webui_chat,
)

INSTRUCTIONS = {"content_type": "user_editable_context", "user_instructions": "Be brief."}
GPT = gpt_chat(
    {
        "s": gpt_node("root", "system", "", is_visually_hidden_from_conversation=True),
        "i": gpt_node("s", "user", INSTRUCTIONS, is_visually_hidden_from_conversation=True),
        "b": gpt_node("q", "assistant", "Wind.", 3),
        "q": gpt_node("i", "user", "Why?", 1),
        "a": gpt_node("q", "assistant", "Moon.", 2, model_slug="qwen3:4b"),
    },
    "a",
    update_time=NOON + 9,
    is_starred=True,
)
JAN = {"threads/j1/thread.json": JAN_THREAD, "threads/new/messages.jsonl": b""}
LOOKUP = Round("", "Hm.", (ToolInvocation(ToolCall("sky", {"city": "Łódź"}), "done", "high"),))
ARGUMENTS = '{"city": "Łódź"}'
CALLS = [{"id": "c", "type": "function", "function": {"name": "sky", "arguments": ARGUMENTS}}]
MCP_RESULT = [{"type": "text", "text": "high"}]


def lines(*values):
    return "\n".join(map(json.dumps, values)).encode()


def shown(store, chat_id):
    return store.messages_by_id(store.branch(chat_id))


@pytest.fixture
def load(store, tmp_path):
    return lambda *values: import_chat(store, write_json(tmp_path / "export.json", *values))


@pytest.mark.parametrize(
    ("source", "files"),
    [
        ("ChatGPT", {"conversations.json": [GPT], "user.json": {"id": "u"}, "chat.html": b"<p>"}),
        ("ChatGPT", {"x/conversations-000.json": [], "x/conversations-001.json": [{}, GPT]}),
        ("ChatGPT", {"conversations.json": {"conversations": [GPT]}}),
        ("Open WebUI", {"chat-export-1.json": [webui_chat()]}),
        ("Open WebUI", {"all.json": lines(webui_chat(), {})}),
        ("llama.cpp", {"conversation.json": llama_chat()}),
        ("llama.cpp", {"conversations.json": [llama_chat()]}),
        ("llama.cpp", {"conv.jsonl": lines(*llama_lines(llama_chat()))}),
        ("LM Studio", {"1700000001000.conversation.json": studio_chat()}),
        ("Jan", JAN | {"threads/j1/messages.jsonl": lines(*JAN_MESSAGES)}),
    ],
)
def test_one_chat_arrives_alike_from_every_program(store, tmp_path, source, files):
    zipped = write_zip(tmp_path / "export.zip", files | {"__MACOSX/._a.json": b"\0\5"})
    report = import_all(store, zipped)
    assert (report.summary, report.omissions) == (f"Imported 1 chat from {source}.", [])
    [chat] = store.chats()
    assert (chat.title, chat.pinned, chat.updated_at) == ("Tides", True, NOON + 9)
    assert outline(store, chat.id) == ["Why?", " *Moon.", " Wind."]
    assert store.settings(chat.id).system_prompt == "Be brief."
    question, reply = shown(store, chat.id)
    assert (question.created_at, reply.created_at) == (NOON + 1, NOON + 2)
    assert reply.generation.model_label == "qwen3:4b" and not reply.can_continue
    assert [hit.chat.id for hit in store.search("wind")] == [chat.id]

    for name, content in files.items():
        (path := tmp_path / "unpacked" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else lines(content))
    for again in (zipped, tmp_path / "unpacked"):
        assert import_all(store, again).summary == "Nothing was added. 1 chat was here already."
    assert len(store.database.rows("SELECT id FROM messages")) == 3


def details(kind, body, **attributes):
    listed = "".join(f' {name}="{html.escape(value)}"' for name, value in attributes.items())
    return f'<details type="{kind}"{listed}>\n<summary>Done</summary>\n{body}\n</details>\n'


def llama_with_tool():
    chat = llama_chat("", reasoningContent="Hm.", toolCalls=json.dumps(CALLS))
    chat["messages"].append(llama_message("t", "a", "tool", "high", 4, toolCallId="c"))
    chat["messages"].append(llama_message("z", "t", "assistant", "Moon.", 5, thinking="So."))
    return chat


THOUGHT, SO = (details("reasoning", f"&gt; {text}") for text in ("Hm.", "So."))
SKY = {"name": "sky", "arguments": json.dumps(ARGUMENTS)}
WITH_TOOL = {
    "ChatGPT": gpt_chat(
        {
            "q": gpt_node("root", "user", "Why?"),
            "h": gpt_node(
                "q", "assistant", {"content_type": "thoughts", "thoughts": [{"content": "Hm."}]}
            ),
            "c": gpt_node(
                "h", "assistant", {"content_type": "code", "text": ARGUMENTS}, recipient="sky"
            ),
            "t": gpt_node("c", "tool sky", {"content_type": "execution_output", "text": "high"}),
            "o": gpt_node("t", "tool a8km123", "So."),
            "a": gpt_node("o", "assistant", "Moon."),
        }
    ),
    "Open WebUI": webui_chat(
        output=[
            {"type": "reasoning", "content": [{"type": "output_text", "text": "Hm."}]},
            {"type": "function_call", "call_id": "c", "name": "sky", "arguments": ARGUMENTS},
            {
                "type": "function_call_output",
                "call_id": "c",
                "output": [{"type": "input_text", "text": "high"}],
            },
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "So."}]},
            {"type": "message", "content": [{"type": "output_text", "text": "Moon."}]},
        ]
    ),
    "Open WebUI, older": webui_chat(
        f"{THOUGHT}{details('tool_calls', '&quot;high&quot;', **SKY)}{SO}Moon."
    ),
    "Open WebUI, oldest": webui_chat(
        THOUGHT + details("tool_calls", "", result='"high"', **SKY) + SO + "Moon."
    ),
    "llama.cpp": llama_with_tool(),
    "llama.cpp, older": llama_chat(
        "<<<reasoning_content_start>>>Hm.<<<reasoning_content_end>>>\n\n"
        "<<<AGENTIC_TOOL_CALL_START>>>\n<<<TOOL_NAME:sky>>>\n"
        f"<<<TOOL_ARGS_START>>>{ARGUMENTS}<<<TOOL_ARGS_END>>>\nhigh\n<<<AGENTIC_TOOL_CALL_END>>>\n"
        "<<<reasoning_content_start>>>So.<<<reasoning_content_end>>>Moon.",
        toolCalls=json.dumps(CALLS),
    ),
    "LM Studio": studio_chat(
        studio_step("Hm.", style={"type": "thinking"}),
        studio_step(
            [
                {
                    "type": "toolCallRequest",
                    "callId": 7,
                    "name": "sky",
                    "parameters": {"city": "Łódź"},
                }
            ]
        ),
        {"type": "toolStatus"},
        studio_step([{"type": "toolCallResult", "callId": 7, "content": json.dumps(MCP_RESULT)}]),
        studio_step("<think>\nSo.\n</think>\n\nMoon."),
        {"type": "debugInfoBlock", "debugInfo": "Naming"},
    ),
    "Jan": [
        jan_message("q", "user", "Why?"),
        jan_message(
            "a",
            "assistant",
            [
                jan_text("Hm.", "reasoning"),
                {
                    "type": "tool_call",
                    "tool_name": "sky",
                    "input": {"city": "Łódź"},
                    "output": MCP_RESULT,
                },
                jan_text("<think>So.</think>Moon."),
            ],
        ),
    ],
    "Jan, older": [
        jan_message("q", "user", "Why?"),
        jan_message(
            "c",
            "assistant",
            "<think>Hm.</think>",
            tool_calls=[{"tool": CALLS[0], "response": {"content": MCP_RESULT}}],
        ),
        jan_message("a", "assistant", "<think>So.</think>Moon."),
    ],
}


@pytest.mark.parametrize("shape", WITH_TOOL)
def test_reasoning_and_calls_become_one_reply(store, load, shape):
    question, reply = shown(store, load(WITH_TOOL[shape]))
    assert (question.content, reply.rounds) == ("Why?", (LOOKUP,))
    assert (reply.reasoning, reply.content) == ("So.", "Moon.")


def test_chatgpt_versions_that_part_within_a_reply_each_keep_its_start(store, load):
    thoughts = {"content_type": "thoughts", "thoughts": [{"summary": "Tides", "content": "Hm."}]}
    recap = {"content_type": "reasoning_recap", "content": "Thought for 8s"}
    nodes = {
        "q": gpt_node("root", "user", "Why?", 1),
        "h": gpt_node("q", "assistant", thoughts, 2),
        "r": gpt_node("h", "assistant", recap, 3, finished_duration_sec=8),
        "a": gpt_node("r", "assistant", "Moon.", 4),
        "b": gpt_node("r", "assistant", "Wind.", 5),
        "m": gpt_node("a", "user", "More?", 6),
        "cut": gpt_node("m", "assistant", "", 7),
        "e": gpt_node("root", "user", "How?", 8),
    }
    chat = load([gpt_chat(nodes, "cut")])
    assert outline(store, chat) == ["*Why?", " *Moon.", "  More?", " Wind.", "How?"]
    replies = [each for each in store.messages(chat).values() if each.role == "assistant"]
    assert [(each.reasoning, each.generation.timings.reasoning_s) for each in replies] == [
        ("Tides\n\nHm.", 8)
    ] * 2


def test_chatgpt_citations_become_links_or_go(store, load):
    cite, lost = "\ue200cite\ue202turn0search1\ue201", "\ue200cite\ue202turn9news9\ue201"
    text = f'\ue200entity\ue202["place","Fundy"]\ue201 is high {cite}.{lost}【4†source】 【注】'
    chat = gpt_talk("Where?", text)
    link = {"matched_text": cite, "alt": "([Tables](https://example.org/tides))"}
    chat["mapping"]["n1"]["message"]["metadata"]["content_references"] = [link]
    assert shown(store, load([chat]))[1].content == f"Fundy is high {link['alt']}. 【注】"


def test_chatgpt_files_come_from_the_zip_and_its_other_parts(store, tmp_path):
    named = [{"id": "file_1a", "name": "shore.png"}, {"id": "file-Notes", "name": "a.json"}]
    nodes = {
        "q": gpt_node("root", "user", gpt_picture("file_1a"), 1, attachments=named),
        "c": gpt_node("q", "assistant", "a red boat", 2, recipient="dalle.text2im"),
        "t": gpt_node("c", "tool dalle.text2im", gpt_picture("file_2b"), 3),
        "m": gpt_node("t", "user", gpt_picture("file_gone"), 4),
    }
    attached_export = [gpt_talk("Not a chat of its own")]
    first = {"conversations.json": [gpt_chat(nodes)], "file-Notes-a.json": attached_export}
    write_zip(tmp_path / "e-part-0002.zip", {"file_1a-x.dat": PICTURE, "u/file_2b.webp": PICTURE})
    report = import_all(store, write_zip(tmp_path / "e-part-0001.zip", first))
    [chat] = store.chats()
    question, reply, last = shown(store, chat.id)
    assert [(item.name, item.kind) for item in question.attachments] == [
        ("shore.png", "image"),
        ("a.json", "text"),
    ]
    [use] = reply.rounds[0].uses
    assert use.call.arguments == {"input": "a red boat"} and use.attachments[0].read() == PICTURE
    assert last.content == "[Not imported: Picture]"
    assert report.omissions == [
        "Attachments that the export names, but does not hold: 1, in “Tides”"
    ]


def test_the_least_of_a_tree_is_enough(store, load):
    nodes = {"a": gpt_node(None, "user", "Why?") | {"children": ["b"]}}
    nodes["b"] = gpt_node(None, "assistant", "Moon.")
    assert outline(store, load([{"title": "Tides", "mapping": nodes}])) == ["Why?", " Moon."]
    bare = [
        {"id": 1, "type": "root", "role": "system", "content": "", "parent": -1},
        {"id": 2, "role": "user", "content": "Why?", "parent": 1},
        {"id": 3, "role": "assistant", "content": "Wind.", "parent": 2},
        {"id": 4, "role": "assistant", "content": "Moon.", "parent": 2},
    ]
    chat = load({"conv": {"name": "Tides", "currNode": 4}, "messages": bare})
    assert outline(store, chat) == ["Why?", " Wind.", " *Moon."]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda listed: {"id": "conv-1", "lastModified": NOON * 1000, "messages": listed},
        lambda listed: [{"id": "w", "chat": {"messages": listed}}],
    ],
    ids=["llama.cpp", "Open WebUI"],
)
def test_the_shapes_before_there_were_versions(store, load, wrap):
    listed = [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "<think>Hm."}]
    question, reply = shown(store, load(wrap(listed)))
    assert (question.content, reply.reasoning, reply.content) == ("Why?", "Hm.", "")


WEBUI_FILES = [
    {"type": "image", "url": PICTURE_ADDRESS},
    {
        "type": "file",
        "name": "a.pdf",
        "url": "/api/v1/files/1",
        "file": {"data": {"content": "High"}},
    },
    {"type": "image", "url": "https://example.org/a.png"},
]
LLAMA_FILES = [
    {"type": "IMAGE", "name": "Picture", "base64Url": PICTURE_ADDRESS},
    {"type": "PDF", "name": "a.pdf", "content": "High", "base64Data": "JVBERg=="},
    {"type": "AUDIO", "name": "a.wav", "base64Data": base64.b64encode(b"\0\1").decode()},
]
JAN_FILES = [
    jan_text(
        "Why?\n\n[ATTACHED_FILES]\n- file_id: 1, name: a.pdf\n"
        "- file_id: 2, name: b.pdf\n[/ATTACHED_FILES]"
    ),
    {"type": "image_url", "image_url": {"url": PICTURE_ADDRESS}},
]
STUDIO_FILES = [
    {"type": "file", "name": "Picture", "fileIdentifier": "1 - 2.png"},
    {"type": "file", "name": "a.pdf", "identifier": "1 - 3.txt"},
    {"type": "file", "fileIdentifier": "../../secret.txt"},
]


@pytest.mark.parametrize(
    "chat",
    [
        [webui_chat(question={"files": WEBUI_FILES})],
        llama_chat(question={"extra": LLAMA_FILES}),
        [
            jan_message(
                "q", "user", JAN_FILES, inline_file_contents=[{"name": "a.pdf", "content": "High"}]
            )
        ],
        studio_chat(files=STUDIO_FILES),
    ],
    ids=["Open WebUI", "llama.cpp", "Jan", "LM Studio"],
)
def test_files_that_are_there_are_kept_and_the_others_counted(store, tmp_path, chat):
    write_json(tmp_path / "data/conversations/1.json", chat)
    (uploads := tmp_path / "data/user-files").mkdir()
    (uploads / "1 - 2.png").write_bytes(PICTURE)
    (uploads / "1 - 3.txt").write_text("High")
    (tmp_path / "secret.txt").write_text("Secret")
    report = import_all(store, tmp_path / "data")
    question = shown(store, store.chats()[0].id)[0]
    assert question.content == "Why?"
    assert [(item.name, item.read()) for item in question.attachments] == [
        ("Picture", PICTURE),
        ("a.pdf", b"High"),
    ]
    [omission] = report.omissions
    assert omission.startswith("Attachments that") and ": 1" in omission


def test_folders_groups_and_projects_become_folders(store, tmp_path):
    write_json(tmp_path / "in/conversations/Sea/North/1.conversation.json", studio_chat())
    write_json(tmp_path / "in/conversations/2.conversation.json", studio_chat())
    write_json(tmp_path / "in/a.jsonl", *llama_lines(llama_chat(), group={"name": "Sea"}))
    project = {"metadata": {"project": {"name": "Sea"}}}
    write_json(tmp_path / "in/threads/j1/thread.json", JAN_THREAD | project)
    write_json(tmp_path / "in/threads/j1/messages.jsonl", *JAN_MESSAGES)
    import_all(store, tmp_path / "in")
    names = {None: ""} | {folder.id: folder.name for folder in store.folders.all()}
    assert len(names) == 3
    assert sorted(names[chat.folder_id] for chat in store.chats()) == [
        "",
        "Sea",
        "Sea",
        "Sea / North",
    ]


@pytest.mark.parametrize("name", ["thread.json", "messages.jsonl"])
def test_either_of_jans_files_stands_for_both(store, tmp_path, name):
    write_json(tmp_path / "thread.json", JAN_THREAD)
    old_picture = jan_text("Why?", "image", annotations=[PICTURE_ADDRESS])
    write_json(
        tmp_path / "messages.jsonl",
        jan_message("q", "user", [old_picture], parentId=None),
        jan_message("a", "assistant", "Mo", 2, parentId=None),
        jan_message("a", "assistant", "Moon.", 2, parentId=None),
        jan_message("m", "user", "More?", 3, parentId="q"),
    )
    chat = import_chat(store, tmp_path / name)
    assert store.chat(chat).title == "Tides"
    assert outline(store, chat) == ["Why?", " Moon.", "  More?"]
    assert shown(store, chat)[0].attachments[0].read() == PICTURE


def test_lm_studio_goes_on_from_the_selected_version_and_keeps_the_draft(store, load):
    chat = studio_chat() | {"clientInput": "And"}
    chat["messages"][1]["currentlySelected"] = 1
    chat["messages"].append({"versions": [{"role": "user", "content": "More?"}]})
    imported = load(chat)
    assert outline(store, imported) == ["Why?", " Moon.", " *Wind.", "  More?"]
    assert store.draft(imported) == "And"
