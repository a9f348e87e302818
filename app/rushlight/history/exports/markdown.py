"""The branch on show as Markdown, for reading."""

import json
from collections.abc import Iterator

from rushlight.chat.messages import Round
from rushlight.history.exports.chat_file import ChatSnapshot
from rushlight.history.exports.containing import contained, fenced, literal
from rushlight.history.records import StoredMessage


def to_markdown(chat: ChatSnapshot) -> Iterator[bytes]:
    """Reasoning is quoted above its answer."""
    sections = [f"# {literal(chat.summary.title)}"]
    if chat.settings.system_prompt:
        sections += ["## System", contained(chat.settings.system_prompt)]
    for message in (chat.messages[key] for key in chat.branch):
        model = (
            message.role == "assistant" and message.generation and message.generation.model_label
        )
        sections.append(f"## {literal(model or message.role.capitalize())}")
        for item in message.attachments:
            sections += [f"Attached: {literal(item.name)}", _quoted(item.transcript or "")]
        for each in message.rounds:
            sections += _round_sections(each)
        sections += [_quoted(message.reasoning), contained(message.content)]
        sections += _source_sections(message)
    yield ("\n\n".join(filter(None, sections)) + "\n").encode()


def _source_sections(reply: StoredMessage) -> Iterator[str]:
    if reply.generation and (reading := reply.generation.reading):
        yield literal(" ".join([str(reading), *reading.remarks]))
    for source in reply.sources:
        yield f"{'Notes on' if source.notes else 'Source:'} {literal(source.citation)}"
        yield fenced(source.text)


def _round_sections(written: Round) -> list[str]:
    sections = [_quoted(written.reasoning), contained(written.content)]
    for use in written.uses:
        call = json.dumps(use.call.as_json(), ensure_ascii=False)
        sections += ["Tool call:", fenced(call, "json")]
        sections += [f"Result ({use.outcome}):", fenced(use.result)]
        sections += (f"Attached: {literal(item.name)}" for item in use.attachments)
    for text in written.malformed:
        sections += ["Malformed call:", fenced(text)]
    if not (written.uses or written.malformed):
        sections.append("***")  # Or an open list would take in what follows.
    return sections


def _quoted(text: str) -> str:
    return contained("\n".join(f"> {line}" for line in text.splitlines()))
