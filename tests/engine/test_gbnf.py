"""GBNF means here what it means to llama.cpp."""

import json

import llguidance
import pytest

from rushlight.engine.constraints import gbnf
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.constraints.gbnf_lexemes import safe_lexemes
from rushlight.engine.constraints.gbnf_syntax import GbnfReader
from rushlight.errors import RushlightError
from tests.support.grammar_cases import all_cases
from tests.support.tiny import RECORDED

BYTES = llguidance.LLTokenizer("byte")
LIBLLAMA = json.loads((RECORDED / "libllama-grammars.json").read_text())


def verdicts(text, sentences):
    try:
        start = llguidance.LLMatcher(BYTES, OutputFormat("grammar", text).lark, log_level=0)
    except RushlightError:
        return None

    def accepts(sentence):
        matcher = start.deep_copy()
        return matcher.consume_tokens(list(sentence.encode())) and matcher.is_accepting()

    return "".join("01"[accepts(sentence)] for sentence in sentences)


def disagreements():
    return [
        (text, sentences, expected, ours)
        for (text, sentences), expected in zip(all_cases(), LIBLLAMA, strict=True)
        if (ours := verdicts(text, sentences)) != expected
    ]


def test_grammars_and_sentences_get_libllamas_verdicts():
    assert disagreements() == []
    recorded = "".join(filter(None, LIBLLAMA))
    assert min(recorded.count("0"), recorded.count("1")) > 3000


def test_taking_every_repeat_as_a_lexeme_would_change_the_meaning(monkeypatch):
    monkeypatch.setattr(
        "rushlight.engine.constraints.gbnf_lexemes._Automaton.conflicts", lambda *_: set()
    )
    assert verdicts('root ::= w "ing"\nw ::= [a-z]+', ["going"]) == "0"


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ('root ::= "\\"" char* "\\"" [ ]*\nchar ::= [^"\\\\] | "\\\\" ["n]', 2),
        ('root ::= "{\\"name\\": \\"" [^"]* "\\"}"', 1),
        ('root ::= [a-z]+ "ing" [0-9]+', 1),
        ('root ::= [é]+ "è"', 0),
    ],
)
def test_repeats_that_end_clearly_become_lexemes(text, count):
    rules = GbnfReader(text).rules()
    assert len(safe_lexemes(rules, gbnf.nullable_nodes(rules))) == count


def test_options_may_be_nested_as_converters_of_schemas_write_them():
    text = "root ::= " + "([0-9] " * 50 + ")?" * 50
    assert verdicts(text, ["", "1" * 50, "1" * 51]) == "110"


def test_tokens_can_be_named():
    lark = gbnf.gbnf_to_lark('root ::= <[65]> !<[66]> "c"')
    for sentence, accepted in ((b"AAc", True), (b"ABc", False), (b"BAc", False)):
        matcher = llguidance.LLMatcher(BYTES, lark, log_level=0)
        assert (matcher.consume_tokens(list(sentence)) and matcher.is_accepting()) == accepted


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('root ::= a\n\na ::= "x" b', "line 3: the rule b is not defined"),
        ('root ::= "a"\r\n  | "b"', "line 2: expected the name of a rule, but found '\\| \"b\"'"),
        ('# c\nroot ::= "a\nb ::= c', "line 2: the text that opens here is never closed"),
        ('root ::= a\na ::= a "x"', "line 2: the rule a begins with itself"),
        ('root ::= "a"{3,2}', "line 1: a repeat cannot be at least 3 and at most 2"),
        ('main ::= "a"', "no rule named root"),
        ("root ::= “a”", "line 1: expected the end of the rule, but found '“a”'"),
    ],
)
def test_a_bad_grammar_is_refused_with_its_line(text, reason):
    with pytest.raises(RushlightError, match=reason):
        OutputFormat("grammar", text)
