"""How much of the context the next prompt will take, found without running the model."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rushlight.chat.grounding import ground
from rushlight.chat.messages import TurnRequest
from rushlight.errors import TooLong

if TYPE_CHECKING:
    from rushlight.chat.session import Chat

# A summary of the chat still fits beside it here, so nothing has to be read again.
_NEARLY_FULL = 0.75


@dataclass(frozen=True)
class ContextUse:
    tokens: int = 0
    context: int = 0
    left_out: int = 0
    """How many of the oldest messages the prompt has no room for."""
    too_long: bool = False
    """The turn would be refused."""

    @property
    def is_nearly_full(self) -> bool:
        return self.tokens > _NEARLY_FULL * self.context > 0 or self.left_out > 0


def measure(chat: "Chat", request: TurnRequest) -> ContextUse:
    """`request` ends with the draft. Passages that a search will find are not counted."""
    context = chat.context_length
    *history, draft = request.messages
    # The draft is grounded apart, since no earlier reply's reading decides about its files.
    messages = (*ground(history), *ground([draft])) if history else ground([draft])
    try:
        prompt = chat.prompt_for(replace(request, messages=messages))
    except TooLong:
        return ContextUse(context, context, too_long=True)
    return ContextUse(len(prompt.tokens), context, prompt.dropped_messages)
