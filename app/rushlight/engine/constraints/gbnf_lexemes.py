"""Finds the repeats of a grammar that llguidance's lexer may take as one piece.

Its parser gives GBNF's meaning exactly when every character is a lexeme of its own, but a mask
inside a string then takes milliseconds. Its lexer is far faster, but greedy: it never gives a
character back. So a repeat becomes a lexeme only if no text can be read both as going on with that
repeat and as starting something else. That is checked on an automaton that accepts at least what
the grammar does, so a doubt only costs speed.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from rushlight.engine.constraints.gbnf_syntax import (
    Characters,
    Either,
    Node,
    Reference,
    Repeat,
    Rules,
    Series,
    Token,
    walk,
)

_LARGEST_LEXEME = 200
_MOST_WORK = 400_000
_BEYOND_ASCII = 1 << 128

Lexemes = dict[Repeat, Node]
"""For each chosen repeat, what it repeats, with every rule written out."""


def nullable_rules(rules: Rules) -> set[str]:
    """The rules that can match no text at all."""
    found: set[str] = set()
    while more := {name for name in rules.keys() - found if is_nullable(rules[name], found)}:
        found |= more
    return found


def is_nullable(node: Node, nullable: set[str]) -> bool:
    match node:
        case Reference(name):
            return name in nullable
        case Series(items):
            return all(is_nullable(item, nullable) for item in items)
        case Either(items):
            return any(is_nullable(item, nullable) for item in items)
        case Repeat(item, least):
            return least == 0 or is_nullable(item, nullable)
    return False


def safe_lexemes(rules: Rules) -> Lexemes:
    nullable, candidates = nullable_rules(rules), {}
    for node in (node for body in rules.values() for node in walk(body)):
        if (
            isinstance(node, Repeat)
            and node.most not in (0, 1)
            and not is_nullable(node.item, nullable)
            and (body := _written_out(node.item, rules, [_LARGEST_LEXEME]))
        ):
            candidates[node] = body
    work = _MOST_WORK
    while candidates:
        unsafe, work = _Automaton(rules, candidates).conflicts(work)
        if work < 0:
            break
        if not unsafe:
            return candidates
        candidates = {node: body for node, body in candidates.items() if node not in unsafe}
    return {}


def _written_out(node: Node, rules: Rules, room: list[int]) -> Node | None:
    """None if it names a token or is too large, as anything recursive is."""
    room[0] -= 1
    if room[0] < 0 or isinstance(node, Token):
        return None
    if isinstance(node, Characters):
        return node
    if isinstance(node, Reference):
        return _written_out(rules[node.name], rules, room)
    if isinstance(node, Repeat):
        inner = _written_out(node.item, rules, room)
        return inner and Repeat(inner, node.least, node.most)
    items = [inner for item in node.items if (inner := _written_out(item, rules, room))]
    return type(node)(tuple(items)) if len(items) == len(node.items) else None


@dataclass(eq=False)
class _State:
    reads: int = 0
    """A bit for each ASCII character that leads on from here, and one for all others."""
    lexeme: Repeat | None = None
    next: list["_State"] = field(default_factory=list)


class _Automaton:
    """The grammar without its stack: the end of a rule leads to wherever that rule is used."""

    def __init__(self, rules: Rules, lexemes: Lexemes) -> None:
        self._lexemes = lexemes
        self._ends: dict[str, tuple[_State, _State]] = defaultdict(lambda: (_State(), _State()))
        self._steps: dict[_State, list[tuple[_State, Repeat | None]]] = {}
        for name, body in rules.items():
            first, last = self._ends[name]
            self._add(body, first, None).next.append(last)

    def conflicts(self, work: int) -> tuple[set[Repeat], int]:
        """Follows every two readings of one text in step. Also returns the work that is left."""
        start = _State(next=[self._ends["root"][0]])
        seen, waiting, unsafe = {(start, start)}, [(start, start)], set()
        while waiting and work >= 0:
            left, right = map(self._steps_after, waiting.pop())
            work -= len(left) * len(right)
            for one, one_continues in left if work >= 0 else ():
                for other, other_continues in right:
                    if not one.reads & other.reads:
                        continue
                    if one_continues and not other_continues:
                        unsafe.add(one_continues)
                    if (one, other) not in seen:
                        seen.add((one, other))
                        waiting.append((one, other))
        return unsafe, work

    def _steps_after(self, state: _State) -> list[tuple[_State, Repeat | None]]:
        """The states that read next, each with the lexeme that it goes on with, if it does."""
        if state not in self._steps:
            found, seen, waiting = [], set(), [(target, state.lexeme) for target in state.next]
            while waiting:
                target, within = waiting.pop()
                step = target, within if target.lexeme is within else None
                if step in seen:
                    continue
                seen.add(step)
                if target.reads:
                    found.append(step)
                else:
                    waiting += ((further, step[1]) for further in target.next)
            self._steps[state] = found
        return self._steps[state]

    def _add(self, node: Node, before: _State, lexeme: Repeat | None) -> _State:
        """Adds `node` after `before`, and returns the state after it."""
        after = _State(lexeme=lexeme)
        match node:
            case Characters() | Token():
                before.next.append(_State(_bits(node), lexeme, [after]))
            case Reference(name):
                before.next.append(self._ends[name][0])
                self._ends[name][1].next.append(after)
            case Series(items):
                for item in items:
                    before = self._add(item, before, lexeme)
                before.next.append(after)
            case Either(items):
                for item in items:
                    self._add(item, before, lexeme).next.append(after)
            case Repeat(item, least, most):
                if lexeme is None and node in self._lexemes:
                    item, lexeme = self._lexemes[node], node
                again = _State(lexeme=lexeme)
                before.next += [again] if least else [again, after]
                self._add(item, again, lexeme).next += [after] if most == 1 else [after, again]
        return after


def _bits(node: Characters | Token) -> int:
    if isinstance(node, Token):
        return 2 * _BEYOND_ASCII - 1
    # The lexer reads bytes, and different characters beyond ASCII can share their first.
    bits = 0
    for low, high in node.ranges:
        bits |= (2 << min(high, 128)) - (1 << min(low, 128))
    return bits or 2 * _BEYOND_ASCII
