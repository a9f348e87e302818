"""The embedder and the speech model on the chosen device, with the CPU to fall back on."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.devices.choice import Device, DeviceChoice, chosen_device
from rushlight.engine.devices.loading import announce_cpu, gpu_fault, load_on_device, require_finite
from rushlight.engine.embedding.text_encoder import TextEncoder, UnusableVector
from rushlight.engine.files import ModelFiles
from rushlight.engine.runtime.gpu.failures import GpuFailure
from rushlight.engine.speech.features import Floats
from rushlight.engine.speech.model import SpeechModel

_Model = TypeVar("_Model", TextEncoder, SpeechModel)
_Result = TypeVar("_Result")


def load_text_encoder(files: ModelFiles, device: Device) -> TextEncoder:
    if device == "cpu":
        return TextEncoder(files)
    from rushlight.engine.runtime.gpu.method import GpuMethod

    return TextEncoder(files, GpuMethod)


def load_speech_model(files: ModelFiles, device: Device) -> SpeechModel:
    if device == "cpu":
        return SpeechModel.load(files)
    from rushlight.engine.runtime.gpu.method import load_on_gpu

    return SpeechModel.load(files, load_on_gpu)


class _Movable(Generic[_Model]):
    def __init__(
        self, load: Callable[[ModelFiles, Device], _Model], files: ModelFiles, choice: DeviceChoice
    ) -> None:
        self._load: Callable[[Device], _Model] = partial(load, files)
        self._choice = choice
        (self.device, model), _ = load_on_device(files, choice, lambda on: (on, self._load(on)))
        self._model: _Model = model

    @property
    def weights_memory(self) -> int:
        return self._model.weights_memory

    def _run(
        self, work: Callable[[], _Result], catch_up: Callable[[], None] = lambda: None
    ) -> _Result:
        try:
            return work()
        except Exception as error:
            if self.device == "cpu" or not (reason := gpu_fault(error)):
                raise
            if self._choice == "gpu":
                raise GpuFailure(reason) from error
        announce_cpu(reason)
        self._model, self.device = self._load("cpu"), "cpu"
        catch_up()
        return work()


class MovableTextEncoder(_Movable[TextEncoder]):
    def __init__(self, files: ModelFiles, choice: DeviceChoice | None = None) -> None:
        super().__init__(load_text_encoder, files, choice or chosen_device())
        self.tokenizer = self._model.tokenizer

    def embed(self, texts: Sequence[str], *, truncate: bool) -> Iterator[NDArray[np.float32]]:
        return map(self._vector_of, self.tokenizer.encode(texts, truncate=truncate))

    def _vector_of(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        def work() -> NDArray[np.float32]:
            try:
                return self._model.vector_of(tokens)
            except UnusableVector as error:
                if self.device == "cpu":
                    raise
                raise GpuFailure(f"The GPU failed: {error}") from error

        return self._run(work)


class MovableSpeechModel(_Movable[SpeechModel]):
    """It keeps the window's sound and calls, to repeat them on the CPU."""

    def __init__(self, files: ModelFiles, choice: DeviceChoice | None = None) -> None:
        super().__init__(load_speech_model, files, choice or chosen_device())
        self.contract, self.vocabulary = self._model.contract, self._model.vocabulary
        self._samples: Floats = np.empty(0, np.float32)
        self._calls: list[tuple[Sequence[int], int]] = []

    def listen(self, samples: Floats) -> None:
        self._samples, self._calls = samples, []
        self._run(lambda: self._model.listen(samples))

    def forward(self, tokens: Sequence[int], position: int) -> Floats:
        logits = self._run(lambda: self._finite_logits(tokens, position), self._repeat_window)
        self._calls.append((list(tokens), position))
        return logits

    def _finite_logits(self, tokens: Sequence[int], position: int) -> Floats:
        logits = self._model.forward(tokens, position)
        if self.device == "gpu":
            require_finite(logits)
        return logits

    def _repeat_window(self) -> None:
        self._model.listen(self._samples)
        for tokens, position in self._calls:
            self._model.forward(tokens, position)
