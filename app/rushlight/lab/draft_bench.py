"""What drafts gain on this machine."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from threading import Event
from time import perf_counter

from rushlight.chat.messages import Message, PrefillProgress, TurnEvent, TurnReply, TurnRequest
from rushlight.chat.session import Chat
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError, TooLong

_EVENTS_IN_A_TURN = 8
_REPLY_TOKENS, _CALLS = 64, 5
_REWRITING = (
    "Correct the spelling of this text. Reply with the corrected text only.\n\n"
    "The ferry leaves the north pier at seven each morning, and reaches the island about fourty "
    "minutes later. Passengers may bring bicycles, but cars must be booked a day ahead. In winter "
    "the last crossing is cancelled whenever the wind is to strong, so check the board beside the "
    "ticket office before you set out."
)


@dataclass(frozen=True)
class Race:
    """Speeds are tokens a second."""

    without_drafts: float
    with_drafts: float
    reply: TurnReply
    """The one with drafts."""


def race(chat: Chat, request: TurnRequest) -> Race:
    """Writes one reply both ways. They take turns, so that the machine's drift is the same to both.

    `request` needs a seed.
    """
    plain = chat.fork()
    plain.speculator.enabled = False
    sides = [_after_prefill(each.respond(request, Event())) for each in (plain, chat)]
    seconds, replies = [0.0, 0.0], list[TurnReply]()
    while not replies:
        for number, events in enumerate(sides):
            began = perf_counter()
            replies += (e for e in islice(events, _EVENTS_IN_A_TURN) if isinstance(e, TurnReply))
            seconds[number] += perf_counter() - began
    plain.close()
    if error := next((reply.error for reply in replies if reply.error), ""):
        raise RushlightError(error)
    # On the GPU, the last bits of the logits depend on how many rows a call has.
    if chat.runner.device == "cpu":
        assert replies[0].tokens == replies[1].tokens, "drafts change no reply"
    plain_steps, steps = (reply.timings.decode_tokens for reply in replies)
    return Race(plain_steps / seconds[0], steps / seconds[1], replies[1])


def race_rewriting(chat: Chat) -> Race | None:
    """None if the model takes no drafts, or has no room for the task."""
    if not chat.runner.takes_drafts:
        return None
    banned = tuple(token for token in chat.model.end_ids if token < chat.model.tokenizer.size)
    options = SamplingOptions(temperature=0, max_tokens=_REPLY_TOKENS, seed=0, banned_tokens=banned)
    # The seed is none of the user's, so it must not take the race off the GPU.
    asked = (Message("user", _REWRITING),)
    try:
        return race(chat, TurnRequest(asked, options, thinking=False, seed_was_drawn=True))
    except TooLong:
        return None


def measure_call_cost(chat: Chat, rows: int) -> float | None:
    """Of a call that gives the logits of so many tokens, as a multiple of a call of one."""
    program = chat.runner.program
    if rows > program.most_rows:
        return None

    def seconds(count: int) -> float:
        began = perf_counter()
        program.forward_rows(range(count), 0, count)
        return perf_counter() - began

    chat.runner.reset()
    ratio = statistics.median(seconds(rows) / seconds(1) for _ in range(_CALLS))
    chat.runner.reset()
    return ratio


def _after_prefill(events: Iterator[TurnEvent]) -> Iterator[TurnEvent]:
    for event in events:
        if isinstance(event, TurnReply):
            raise RushlightError(event.error)
        if isinstance(event, PrefillProgress) and event.done == event.total:
            break
    return events
