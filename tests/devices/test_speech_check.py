"""The check of a speech model, on a narrow Whisper: the real one takes MLX's CPU a minute."""

import numpy as np
import pytest

from rushlight.convert.checkpoint import Checkpoint
from rushlight.convert.speech_blueprint import SpeechBlueprint
from rushlight.engine.devices.check import check
from rushlight.models.library import ModelLibrary
from tests.support.architectures import write_checkpoint
from tests.support.speech import QUANTIZED

WIDTH = 32
CONFIG = {"model_type": "whisper", "d_model": WIDTH} | {
    f"{half}_{key}": value
    for half in ("encoder", "decoder")
    for key, value in (("layers", 1), ("attention_heads", 1), ("ffn_dim", WIDTH))
}


def shapes():
    found = {
        "encoder.embed_positions.weight": (1500, WIDTH),
        "decoder.embed_positions.weight": (448, WIDTH),
        "decoder.embed_tokens.weight": (51865, WIDTH),
    }
    layers = {"encoder.conv1": (WIDTH, 80, 3), "encoder.conv2": (WIDTH, WIDTH, 3)}
    for half in ("encoder", "decoder"):
        layer = f"{half}.layers.0"
        layers |= dict.fromkeys([f"{half}.layer_norm", f"{layer}.final_layer_norm"], (WIDTH,))
        layers |= dict.fromkeys([f"{layer}.fc1", f"{layer}.fc2"], (WIDTH, WIDTH))
        for kind in ("self_attn", "encoder_attn")[: 1 + (half == "decoder")]:
            layers[f"{layer}.{kind}_layer_norm"] = (WIDTH,)
            layers |= {f"{layer}.{kind}.{p}_proj": (WIDTH, WIDTH) for p in ("q", "k", "v", "out")}
    for name, shape in layers.items():
        found[f"{name}.weight"] = shape
        if not name.endswith("k_proj"):
            found[f"{name}.bias"] = shape[:1]
    return {f"model.{name}": shape for name, shape in found.items()}


@pytest.fixture(scope="module")
def paths(tmp_path_factory, whisper_home):
    folder = tmp_path_factory.mktemp("narrow-whisper")
    write_checkpoint(folder, "whisper", config=CONFIG, shapes=shapes())
    blueprint = SpeechBlueprint.plan(CONFIG, folder, "int8")
    blueprint.write(Checkpoint(folder), folder / "model.pte", lambda count: None)
    tokenizer = ModelLibrary(whisper_home).installed(QUANTIZED).files.tokenizer_folder
    return folder / "model.pte", tokenizer


def test_the_devices_agree(gpu, paths):
    verdict = check(*paths)
    assert "times the CPU's speed" in verdict.finding and not verdict.is_fault
    assert gpu.calls["run"] == 2 * (1 + 16)


def test_wrong_results_are_found(gpu, paths):
    gpu.fail("run", spoil=lambda outputs: [9 * np.flip(each, -1).copy() for each in outputs])
    verdict = check(*paths)
    assert not verdict.passed and "KL divergence" in verdict.finding
