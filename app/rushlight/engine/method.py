"""One method of a file, loaded into the native runtime."""

from collections.abc import Callable, Sequence
from threading import Event
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rushlight.engine import _native
from rushlight.engine.cores import thread_count
from rushlight.engine.needs import require_known_graphs, require_runnable
from rushlight.engine.pte.delegates import plan_delegates
from rushlight.engine.pte.open_file import FileChanged, StoredFile
from rushlight.engine.pte.program_file import ProgramFile, ProgramMethod
from rushlight.engine.pte.records import Placement
from rushlight.engine.pte.state import find_state
from rushlight.errors import RushlightError

Snapshot = list[NDArray[np.uint8]]

# A method's smallest constants are copied, up to this many bytes in all. The rest stay mapped.
_PINNED_CONSTANT_BYTES = 16 << 20


class CallStopped(Exception):
    """A call was cancelled on its way, and has written only some layers' state."""


class RunnableMethod(Protocol):
    def run(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """The next call may overwrite the results."""


MethodLoader = Callable[[ProgramFile, str], RunnableMethod]


class LoadedMethod:
    """Not thread-safe. `state` describes what it remembers between calls.

    If one of its files changes, that call and every later one raises `FileChanged`.
    """

    def __init__(
        self,
        file: ProgramFile,
        name: str,
        sibling: "LoadedMethod | None" = None,
        progress: _native.Progress | None = None,
    ) -> None:
        """It shares any packed weights that it has in common with `sibling`, of the same file."""
        self.name, self._file_name = name, file.path.name
        self._files: list[_WatchedFile] = (
            sibling._files if sibling else [_WatchedFile(part) for part in file.parts]
        )
        self._require_unchanged()
        method = file.methods[name]
        require_runnable(file, method)
        self.state = find_state(file, method)
        self.plans = plan_delegates(file, method)
        starting = self.state.starting_data | {
            tensor.placement: stored
            for tensor in method.tensors
            if tensor.placement and tensor.external_size and (stored := file.data_of(tensor))
        }
        self._starting_data = {
            place: np.frombuffer(file.read_anywhere(stored), np.uint8)
            for place, stored in starting.items()
        }
        caches = [
            (*c.placement, c.holds_keys, c.shape[1], c.shape[2], c.shape[3])
            for c in self.state.caches
        ]
        try:
            self._native: _native.NativeMethod = _native.NativeMethod(
                [(each.opened.descriptor, each.opened.version[0]) for each in self._files],
                _pinned_bytes(file, method),
                [file.external(key) for key in file.external_keys(method)],
                name,
                caches,
                self.state.window,
                self.plans,
                _computes_in_float16(method),
                thread_count(),
                sibling._native if sibling else None,
                progress,
            )
        except (RuntimeError, ValueError) as error:
            require_known_graphs(file, method)
            raise RushlightError(f"Cannot load {self._file_name}: {_reason(error)}.") from error
        finally:
            self._require_unchanged()
        self.vector_path = self._native.vector_path
        self.caches = self.new_caches()
        """The set that calls read and write."""

    @property
    def is_quantized(self) -> bool:
        return any(stage.bits < 16 for plan in self.plans for stage in plan.linear)

    def new_caches(self) -> _native.CacheSet:
        try:
            return self._native.new_caches()
        except RuntimeError as error:
            raise RushlightError(f"Cannot run {self._file_name}: {_reason(error)}.") from error

    def run(
        self, inputs: Sequence[NDArray[Any]], cancel: Event | None = None
    ) -> list[NDArray[Any]]:
        """The results are views that the next call overwrites. May raise `CallStopped`."""
        self._require_unchanged()
        try:
            results = self._native.run(inputs, self.caches, cancel.is_set if cancel else None)
        except RuntimeError as error:
            raise RushlightError(f"{self._file_name} failed to run: {_reason(error)}.") from error
        finally:
            self._require_unchanged()
            if self._native.faulted:
                raise FileChanged(self._files[0].opened.path)
        if results is None:
            raise CallStopped
        return results

    def clear_memory(self) -> None:
        """Puts planned memory back as it was after loading, and frees its pages."""
        self._native.clear_memory()
        for place, data in self._starting_data.items():
            self._native.memory(*place)[:] = data

    def memory(self, place: Placement) -> NDArray[np.uint8]:
        """A view of a planned tensor's bytes."""
        return self._native.memory(*place)

    def save(self) -> Snapshot:
        return [self._native.memory(*place).copy() for place in self.state.carried]

    def starting_snapshot(self) -> Snapshot:
        """What `save` gives after `clear_memory`."""
        data = self._starting_data
        return [
            data[place].copy() if place in data else np.zeros(place.size, np.uint8)
            for place in self.state.carried
        ]

    def restore(self, snapshot: Snapshot) -> None:
        for place, data in zip(self.state.carried, snapshot, strict=True):
            self._native.memory(*place)[:] = data

    def _require_unchanged(self) -> None:
        for file in self._files:
            file.require_unchanged()


class _WatchedFile:
    def __init__(self, stored: StoredFile) -> None:
        self.opened = stored.open()
        self._stamp: list[int] | None = None

    def require_unchanged(self) -> None:
        # Renaming or deleting the file changes its stamp too, so that alone is no proof.
        if (stamp := _native.file_stamp(self.opened.descriptor)) != self._stamp:
            self.opened.require_unchanged()
            self._stamp = stamp


def _computes_in_float16(method: ProgramMethod) -> bool:
    return any(tensor.dtype == "float16" and not tensor.stored for tensor in method.tensors)


def _pinned_bytes(file: ProgramFile, method: ProgramMethod) -> list[tuple[int, bytes]]:
    """What would crash the runtime if it changed in mid-call: offsets, shapes and indices."""
    pinned = [(0, file.flatbuffer)]
    for graph in map(file.graph, method.delegates):
        pinned += graph.stored if graph else ()
    constants = set(filter(None, map(file.data_of, method.tensors)))
    room = _PINNED_CONSTANT_BYTES
    for constant in sorted(constants, key=lambda part: part.size):
        if (room := room - constant.size) < 0:
            break
        pinned.append((constant.offset, file.read_anywhere(constant)))
    return pinned


def _reason(error: Exception) -> str:
    return str(error).strip().rstrip(".")
