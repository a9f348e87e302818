"""The words of a reply as a view shows them, with no need of a view."""

from collections.abc import Generator, Iterable
from functools import lru_cache

from rushlight.ui.markdown.blocks import Block
from rushlight.ui.markdown.content import Content


@lru_cache(maxsize=256)
def plain_words(markdown: str) -> str:
    """Formulas are their source, and a tab lies between cells. Past a limit, it is the text."""
    steps = read_words(markdown)
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return str(end.value)


def read_words(markdown: str) -> Generator[None, None, str]:
    """`plain_words` in short steps."""
    content = Content(markdown=True)
    content.take(markdown, finished=True)
    while content.is_markdown and not content.is_current:
        content.step()
        yield
    return words_of(content.blocks) if content.is_markdown else markdown


def words_of(blocks: Iterable[Block]) -> str:
    return "\n".join("\t".join(cell.text for cell in each.cells) or each.text for each in blocks)
