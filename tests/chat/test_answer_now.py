"""Answer now, in each family's markers, on a model that would reason for ever."""

from dataclasses import replace
from threading import Event

import pytest

from rushlight.chat.messages import Message, PrefillProgress, TextDelta, TurnRequest
from rushlight.chat.session import Chat
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.files import ModelFiles
from rushlight.engine.sampling import SamplingOptions
from tests.support.scripted import scripted_chat
from tests.support.tiny import CHATML, END_ID, write_model

QUESTION = Message("user", "How far is it?")
ENDLESS = "Let me see. " * 50


def keeping_reasoning(opening, closing):
    return CHATML.replace(
        "{{ m.content }}",
        f"{{% if m.reasoning_content %}}{opening}{{{{ m.reasoning_content }}}}{closing}"
        "{% endif %}{{ m.content }}",
    )


def hurried(chat, request, after):
    """Presses Answer now once the reasoning ends with `after`."""
    request, events, thought = replace(request, answer_now=Event()), [], ""
    for event in chat.respond(request, Event()):
        events.append(event)
        if isinstance(event, TextDelta) and event.part == "reasoning":
            thought += event.text
            if thought.endswith(after):
                request.answer_now.set()
    return events


@pytest.mark.parametrize(
    ("opening", "closing", "added"),
    [
        ("<think>\n", "\n</think>", ()),
        ("[THINK]", "[/THINK]", ("[THINK]", "[/THINK]")),
        ("[THINK]", "[/THINK]", ()),
        ("<|channel>thought\n", "\n<channel|>", ("<|channel>", "<channel|>")),
    ],
    ids=["think", "brackets", "brackets spelled out", "Gemma"],
)
def test_nothing_is_read_again_in_this_turn_or_the_next(opening, closing, added):
    template = keeping_reasoning(opening, closing)
    chat = scripted_chat(opening + ENDLESS, "Far.", template=template, added=added)
    events = hurried(chat, TurnRequest((QUESTION,)), after="see.")
    reply = events[-1]
    assert (reply.reasoning, reply.content, reply.finish_reason) == ("Let me see.", "Far.", "stop")
    assert chat.model.tokenizer.decode(reply.tokens) == f"{opening}Let me see.{closing}Far."
    fed = [token for tokens, _ in chat.program.calls for token in tokens]
    assert fed == [*reply.prompt_tokens, *reply.tokens]

    later = TurnRequest((QUESTION, reply.as_message(), Message("user", "Sure?")))
    *_, following = chat.respond(later, Event())
    assert following.timings.cached_tokens == len(fed)


def test_a_character_is_finished_first():
    chat = scripted_chat("<think>A 🐢 is slow", "Yes.")
    request = TurnRequest((QUESTION,), answer_now=Event())
    first_byte = chat.model.tokenizer.encode("🐢")[0]
    chat.program.before_call = lambda tokens, _: first_byte in tokens and request.answer_now.set()
    *_, reply = chat.respond(request, Event())
    assert (reply.reasoning, reply.content) == ("A 🐢", "Yes.")


def test_the_answer_still_keeps_to_its_format():
    chat = scripted_chat("<think>" + ENDLESS, "maybe")
    choice = OutputFormat("choice", choices=("near", "far"))
    reply = hurried(chat, TurnRequest((QUESTION,), output_format=choice), after="see.")[-1]
    assert reply.reasoning == "Let me see." and reply.content in choice.choices


def test_the_reply_cannot_end_straight_after_the_reasoning():
    chat = scripted_chat("")
    allowed = (END_ID, *chat.model.tokenizer.encode("abc\n</think>"))
    sampling = SamplingOptions(seed=1, allowed_tokens=allowed)
    stopped = Message("assistant", "", "Hm.")
    request = TurnRequest((QUESTION, stopped), sampling, continue_reply=True, answer_now=Event())
    request.answer_now.set()
    *_, reply = chat.respond(request, Event())
    assert reply.reasoning == "Hm." and reply.content


def test_a_model_that_does_not_reason_is_left_alone():
    request = TurnRequest((QUESTION,), answer_now=Event())
    request.answer_now.set()
    *_, reply = scripted_chat("Far.").respond(request, Event())
    assert reply.content == "Far."


@pytest.mark.parametrize("name", ["llama", "lfm"])
def test_the_answer_is_what_a_fresh_cache_gives_after_the_same_reasoning(tmp_path, name):
    files = ModelFiles(write_model(tmp_path, name, CHATML + "<think>\n"), tmp_path)
    chat = Chat.load(files)
    [newline, closing] = chat.model.tokenizer.encode("\n</think>")
    banned = chat.model.tokenizer.encode("</think>\n")
    greedy = SamplingOptions(
        temperature=0,
        max_tokens=12,
        allowed_tokens=(*range(67, 93), newline, closing),
        logit_bias=tuple((token, -100.0) for token in banned),
    )
    events = hurried(chat, TurnRequest((QUESTION,), greedy), after="")
    reply = events[-1]
    assert reply.tokens[1:3] == (newline, closing) and len(reply.content) >= 9
    assert sum(isinstance(e, PrefillProgress) and e.done == 0 for e in events) == 1

    prompt = (*reply.prompt_tokens, *reply.tokens[:3])
    fresh = TurnRequest((), replace(greedy, max_tokens=9), raw_prompt=prompt)
    *_, expected = Chat.load(files).respond(fresh, Event())
    assert reply.tokens[3:] == expected.tokens


@pytest.mark.parametrize("name", ["llama", "lfm"])
@pytest.mark.parametrize("after", [9, 10, 11, 14])
def test_in_mid_draft_the_reply_is_the_one_without_drafts(tmp_path, name, after):
    files = ModelFiles(write_model(tmp_path, name, CHATML + "<think>\n"), tmp_path)

    def reply_of(chat):
        newline, closing, letter = chat.model.tokenizer.encode("\n</think>a")
        # One letter over and over, so that every guess is right until the reasoning is closed.
        greedy = SamplingOptions(
            temperature=0,
            max_tokens=30,
            allowed_tokens=(letter, newline, closing),
            logit_bias=((letter, 100.0),),
        )
        reply = hurried(chat, TurnRequest((QUESTION,), greedy), after="a" * after)[-1]
        chat.runner.force(letter)
        return reply, chat.runner.logits.tolist()

    plain = Chat.load(files)
    plain.speculator.enabled = False
    (expected, expected_logits), (reply, logits) = reply_of(plain), reply_of(Chat.load(files))
    assert (reply.reasoning, reply.tokens) == ("a" * after, expected.tokens)
    assert reply.content and logits == expected_logits
    assert reply.timings.drafted_tokens > reply.timings.accepted_tokens > 0
