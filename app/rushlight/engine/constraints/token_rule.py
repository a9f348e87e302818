"""A caller's own say in each step of a reply."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TokenRule:
    allowed: Collection[int] | None = None
    """None allows every token."""
    banned: Collection[int] = ()


TokenFilter = Callable[[Sequence[int]], TokenRule | None]
"""Called before each token with the ids written so far."""
