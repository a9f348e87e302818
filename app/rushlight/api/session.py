"""What a model and its raw runner share: a service of their own, and its caches.

Calls that follow one another use one cache, which is also the runner's. Only a call that overlaps
another gets a further one.
"""

import itertools
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from threading import Event, RLock, Thread, current_thread
from typing import Any, TypeVar

from rushlight.api.files import ChatFiles
from rushlight.chat.messages import TurnEvent, TurnRequest
from rushlight.chat.session import Chat
from rushlight.engine.devices.choice import DeviceChoice
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError
from rushlight.models.library import InstalledModel, ModelLibrary
from rushlight.paths import data_folder
from rushlight.service.documents import DocumentService
from rushlight.service.drafting import Drafting
from rushlight.service.requests import sampling_for
from rushlight.service.service import Service

_Step = TypeVar("_Step")
_FIRST_CACHE = 0


@dataclass(eq=False)
class _Stream:
    steps: Generator[Any, None, None]
    resting_in: Thread | None = None
    """The thread that has its last step, and may never come back for the next."""
    interrupted: bool = False


class Session:
    def __init__(
        self, model: InstalledModel, drafting: Drafting, device: DeviceChoice | None = None
    ) -> None:
        self._model, self._service = model, Service(device=device)
        self._service.drafting = drafting
        self._documents = DocumentService(self._service, ModelLibrary(data_folder()), data_folder())
        self.files = ChatFiles(self._documents)
        self._lock = RLock()
        self._streams: dict[int, _Stream] = {}
        """By the cache that each one uses."""
        self.context_length = self.chat.context_length

    @property
    def chat(self) -> Chat:
        """Of the first cache, to look at."""
        if chat := self._service.peek(self._model, _FIRST_CACHE):
            return chat
        with self.first_cache() as chat:
            return chat

    def sampling(self, chosen: Mapping[str, Any] | None) -> SamplingOptions:
        return sampling_for(self._model, chosen or {})

    def first_cache(self) -> AbstractContextManager[Chat]:
        """To change it. That ends any stream which was left half read on it."""
        self._interrupt(lambda cache, stream: cache == _FIRST_CACHE)
        return self._service.use(self._model, Event(), cache=_FIRST_CACHE)

    def respond(self, request: TurnRequest, cancel: Event, *, whole: bool) -> Iterator[TurnEvent]:
        """With `whole`, the caller reads to the end, and so nothing need interrupt it."""
        with self._lock:
            self._interrupt(lambda _, stream: stream.resting_in is current_thread())
            cache = next(n for n in itertools.count(_FIRST_CACHE) if n not in self._streams)
            steps = self._turn(request, cancel, cache)
            stream = self._streams[cache] = _Stream(steps)
        yield from self._follow(stream, cache, whole=whole)

    def on_first_cache(self, steps: Generator[_Step, None, None]) -> Iterator[_Step]:
        """`steps`, for as long as nothing else uses that cache between them."""
        with self._lock:
            self._interrupt(lambda cache, stream: cache == _FIRST_CACHE)
            if _FIRST_CACHE in self._streams:
                raise RushlightError("The runner cannot be used while another thread is using it.")
            stream = self._streams[_FIRST_CACHE] = _Stream(steps)
        yield from self._follow(stream, _FIRST_CACHE, whole=False)

    def close(self) -> None:
        self._interrupt(lambda cache, stream: True)
        self._service.close()

    def _turn(
        self, request: TurnRequest, cancel: Event, cache: int
    ) -> Generator[TurnEvent, None, None]:
        if "audio" not in self._model.record.facts.modalities:
            request = self.files.transcribe_clips(request, cancel)
        yield from self._documents.respond(self._model, request, cancel, cache=cache, pausing=True)

    def _interrupt(self, which: Callable[[int, _Stream], bool]) -> None:
        with self._lock:
            for cache, stream in list(self._streams.items()):
                if stream.resting_in and which(cache, stream):
                    stream.interrupted = True
                    stream.steps.close()
                    del self._streams[cache]

    def _follow(self, stream: _Stream, cache: int, *, whole: bool) -> Iterator[Any]:
        try:
            for step in stream.steps:
                stream.resting_in = None if whole else current_thread()
                yield step
                with self._lock:
                    stream.resting_in = None
                if stream.interrupted:
                    raise RushlightError("This stream cannot go on: the model has been used since.")
        finally:
            with self._lock:
                stream.steps.close()
                if self._streams.get(cache) is stream:
                    del self._streams[cache]
