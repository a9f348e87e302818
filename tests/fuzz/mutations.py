"""Small changes that keep most of an input's form, so that it gets past the first check."""

import json
import re

from tests.fuzz.target import as_text

ODD_VALUES = [
    *(None, True, False, [], {}, [[]], [None], [-1], [2**63], {"": None}),
    *(0, 1, 2, -1, 255, 4096, 2**31 - 1, 2**31, 2**63, -(2**63) - 1, 10**400),
    *(0.5, -0.0, 1e-320, 1e308, float("inf"), float("nan")),
    *("", " ", "a", "\0", "\n", "\ud800", "ż🐢", "<|im_end|>", "..", "{{", "(", "#", "x" * 300),
]
_TOML_VALUES = [
    *(json.dumps(value) for value in ODD_VALUES if value is not None),
    *("inf", "nan", "1979-05-27", "07:32:00", "{ a = 1 }", "[{}]", "0x" + "f" * 4000),
]
_TOML_VALUE = re.compile(r"""(?<== )("[^"\n]*"|'[^'\n]*'|[\w.]+|\[[^\[\]\n]*\]|\{[^{}\n]*\})""")
_OPENINGS = ("[", '{"a":')


def change_text(data, dice, words):
    """Replaces a short stretch with a word, with another stretch, or with itself many times."""
    text = as_text(data)
    start, source = (dice.randint(0, len(text)) for _ in range(2))
    end = start + dice.choice([0, 0, 0, 1, 1, 2, 8, 40])
    word = dice.choice(words)
    new = dice.choice([word] * 6 + ["", text[source : source + 30], text[start:end] * 40])
    return (text[:start] + new + text[end:]).encode()


def change_toml(data, dice, words):
    text = as_text(data)
    values = list(_TOML_VALUE.finditer(text))
    if not values or dice.random() < 0.3:
        lines = text.split("\n")
        at = dice.randrange(len(lines))
        lines[at : at + dice.randint(0, 1)] = [dice.choice(["", *words])]
        return "\n".join(lines).encode()
    old, new = dice.choice(values), dice.choice([*_TOML_VALUES, *(found[0] for found in values)])
    return (text[: old.start()] + new + text[old.end() :]).encode()


def change_json(data, dice, fields=()):
    """Replaces, moves, drops or adds one value. `fields` are pairs that an object may gain."""
    try:
        document = [json.loads(data)]
        # As text, since Python could not write the deepest of them.
        depth, opening = dice.choice([50, 400, 900, 5000]), dice.choice(_OPENINGS)
        nested = opening * depth + "0" + "]}"[_OPENINGS.index(opening)] * depth
        _change_value(document, dice, fields)
        return json.dumps(document[0]).replace('"NESTED"', nested).encode()
    except (ValueError, RecursionError):
        return change_text(data, dice, '{}[]",:')


def _change_value(document, dice, fields):
    places = list(_places(document))
    (holder, key), (other, other_key) = dice.choice(places), dice.choice(places)
    moved, how = json.loads(json.dumps(other[other_key])), dice.randrange(8)
    if how == 0 and holder is not document:
        del holder[key]
    elif how == 1:
        holder[key] = moved
    elif how == 2 and isinstance(holder, list):
        holder.insert(key, holder[key])
    elif how in (3, 4) and fields:
        objects = [inner[at] for inner, at in places if isinstance(inner[at], dict)]
        dice.choice(objects or [{}]).update([dice.choice(fields)])
    else:
        odd = [*ODD_VALUES, "NESTED"]
        # A value of the same type gets past a validator.
        alike = [value for value in odd if type(value) is type(holder[key])]
        holder[key] = dice.choice(dice.choice([odd, alike]))


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
