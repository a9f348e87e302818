"""What a model and its raw runner share: one cache, which serves one piece of work at a time."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from rushlight.chat.session import Chat
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError

_Step = TypeVar("_Step")


class Session:
    def __init__(self, chat: Chat, recommended: Mapping[str, Any]) -> None:
        self.chat, self._recommended = chat, recommended
        self._uses = 0

    def sampling(self, chosen: Mapping[str, Any] | None) -> SamplingOptions:
        return SamplingOptions().changed({**self._recommended, **(chosen or {})})

    def interrupt(self) -> None:
        """The cache is about to change under any stream that was left half read."""
        self._uses += 1

    def alone(self, steps: Iterator[_Step]) -> Iterator[_Step]:
        """`steps`, for as long as nothing else uses the model between them."""
        self.interrupt()
        own = self._uses
        for step in steps:
            yield step
            if self._uses != own:
                raise RushlightError("This stream cannot go on: the model has been used since.")
