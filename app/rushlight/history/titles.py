"""What a chat is called until the user names it."""

from rushlight.history.records import StoredMessage

_LENGTH = 60


def automatic_title(first: StoredMessage) -> str:
    """The opening words, without the Markdown that may lead them, or else the files' names."""
    text = first.content.lstrip() or ", ".join(item.name for item in first.attachments)
    opening = " ".join(text[: 4 * _LENGTH].split())
    opening = opening.lstrip("#>`* ") or opening
    if len(opening) <= _LENGTH:
        return opening
    space = opening.rfind(" ", _LENGTH // 2, _LENGTH)
    return opening[: space if space > 0 else _LENGTH].rstrip(",;:.") + "…"
