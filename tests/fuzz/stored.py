"""Chats that are imported, and what the models folder says about itself."""

import json
from contextlib import closing

import msgspec

from rushlight.chat.messages import Message, Round, ToolInvocation
from rushlight.chat.reading import SourcePassage
from rushlight.chat.tools.tool import ToolCall
from rushlight.history.database import Database
from rushlight.history.exports.chat_file import ExportedChat, ExportedMessage
from rushlight.history.parts import to_parts
from rushlight.history.records import ChatSettings, Generation
from rushlight.history.store import FILE_NAME, Store
from rushlight.media.attach import attach_bytes
from rushlight.models.library import ModelLibrary
from rushlight.models.store.records import (
    ChatDefaults,
    Facts,
    HubFile,
    ImportRequest,
    Install,
    Pending,
)
from tests.fuzz.mutations import change_json
from tests.fuzz.target import Target
from tests.support.exchange import import_chat, json_of, markdown_of
from tests.support.foreign_chats import JAN_MESSAGES, gpt_talk, llama_chat, studio_chat, webui_chat
from tests.support.tiny import FIXTURES

_LISTED = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [
            {"type": "text", "text": "See"},
            {"type": "image_url", "image_url": {"url": "data:text/plain;base64,Tm90ZXM="}},
        ],
    },
    {
        "role": "assistant",
        "tool_calls": [
            {"id": "a", "function": {"name": "f", "arguments": '{"x": 1}'}},
            {"function": {"name": "g", "arguments": {"y": [1.5]}}},
        ],
    },
    {"role": "tool", "tool_call_id": "a", "content": "2"},
    {"role": "assistant", "content": "Two.", "reasoning_content": "So"},
]


def chats(folder):
    path = folder / "chat.json"

    def read(data):
        path.write_bytes(data)
        with closing(Database(folder / FILE_NAME)) as database:
            store = Store(database, folder)
            chat = import_chat(store, path)
            json_of(store, chat)
            markdown_of(store, chat).encode()
            store.set_deleted(chat, True)
            store.tidy()

    notes = attach_bytes(b"Notes", "a.txt")
    settings = ChatSettings("Be brief.", {"temperature": 0.5})
    use = ToolInvocation(ToolCall("f", {"x": [1]}), "done", "2", (notes,))
    question = Message("user", "See", attachments=(notes,))
    rounds, sources = (Round("a", uses=(use,), tokens=(5,)),), (SourcePassage("a.txt", "No", 1),)
    reply = Message("assistant", "Two.", rounds=rounds, sources=sources)
    made = Generation("m", settings=settings, seed=1, tokens=(5,))
    messages = [
        ExportedMessage(1, None, "user", to_parts(question)),
        ExportedMessage(2, 1, "assistant", to_parts(reply), created_at=9, generation=made),
        ExportedMessage(3, 1, "assistant", [], shown=False),
    ]
    exported = ExportedChat(settings=settings, messages=messages, files={notes.digest: b"Notes"})
    released = (FIXTURES / "stored/1/export.json").read_bytes()
    seeds = [msgspec.json.encode(exported), released, json.dumps(_LISTED).encode()]
    foreign = [gpt_talk("a", "b")], [webui_chat()], llama_chat(), studio_chat(), JAN_MESSAGES
    seeds += (json.dumps(each).encode() for each in foreign)
    return Target(read, seeds, change_json)


def model_records(folder):
    """An input takes the place of whichever of the three records it looks like."""
    install = Install(
        model_id="mine",
        variant="imported",
        display_name="Mine",
        family="smollm2",
        program="model.pte",
        tokenizer_files=("tokenizer.json",),
        facts=Facts(1, "text", 64, ("text",), 9),
        downloads=(HubFile("a/b", "main", "c", "tokenizer.json", 1, "0" * 40),),
        recipe="plain-1",
        chosen_context=64,
        cache_per_token=8,
        chat_defaults=ChatDefaults(end_tokens=("</s>",), sampling={"top_k": 5}, tools=True),
    )
    request = ImportRequest("a.pte", "next", context=64)
    pending = Pending(model_id="next", variant="imported", request=request, total=9, context=32)
    sound = {
        "models/mine/imported/install.json": msgspec.json.encode(install),
        "models/.partial/next/imported/pending.json": msgspec.json.encode(pending),
        "models-folder.json": json.dumps({"format": 1, "folder": str(folder / "models")}).encode(),
    }
    others = {f"models/mine/imported/{name}": b"x" for name in ("model.pte", "tokenizer.json")}
    for name, data in (sound | others).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    library = ModelLibrary(folder)

    def read(data):
        name = [*sound][2 if b'"folder"' in data else 1 if b'"request"' in data else 0]
        (folder / name).write_bytes(data)
        try:
            library.entries()
            library.installed("mine")
        finally:
            (folder / name).write_bytes(sound[name])

    return Target(read, [*sound.values()], change_json)
