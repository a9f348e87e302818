from threading import Event

import numpy as np
import pytest

from rushlight.engine.devices import auxiliary
from rushlight.engine.runtime.gpu.failures import GpuFailure
from rushlight.engine.speech.decoding import decode_window
from rushlight.engine.speech.model import SpeechModel
from rushlight.models.library import ModelLibrary
from rushlight.service.service import Service
from tests.support.speech import QUANTIZED, spoken

TEXTS = ["the tide", "a light in the harbour", "rain"]


@pytest.mark.parametrize("spoil", [None, lambda outputs: [np.nan * rows for rows in outputs]])
def test_embedding_goes_on_after_the_gpu_fails(gpu, embedder_home, spoil):
    model = ModelLibrary(embedder_home).installed("finder")
    expected = Service(device="cpu").embed(model, TEXTS, Event())
    gpu.fail("run", after=1, spoil=spoil)
    found = Service().embed(model, TEXTS, Event())
    assert gpu.calls["run"] == 2
    assert found[0] @ expected[0] > 0.99 and np.array_equal(found[1:], expected[1:])
    with pytest.raises(GpuFailure, match="The GPU failed"):
        Service(device="gpu").embed(model, TEXTS, Event())


def test_a_window_of_speech_goes_on_after_the_gpu_fails(gpu, whisper_home, monkeypatch):
    """The CPU's model stands in for the GPU's, which would take too long on MLX's CPU device."""

    class Failing(SpeechModel):
        def forward(self, tokens, position):
            if position > 6:
                raise GpuFailure("The GPU failed.")
            return super().forward(tokens, position)

    kinds, files = (
        {"cpu": SpeechModel, "gpu": Failing},
        ModelLibrary(whisper_home).installed(QUANTIZED).files,
    )
    monkeypatch.setattr(auxiliary, "load_speech_model", lambda files, on: kinds[on].load(files))
    model, sound = auxiliary.MovableSpeechModel(files), spoken("teacher")
    assert model.device == "gpu"
    interrupted = decode_window(model, sound)
    assert model.device == "cpu"
    assert interrupted == decode_window(model, sound)
