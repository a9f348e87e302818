"""A foreign chat in the form of our own export."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rushlight.chat.messages import Timings
from rushlight.errors import RushlightError
from rushlight.history.exports.chat_file import ExportedChat, ExportedMessage
from rushlight.history.imports.bodies import Attach, BodyBuilder
from rushlight.history.imports.foreign import (
    ForeignChat,
    ForeignMessage,
    ForeignResult,
    Thought,
    Words,
)
from rushlight.history.parts import to_parts
from rushlight.history.records import ChatSettings, Generation

# Versions that part within a reply each get a copy of its start, so a small file could make much.
_MOST_CHARACTERS, _CHARACTERS_A_NODE = 200_000_000, 200

_Children = dict[str, list[ForeignMessage]]


@dataclass(frozen=True)
class _Run:
    """The nodes of one message so far, from the last one back."""

    node: ForeignMessage
    earlier: "_Run | None" = None

    def nodes(self) -> list[ForeignMessage]:
        nodes, run = [self.node], self.earlier
        while run:
            nodes.append(run.node)
            run = run.earlier
        return nodes[::-1]


def as_export(chat: ForeignChat, source: str, attach: Attach) -> ExportedChat:
    """Whatever has to be left out is added to `chat.left_out`."""
    builder = BodyBuilder(attach, chat.left_out)
    children, prompt = _tree(chat, builder)
    messages = list(_messages(chat, children, builder))
    versions: dict[int | None, list[ExportedMessage]] = defaultdict(list)
    for message in messages:
        versions[message.parent].append(message)
    for siblings in versions.values():
        shown = max(reversed(siblings), key=lambda each: each.shown)
        for each in siblings:
            each.shown = each is shown
    return ExportedChat(
        uid=chat.key and f"{source}:{chat.key}",
        title=chat.title,
        pinned=chat.pinned,
        updated_at=chat.updated_at,
        folder=chat.folder,
        settings=ChatSettings(chat.system_prompt or prompt),
        draft=chat.draft,
        messages=messages,
        files=builder.files,
    )


def _tree(chat: ForeignChat, builder: BodyBuilder) -> tuple[_Children, str]:
    """The messages under each one, with the first ones under "", and the opening system prompt."""
    nodes = {node.key: node for node in chat.messages if node.key}
    below: _Children = defaultdict(list)
    for node in nodes.values():
        below[node.parent if node.parent in nodes else ""].append(node)
    _choose(chat, nodes)
    children: _Children = defaultdict(list)
    prompts: dict[bool, list[str]] = {True: [], False: []}
    waiting, reached = [(node, "") for node in reversed(below[""])], 0
    while waiting:
        node, parent = waiting.pop()
        reached += 1
        is_prompt = node.role == "system" and not (parent and _size(node))
        if node.role is None or is_prompt:
            text = builder.build("system", node.pieces).content
            if text and is_prompt:
                prompts[node.chosen].append(text)
            elif text:
                chat.left_out["Messages that the other program hides, or of unknown roles"] += 1
        else:
            children[parent].append(node)
            parent = node.key
        waiting += ((child, parent) for child in reversed(below[node.key]))
    chat.left_out["Messages that are joined to no others"] += len(chat.messages) - reached
    kept = prompts[True] or prompts[False][-1:]
    chat.left_out["Other versions of the system prompt"] += len({*prompts[False]} - {*kept})
    for siblings in children.values():
        if all(each.created_at for each in siblings):
            siblings.sort(key=lambda each: each.created_at or 0)
    return children, "\n\n".join(kept)


def _choose(chat: ForeignChat, nodes: dict[str, ForeignMessage]) -> None:
    """Mark the branch that was on show. If the chat does not say, that is the latest."""
    node = nodes.get(chat.current)
    if node is None and not any(each.chosen for each in nodes.values()):
        node = max(reversed(nodes.values()), key=lambda each: each.created_at or 0, default=None)
    passed = set()
    while node and node.key not in passed:
        passed.add(node.key)
        node.chosen = True
        node = nodes.get(node.parent)


def _messages(
    chat: ForeignChat, children: _Children, builder: BodyBuilder
) -> Iterator[ExportedMessage]:
    """Parents first. One without a date takes that of the message before it."""
    count, room, start = 0, _MOST_CHARACTERS, chat.created_at or chat.updated_at
    waiting: list[tuple[_Run, int | None, float | None]]
    waiting = [(_Run(node), None, start) for node in reversed(children[""])]
    while waiting:
        run, parent, time_before = waiting.pop()
        last, after = run.node, children[run.node.key]
        more = [each for each in after if _goes_on(last, each)]
        following = [each for each in after if not _goes_on(last, each)]
        waiting += ((_Run(node, run), parent, time_before) for node in reversed(more))
        if more and not following:
            continue
        nodes = run.nodes()
        room -= sum(_CHARACTERS_A_NODE + _size(node) for node in nodes)
        if room < 0:
            raise RushlightError(f"its versions hold more than {_MOST_CHARACTERS:,} characters")
        pieces = [piece for node in nodes for piece in node.pieces]
        body = builder.build(last.role or "user", pieces)
        if not (parts := to_parts(body)) and not following:
            continue
        count += 1
        time = next((node.created_at for node in nodes if node.created_at), time_before)
        made = None
        if body.role == "assistant":
            model = next((node.model for node in reversed(nodes) if node.model), "")
            seconds = sum(each.seconds for each in pieces if isinstance(each, Thought))
            made = Generation(
                "", "", model, finish_reason="stop", timings=Timings(reasoning_s=seconds)
            )
        chosen = last.chosen or any(node.key == chat.current for node in nodes)
        yield ExportedMessage(count, parent, body.role, parts, chosen, time, made)
        waiting += ((_Run(node), count, time) for node in reversed(following))


def _goes_on(reply: ForeignMessage, child: ForeignMessage) -> bool:
    return child.continues and child.role == reply.role == "assistant"


def _size(node: ForeignMessage) -> int:
    texts = (each for each in node.pieces if isinstance(each, Words | Thought | ForeignResult))
    return sum(len(each.text) for each in texts)
