"""Long work on the history, which any thread may do while another owns the store."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event
from typing import Protocol, TypeVar

from rushlight.errors import Cancelled
from rushlight.history.store import Store

_Result = TypeVar("_Result")


class OnStoreThread(Protocol):
    def __call__(self, step: Callable[[], _Result], /) -> _Result: ...


@dataclass(frozen=True)
class ChatProgress:
    chats: int
    share: float
    """Of the whole work, from 0 to 1."""


@dataclass(frozen=True)
class HistoryWork:
    store: Store
    on_store_thread: OnStoreThread = lambda step: step()
    """Runs a short step that uses the store's database, and waits for it."""
    cancel: Event = field(default_factory=Event)
    on_progress: Callable[[ChatProgress], object] = lambda progress: None

    def stop_if_cancelled(self) -> None:
        if self.cancel.is_set():
            raise Cancelled


def chats_counted(number: int) -> str:
    return f"{number:,} chat{'' if number == 1 else 's'}"
