"""Real models, on short inputs: MLX's CPU kernels for quantized weights are slow."""

import numpy as np
import pytest

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.speech_contract import DECODER, ENCODER
from rushlight.engine.runtime.gpu.method import GpuMethod
from rushlight.engine.runtime.gpu.program import load_gpu_program
from rushlight.engine.runtime.gpu.support import why_untranslatable
from rushlight.engine.runtime.program import load_program
from rushlight.engine.speech.model import SpeechModel
from rushlight.models.library import ModelLibrary
from tests.reference.whisper import EVERY_NTH_LOGIT, WINDOW
from tests.support.smollm2_kl import recorded_kl
from tests.support.speech import EXACT, QUANTIZED, TRANSFORMERS, spoken


def test_smollm2_is_no_further_from_transformers_than_on_the_cpu(smollm2_install):
    path = ModelLibrary(smollm2_install).installed("smollm2-135m").files.program
    cpu, gpu = (recorded_kl(load(path), 56) for load in (load_program, load_gpu_program))
    assert gpu <= 1.1 * cpu


@pytest.mark.parametrize("name", [EXACT, QUANTIZED])
def test_all_of_whisper_translates(whisper_home, name):
    file = ProgramFile(ModelLibrary(whisper_home).installed(name).files.program)
    assert [why_untranslatable(file, method) for method in (ENCODER, DECODER)] == ["", ""]


@pytest.mark.reference  # Its encoder takes half a minute on MLX's CPU device.
def test_whisper_gives_the_logits_of_transformers(whisper_home):
    model = SpeechModel.load(ModelLibrary(whisper_home).installed(EXACT).files, GpuMethod)
    recorded, logits, position = np.load(TRANSFORMERS), [], 0
    tokens = recorded["short tokens"][:-1].tolist()
    model.listen(spoken("teacher")[:WINDOW])
    for piece in (tokens[:-10], *([token] for token in tokens[-10:])):
        logits.append(model.forward(piece, position)[::EVERY_NTH_LOGIT])
        position += len(piece)
    np.testing.assert_allclose(logits, recorded["short logits"], atol=0.01)
