"""Where the words that were looked for are in a text, whatever their case and accents."""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from itertools import chain

_UNSPACED_SCRIPTS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u31f0-\u31ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
)
WORD_CHARACTER = rf"[^\W_{_UNSPACED_SCRIPTS}]"
TYPEWRITER_QUOTES = str.maketrans("‘’“”", "''\"\"")

_ACCENTS = "[\u0300-\u036f]"
_LATIN_ACCENTS = re.compile(f"(?<=[a-z]){_ACCENTS}+")
# Accented letters, punctuation, raised digits, ligatures, and full and half widths.
_WITH_OTHER_FORMS = (
    (0xA1, 0x250),
    (0x1E00, 0x1F00),
    (0x2010, 0x2190),
    (0xFB00, 0xFB07),
    (0xFF01, 0xFF9E),
)


def phrase_pattern(text: str) -> re.Pattern[str] | None:
    """The text as typed, anywhere in a word. Any space stands for any other."""
    if not text.strip():
        return None
    first, *rest = map(_spellings, re.split(r"\s+", text))
    # A leading space takes one character, or each place in a long gap would scan the rest of it.
    start = first if first else r"\s" + rest.pop(0)
    return re.compile(r"\s+".join([start, *rest]), re.IGNORECASE)


def search_pattern(query: str) -> re.Pattern[str] | None:
    """Each word of the query, at the start of a word, as the search of the history finds it."""
    terms = [
        (f"(?<!{WORD_CHARACTER})" if re.match(WORD_CHARACTER, _folded(term)) else "")
        + _spellings(term)
        for term in sorted(dict.fromkeys(query.split()), key=len, reverse=True)
    ]
    return re.compile("|".join(terms), re.IGNORECASE) if terms else None


def _folded(text: str) -> str:
    apart = unicodedata.normalize("NFKD", text).casefold().translate(TYPEWRITER_QUOTES)
    return unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", apart))


@cache
def _other_forms() -> dict[str, str]:
    """For a folded text, the single characters that fold to it."""
    forms: dict[str, str] = defaultdict(str)
    for form in map(chr, chain.from_iterable(range(*span) for span in _WITH_OTHER_FORMS)):
        if (plain := _folded(form)) != form:
            forms[plain] += re.escape(form)
    return dict(forms)


def _spellings(word: str) -> str:
    forms, rest, pieces = _other_forms(), _folded(word), []
    while rest:
        length = next((length for length in (3, 2) if rest[:length] in forms), 1)
        head, rest = rest[:length], rest[length:]
        letters = "".join(f"[{re.escape(each)}{forms.get(each, '')}]{_ACCENTS}*+" for each in head)
        pieces.append(f"(?:{letters}|[{forms[head]}])" if len(head) > 1 else letters)
    # As typed too, for the forms that the table lacks.
    return f"(?:{''.join(pieces)}|{re.escape(word)})" if word else ""
