"""GBNF to llguidance's Lark, keeping llama.cpp's meaning, which llguidance's converter does not."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from rushlight.engine.constraints.gbnf_lexemes import is_nullable, nullable_rules, safe_lexemes
from rushlight.engine.constraints.gbnf_syntax import (
    Characters,
    Either,
    GbnfReader,
    Node,
    Reference,
    Repeat,
    Rules,
    Series,
    Token,
    refuse,
)


def gbnf_to_lark(text: str) -> str:
    reader = GbnfReader(text)
    rules = reader.rules()
    _refuse_left_recursion(rules, reader.lines)
    return _LarkWriter(rules).grammar()


def _refuse_left_recursion(rules: Rules, lines: dict[str, int]) -> None:
    """llguidance could run these, but then a grammar that works here would fail elsewhere."""
    nullable = nullable_rules(rules)

    def leading(node: Node) -> Iterator[str]:
        if isinstance(node, Reference):
            yield node.name
        elif isinstance(node, Repeat) and node.most != 0:
            yield from leading(node.item)
        elif isinstance(node, Series | Either):
            for item in node.items:
                yield from leading(item)
                if isinstance(node, Series) and not is_nullable(item, nullable):
                    return

    try:
        TopologicalSorter({name: list(leading(body)) for name, body in rules.items()}).prepare()
    except CycleError as cycle:
        name = cycle.args[1][0]
        refuse(lines[name], f"the rule {name} begins with itself (left recursion)")


class _LarkWriter:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._lexemes = safe_lexemes(rules)
        # GBNF's names may clash with Lark's own, and their case would make them lexemes.
        self._names = {name: f"rule{number}" for number, name in enumerate(rules)}

    def grammar(self) -> str:
        lines = (f"{self._names[name]}: {self._lark(body)}" for name, body in self._rules.items())
        return "\n".join([f"start: {self._names['root']}", *lines])

    def _lark(self, node: Node) -> str:
        match node:
            case Characters():
                return f"/{_regex(node)}/"
            case Token(written, negated):
                return written.replace("<[", "<[^") if negated else written
            case Reference(name):
                return self._names[name]
            case Series(()) | Repeat(most=0):
                return '""'
            case Series(items):
                return " ".join(map(self._lark, items))
            case Either(items):
                return f"({' | '.join(map(self._lark, items))})"
            case Repeat(_, least, most) if node in self._lexemes:
                whole = Repeat(self._lexemes[node], max(least, 1), most)
                return f"/{_regex(whole)}/" + "?" * (least == 0)
        assert isinstance(node, Repeat)
        return f"({self._lark(node.item)}){_count(node)}"


def _regex(node: Node) -> str:
    match node:
        case Characters(()):
            return r"[^\x{0}-\x{10FFFF}]"
        case Characters(ranges):
            return "[" + "".join(rf"\x{{{low:X}}}-\x{{{high:X}}}" for low, high in ranges) + "]"
        case Series(items):
            return "".join(map(_regex, items))
        case Either(items):
            return f"(?:{'|'.join(map(_regex, items))})"
    assert isinstance(node, Repeat)
    return f"(?:{_regex(node.item)}){_count(node)}"


def _count(repeat: Repeat) -> str:
    return f"{{{repeat.least},{'' if repeat.most is None else repeat.most}}}"
