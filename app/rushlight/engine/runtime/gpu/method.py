"""One method of a file, translated: an encoder, the embedder, or a part of Whisper."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from rushlight.engine.method import LoadedMethod
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.executable import Executable
from rushlight.engine.runtime.gpu.failures import Untranslatable
from rushlight.engine.runtime.gpu.patterns import Patterns
from rushlight.engine.runtime.gpu.reading import read_method
from rushlight.engine.runtime.gpu.state import DeviceState
from rushlight.engine.runtime.gpu.stream import on_device
from rushlight.engine.runtime.gpu.terms import TermGraph


class GpuMethod:
    """Its weights are copied at load, so a later change of the file does not reach it."""

    def __init__(self, file: ProgramFile, name: str) -> None:
        terms = read_method(file, name, TermGraph(Patterns(file)))
        results = [*terms.outputs, *terms.carried]
        self._executable = on_device(lambda: Executable(file, results, lambda _share: None))
        self._state = DeviceState(terms.layout)

    def run(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return on_device(lambda: self._state.call(self._executable, inputs))


def load_on_gpu(file: ProgramFile, name: str) -> GpuMethod | LoadedMethod:
    """On the CPU if it cannot be translated."""
    try:
        return GpuMethod(file, name)
    except Untranslatable:
        return LoadedMethod(file, name)
