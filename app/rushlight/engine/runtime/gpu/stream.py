"""The one thread on which MLX is used.

MLX's streams and compiled functions belong to the thread that made them. The server starts a
thread for each request, and each would otherwise make its own.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

import mlx.core as mx

from rushlight.engine.runtime.gpu.failures import GpuFailure

_Result = TypeVar("_Result")


def device() -> mx.Device:
    return mx.Device(mx.cpu if os.environ.get("RUSHLIGHT_MLX_DEVICE") == "cpu" else mx.gpu)


def keep_memory_resident() -> None:
    """macOS may otherwise page the weights out between two tokens."""
    if device().type == mx.gpu and mx.metal.is_available():
        mx.set_wired_limit(int(mx.device_info()["max_recommended_working_set_size"]))


class _DeviceThread:
    def __init__(self) -> None:
        self._jobs = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]()
        # A daemon, since caches are still saved while the interpreter exits.
        self._thread, self._starting = Thread(target=self._serve, name="MLX", daemon=True), Lock()

    def start(self, work: Callable[[], _Result]) -> Future[_Result]:
        """Whatever MLX raises comes out of the future as a `GpuFailure`."""
        with self._starting:
            if not self._thread.ident:
                self._thread.start()
        self._jobs.put((work, future := Future[_Result]()))
        return future

    def _serve(self) -> None:
        while True:
            self._do(*self._jobs.get())

    def _do(self, work: Callable[[], Any], future: Future[Any]) -> None:
        try:
            with mx.stream(device()):
                result = work()
        except (RuntimeError, ValueError, IndexError, MemoryError) as error:
            reason = str(error).strip().rstrip(".") or "it is out of memory"
            future.set_exception(GpuFailure(f"The GPU failed: {reason}."))
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)


start_on_device = _DeviceThread().start


def on_device(work: Callable[[], _Result]) -> _Result:
    return start_on_device(work).result()
