"""The multimodal and Gemma kinds, on tiny models whose logits transformers has recorded."""

from dataclasses import replace
from functools import cache
from threading import Event

import numpy as np
import pytest

from rushlight.engine.method import LoadedMethod
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.errors import Cancelled, RushlightError
from rushlight.media.forms import AudioForm, ImageForm
from tests.support.media_cases import CASES, CONTEXT, RING, text
from tests.support.media_files import clip, picture
from tests.support.reading import NEVER, distance, prompt_of, read, runner_of
from tests.support.tiny import PROGRAMS, RECORDED

# XNNPACK's GELU is the exact one where these models ask for the tanh form.
TOLERANCE = 2e-3


@cache
def recorded():
    return dict(np.load(RECORDED / "media-logits.npz"))


def error_of(model, case, chunk=256):
    runner = runner_of(model, chunk)
    logits = read(runner, prompt_of(runner, CASES[model][case]))
    return distance(logits, recorded()[f"{model} {case}"]), len(runner.tokens)


@pytest.mark.parametrize("chunk", [1, 7, 256])
@pytest.mark.parametrize(
    ("model", "case"),
    [(model, case) for model in CASES for case in CASES[model]],
)
def test_logits_match_transformers(model, case, chunk):
    error, length = error_of(model, case, chunk)
    assert length == recorded()[f"{model} {case} length"]
    assert error < TOLERANCE


def zero_per_layer(name, inputs, run):
    outputs = run(inputs)
    if name == "token_embedding":
        outputs[1][inputs[0] == 0] = 0
    return outputs


def tail_fed(name, inputs, run):
    outputs = run(inputs)
    return outputs[:1] if name == "audio_encoder" else outputs


def position_skipped(name, inputs, run):
    if name == "text_decoder":
        inputs = [*inputs[:-1], inputs[-1] + (inputs[-1][0] > 0)]
    return run(inputs)


def strided_image(name, inputs, run):
    if name == "vision_encoder":
        inputs = [inputs[0].transpose(0, 2, 3, 1).reshape(inputs[0].shape).copy()]
    return run(inputs)


@pytest.mark.parametrize(
    ("mistake", "model", "case"),
    [
        (zero_per_layer, "gemma-omni", "image"),
        (zero_per_layer, "gemma-omni", "audio"),
        (tail_fed, "gemma-omni", "audio"),
        (position_skipped, "gemma-omni", "audio"),
        (strided_image, "gemma-omni", "image"),
        (strided_image, "lfm-vl", "image"),
    ],
)
def test_the_comparison_would_catch(monkeypatch, mistake, model, case):
    def mistaken(self, inputs, cancel=None, run=LoadedMethod.run):
        return mistake(self.name, inputs, lambda changed: run(self, changed, cancel))

    monkeypatch.setattr(LoadedMethod, "run", mistaken)
    assert error_of(model, case, chunk=7)[0] > 3 * TOLERANCE


def test_a_strided_picture_cannot_reach_an_encoder():
    encoder = LoadedMethod(ProgramFile(PROGRAMS / "lfm-vl.pte"), "vision_encoder")
    with pytest.raises(RushlightError, match="not contiguous"):
        encoder.run([np.zeros((1, 512, 512, 3), np.float32).transpose(0, 3, 1, 2)])


@pytest.mark.parametrize(
    ("model", "kind", "image", "audio"),
    [
        ("gemma4", "text", None, None),
        ("gemma4-omni", "gemma", ImageForm(448, 640, 280), AudioForm(7680, 7680, 30720, 640, True)),
        ("lfm2.5-vl", "multimodal", ImageForm(512, 512, 256), None),
        ("lfm3-audio", "multimodal", None, AudioForm(400, 160, 25520, 1280, False)),
    ],
)
def test_sizes_are_read_from_the_file(model, kind, image, audio):
    found = runner_of(f"stand-ins/{model}").program.contract
    assert (found.kind, found.image, found.audio) == (kind, image, audio)


@pytest.mark.parametrize("model", ["gemma-omni", "stand-ins/lfm3-audio"])
def test_a_clips_stated_cost_is_what_it_takes(model):
    program = runner_of(model).program
    form = program.contract.audio
    for samples in [1, 161, 400, 401, 1520, 1521, 7680, 7681, 25520, 25521, 30721, 61440]:
        item = clip(samples / 16_000)
        spare = form.rows(samples) - len(program.media.ids(item, NEVER))
        assert 0 <= spare <= form.masked * len(form.pieces(samples))


@pytest.mark.parametrize(("written", "back"), [(RING, 20), (100, 5), (100, RING), (100, 80)])
def test_a_rewound_ring_equals_a_fresh_run(written, back):
    runner, first = runner_of("gemma-omni"), text(written)
    second = first[:-back] + text(2, seed=1)
    read(runner, first)
    assert runner.reuse(second) > written - back - runner.chunk
    np.testing.assert_array_equal(read(runner, second), read(runner_of("gemma-omni"), second))


@pytest.mark.parametrize("model", ["gemma-omni", "lfm-vl"])
def test_a_stop_inside_a_picture_leaves_no_trace(model):
    runner, cancel = runner_of(model, chunk=16), Event()
    prompt = prompt_of(runner, CASES[model]["image"])
    read(runner, prompt[:5])
    for done in runner.prefill(prompt[5:], cancel):
        if done > 100:
            cancel.set()
    assert runner.tokens[-1] < 0
    assert prompt[len(runner.tokens)] < 0
    runner.rewind(5)
    assert distance(read(runner, prompt), recorded()[f"{model} image"]) < TOLERANCE


def test_media_are_known_by_content_and_old_ones_forgotten():
    program = runner_of("lfm-vl").program
    media, fitting = program.media, 2 * CONTEXT // 256
    first = media.ids(picture(0), NEVER)
    assert media.ids(replace(picture(0), name="copy.png"), NEVER) == first
    assert media.encoded == 1
    others = [media.ids(picture(seed), NEVER) for seed in range(1, fitting + 1)]
    assert len(set(first).union(*others)) == 256 * (fitting + 1)
    program.forward(others[0][:8], 0)
    with pytest.raises(RushlightError, match="no token"):
        program.forward(first[:8], 0)


def test_a_stop_comes_between_the_pieces_of_a_clip(monkeypatch):
    media, cancel, run = runner_of("gemma-omni").program.media, Event(), LoadedMethod.run
    monkeypatch.setattr(LoadedMethod, "run", lambda *call: cancel.set() or run(*call))
    with pytest.raises(Cancelled):
        media.ids(clip(5), cancel)
    assert len(media.ids(clip(5), NEVER)) == 125
