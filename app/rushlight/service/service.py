"""What every front asks for work on a model."""

import logging
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from rushlight.chat.messages import TurnEvent, TurnRequest
from rushlight.engine.devices.choice import DeviceChoice
from rushlight.engine.files import ModelFiles
from rushlight.engine.task import Task
from rushlight.errors import Cancelled, RushlightError
from rushlight.media.transcript import Transcript, TranscriptionProgress
from rushlight.models.library import InstalledModel
from rushlight.service.drafting import Drafting, vocabulary_or_size_problem
from rushlight.service.load_progress import OnLoading
from rushlight.service.pool import (
    A,
    LoadedModel,
    Loader,
    LoadFailed,
    ModelPool,
    default_budget,
    load_chat,
)
from rushlight.service.queue import EVERY_CACHE, Priority, Slot, WorkQueue

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from rushlight.chat.session import Chat
    from rushlight.engine.devices.auxiliary import MovableSpeechModel
    from rushlight.engine.model import LanguageModel
    from rushlight.media.clips import Recording


class Service:
    """Any thread may call it. The work runs on that thread, when the queue lets it.

    A `cache` is any key, such as a chat's id. Each recent key keeps its keys and values, so work
    under one never costs another a prefill. `on_change` is called on any thread, when `loaded` or
    `working` may have changed, and `on_loading` on the thread that loads a model. Without a
    `device`, each load follows the process's choice.
    """

    def __init__(
        self,
        cache_folder: Path | None = None,
        loader: Loader | None = None,
        budget: int | None = None,
        on_change: Callable[[], None] | None = None,
        on_loading: OnLoading | None = None,
        device: DeviceChoice | None = None,
    ) -> None:
        self._device, loader = device, loader or partial(load_chat, device=device)
        self._pool = ModelPool(loader, cache_folder, budget, on_loading or (lambda _: None))
        self._on_change = on_change or (lambda: None)
        self._closed = False
        self.queue = WorkQueue()
        self.drafting = Drafting()
        """May be replaced at any time. Each pass of a turn reads it."""
        self.working: InstalledModel | None = None
        """The model that is loading or running now."""

    def loaded(self) -> list[LoadedModel]:
        """The one that was used longest ago comes first. This never waits."""
        return self._pool.loaded

    def respond(
        self,
        model: InstalledModel,
        request: TurnRequest,
        cancel: Event,
        *,
        cache: Hashable = None,
        priority: Priority = Priority.USER,
        pausing: bool = False,
    ) -> Generator[TurnEvent, None, None]:
        """A whole turn. It holds no model while it waits for a tool or for permission.

        With `pausing`, other work may run at each event: for a reader that may be slow to return.
        """
        slot = self.queue.slot(priority, cancel, model.name, cache)
        return self._turn(model, request, slot, pausing=pausing)

    def use(
        self,
        model: InstalledModel,
        cancel: Event,
        *,
        cache: Hashable = None,
        priority: Priority = Priority.USER,
    ) -> AbstractContextManager["Chat"]:
        """The model, loaded if need be. Raises `Cancelled` if it is stopped while it waits."""
        return self._lease(model, self.queue.slot(priority, cancel, model.name, cache))

    def embed(
        self,
        model: InstalledModel,
        texts: Sequence[str],
        cancel: Event,
        *,
        priority: Priority = Priority.USER,
        truncate: bool = True,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> "NDArray[np.float32]":
        """A row of unit length for each text. More urgent work may run between any two.

        Of a text past the model's limit only the start counts, or without `truncate` it is refused.
        `on_progress` hears how many texts are done, and the total.
        """
        import numpy as np

        from rushlight.engine.devices.auxiliary import MovableTextEncoder

        load = partial(MovableTextEncoder, choice=self._device)
        with self.borrow(model, "embedding", load, cancel, cache=object(), priority=priority) as (
            embedder,
            give_way,
        ):
            vectors = np.empty((len(texts), embedder.tokenizer.dimensions), np.float32)
            for done, vector in enumerate(embedder.embed(texts, truncate=truncate), 1):
                vectors[done - 1] = vector
                if on_progress:
                    on_progress(done, len(texts))
                give_way()
        return vectors

    @contextmanager
    def borrow(
        self,
        model: InstalledModel,
        task: Task,
        load: Callable[[ModelFiles], A],
        cancel: Event,
        *,
        cache: Hashable = None,
        priority: Priority = Priority.USER,
    ) -> Iterator[tuple[A, Callable[[], None]]]:
        """A model that does not chat, and a function to call between two steps of the work.

        That lets more urgent work run first, unless it is on the same model with the same `cache`,
        and raises `Cancelled` once `cancel` is set.
        """
        model.require_task(task)
        slot = self.queue.slot(priority, cancel, model.name, cache)

        def give_way() -> None:
            self._give_way(model, slot)
            if cancel.is_set():
                raise Cancelled

        with self._running(model, slot), self._pool.borrow(model, load, slot) as loaded:
            self._on_change()
            yield loaded, give_way

    def transcribe(
        self,
        model: InstalledModel,
        sound: "Recording",
        cancel: Event,
        *,
        language: str | None = None,
        prompt: str = "",
        priority: Priority = Priority.USER,
        on_progress: Callable[[TranscriptionProgress], None] | None = None,
    ) -> Transcript:
        """Each window joins the queue anew, so a long recording takes turns with other work.

        `language` is a code or an English name. `prompt` has names and spellings to expect.
        """
        from rushlight.engine.speech.transcription import transcribe

        model.require_task("transcription")
        borrow = partial(self._borrow_transcriber, model, cancel, priority)
        return transcribe(sound, borrow, cancel, language, prompt, on_progress)

    def load_transcriber(self, model: InstalledModel, cancel: Event) -> None:
        """Ahead of `transcribe`, as while the user is still speaking."""
        with self._borrow_transcriber(model, cancel, Priority.DICTATION):
            pass

    def peek(self, model: InstalledModel, cache: Hashable = None) -> "Chat | None":
        """To look at, and not to run: other work may be using it."""
        return self._pool.peek(model, cache)

    def spare(self, model: InstalledModel) -> "Chat | None":
        """Some chat of the model, if that is loaded: to build prompts with, and not to run."""
        return self._pool.spare(model)

    def forget(self, cache: Hashable) -> None:
        """Drops that cache of every model without saving it, once its work has ended."""
        for loaded in self.loaded():
            with self._exclusive(loaded.name, cache):
                self._pool.forget(cache, loaded.name)

    def unload(self, name: str | None = None) -> None:
        """That model, or all of them, once the work that has started on it has ended."""
        present = [loaded.model for loaded in self.loaded()] + [self.working]
        for each in dict.fromkeys(model.name for model in present if model):
            if name in (each, None):
                with self._exclusive(each, EVERY_CACHE):
                    self._pool.unload(each)

    def set_budget(self, budget: int | None) -> None:
        """In bytes, or None for the default. It holds from the next work, or the next `trim`."""
        self._pool.budget = default_budget() if budget is None else budget

    def trim(self) -> None:
        """Drops what is idle and past the budget, between two steps of any other work."""
        with self._exclusive("", None):
            self._pool.trim()

    def close(self) -> None:
        """Unloads everything for good. Cancel the work first, or this waits for it."""
        self._closed = True
        self.unload()

    def _borrow_transcriber(
        self, model: InstalledModel, cancel: Event, priority: Priority
    ) -> AbstractContextManager[tuple["MovableSpeechModel", Callable[[], None]]]:
        from rushlight.engine.devices.auxiliary import MovableSpeechModel

        load = partial(MovableSpeechModel, choice=self._device)
        return self.borrow(model, "transcription", load, cancel, priority=priority)

    def _turn(
        self, model: InstalledModel, request: TurnRequest, slot: Slot, *, pausing: bool
    ) -> Generator[TurnEvent, None, None]:
        from rushlight.chat.turn import run_turn

        with closing(run_turn(request, slot.cancel, partial(self._lease, model, slot))) as events:
            for event in events:
                if pausing:
                    self.queue.pause(slot)
                yield event
                if pausing:
                    self.queue.resume(slot)

    @contextmanager
    def _lease(self, model: InstalledModel, slot: Slot) -> Iterator["Chat"]:
        with self._running(model, slot), ExitStack() as held:
            chat, drafting = held.enter_context(self._pool.lease(model, slot.cache)), self.drafting
            draft = drafting.model_for(model) if drafting.enabled else None
            if draft and chat.runner.program.most_rows > 1:
                chat.speculator.draft_with(self._borrow_draft(model, draft, slot, held))
            else:
                chat.speculator.draft_with(None)
            chat.speculator.enabled = drafting.enabled
            self._on_change()
            chat.runner.before_call = partial(self._give_way, model, slot)
            try:
                yield chat
            finally:
                chat.runner.before_call = None

    def _borrow_draft(
        self, model: InstalledModel, draft: InstalledModel, slot: Slot, held: ExitStack
    ) -> "LanguageModel | None":
        """A reply is the same without its draft model, so one that is of no use is passed over."""
        try:
            if not (problem := vocabulary_or_size_problem(model, draft)):
                return held.enter_context(self._pool.lend_draft(draft, slot))
        except LoadFailed as error:
            problem = str(error)
        logging.getLogger(__name__).warning("No drafts from %s: %s", draft.name, problem)
        return None

    @contextmanager
    def _running(self, model: InstalledModel, slot: Slot) -> Iterator[None]:
        with self.queue.hold(slot):
            if self._closed:
                raise RushlightError("The model has been unloaded.")
            try:
                self._work_on(model)
                yield
            finally:
                # A turn that is abandoned in a pause ends here while other work runs.
                if self.queue.running is slot:
                    self._pool.trim()
                    self._work_on(None)

    def _give_way(self, model: InstalledModel, slot: Slot) -> None:
        if self.queue.give_way(slot):
            self._work_on(model)

    @contextmanager
    def _exclusive(self, name: str, cache: Hashable) -> Iterator[None]:
        with self.queue.hold(self.queue.slot(Priority.USER, Event(), name, cache)):
            yield
        self._on_change()

    def _work_on(self, model: InstalledModel | None) -> None:
        self.working = model
        self._on_change()
