"""How much one view may hold.

Qt lays a document out whole when its width changes, so a document's weight is limited. A unit of
weight is about a microsecond of that; `benchmarks/replies.py` holds the estimates to the truth.
"""

import re

LONGEST_MARKDOWN = 200_000
HEAVIEST_MARKDOWN, HEAVIEST_PAGE = 100_000, 40_000
MOST_COLUMNS, MOST_CELLS = 30, 1500
LONGEST_OPEN_BLOCK, MOST_MARKS_IN_OPEN_BLOCK = 20_000, 3000
"""What is parsed again at each update: a paragraph, a quote, or an item with all that it nests."""
MOST_RARE_SCRIPTS = 24
"""Qt's cache of fonts, which has an entry for each script in each style, would overflow."""

LINE_WEIGHT = 12

_MARK = re.compile(r"[!-/:-@\[-`{-~\n]")
_RARE_LETTER = re.compile(r"[\u0700-\u1cff\ua000-\uabff\U00010000-\U00016fff]")
_NOT_PLAIN_ASCII = re.compile(r"[^\n -~]+")
# Chinese and Japanese have no spaces, but a line may end after nearly any of their letters.
_LONG_WORD = re.compile(r"[^ \n\u4e00-\u9fff]{100,}")


class TooIntricate(Exception):
    """The text is past a limit, and is to be shown plain."""


def check_open_block(source: str) -> None:
    if len(source) > LONGEST_OPEN_BLOCK or len(_MARK.findall(source)) > MOST_MARKS_IN_OPEN_BLOCK:
        raise TooIntricate


def rare_scripts(text: str) -> set[int]:
    """A range of 128 code points stands for a script."""
    return {ord(letter) // 128 for letter in _RARE_LETTER.findall(text)}


def text_weight(text: str) -> float:
    weight = _letters_weight(text) + LINE_WEIGHT * text.count("\n")
    if len(text) >= 100:
        # Qt measures all the rest of a word again for each line that it is broken over.
        for word in _LONG_WORD.findall(text):
            weight += _letters_weight(word) * len(word) / (1000 if word.isascii() else 200)
    return weight


def _letters_weight(text: str) -> float:
    """Each change of script or font is shaped apart, and a font has many rules for punctuation."""
    runs = _NOT_PLAIN_ASCII.findall(text)
    return len(text) / 2 + len(_MARK.findall(text)) + 2 * (len(runs) + sum(map(len, runs)))
