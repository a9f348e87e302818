"""The loaded models and their caches, under a memory budget. The queue guards every change."""

import logging
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

import psutil

from rushlight.engine.devices.choice import DeviceChoice, chosen_device
from rushlight.engine.files import ModelFiles
from rushlight.errors import RushlightError
from rushlight.models.library import InstalledModel
from rushlight.service.client_caches import ClientCache
from rushlight.service.load_progress import OnFraction, OnLoading, reporting_load

if TYPE_CHECKING:
    from rushlight.chat.session import Chat
    from rushlight.engine.model import LanguageModel

Loader = Callable[[ModelFiles, Path | None, OnFraction | None], "Chat"]
"""With a folder, a long chat's cache is saved there when it is dropped."""

_MOST_IDLE_CACHES = 8
# What a load needs besides the weights: the tokenizer, the activations and a short chat.
_HEADROOM = 500_000_000


class Auxiliary(Protocol):
    """A loaded model that does not chat, and so keeps no cache for anyone."""

    @property
    def weights_memory(self) -> int: ...


A = TypeVar("A", bound=Auxiliary)


class LoadFailed(RushlightError):
    """The fault is the model's, and not the request's."""


def default_budget() -> int:
    return psutil.virtual_memory().total // 2


def load_chat(
    files: ModelFiles,
    cache_folder: Path | None = None,
    on_progress: OnFraction | None = None,
    device: DeviceChoice | None = None,
) -> "Chat":
    # Imported late, so that no front waits for the runtime as it starts.
    from rushlight.chat.session import Chat

    return Chat.load(files, cache_folder, on_progress, device or chosen_device())


@dataclass(frozen=True)
class LoadedModel:
    model: InstalledModel
    memory: int
    """Bytes of weights and caches."""
    caches: int
    context_length: int
    thinking_default: bool | None

    @property
    def name(self) -> str:
        return self.model.name


@dataclass(eq=False)
class _AuxiliaryResident:
    model: InstalledModel
    stamp: list[tuple[int, int]] | None
    loaded: Auxiliary
    in_use: set[Hashable] = field(default_factory=set)

    @property
    def memory(self) -> int:
        return self.loaded.weights_memory

    def describe(self) -> LoadedModel:
        return LoadedModel(self.model, self.memory, 0, self.model.record.facts.context, None)

    def close(self) -> None:
        """Its memory goes with the last reference."""


@dataclass(eq=False)
class _ChatResident:
    model: InstalledModel
    stamp: list[tuple[int, int]] | None
    spare: "Chat"
    """Its cache is empty. The next key gets it, and it keeps the weights when no key has one."""
    chats: dict[Hashable, "Chat"] = field(default_factory=dict)
    """The one that was used longest ago comes first."""
    in_use: set[Hashable] = field(default_factory=set)

    @property
    def memory(self) -> int:
        caches = sum(chat.runner.memory + chat.speculator.memory for chat in self.chats.values())
        return self.spare.model.weights_memory + caches

    @property
    def idle(self) -> list[Hashable]:
        return [cache for cache in self.chats if cache not in self.in_use]

    def describe(self) -> LoadedModel:
        spare, caches = self.spare, len(self.chats)
        return LoadedModel(
            self.model, self.memory, caches, spare.context_length, spare.thinking_default
        )

    def close(self) -> None:
        for chat in (*self.chats.values(), self.spare):
            chat.close()


_Resident = _ChatResident | _AuxiliaryResident


