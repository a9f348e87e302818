"""Telling formulas from prices, shell variables and escaped brackets."""

import re
from typing import NamedTuple

_LONGEST_FORMULA = 4000

_UP_TO = f"{{1,{_LONGEST_FORMULA}}}+"
_DELIMITED = re.compile(
    rf"""\$\$(?:[^$`\\]|\\.){_UP_TO}\$\$
    | \$(?!\*)(?:[^$`\n\\]|\\.){_UP_TO}(?<![^^_]\*)\$(?!\d)
    | \\\((?:[^\\]|\\[^()]){_UP_TO}\\\)
    | \\\[(?:[^\\]|\\[^\[\]]){_UP_TO}\\\]
    | \\begin\{{(?P<name>[a-zA-Z]+\*?)\}}
      (?:(?!\\(?:begin|end)\{{(?P=name)\}}).){_UP_TO}\\end\{{(?P=name)\}}""",
    re.VERBOSE | re.DOTALL,
)
_ENVIRONMENT = re.compile(
    r"\\begin\{(align(ed|at)?|array|cases|eqnarray|equation|gather(ed)?|multline|split"
    r"|[bBpvV]?matrix)\*?\}"
)
_COMMAND_OR_GROUP = re.compile(r"\\[a-zA-Z]+|\{[^{}]*\}")
_PROSE = re.compile(
    r"(?<![^\s,])(?!(?:sin|cos|tan|log|exp|mod|max|min|lim)\b)(?:[^\W\d_]{3,}|or|to)[.,:;]?\s"
    r"|[\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]"
)
_TEX_SIGNS = re.compile(r"\\[a-zA-Z]|[=^]|_[{\d]")
_OPENING = re.compile(r"`+[^`]*`*|\$\$?|\\[(\[]|\\begin\{|\\\Z|\\.", re.DOTALL)
_JOINED_TO_A_WORD = re.compile(r"(?!(?:th|s|st|nd|rd)\b)[A-Za-z{(]")
_LONGEST_AWAITED_INLINE = 300


class Formula(NamedTuple):
    tex: str
    displayed: bool

    @classmethod
    def of(cls, source: str) -> "Formula":
        """`source` has its delimiters."""
        if source.startswith("\\begin"):
            return cls(source, True)
        if source.startswith(("$$", "\\")):
            return cls(source[2:-2].strip(), not source.startswith("\\("))
        return cls(source[1:-1].strip(), False)


def match_formula(text: str, start: int, end: int) -> str:
    """The source of the formula that starts there, or nothing."""
    found = _DELIMITED.match(text, start, end)
    if found is None:
        return ""
    source = found.group()
    tex = Formula.of(source).tex
    if found["name"]:
        is_formula = _ENVIRONMENT.match(source) is not None
    elif source.startswith("\\["):  # Markdown's own way to write `[1]` or `[sic]`.
        is_formula = "\n" in source or not re.fullmatch(
            r"[\d,–-]+|[^\W\d_]{3}[\w .,]*", source[2:-2]
        )
    elif source.startswith(("$$", "\\(")):
        is_formula = (
            bool(_TEX_SIGNS.search(tex)) or not _has_prose(tex + " ") or source[2:-2].isalpha()
        )
    else:
        is_formula = _is_between_dollars(text, found)
    return source if is_formula and tex else ""


def open_formula_start(text: str, start: int) -> int | None:
    """Where a formula begins that the text, which is still being written, has yet to close."""
    while found := _OPENING.search(text, start):
        mark, start = found.group(), found.end()
        if source := match_formula(text, found.start(), len(text)):
            start = found.start() + len(source)
        elif _may_close(mark, text[start:]) and not (mark == "$" and _follows_a_word(found)):
            return found.start()
    return None


def _may_close(opening: str, rest: str) -> bool:
    if opening == "\\":
        return True
    if len(rest) > _LONGEST_FORMULA or "\n\n" in rest:
        return False
    if opening == "\\begin{":
        return "}" not in rest or bool(_ENVIRONMENT.match(opening + rest))
    closing = {"$": "$", "$$": "$$", "\\(": "\\)", "\\[": "\\]"}.get(opening)
    if closing is None or closing in rest.replace("\\$", ""):
        return False
    if opening in ("$", "\\(") and (len(rest) > _LONGEST_AWAITED_INLINE or "\n" in rest):
        return False
    return "\\" in rest or not _has_prose(rest)


def _is_between_dollars(text: str, found: re.Match[str]) -> bool:
    inside = found.group()[1:-1]
    if _follows_a_word(found) or _JOINED_TO_A_WORD.match(text, found.end()):
        return False
    if inside[0].isspace() != inside[-1].isspace():
        return False
    if inside[0].isspace():  # As in `5 $ or 10 $` and `$ 5 + $ 6`, but also `$ x + 1 $`.
        tex = inside.strip()
        if re.match(r" ?\d", text[found.end() : found.end() + 2]):
            return False
        if _TEX_SIGNS.search(tex):
            return "\\" in tex or not _has_prose(inside)
        after_a_number = text[max(0, found.start() - 2) : found.start()].strip().isdigit()
        return not (after_a_number or _has_prose(inside) or re.search(r"[^\W\d_]{4}", tex))
    if re.search(r"\\[a-zA-Z]", inside):
        return True
    # What lies between two prices, or two variables, ends as no formula does.
    return not _has_prose(inside) and not re.search(r"[(\[/,:;\"=–]$|\d[-+]$|\bUS$", inside)


def _follows_a_word(found: re.Match[str]) -> bool:
    before = found.string[max(0, found.start() - 1) : found.start()]
    return before.isascii() and before.isalnum()


def _has_prose(tex: str) -> bool:
    return _PROSE.search(_COMMAND_OR_GROUP.sub("#", tex)) is not None
