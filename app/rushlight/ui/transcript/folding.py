"""A long text is shown by its start, until the user asks for the rest."""


def opening(text: str, characters: int, lines: int) -> str:
    start = "\n".join(text[:characters].split("\n")[:lines])
    return text if len(text) < len(start) * 1.2 else start + "…"
