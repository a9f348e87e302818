"""Checks of what a model writes."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from msgspec import UNSET

from rushlight.chat.messages import (
    Message,
    Prompted,
    Round,
    ToolOffer,
    TurnEvent,
    TurnReply,
    TurnRequest,
)
from rushlight.engine.constraints.schema_check import misfit
from rushlight.engine.constraints.schema_reading import read_schema
from rushlight.engine.sampling import SamplingOptions
from rushlight.lab.sweep.arguments import arguments_fit, has_words
from rushlight.lab.sweep.checks import Expect, RecallCheck, ReplyCheck
from rushlight.lab.sweep.results import Cell, verdict
from rushlight.lab.sweep.subject import Subject, plain_request
from rushlight.media.attachment import Attachment

_RECALL_TOKENS = 48
_LONGEST_QUOTE = 80
_STORY = "Write the first line of a story."


def check_reply(subject: Subject, check: ReplyCheck, files: Mapping[str, Attachment]) -> Cell:
    attached, expect = tuple(files[name] for name in check.files), check.expect
    for item in attached:
        if item.kind not in subject.model.contract.modalities:
            return Cell("skip", f"The model does not take {item.plural}.")
    if expect.reasoning and not subject.reasons:
        return Cell("skip", "The model does not reason.")
    messages = [Message("system", check.system)] if check.system else []
    faults, mistakes = list[str](), list[str]()
    for number, text in enumerate(check.turns, 1):
        last = number == len(check.turns)
        messages.append(Message("user", text, attachments=attached if number == 1 else ()))
        events: list[TurnEvent] = []
        request = _request(subject, check, messages, last)
        label = f"Turn {number}" if len(check.turns) > 1 else ""
        reply = subject.respond(request, label, on_event=events.append)
        if reply.finish_reason == "error":
            # After a call has run, the chat gives up on a model that writes nothing more.
            if reply.rounds and "no answer after" in reply.error:
                return _marked(subject, check, faults, [reply.error], "")
            return Cell("fail", reply.error)
        if sum(isinstance(event, Prompted) for event in events) > len(reply.rounds) + 1:
            mistakes.append("The model wrote [], and answered only once the tools were taken away.")
        faults += _form_problems(subject, reply, expect)
        mistakes += _missing_parts(reply, expect)
        messages.append(reply.as_message())
    mistakes += _call_problems(reply, expect)
    if reply.content:  # An empty one has been reported, and lacks everything.
        mistakes += _answer_problems(reply, check)
        # A format binds any model, but not to finish within the limit.
        cut_short = reply.finish_reason == "length"
        (mistakes if cut_short else faults).extend(_format_problems(reply.content, check))
    calls = "".join(f"It called {use.call.name}. " for past in reply.rounds for use in past.uses)
    return _marked(subject, check, faults, mistakes, f"{calls}It answered {_quoted(reply.content)}")


def _marked(
    subject: Subject,
    check: ReplyCheck | RecallCheck,
    faults: list[str],
    mistakes: list[str],
    otherwise: str,
) -> Cell:
    """`faults` show a broken model. `mistakes` may only show a small one."""
    cell = verdict(list(dict.fromkeys([*faults, *mistakes])), otherwise)
    if check.required_of is not UNSET:
        cell.right = cell.status == "pass"
        if mistakes and not faults and not check.is_required_of(subject.installed.name):
            cell.status = "skip"
            cell.message += " That is scored, and not required of this model."
    return cell


def _request(
    subject: Subject, check: ReplyCheck, messages: list[Message], last: bool
) -> TurnRequest:
    thinking = check.expect.reasoning
    request = TurnRequest(
        tuple(messages), subject.with_room_to_reason(check.options(), thinking), thinking
    )
    if not last:
        return request
    offer = ToolOffer(tuple(tool.as_tool() for tool in check.tools), required=check.require_call)
    # One round more than is expected, so that the chat's own limit hides nothing.
    offer = replace(offer, max_rounds=max(offer.max_rounds, (check.expect.max_calls or 0) + 1))
    return replace(request, tools=offer, output_format=check.output_format())


def _form_problems(subject: Subject, reply: TurnReply, expect: Expect) -> Iterator[str]:
    if expect.ends and reply.finish_reason == "length":
        written = len(reply.tokens) + sum(len(past.tokens) for past in reply.rounds)
        yield f"The reply had not ended after {written:,} tokens."
    elif expect.ends and reply.finish_reason != "stop":
        yield "The model was still calling tools when its rounds ran out."
    parts: list[Round | TurnReply] = [*reply.rounds, reply]
    if expect.no_control_tokens:
        shown = [text for part in parts for text in (part.reasoning, part.content)]
        if leaked := subject.control_tokens_in("\n".join(shown)):
            yield f"The reply shows {', '.join(leaked)}."
    if not (reply.content or reply.reasoning or reply.rounds):
        yield "The reply is empty."


def _missing_parts(reply: TurnReply, expect: Expect) -> Iterator[str]:
    if expect.reasoning and not (reply.reasoning or any(past.reasoning for past in reply.rounds)):
        yield "The model wrote no reasoning."
    elif reply.reasoning and not reply.content:
        yield "No answer followed the reasoning."
    elif reply.rounds and not reply.content:
        yield "No answer followed the calls."


def _call_problems(reply: TurnReply, expect: Expect) -> Iterator[str]:
    calls = [use.call for past in reply.rounds for use in past.uses]
    malformed = [text for past in reply.rounds for text in past.malformed]
    if expect.max_calls is not None and (count := len(calls) + len(malformed)) > expect.max_calls:
        made = "1 call" if count == 1 else f"{count} calls"
        yield f"The model wrote {made}, and the limit is {expect.max_calls}."
    if not (wanted := expect.call):
        return
    named = [call.arguments for call in calls if call.name == wanted.name]
    if not named:
        yield f"The model did not call {wanted.name}."
        if malformed:
            yield f"It wrote a call that does not parse: {_quoted(malformed[0])}"
        elif reply.content:
            yield f"It answered {_quoted(reply.content)}"
    elif not any(arguments_fit(got, wanted.arguments) for got in named):
        yield f"It called {wanted.name} with {_text(named[0])}, not {_text(wanted.arguments)}."


def _answer_problems(reply: TurnReply, check: ReplyCheck) -> Iterator[str]:
    answer, expect = reply.content, check.expect
    if missing := [word for word in expect.words if not has_words(answer, word)]:
        yield f"The answer lacks {', '.join(map(_quoted, missing))}. It is {_quoted(answer)}"
    if expect.matches and not re.search(expect.matches, answer):
        yield f"The answer does not match {expect.matches}. It is {_quoted(answer)}"


def _format_problems(answer: str, check: ReplyCheck) -> Iterator[str]:
    if check.choices and answer not in check.choices:
        yield f"The answer is none of the choices. It is {_quoted(answer)}"
    if check.schema is not None:
        try:
            problem = misfit(read_schema(check.schema), json.loads(answer))
        except json.JSONDecodeError as error:
            yield f"The answer is not JSON: {error}."
        else:
            if problem:
                yield f"The answer breaks the schema {problem.replace(', ', ': ', 1)}."


def check_recall(subject: Subject, check: RecallCheck) -> Cell:
    context = subject.model.contract.context
    bare = len(subject.prompt_tokens(f"{check.fact}\n\n\n\n{check.question}"))
    longest = context if check.max_tokens is UNSET else check.max_tokens
    room = min(int(context * check.fill), context - _RECALL_TOKENS, longest) - bare
    if room <= 0:
        return Cell("skip", f"A context of {context:,} leaves no room after the question.")
    options = SamplingOptions(temperature=0, seed=1, max_tokens=_RECALL_TOKENS)
    text = f"{check.fact}\n\n{subject.filler(room)}\n\n{check.question}"
    reply = subject.respond(
        plain_request(text, sampling=subject.with_room_to_reason(options, thinking=False))
    )
    if reply.finish_reason == "error":
        return Cell("fail", reply.error)
    found = f"After {len(reply.prompt_tokens):,} of {context:,} tokens"
    if not has_words(reply.content, check.answer):
        lacks = f"the answer lacks {_quoted(check.answer)}"
        return _marked(
            subject, check, [], [f"{found}, {lacks}. It is {_quoted(reply.content)}"], ""
        )
    return _marked(subject, check, [], [], f"{found}, it answered {_quoted(reply.content)}")


def check_seeds(subject: Subject) -> Cell:
    replies = []
    for label, seed in {"Seed 1": 1, "Seed 2": 2, "Seed 1 again": 1}.items():
        # Unfiltered, so that two seeds of a sound model all but never agree.
        options = SamplingOptions(
            temperature=1.2, top_k=0, top_p=1, min_p=0, seed=seed, max_tokens=32
        )
        subject.chat.runner.reset()
        replies.append(subject.respond(plain_request(_STORY, sampling=options), label))
        if replies[-1].finish_reason == "error":
            return Cell("fail", replies[-1].error)
    first, other, again = (reply.tokens for reply in replies)
    problems = []
    if first != again:
        problems.append("Seed 1 gave two different replies.")
    if first == other:
        problems.append("Seeds 1 and 2 gave the same reply.")
    return verdict(problems, "Seed 1 gave the same reply twice, and seed 2 another.")


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _quoted(text: str) -> str:
    text = " ".join(text.split())
    return f"“{text[:_LONGEST_QUOTE]}{'…' if len(text) > _LONGEST_QUOTE else ''}”"
