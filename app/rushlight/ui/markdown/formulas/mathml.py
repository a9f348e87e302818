"""TeX as models write it, to the MathML that ziamath sets best."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ziamath.escapes import unescape
from ziamath.tex import tex2mml
from ziamath.zmath import denamespace

RELATIONS = frozenset("=<>≤≥≠≈≡∼≃≅∝→←↔⇒⇐⇔⟹⟸⟺⟶↦∈∉⊂⊆⊃⊇")
SIGNS = frozenset("+−-±∓")

_REWRITES = (
    (r"\\label\{[^{}]*\}|\\(nonumber|notag)\b|\\(begin|end)\{equation\*?\}", ""),
    (r"\\tag\*?\{([^{}]*)\}", r"\\qquad\\text{(\1)}"),
    (r"\\(begin|end)\{(align|aligned|eqnarray|split)\*?\}", r"\\\1{align*}"),
    (r"\\(begin|end)\{(gathered|multline\*?)\}", r"\\\1{gather}"),
    (r"\\\\\s*(?=\\end\{|$)", ""),
    # Models mean a percentage, and a comment would hide the rest of the line.
    (r"(?<!\\)%", r"\\%"),
    (r"(?<=\d),(?=\d{3}(?!\d))(?<![(\[]\d,)", "{,}"),
    # The space keeps it from a rewrite in ziamath that cannot count braces.
    (r"\\binom\{", r"\\binom {"),
)
_TEXT = re.compile(r"\\(?:text[a-z]*|mbox)\s*\{[^{}]*\}")
# The converter does not escape text, so these pass through it in disguise.
_DISGUISES = {"<": "\ue000", ">": "\ue001", "&": "\ue002"}
_TEXT_ESCAPE = re.compile(r"\\([%$#_ \ue002])")
_BEFORE_A_SIGN = RELATIONS | SIGNS | frozenset("×⋅·÷([{,")


def to_mathml(tex: str, *, displayed: bool) -> Element:
    """Raises `ValueError`, or whatever the converter does, for what cannot be set faithfully."""
    braces = re.sub(r"\\.", "", tex)
    if braces.count("{") != braces.count("}"):
        raise ValueError("The braces do not match.")
    for pattern, replacement in _REWRITES:
        tex = re.sub(pattern, replacement, tex)
    tex = _TEXT.sub(lambda text: text.group().translate(str.maketrans(_DISGUISES)), tex)
    root = denamespace(ElementTree.fromstring(unescape(tex2mml(tex, inline=not displayed))))
    for element in root.iter():
        _mend(element)
        _mend_operators(element)
    return root


def _mend(element: Element) -> None:
    for name, plain in (("mathbackground", "none"), ("style", "")):
        if name in element.attrib:
            element.set(name, plain)
    if element.tag == "mtext" and element.text:
        element.text = _TEXT_ESCAPE.sub(r"\1", element.text.replace("\\\xa0", "\xa0"))
        element.text = element.text.translate({ord(b): a for a, b in _DISGUISES.items()})
    if re.search(r"\\[a-zA-Z]", element.text or ""):
        raise ValueError("The converter does not know this command.")
    if element.tag == "mtable":
        element.attrib.setdefault("columnspacing", "0.9em")
        element.set("rowspacing", "0.5em")


def _mend_operators(row: Element) -> None:
    before = ""
    for child in row if row.tag in ("mrow", "mtd") else ():
        text = child.text or ""
        if child.tag == "mi" and text in RELATIONS | SIGNS:
            child.tag = "mo"
        if child.tag == "mo" and text in RELATIONS:
            child.attrib |= {"lspace": "0.28em", "rspace": "0.28em", "stretchy": "false"}
        elif child.tag == "mo" and text in SIGNS and before in _BEFORE_A_SIGN:
            child.attrib |= {"lspace": "0", "rspace": "0"}
        before = text
