"""Export and import of a chat, each done in one go."""

from rushlight.history.exporting import ChatSnapshot, to_json, to_markdown
from rushlight.history.importing import add_chat, read_chat


def json_of(store, chat_id):
    return b"".join(to_json(ChatSnapshot.take(store, chat_id))).decode()


def markdown_of(store, chat_id):
    return b"".join(to_markdown(ChatSnapshot.take(store, chat_id))).decode()


def import_chat(store, path):
    *_, chat_id = add_chat(store, read_chat(path, store.files))
    return chat_id