class ModelPool:
    """`budget` is in bytes, and by default half of the machine's memory.

    What is in use is never dropped, so one model may exceed the budget. Nor does a model that
    does not chat push out the chat model that was used last, which costs far more to bring back.
    """

    def __init__(
        self, loader: Loader, cache_folder: Path | None, budget: int | None, on_loading: OnLoading
    ) -> None:
        self._loader, self._cache_folder, self._on_loading = loader, cache_folder, on_loading
        self.budget = default_budget() if budget is None else budget
        self._residents: list[_Resident] = []
        """The one that was used longest ago comes first."""
        self.loaded: list[LoadedModel] = []
        """As of the last change. Any thread may read it."""

    @contextmanager
    def lease(self, model: InstalledModel, cache: Hashable) -> Iterator["Chat"]:
        model.require_task("chat")
        resident = self._resident(model, None)
        assert isinstance(resident, _ChatResident)
        if (chat := resident.chats.pop(cache, None)) is None:
            chat, resident.spare = resident.spare, resident.spare.fork()
            if isinstance(cache, ClientCache):
                chat.runner.owner, chat.runner.saved = "clients", None
        resident.chats[cache] = chat
        resident.in_use.add(cache)
        try:
            self.trim()
            yield chat
        finally:
            resident.in_use.remove(cache)

    @contextmanager
    def lend_draft(self, draft: InstalledModel, user: Hashable) -> Iterator["LanguageModel"]:
        """For the chat that has just been leased, whose model stays the one that was used last."""
        helped = self._residents[-1]
        resident = self._resident(draft, None)
        assert isinstance(resident, _ChatResident)
        self._residents = [*(r for r in self._residents if r is not helped), helped]
        resident.in_use.add(user)
        try:
            self.trim()
            yield resident.spare.model
        finally:
            resident.in_use.remove(user)

    @contextmanager
    def borrow(
        self, model: InstalledModel, load: Callable[[ModelFiles], A], user: Hashable
    ) -> Iterator[A]:
        resident = self._resident(model, load)
        assert isinstance(resident, _AuxiliaryResident)
        resident.in_use.add(user)
        try:
            self.trim()
            yield cast(A, resident.loaded)
        finally:
            resident.in_use.remove(user)

    def peek(self, model: InstalledModel, cache: Hashable) -> "Chat | None":
        return next((r.chats.get(cache) for r in self._chatting if r.model == model), None)

    def spare(self, model: InstalledModel) -> "Chat | None":
        return next((r.spare for r in self._chatting if r.model == model), None)

    def forget(self, cache: Hashable, name: str) -> None:
        """Drops a cache without saving it."""
        for resident in self._chatting:
            if resident.model.name == name and (chat := resident.chats.pop(cache, None)):
                chat.runner.reset()
                chat.close()
        self._describe()

    def unload(self, name: str) -> None:
        for resident in [r for r in self._residents if r.model.name == name]:
            self._drop(resident)

    def trim(self) -> None:
        """Keeps to the budget. Clients' caches go first, then other models, then the user's."""
        for resident in self._chatting:
            # Clients have a fixed number of keys, and never push out one of the user's chats.
            own = [cache for cache in resident.idle if not isinstance(cache, ClientCache)]
            for cache in own[:-_MOST_IDLE_CACHES]:
                resident.chats.pop(cache).close()
        self._drop_idle_caches(lambda cache: isinstance(cache, ClientCache))
        for other in self._residents[:-1]:
            if self._excess(0) > 0 and self._may_make_room(other, self._residents[-1].model):
                self._drop(other)
        self._drop_idle_caches(lambda cache: True)
        self._describe()

    @property
    def _chatting(self) -> list[_ChatResident]:
        return [resident for resident in self._residents if isinstance(resident, _ChatResident)]

    def _may_make_room(self, resident: _Resident, wanted: InstalledModel) -> bool:
        return not resident.in_use and (wanted.task == "chat" or [resident] != self._chatting[-1:])

    def _drop_idle_caches(self, may_go: Callable[[Hashable], bool]) -> None:
        for resident in self._chatting:
            newest = list(resident.chats)[-1:]
            for cache in filter(may_go, resident.idle):
                if self._excess(0) > 0 and cache not in newest:
                    resident.chats.pop(cache).close()

    def _resident(
        self, model: InstalledModel, load: Callable[[ModelFiles], Auxiliary] | None
    ) -> _Resident:
        """A chat model has no `load`."""
        stamp = _stamp(model)
        for resident in [r for r in self._residents if r.model.name == model.name]:
            # A file that is gone is still mapped, and works. One that has changed is loaded again.
            if resident.model == model and stamp in (resident.stamp, None):
                self._residents = [*(r for r in self._residents if r is not resident), resident]
                return resident
            if not resident.in_use:
                self._drop(resident)
        needed = model.record.facts.size + _HEADROOM
        for resident in list(self._residents):
            short = self._excess(model.record.facts.size) > 0
            short = short or needed > psutil.virtual_memory().available
            if short and self._may_make_room(resident, model):
                self._drop(resident)
        logging.getLogger(__name__).info("Loading %s", model.name)
        try:
            with reporting_load(model, self._on_loading) as advance:
                if load:
                    resident = _AuxiliaryResident(model, stamp, load(model.files))
                else:
                    chat = self._loader(model.files, self._cache_folder, advance)
                    resident = _ChatResident(model, stamp, chat)
        except RushlightError as error:
            raise LoadFailed(str(error)) from error
        self._residents = [*self._residents, resident]
        return resident

    def _excess(self, wanted: int) -> int:
        return sum(resident.memory for resident in self._residents) + wanted - self.budget

    def _drop(self, resident: _Resident) -> None:
        self._residents = [other for other in self._residents if other is not resident]
        if isinstance(resident, _ChatResident):
            for chat in (chat for other in self._chatting for chat in other.chats.values()):
                chat.speculator.stop_drafting_with(resident.spare.model)
        self._describe()
        resident.close()

    def _describe(self) -> None:
        self.loaded = [resident.describe() for resident in self._residents]


def _stamp(model: InstalledModel) -> list[tuple[int, int]] | None:
    try:
        statuses = [path.stat() for path in model.program_files]
    except OSError:
        return None
    return [(status.st_size, max(status.st_mtime_ns, status.st_ctime_ns)) for status in statuses]
