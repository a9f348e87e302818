"""ChatGPT's `conversations.json`, or its numbered parts.

`mapping` is a tree in which one reply is a run of nodes: thoughts, calls, results and the answer.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from rushlight.chat.messages import Outcome
from rushlight.history.imports.bundles import Bundle, BundledFile
from rushlight.history.imports.fields import Fields, sound_text, unpacked
from rushlight.history.imports.foreign import (
    ForeignCall,
    ForeignChat,
    ForeignFile,
    ForeignMessage,
    ForeignResult,
    Piece,
    Thought,
    Unknown,
    Words,
    role_of,
)

_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_FILE_ID = re.compile(r"file[-_][A-Za-z0-9]+")
# Citations and widgets, between characters of the private use area, and older citations.
_MARKER = re.compile(
    "\ue200([^\ue200\ue201]*)\ue201|【\\d[^【】†]{0,20}†[^【】]*】|[\ue200-\ue206]"
)
_TEXT_FIELDS = ("text", "result", "content", "summary")
# The first reasoning models thought as a tool of this name.
_THINKING_TOOL = "a8km123"


class Uploads:
    """The files of an export, whose names begin with the id that messages know them by."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    @cached_property
    def _by_id(self) -> dict[str, BundledFile]:
        files = self._bundle.files.values()
        return {found[0]: file for file in files if (found := _FILE_ID.match(file.path.name))}

    def holds(self, file: BundledFile) -> bool:
        """JSON that was once attached to a chat is not itself to be imported."""
        return self._is_export and _FILE_ID.match(file.path.name) is not None

    @cached_property
    def _is_export(self) -> bool:
        return any(_CONVERSATIONS.fullmatch(each.path.name) for each in self._bundle.candidates)

    def file(self, pointer: str, name: str) -> ForeignFile:
        return ForeignFile.of_bundled(name, self._by_id.get(_file_id(pointer)))


def recognises(record: Fields) -> bool:
    about = ("current_node", "conversation_id", "create_time", "title")
    return "mapping" in record and any(name in record for name in about)


def read(record: Fields, uploads: Uploads) -> ForeignChat:
    chat = ForeignChat(
        record.key("conversation_id", "id"),
        record.text("title"),
        [],
        record.key("current_node"),
        record.time("create_time"),
        record.time("update_time"),
        pinned=bool(record.get("is_starred") or record.get("pinned_time")),
    )
    is_in_project = record.text("gizmo_id").startswith("g-p-")
    chat.left_out["Places in projects, whose names the export lacks"] += is_in_project
    nodes = {key: Fields(node) for key, node in record["mapping"].raw.items()}
    parents = {str(child): key for key in nodes for child in nodes[key].values("children")}
    for key, node in nodes.items():
        message, about = node["message"], node["message"]["metadata"]
        made = ForeignMessage(
            key,
            node.key("parent") or parents.get(key, ""),
            role_of(message["author"].text("role")),
            created_at=message.time("create_time"),
            model=about.text("model_slug"),
            continues=True,
        )
        if instructions := _instructions(message):
            made.role, chat.system_prompt = None, instructions
        else:
            made.pieces = list(_pieces(message, uploads))
        if about.get("is_visually_hidden_from_conversation") and not _is_tool_use(message):
            made.role = None
        chat.messages.append(made)
    return chat


def _instructions(message: Fields) -> str:
    """What the user had put under Customize ChatGPT."""
    for holder, names in (
        (message["metadata"]["user_context_message_data"], ("about_user", "about_model")),
        (message["content"], ("user_profile", "user_instructions")),
    ):
        texts = (holder.text(name, f"{name}_message") for name in names)
        if joined := "\n\n".join(filter(None, texts)):
            return joined
    return ""


def _is_tool_use(message: Fields) -> bool:
    role = message["author"].text("role")
    return role == "tool" or (role == "assistant" and message.text("recipient") not in ("", "all"))


def _pieces(message: Fields, uploads: Uploads) -> Iterator[Piece]:
    content, about = message["content"], message["metadata"]
    kind = content.text("content_type")
    if kind == "thoughts":
        for each in content.each("thoughts"):
            yield Thought("\n\n".join(filter(None, (each.text("summary"), each.text("content")))))
        return
    if kind == "reasoning_recap":
        yield Thought("", about.number("finished_duration_sec"))
        return
    parts = list(_parts(message, uploads))
    text = "\n\n".join(part.text for part in parts if isinstance(part, Words) and part.text)
    files = tuple(part for part in parts if isinstance(part, ForeignFile))
    yield from (part for part in parts if isinstance(part, Unknown))
    if message["author"].text("role") == "tool":
        if message["author"].text("name") == _THINKING_TOOL:
            yield Thought(text, about.number("finished_duration_sec"))
        else:
            outcome: Outcome = "failed" if kind == "system_error" else "done"
            name = message["author"].text("name") or "tool"
            yield ForeignResult(_unmarked(text, about), "", outcome, files, name)
    elif _is_tool_use(message):
        yield ForeignCall(message.text("recipient"), text)
    else:
        yield from files
        yield Words(text if message["author"].text("role") == "user" else _unmarked(text, about))


def _parts(message: Fields, uploads: Uploads) -> Iterator[Piece]:
    content, about = message["content"], message["metadata"]
    names = {each.key("id"): each.text("name") for each in about.each("attachments")}
    for value in content.values("parts"):
        part = Fields(value)
        if isinstance(value, str):
            yield Words(sound_text(value))
        elif "text" in part:
            yield Words(part.text("text"))
        elif "audio" in part.text("content_type"):
            yield Unknown("Recordings of voice chats, whose words are kept")
        elif pointer := part.text("asset_pointer"):
            yield uploads.file(pointer, names.pop(_file_id(pointer), "") or "Picture")
        elif value:
            yield Unknown()
    if "parts" not in content:
        if content.text("content_type") == "model_editable_context":
            yield from [Unknown("Memories")] if content.text("model_set_context") else ()
        elif any(name in content for name in _TEXT_FIELDS):
            yield Words(content.text(*_TEXT_FIELDS))
        elif content:
            yield Unknown()
    for key, name in names.items():
        yield uploads.file(key, name or "File")
    for each in about["aggregate_result"].each("messages"):
        if pointer := each.text("image_url"):
            yield uploads.file(pointer, "Chart")


def _file_id(pointer: str) -> str:
    found = _FILE_ID.search(pointer.rpartition("://")[2])
    return found[0] if found else pointer


def _unmarked(text: str, about: Fields) -> str:
    """Each marker becomes the Markdown that the export gives for it, or else nothing."""

    def plain(marker: re.Match[str]) -> str:
        if given := references.get(marker[0]):
            return given
        kind, _, rest = (marker[1] or "").partition("\ue202")
        named = unpacked(rest) if kind == "entity" else None
        return sound_text(str(named[1])) if isinstance(named, list) and len(named) > 1 else ""

    references = {
        each.text("matched_text"): each.text("alt") for each in about.each("content_references")
    }
    return _MARKER.sub(plain, text)
