"""Puts one item of a labelled set to a model."""

from threading import Event

import msgspec

from rushlight.chat.messages import Message, TurnReply, TurnRequest
from rushlight.chat.session import Chat
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import Cancelled, RushlightError
from rushlight.lab.evaluation.dataset import Item
from rushlight.lab.evaluation.matching import is_among, pattern_accepts, schema_accepts

MAX_TOKENS = 256


class Answer(msgspec.Struct, frozen=True):
    reply: str
    correct: bool
    cut: bool = False
    """It ran into the limit on tokens."""


def ask(chat: Chat, item: Item, cancel: Event, max_tokens: int = MAX_TOKENS) -> Answer:
    """Greedily, without thinking, and without the penalties that a model may recommend."""
    system = (Message("system", item.system),) if item.system else ()
    request = TurnRequest(
        (*system, Message("user", item.prompt)),
        SamplingOptions(temperature=0, seed=0, max_tokens=max_tokens),
        thinking=False,
        output_format=item.held_to,
        refuse_to_drop=True,
    )
    *_, reply = chat.respond(request, cancel)
    assert isinstance(reply, TurnReply)
    if cancel.is_set():
        raise Cancelled
    if reply.error:
        raise RushlightError(reply.error)
    # Token by token, greed would favour choices that begin alike.
    ranked = reply.choice_probabilities
    text = max(ranked, key=lambda choice: choice[1])[0] if ranked else reply.content
    return Answer(text, is_right(item, text), cut=not ranked and reply.finish_reason != "stop")


def is_right(item: Item, reply: str) -> bool:
    match item.match:
        case "exact":
            return is_among(reply, item.answers)
        case "choice":
            return reply in item.answers
        case "schema":
            return schema_accepts(item.rule, reply, item.answers)
    try:
        return pattern_accepts(item.rule, reply, item.answers)
    except TimeoutError:
        raise RushlightError("The regex takes too long to search the reply.") from None
