"""A turn with drafts gives every event of the turn without them."""

import json
from dataclasses import replace
from threading import Event

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rushlight.chat.messages import Message, TextDelta, Timings, ToolOffer, TurnRequest
from rushlight.chat.phone.policy import PHONE
from rushlight.chat.session import Chat
from rushlight.chat.tools.tool import Tool
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.files import ModelFiles
from rushlight.engine.sampling import SamplingOptions
from tests.support.guessing import Oracle
from tests.support.lab import LETTERS
from tests.support.tiny import CHATML, write_model

SCHEMA = {
    "type": "object",
    "properties": {"favourite_colour": {"enum": ["vermilion", "ultramarine"]}},
    "required": ["favourite_colour"],
    "additionalProperties": False,
}
TOOLS = ToolOffer((Tool("paint_the_fence", "", SCHEMA, str, asks=False),), True, True, max_rounds=1)
FORMATS = (
    OutputFormat("schema", json.dumps(SCHEMA)),
    OutputFormat("regex", "[a-f]{3} is followed by [0-9]{2}, and nothing else"),
    OutputFormat("choice", choices=("the northern way", "the northern lights", "south")),
)
QUESTION = (Message("user", "abcabcabc?"),)
SAMPLING = st.builds(
    SamplingOptions,
    seed=st.integers(0, 99),
    max_tokens=st.integers(1, 70),
    temperature=st.sampled_from([0, 0.7, 2]),
    repeat_penalty=st.sampled_from([1, 1.3]),
    frequency_penalty=st.sampled_from([0, 0.4]),
    dry_multiplier=st.sampled_from([0, 0.8]),
    xtc_probability=st.sampled_from([0, 0.5]),
)
REQUESTS = st.builds(
    TurnRequest,
    st.just(QUESTION),
    SAMPLING,
    tools=st.sampled_from([None, None, TOOLS, replace(TOOLS, required=False)]),
    output_format=st.sampled_from([None, None, *FORMATS]),
    stop_texts=st.sampled_from([(), ("e",), ("ll", "a")]),
    top_logprobs=st.sampled_from([None, 2]),
)


@pytest.fixture(scope="module", params=["llama", "lfm"])
def loaded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    program = write_model(folder, request.param, "{{ tools | length if tools }}" + CHATML)
    return Chat.load(ModelFiles(program, folder, tool_format="qwen"))


def turn(chat, request, stop_after=None):
    """The deltas, and the reply without what depends on the clock or on the cache."""
    cancel, deltas = Event(), []
    for event in chat.respond(request, cancel):
        if isinstance(event, TextDelta):
            deltas.append(event)
            if len(deltas) == stop_after:
                cancel.set()
    timings = Timings(decode_tokens=event.timings.decode_tokens)
    passes = tuple(replace(each, cached_tokens=0) for each in event.passes)
    return deltas, replace(event, timings=timings, passes=passes)


def without_drafts(loaded):
    """A chat, and the list that gets each token which it samples."""
    chat, sampled = loaded.fork(), []
    chat.speculator.enabled, sample = False, chat.runner._sample
    chat.runner._sample = lambda sampler: sampled.append(sample(sampler)) or sampled[-1]
    chat.runner.group = None
    return chat, sampled


@settings(max_examples=40)
@given(
    asked=REQUESTS,
    plan=st.none() | st.lists(st.tuples(st.integers(0, 15), st.integers(0, 3)), min_size=1),
    stop_after=st.none() | st.integers(1, 20),
)
def test_the_turn_and_the_next_are_the_same(loaded, asked, plan, stop_after):
    """Without a plan, the guesses are the product's own."""
    (plain, sampled), drafting = without_drafts(loaded), loaded.fork()
    drafting.runner.group = None
    first = turn(plain, asked, stop_after)
    following = replace(asked, messages=(*QUESTION, first[1].as_message(), *QUESTION))
    second = turn(plain, following)
    if plan:
        oracle = Oracle(sampled, plan)
        drafting.speculator.start = lambda *_: oracle
    assert turn(drafting, asked, stop_after) == first
    assert turn(drafting, following) == second


@pytest.mark.parametrize(
    "held", [{"output_format": FORMATS[1]}, {"tools": replace(TOOLS, hand_back=True)}]
)
def test_forced_tokens_are_taken_as_drafts(loaded, held):
    request = TurnRequest(QUESTION, SamplingOptions(seed=1, max_tokens=45), **held)
    *_, reply = loaded.fork().respond(request, Event())
    timings = reply.timings
    assert timings.decode_tokens / 2 < timings.accepted_tokens <= timings.drafted_tokens
    assert timings.draft_call_cost == pytest.approx(1)  # The tests' clock ticks once in a call.
    assert timings.about_drafts.startswith(f"{timings.accepted_tokens} of ")


def test_match_phone_takes_no_drafts(loaded):
    sampling = SamplingOptions(seed=1, max_tokens=30, allowed_tokens=LETTERS[:1])
    *_, own = loaded.fork().respond(TurnRequest(QUESTION, sampling), Event())
    *_, phone = loaded.fork().respond(TurnRequest(QUESTION, sampling, policy=PHONE), Event())
    assert own.timings.accepted_tokens > 20
    assert (phone.tokens, phone.timings.drafted_tokens) == (own.tokens, 0)
