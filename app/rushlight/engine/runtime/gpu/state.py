"""What a translated method remembers of one sequence."""

from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from rushlight.engine.method import Snapshot
from rushlight.engine.runtime.gpu.attention import GrowingCache
from rushlight.engine.runtime.gpu.executable import Executable
from rushlight.engine.runtime.gpu.reading import StateLayout


class DeviceState:
    """Any thread may make it and read `memory`. The rest is for the device's thread."""

    def __init__(self, layout: StateLayout, *, half_caches: bool = False) -> None:
        self._layout, self._half = layout, half_caches
        self._caches = [
            GrowingCache(mx.float16 if half_caches else mx.float32) for _ in layout.caches
        ]
        self._carried: list[mx.array] = []
        """Empty until the first call."""
        self._staged: list[NDArray[Any]] = []
        """A saved cache that is being read in."""
        self.memory = 0

    def call(
        self, executable: Executable, inputs: Sequence[NDArray[Any]], rows: int = 1
    ) -> list[NDArray[Any]]:
        """The executable's last results are the carried state."""
        self._take_staged()
        results = executable(
            {
                "input": [mx.array(each) for each in inputs],
                "first": [each.item(0) for each in inputs],
                "rows": [rows],
                "cache": self._caches,
                "carried": self._carried_arrays(),
            }
        )
        count = len(results) - len(self._layout.carried)
        # A slice would keep all the rows that it was cut from.
        outputs, self._carried = results[:count], [*map(mx.contiguous, results[count:])]
        self._evaluate(*outputs)
        return [np.array(output) for output in outputs]

    def save(self) -> Snapshot:
        return [np.array(part).reshape(-1).view(np.uint8) for part in self._carried_arrays()]

    def restore(self, snapshot: Snapshot) -> None:
        self._carried = [mx.array(part.view(np.float32)) for part in snapshot]

    def copy_from(self, other: "DeviceState", positions: int) -> None:
        other._take_staged()
        for cache, source in zip(self._caches, other._caches, strict=True):
            if source.array is not None and positions:
                cache.write(source.array[:, :, :positions], 0)
        self._carried = other._carried
        self._evaluate()

    def cache_memory(self, positions: int) -> list[NDArray[np.uint8]]:
        """Copies. For an empty cache, what is written into them counts from the next call on."""
        if arrays := [cache.array for cache in self._caches if cache.array is not None]:
            parts = [np.array(array[:, :, :positions], order="C") for array in arrays]
        elif self._staged:
            parts = [np.ascontiguousarray(part[:, :, :positions]) for part in self._staged]
        else:
            parts = self._staged = [
                np.zeros((1, heads, positions, size), np.float16 if self._half else np.float32)
                for _, _, heads, size in self._layout.caches
            ]
            self.memory = sum(part.nbytes for part in parts)
        return [part.reshape(-1).view(np.uint8) for part in parts]

    def _carried_arrays(self) -> list[mx.array]:
        return self._carried or [
            mx.array(np.frombuffer(part, np.float32)) for part in self._layout.carried
        ]

    def _take_staged(self) -> None:
        staged, self._staged = self._staged, []
        for cache, rows in zip(self._caches, staged, strict=False):
            cache.write(mx.array(rows), 0)

    def _evaluate(self, *outputs: mx.array) -> None:
        held = [*self._carried, *(each.array for each in self._caches if each.array is not None)]
        mx.eval(*outputs, *held)
        self.memory = sum(array.nbytes for array in held)
