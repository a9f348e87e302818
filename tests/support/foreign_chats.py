"""Small exports in other programs' shapes, written for these tests."""

import base64

from tests.support.media_files import blotches, saved

NOON = 1_700_000_000
PICTURE = saved(blotches(size=(8, 6)))
PICTURE_ADDRESS = f"data:image/png;base64,{base64.b64encode(PICTURE).decode()}"


def gpt_node(parent, role, content, seconds=None, **fields):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    role, _, name = role.partition(" ")
    message = {
        "author": {"role": role, "name": name or None},
        "create_time": seconds and NOON + seconds,
        "content": content,
        "recipient": fields.pop("recipient", "all"),
        "metadata": fields,
    }
    return {"parent": parent, "message": message}


def gpt_chat(nodes, current=None, key="tides", **fields):
    return {
        "title": key.capitalize(),
        "conversation_id": key,
        "create_time": NOON,
        "current_node": current,
        "mapping": {"root": {"parent": None, "message": None}} | nodes,
    } | fields


def gpt_talk(*texts, key="tides"):
    """Questions and answers by turns, a second apart."""
    nodes = {
        f"n{n}": gpt_node(f"n{n - 1}" if n else "root", ("user", "assistant")[n % 2], text, n + 1)
        for n, text in enumerate(texts)
    }
    return gpt_chat(nodes, f"n{len(texts) - 1}", key)


def gpt_picture(file_id):
    pointer = {"content_type": "image_asset_pointer", "asset_pointer": f"sediment://{file_id}"}
    return {"content_type": "multimodal_text", "parts": [pointer]}


def _webui(parent, role, content, seconds, **fields):
    return {
        "parentId": parent,
        "role": role,
        "content": content,
        "timestamp": NOON + seconds,
    } | fields


def webui_chat(reply="Moon.", question=(), **fields):
    messages = {
        "q": _webui(None, "user", "Why?", 1, **dict(question)),
        "a": _webui("q", "assistant", reply, 2, model="qwen3:4b", **fields),
        "b": _webui("q", "assistant", "Wind.", 3),
    }
    chat = {
        "title": "Tides",
        "params": {"system": "Be brief."},
        "history": {"messages": messages, "currentId": "a"},
        "messages": [messages["q"], messages["a"]],
        "timestamp": NOON * 1000,
    }
    return {"id": "w1", "title": "Tides", "chat": chat, "updated_at": NOON + 9, "pinned": True}


def llama_message(key, parent, role, content, seconds, **fields):
    times = {"timestamp": (NOON + seconds) * 1000}
    return (
        {"id": key, "parent": parent, "type": "text", "role": role, "content": content}
        | times
        | fields
    )


def llama_chat(reply="Moon.", question=(), **fields):
    messages = [
        llama_message("r", None, "system", "", 0, type="root"),
        llama_message("b", "q", "assistant", "Wind.", 3),
        llama_message("s", "r", "system", "Be brief.", 0, type="system"),
        llama_message("q", "s", "user", "Why?", 1, **dict(question)),
        llama_message("a", "q", "assistant", reply, 2, model="qwen3:4b", **fields),
    ]
    about = {"id": "l1", "name": "Tides", "currNode": "a", "lastModified": (NOON + 9) * 1000}
    return {"conv": about | {"pinned": True}, "messages": messages}


def llama_lines(chat, **about):
    yield {"type": "session", "harness": "llama.app"} | chat["conv"] | about
    yield from ({"type": "message", "message": each} for each in chat["messages"])


def studio_step(content, seconds=2, **fields):
    content = [{"type": "text", "text": content}] if isinstance(content, str) else content
    identifier = f"{(NOON + seconds) * 1000}-0.5"
    return {"type": "contentBlock", "stepIdentifier": identifier, "content": content} | fields


def studio_chat(*steps, files=()):
    def reply(*steps):
        sender = {"senderName": "qwen3:4b"}
        return {"type": "multiStep", "role": "assistant", "steps": steps, "senderInfo": sender}

    content = [{"type": "text", "text": "Why?"}, *files]
    question = {"type": "singleStep", "role": "user", "content": content}
    replies = [reply(*steps or [studio_step("Moon.")]), reply(studio_step("Wind.", 3))]
    return {
        "name": "Tides",
        "pinned": True,
        "createdAt": (NOON + 1) * 1000,
        "assistantLastMessagedAt": (NOON + 9) * 1000,
        "systemPrompt": "",
        "perChatPredictionConfig": {
            "fields": [{"key": "llm.prediction.systemPrompt", "value": "Be brief."}]
        },
        "messages": [
            {"versions": [question], "currentlySelected": 0},
            {"versions": replies, "currentlySelected": 0},
        ],
    }


def jan_text(value, kind="text", **fields):
    return {"type": kind, "text": {"value": value, "annotations": []} | fields}


def jan_message(key, role, content, seconds=1, **metadata):
    return {
        "id": key,
        "object": "thread.message",
        "thread_id": "j1",
        "role": role,
        "content": [jan_text(content)] if isinstance(content, str) else content,
        "created_at": (NOON + seconds) * 1000,
        "metadata": metadata,
    }


JAN_THREAD = {
    "id": "j1",
    "title": "Tides",
    "assistants": [{"instructions": "Be brief.", "model": {"id": "qwen3:4b"}}],
    "updated": NOON + 9,
    "metadata": {"is_favorite": True},
}
JAN_MESSAGES = [
    jan_message("q", "user", "Why?", 1, parentId=None, activeChildId="a"),
    jan_message("a", "assistant", "Moon.", 2, parentId="q"),
    jan_message("b", "assistant", "Wind.", 3, parentId="q"),
]
