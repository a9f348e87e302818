import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rushlight.chat.reasoning import GEMMA, THINK, ReasoningSplitter
from tests.support.tiny import FIXTURES

CASES = json.loads((FIXTURES / "reply-cases.json").read_text("utf-8"))["cases"]
FRAGMENTS = [
    "<think>",
    "</think>",
    "<|channel>",
    "thought",
    "<channel|>",
    "<",
    "</",
    "th",
    " ",
    "\n",
    "a",
]


def split(pieces, markers=THINK, in_reasoning=False):
    splitter = ReasoningSplitter(markers, in_reasoning=in_reasoning)
    deltas = [delta for piece in pieces for delta in splitter.push(piece)] + splitter.finish()
    shown = tuple(
        "".join(d.text for d in deltas if d.part == part) for part in ("reasoning", "content")
    )
    assert shown == (splitter.text("reasoning"), splitter.text("content"))
    return shown


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['family']}-{case['name']}")
def test_the_labelled_cases_whole_and_by_character(case):
    markers = GEMMA if case["family"] == "gemma-4" else THINK
    for pieces in ([case["raw"]], case["raw"]):
        reasoning, content = split(pieces, markers, case.get("starts_in_reasoning", False))
        assert reasoning == case["expect"]["reasoning"]
        if not case["tools"]:
            assert content == case["expect"]["content"]


@pytest.mark.parametrize(
    ("markers", "raw", "expected"),
    [
        (THINK, " \n<think>a</think>b</think>", ("a", "b</think>")),
        (THINK, "<thin", ("", "<thin")),
        (THINK, "<think>a </thi", ("a </thi", "")),
        (THINK, "a\n\n b \n", ("", "a\n\n b")),
        (GEMMA, "<|channel>thou", ("", "")),
        (GEMMA, "<|channel>thou<channel|>b", ("", "b")),
        (GEMMA, "<|channel>thought<channel|>b", ("", "b")),
        (GEMMA, "<|channel>thoughtful<channel|>b", ("thoughtful", "b")),
    ],
)
def test_edges(markers, raw, expected):
    assert split([raw], markers) == split(raw, markers) == expected


@given(st.lists(st.sampled_from(FRAGMENTS)), st.sampled_from([THINK, GEMMA]), st.booleans())
def test_the_result_does_not_depend_on_the_cuts(pieces, markers, opened):
    raw = "".join(pieces)
    assert (
        split([raw], markers, opened)
        == split(pieces, markers, opened)
        == split(raw, markers, opened)
    )


@pytest.mark.parametrize(
    ("markers", "ending", "is_open"),
    [
        (THINK, "assistant\n<think>", True),
        (THINK, "assistant\n<think>\n", True),
        (THINK, "assistant\n<think>\n\n</think>\n\n", False),
        (GEMMA, "<tool_response|><|channel>thought\n", True),
        (GEMMA, "<|turn>model\n", False),
    ],
)
def test_the_prompt_may_open_the_block(markers, ending, is_open):
    assert markers.is_open_after(ending) == is_open
