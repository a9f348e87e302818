"""Seeded GBNF grammars, each with sentences that it may or may not accept."""

import random
import re

_LETTERS = ["a", "b", "a", "b", "é", "è", "\n", "[", "&"]
_SPELLED = {"\n": ["\\n", "\\x0A"], "[": ["[", "\\["], "é": ["é", "\\u00e9", "\\U000000E9"]}
_REPEATS = {"*": (0, 3), "+": (1, 3), "?": (0, 1), "{2}": (2, 2), "{1,}": (1, 3), "{0,2}": (0, 2)}
_NAMES = ["root", "start", "Word-2", "x"]
GRAMMARS = 400

# Each is tried on its own, to see that both sides take it or both refuse it.
ODD_GRAMMARS = [
    'root ::= "Yes" | "No"',
    'root ::= "a" |\n  "b"',
    'root ::= "a"\n  | "b"',
    'root ::=\n\n "a" # comment\r\nx ::= "b"\r\n',
    'root ::= (\n"a" # c\n| "b"\n)',
    'root ::= "a"\nroot ::= "b"',
    'root ::= "a" x ::= "b"',
    'root ::= | "a"',
    'root ::= ""',
    'root ::= ""*',
    'root ::= "a"+?',
    'root ::= "a"{ 1 , 2 }',
    'root ::= "a"{,2}',
    'root ::= "a"{0}',
    'root ::= "a"{2001}',
    "root ::= [a-] [-a] [a&&b] [\\]] [^^]",
    'root ::= [b-a] | "a"',
    'root ::= "\\q"',
    'root ::= "\\x4"',
    'root ::= "a',
    "root ::= [a",
    'root ::= ("a"',
    "root ::= missing",
    'root ::= my_rule\nmy_rule ::= "a"',
    'other ::= "a"',
    'root ::= root "a" | "b"',
    'root ::= x root | "b"\nx ::= "a" |',
    'root ::= ("a"*)*',
    "root ::= *",
    "root = 'a'",
]
ODD_SENTENCES = ["", "a", "b", "aa", "ab", "aaa", "Yes", "-a&]b"]


def grammar_case(seed):
    """A grammar's text, and sentences: derived from it, and then slightly changed."""
    dice = random.Random(seed)
    names = _NAMES[: dice.randint(1, len(_NAMES))]
    rules = {name: _node(dice, names, index, 3) for index, name in enumerate(names)}
    text = "\n".join(f"{name} ::= {_text(dice, rule)}" for name, rule in rules.items())
    derived = ["".join(_derive(dice, rules, rules["root"], 12))[:10] for _ in range(8)]
    changed = []
    for sentence in derived * 2:
        at = dice.randint(0, len(sentence))
        added = dice.choice(["", *_LETTERS])
        changed.append(sentence[:at] + added + sentence[at + dice.randint(0, 1) :])
    return text, derived + changed


def all_cases():
    return [*map(grammar_case, range(GRAMMARS)), *((text, ODD_SENTENCES) for text in ODD_GRAMMARS)]


def _node(dice, names, own, depth):
    kind = dice.choice(["text", "class", "rule"] + ["series", "either", "repeat"] * depth)
    if kind in ("series", "either"):
        return kind, [_node(dice, names, own, depth - 1) for _ in range(dice.randint(2, 3))]
    if kind == "repeat":
        # After a letter, so that what repeats is never empty: that can hang llama.cpp.
        inner = _node(dice, names, own, depth - 1)
        body = dice.choice([_letter(dice), ("series", [_letter(dice), inner])])
        return kind, body, dice.choice(list(_REPEATS))
    if kind == "rule":
        index = dice.randrange(len(names))
        reference = "rule", names[index]
        return reference if index > own else ("series", [_letter(dice), reference])
    return (
        ("text", dice.choices(_LETTERS, k=dice.randint(0, 2))) if kind == "text" else _letter(dice)
    )


def _letter(dice):
    return "class", dice.choice(["", "", "", "^", "."]), dice.sample(_LETTERS, dice.randint(1, 3))


def _text(dice, node):
    def spelled(letters):
        return "".join(dice.choice(_SPELLED.get(letter, [letter])) for letter in letters)

    match node:
        case "text", letters:
            return f'"{spelled(letters)}"'
        case "class", sign, letters:
            return "." if sign == "." else re.sub("ab", "a-b", f"[{sign}{spelled(letters)}]")
        case "rule", name:
            return name
        case "repeat", body, sign:
            return _text(dice, body) + sign
    return f"({(' ' if node[0] == 'series' else ' | ').join(_text(dice, n) for n in node[1])})"


def _derive(dice, rules, node, depth):
    match node:
        case "text", letters:
            yield from letters
        case "class", sign, letters:
            others = [letter for letter in _LETTERS if letter not in letters]
            yield dice.choice({"": letters, "^": others, ".": _LETTERS}[sign])
        case "rule", name if depth > 0:
            yield from _derive(dice, rules, rules[name], depth - 4)
        case "repeat", body, sign:
            for _ in range(dice.randint(*_REPEATS[sign])):
                yield from _derive(dice, rules, body, depth)
        case "series" | "either" as kind, items:
            for item in items if kind == "series" else [dice.choice(items)]:
                yield from _derive(dice, rules, item, depth)
