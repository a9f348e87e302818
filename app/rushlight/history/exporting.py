"""A chat as a file: Markdown to read, or JSON with every version, which can be imported."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated

import msgspec

from rushlight.chat.messages import Role, Round
from rushlight.errors import RushlightError
from rushlight.history.files import FileRecord
from rushlight.history.records import ChatSettings, Generation
from rushlight.history.store import Store
from rushlight.media.attachment import Attachment

FORMAT = "rushlight-chat"
VERSION = 1

_YEAR_3000 = 32_503_680_000
# A multiple of three, so that the pieces of Base64 join. Each holds up other threads briefly.
_PIECE_BYTES = 3 << 18


class ExportedMessage(msgspec.Struct):
    id: int
    parent: int | None
    role: Role
    content: str
    reasoning: str = ""
    shown: bool = True
    """Whether this is the chosen one among its versions."""
    created_at: Annotated[float, msgspec.Meta(ge=0, lt=_YEAR_3000)] | None = None
    generation: Generation | None = None
    rounds: tuple[Round, ...] = ()
    attachments: tuple[FileRecord, ...] = ()


class ExportedChat(msgspec.Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    title: str = ""
    settings: ChatSettings = ChatSettings()
    draft: str = ""
    draft_attachments: tuple[FileRecord, ...] = ()
    messages: list[ExportedMessage]
    files: dict[str, bytes] = {}
    """The attached files by their digests. A copy that has been lost is absent."""


def to_json(store: Store, chat_id: int) -> Iterator[bytes]:
    """The store is read at once. The files are read as the result is, which any thread may do."""
    messages, unsent = store.messages(chat_id), store.draft_attachments(chat_id)
    shown = store.shown_ids(chat_id)
    numbers: dict[int | None, int] = {key: number for number, key in enumerate(messages, 1)}
    chat = ExportedChat(
        title=_title(store, chat_id),
        settings=store.settings(chat_id).without_grant(),
        draft=store.draft(chat_id),
        draft_attachments=tuple(map(FileRecord.of, unsent)),
        messages=[
            ExportedMessage(
                numbers[message.id],
                numbers.get(message.parent_id),
                message.role,
                message.content,
                message.reasoning,
                message.id in shown,
                message.created_at,
                message.generation,
                message.rounds,
                tuple(map(FileRecord.of, message.attachments)),
            )
            for message in messages.values()
        ],
    )
    items = chain(unsent, *(message.attachments for message in messages.values()))
    return _json_pieces(chat, {item.digest: item for item in items}.values())


def _json_pieces(chat: ExportedChat, items: Iterable[Attachment]) -> Iterator[bytes]:
    # `files` is the last field and still empty, so its entries go before the two closing braces.
    yield msgspec.json.format(msgspec.json.encode(chat)).removesuffix(b"}\n}")
    comma = ""
    for item in items:
        try:
            data = item.read()
        except RushlightError:
            continue  # A lost file must not keep the words from being saved.
        yield f'{comma}\n    "{item.digest}": "'.encode()
        for start in range(0, len(data), _PIECE_BYTES):
            yield base64.b64encode(data[start : start + _PIECE_BYTES])
        yield b'"'
        comma = ","
    yield b"}\n}\n"


def to_markdown(store: Store, chat_id: int) -> str:
    """The branch on show. Reasoning is quoted above its answer."""
    sections = [f"# {_title(store, chat_id)}"]
    if system_prompt := store.settings(chat_id).system_prompt:
        sections += ["## System", system_prompt]
    for message in map(store.message, store.branch(chat_id)):
        model = message.generation and message.generation.model_label
        sections.append(f"## {model or message.role.capitalize()}")
        sections += (f"Attached: {item.name}" for item in message.attachments)
        for each in message.rounds:
            sections += _round_sections(each)
        sections += [_quoted(message.reasoning), message.content]
    return "\n\n".join(filter(None, sections)) + "\n"


def _round_sections(written: Round) -> list[str]:
    sections = [_quoted(written.reasoning), written.content]
    for use in written.uses:
        call = json.dumps(use.call.as_json(), ensure_ascii=False)
        sections += ["Tool call:", _fenced(call, "json")]
        sections += [f"Result ({use.outcome}):", _fenced(use.result)]
    for text in written.malformed:
        sections += ["Malformed call:", _fenced(text)]
    return sections


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


def _fenced(text: str, language: str = "") -> str:
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    return f"{fence}{language}\n{text}\n{fence}"


def _title(store: Store, chat_id: int) -> str:
    chat = store.chat(chat_id)
    return chat.title if chat else ""
