"""Asking a server that a test has started."""

import time


def ask(client, content="Well?", model="tiny", **fields):
    fields.setdefault("messages", [{"role": "user", "content": content}])
    return client.chat.completions.create(model=model, **fields)


def text_of(stream):
    return "".join(choice.delta.content or "" for chunk in stream for choice in chunk.choices)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
