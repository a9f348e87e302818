"""A long text is shown by its start, until the user asks for the rest."""

_LONGEST_LINE, _LONGEST_NOTE, _LINES_IN_A_NOTE = 300, 3000, 30


def opening(text: str, characters: int, lines: int) -> str:
    start = "\n".join(text[:characters].split("\n")[:lines])
    return text if len(text) <= len(start) * 1.2 else start + "…"


def one_line(text: str) -> str:
    """For a name in a label, which would lay out all of a text to show a line of it."""
    return " ".join(text[:_LONGEST_LINE].split()) + "…" * (len(text) > _LONGEST_LINE)


def few_lines(text: str) -> str:
    """Likewise, for a label that wraps."""
    return opening(text, _LONGEST_NOTE, _LINES_IN_A_NOTE)
