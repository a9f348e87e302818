"""Chats put straight into the history, for tests of how they are shown."""

from rushlight.chat.messages import Round, ToolInvocation
from rushlight.chat.tools.tool import ToolCall


def open_chat(app, *texts, **last):
    """Questions and replies in turn. `last` holds more fields of the last message."""
    with app.store.transaction():
        chat, parent = app.store.create_chat(), None
        for number, text in enumerate(texts):
            fields = last if number == len(texts) - 1 else {}
            role = ("user", "assistant")[number % 2]
            parent = app.store.add_message(chat, parent, role, text, **fields).id
    app.page.open(chat)
    return chat


def calls(results, **fields):
    uses = (
        ToolInvocation(ToolCall("look", {"n": n}), "done", each) for n, each in enumerate(results)
    )
    return Round(uses=tuple(uses), **fields)
