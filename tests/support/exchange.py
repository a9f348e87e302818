"""Export and import of a chat, each done in one go."""

import json
import zipfile

from rushlight.errors import RushlightError
from rushlight.history.exports.chat_file import ChatSnapshot, to_json
from rushlight.history.exports.markdown import to_markdown
from rushlight.history.imports.importing import import_chats
from rushlight.history.work import HistoryWork


def json_of(store, chat_id):
    return b"".join(to_json(ChatSnapshot.take(store, chat_id))).decode()


def markdown_of(store, chat_id):
    return b"".join(to_markdown(ChatSnapshot.take(store, chat_id))).decode()


def import_all(store, *paths):
    return import_chats(HistoryWork(store), paths)


def import_chat(store, path):
    """The id of the file's one chat."""
    report = import_all(store, path)
    if report.faults or report.total != 1:
        raise RushlightError(" ".join(report.faults) or report.summary)
    [chat_id] = (key for keys in report.chat_ids.values() for key in keys)
    return chat_id


def write_json(path, *values):
    """Several are written as JSON Lines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, values)), encoding="utf-8")
    return path


def write_zip(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return path


def outline(store, chat_id):
    """The tree of texts, as indented lines. A star marks the version on show."""
    messages, shown, depths, lines = (
        store.messages(chat_id),
        store.shown_ids(chat_id),
        {None: -1},
        [],
    )
    waiting = [each for each in reversed(messages.values()) if each.parent_id is None]
    while waiting:
        message = waiting.pop()
        depths[message.id] = depths[message.parent_id] + 1
        star = "*" if message.id in shown and len(store.versions(message)) > 1 else ""
        lines.append(" " * depths[message.id] + star + message.content)
        waiting += (each for each in reversed(messages.values()) if each.parent_id == message.id)
    return lines
