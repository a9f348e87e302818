"""Grammars, regexes and JSON schemas, up to a matcher that is stepped through a reply."""

import json
from random import Random
from unittest.mock import patch

from rushlight.engine.constraints import gbnf
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.constraints.matcher import tokens_in
from tests.fuzz.mutations import change_json, change_text
from tests.fuzz.target import Target, as_text
from tests.support.grammar_cases import ODD_GRAMMARS, grammar_case
from tests.support.scripted import scripted_chat
from tests.support.tiny import END_ID

_STEPS = 24
_REPEATS = ["*", "+", "?", "{0}", "{2}", "{1,}", "{0,2000}", "{2000}", "{", "}"]
_GRAMMAR_WORDS = [
    *(*_REPEATS, *'()|"[]^-.#\\ \n\rab!', '""', '"ab"', "[a-c]", "[^a]", " root ", " x ", "é"),
    *("\nx ::= ", "<[65]>", "!<[65]>", "<[999999999]>", "<think>", "<a/>", "\\x00", "\\uD800"),
    "\\U00110000",
]
_REGEX_WORDS = [
    *(*_REPEATS, *"()|[]^$-./\\\n\r\"'a&~é", "\\d", "\\w", "\\b", "\\p{L}", "\\x{D800}", "(?i)"),
    *("(?x)", "(?-u)", "\\xFF", "(?P<n>", "[[:alpha:]]", "{4294967295}", "\\u003c", "<think>"),
]
SCHEMA_FIELDS = [
    *(("$ref", target) for target in ("#", "#/$defs/a", "#/properties", "#a", "%", "a")),
    *((name, [{"$ref": "#"}, {"type": "null"}]) for name in ("anyOf", "allOf", "oneOf")),
    *((name, 3) for name in ("minLength", "maxLength", "minItems", "maxItems", "minProperties")),
    *((name, 0.5) for name in ("minimum", "exclusiveMaximum", "multipleOf")),
    *(("$schema", f"http://json-schema.org/draft-0{draft}/schema#") for draft in (3, 4, 7)),
    *(("type", name) for name in ("string", "integer", "array", ["object", "null"])),
    *(("const", {"a": [1]}), ("enum", ["a", 1]), ("pattern", "^a+$"), ("format", "date")),
    *(("$id", "a"), ("$anchor", "a"), ("$defs", {"a": {}}), ("x-guidance", {}), ("items", [{}])),
    *(("patternProperties", {"^a": {}}), ("prefixItems", [True]), ("required", ["b"])),
]
_SCHEMA = {
    "type": "object",
    "properties": {
        "a": {"$ref": "#/$defs/a"},
        "n": {"type": "number", "minimum": 1, "maximum": 9},
        "l": {"type": "array", "items": {"enum": ["x", 2, None]}, "maxItems": 2},
    },
    "required": ["a"],
    "additionalProperties": False,
    "$defs": {"a": {"type": "string", "maxLength": 3}},
}


def grammars(_):
    model = scripted_chat().model

    def read(data):
        fast = model.grammars.matcher(OutputFormat("grammar", as_text(data)).lark)
        with patch.object(gbnf, "safe_lexemes", lambda *_: {}):
            exact = model.grammars.matcher(OutputFormat("grammar", as_text(data)).lark)
        # Taking a repeat as one lexeme must not change what the grammar means.
        for one, other in ((fast, exact), (exact, fast)):
            for reply in _replies(one.copy(), Random(data)):
                # A named token wins over text that it could also be, as docs/formats.md says.
                assert b"<[" in data or other.copy().advance([*reply, END_ID]), reply

    seeds = [*(grammar_case(seed)[0] for seed in range(20)), *ODD_GRAMMARS[:2]]
    seeds += ['root ::= "\\"" ([^"\\\\] | "\\\\" .)* "\\"" <[65]>?', 'root ::= [a-c]+ "ab"']
    return Target(read, [seed.encode() for seed in seeds], _with_words(_GRAMMAR_WORDS))


def regexes(_):
    model = scripted_chat().model

    def read(data):
        matcher = model.grammars.matcher(OutputFormat("regex", as_text(data)).lark)
        list(_replies(matcher, Random(data)))

    seeds = [r"\d{4}-\d{2}", r"(?:\+\d )?[A-Zé]{1,3}|a/b", r"(?i)yes|[^\n]*\."]
    return Target(read, [seed.encode() for seed in seeds], _with_words(_REGEX_WORDS))


def json_schemas(_):
    model = scripted_chat().model

    def read(data):
        matcher = model.grammars.matcher(OutputFormat("schema", as_text(data)).lark)
        for reply in _replies(matcher, Random(data)):
            json.loads(model.tokenizer.decode(reply))

    schemas = [_SCHEMA, {}, {"type": "integer"}, {"anyOf": [{"type": "string"}, {"const": 1}]}]
    seeds = [json.dumps(schema).encode() for schema in schemas]
    return Target(read, seeds, lambda data, dice: change_json(data, dice, SCHEMA_FIELDS))


def _with_words(words):
    return lambda data, dice: change_text(data, dice, words)


def _replies(matcher, dice):
    """Takes allowed tokens at random, and gives those so far wherever the reply may end."""
    written = []
    for _ in range(_STEPS):
        allowed = tokens_in(matcher.mask())
        if END_ID in allowed:
            yield list(written)
            allowed.remove(END_ID)
        if not allowed:
            return
        written.append(dice.choice(allowed))
        assert matcher.advance(written[-1:])
