"""The line that stands for a message among the hits of a search."""

import re

_LEAD, _LENGTH = 12, 120
# A parser would take too long for a hundred hits at each key, so only this much is read.
_READ_BEFORE, _READ_AFTER = 400, 600

_FENCE = re.compile(r"^[ \t>]*(?:`{3,}|~{3,})[\w+#.-]*(?=\s|$)", re.MULTILINE)
_RULE = re.compile(r"^[ \t|:]*(?:[-=*_][ \t|:]*){3,}$", re.MULTILINE)
_LINE_START = re.compile(
    r"^(?:[ \t]*(?:>|#{1,6}(?= )|[-*+](?= )(?: \[[ xX]\](?= ))?))+", re.MULTILINE
)
_TABLE_ROW = re.compile(r"^[ \t]*\|.*", re.MULTILINE)
_CELL_EDGE = re.compile(r"\||<br ?/?>")
_INLINE = re.compile(
    r"""(?P<ticks>`+)(?P<code>[^`\n]+)(?P=ticks)
    | !?\[(?P<label>[^\[\]\n]*)\]\((?:https?://|mailto:)[^\s)]*\)
    | (?<![A-Za-z0-9*])(?P<stars>\*{1,3})(?![\s*])(?P<starred>.+?)(?<![\s*])(?P=stars)(?!\*)
    | (?<!\w)(?!__[a-z]\w*__)(?P<bars>_{1,2}|~~)(?![\s_])(?P<barred>.+?)(?<!\s)(?P=bars)(?!\w)""",
    re.VERBOSE,
)


def excerpt(text: str, pattern: re.Pattern[str]) -> str:
    """From just before the first match, without Markdown's marks unless the match is in one."""
    found = pattern.search(text)
    place = found.start() if found else 0
    start = max(0, place - _READ_BEFORE)
    if start:
        start = text.find("\n", start, place) + 1 or start
    in_code = len(_FENCE.findall(text, 0, start)) % 2 == 1
    source = text[start : place + _READ_AFTER]
    words = " ".join(_without_marks(source, in_code).split())
    if found and not pattern.search(words):
        words = " ".join(source.split())
    found = pattern.search(words)
    cut = max(0, found.start() - _LEAD) if found else 0
    if found and cut and (space := words.find(" ", cut, found.start())) >= 0:
        cut = space
    return ("…" if start or cut else "") + words[cut : cut + _LENGTH].strip()


def _without_marks(source: str, in_code: bool) -> str:
    stretches = enumerate(_FENCE.split(source), start=in_code)
    return " ".join(text if number % 2 else _prose(text) for number, text in stretches)


def _prose(source: str) -> str:
    text = _LINE_START.sub("", _RULE.sub("", source))
    text = _TABLE_ROW.sub(lambda row: _CELL_EDGE.sub(" ", row.group()), text)
    return _INLINE.sub(_inside, text)


def _inside(marked: re.Match[str]) -> str:
    within = marked["label"] or marked["starred"] or marked["barred"] or ""
    return marked["code"] or _INLINE.sub(_inside, within)
