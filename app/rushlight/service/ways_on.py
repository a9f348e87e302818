"""What can be done about a reply that ended badly. Only what will work is offered."""

from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from rushlight.chat.repeats import without_repeats
from rushlight.history.records import ChatSettings, Generation, StoredMessage

WayOn = Literal[
    "Answer now",
    "Answer without thinking",
    "Continue without repeating",
    "Let it repeat",
    "Summarize to carry on",
    "Summarize again",
    "Regenerate",
]

# With fewer tokens than this left, going on would add a few words at most.
_LEAST_ROOM = 8
# The penalty outgrows any logit within a dozen repeated tokens. Lines do not interrupt it.
_AGAINST_REPEATS = {
    "dry_multiplier": 0.8,
    "dry_base": 1.75,
    "dry_allowed_length": 3,
    "dry_penalty_last_n": 2048,
    "dry_sequence_breakers": (),
}


@dataclass(frozen=True)
class Outlook:
    note: str = ""
    ways: tuple[WayOn, ...] = ()
    """The best comes first."""
    continues: bool = False
    """Whether a plain Continue is on offer too."""


NO_OUTLOOK, WHILE_THINKING = Outlook(), Outlook(ways=("Answer now",))


def outlook(last: StoredMessage, place: int, context: int) -> Outlook:
    """Of a branch's last message, at index `place`. `context` is the chosen model's, or 0."""
    # A reply with no place before it has had its question deleted.
    if (made := last.generation) is None or place == 0:
        return NO_OUTLOOK
    if last.role == "summary":
        unfinished = Outlook("This summary is unfinished, and is not used.", ("Summarize again",))
        return NO_OUTLOOK if last.is_summary else unfinished
    only_thought = bool(last.reasoning) and not last.content
    if made.finish_reason == "repeated" and not made.overflowed:
        if only_thought:
            return Outlook("The reasoning was going in circles.", ("Answer now", "Let it repeat"))
        note = "The model was repeating itself, so it was stopped."
        return Outlook(note, ("Continue without repeating", "Let it repeat"))
    if (last.can_continue or only_thought) and _has_no_room(made, place, context):
        if only_thought:
            note = "The reasoning filled the model's context."
            return Outlook(note, ("Answer without thinking",))
        note = "The model's context is full, so this reply cannot go on."
        return Outlook(note, ("Summarize to carry on",))
    if made.finish_reason == "error" and made.settings.format.kind and last.content:
        return Outlook("", ("Regenerate",))  # More text would not mend what does not fit.
    return Outlook("", ("Answer now",) if only_thought else (), last.can_continue)


def settings_to_continue(reply: StoredMessage, chat: ChatSettings) -> ChatSettings:
    """The chat's, but for what the text so far has already committed the reply to."""
    if not (made := reply.generation):
        return chat
    if reply.reasoning or reply.content:
        chat = replace(chat, thinking=made.settings.thinking)
    return replace(chat, format=made.settings.format) if reply.content else chat


def against_repeats(settings: ChatSettings) -> ChatSettings:
    return replace(settings, sampling=settings.sampling | _AGAINST_REPEATS)


def before_repeats(reply: StoredMessage) -> StoredMessage:
    """The reply up to where it began to repeat itself."""
    made = reply.generation and replace(reply.generation, tokens=())
    if reply.content:
        return replace(reply, generation=made, content=without_repeats(reply.content))
    return replace(reply, generation=made, reasoning=without_repeats(reply.reasoning))


def _has_no_room(made: Generation, place: int, context: int) -> bool:
    """Continuing leaves out earlier turns, so there is room for as long as one of them is left."""
    context = context or made.context_length
    if made.overflowed:
        return context <= made.context_length
    can_leave_out = not made.settings.match_phone and made.dropped_messages < place - 1
    return 0 < context <= made.prompt_tokens + len(made.tokens) + _LEAST_ROOM and not can_leave_out
