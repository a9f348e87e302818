"""The words of a reply as a view shows them, with no need of a view."""

from collections.abc import Generator, Iterable

from rushlight.ui.markdown.blocks import Block
from rushlight.ui.markdown.content import Content


def read_words(markdown: str) -> Generator[None, None, str]:
    """In short steps. Formulas are source, a tab parts cells, and past a limit it is the text."""
    content = Content(markdown=True)
    content.take(markdown, finished=True)
    while content.is_markdown and not content.is_current:
        content.step()
        yield
    return words_of(content.blocks) if content.is_markdown else markdown


def words_of(blocks: Iterable[Block]) -> str:
    return "\n".join("\t".join(cell.text for cell in each.cells) or each.text for each in blocks)
