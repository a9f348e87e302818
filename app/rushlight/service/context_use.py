"""How much of the context a prompt takes."""

from dataclasses import dataclass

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
