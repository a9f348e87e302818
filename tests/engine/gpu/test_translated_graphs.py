"""The translation uses MLX as mlx-lm does."""

import gc
from collections import Counter

import mlx.core as mx
import numpy as np
import pytest

from rushlight.engine.pte.contract import read_contract
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu import fusion
from rushlight.engine.runtime.gpu.program import load_gpu_program, translate_decoder
from rushlight.engine.runtime.gpu.stream import on_device
from rushlight.engine.runtime.gpu.terms import needed_for
from rushlight.engine.runtime.program import load_program
from tests.support.architectures import EACH, PIECES, TOKENS
from tests.support.measures import logits_after
from tests.support.tiny import PROGRAMS

EXPORTS = ("llama", "lfm", "lfm-vl", "exports/optimum-8da4w", "stand-ins/smollm2")


def terms_of(path):
    file = ProgramFile(path)
    return list(needed_for([translate_decoder(file, read_contract(file))[1]]))


@pytest.mark.parametrize(
    "name", [*EACH, *(f"{name}.pte" for name in EXPORTS), "stand-ins/lfm2.5-vl.pte"]
)
def test_norms_and_rotary_positions_become_fast_operations(built, name):
    path = PROGRAMS / name if name.endswith(".pte") else built(name, "int4")
    counts = Counter(term.operation for term in terms_of(path))
    without_positions = name == "smollm3"  # Its every fourth layer.
    assert counts["rope"] == 2 * (counts["attend_causally"] - without_positions) > 0
    assert counts["rms_norm"] and not counts["mean"] + counts["negate"]


def test_a_table_that_is_not_of_waves_is_used_as_it_stands(built, tmp_path):
    tensors = ProgramFile(built("llama")).methods["forward"].tensors
    table = next(t.stored for t in tensors if t.stored and t.shape == (320, 1, 8))
    data = bytearray(built("llama").read_bytes())
    np.frombuffer(data, np.float32, 320 * 8, table.offset)[20 * 8 :] *= 0.5
    (path := tmp_path / "learned.pte").write_bytes(data)
    cpu, gpu = (logits_after(load(path), PIECES[:7]) for load in (load_program, load_gpu_program))
    np.testing.assert_allclose(gpu, cpu, atol=2e-4)


def test_a_call_is_one_evaluation_and_the_head_sees_only_the_rows_asked_for(built, monkeypatch):
    program, evaluations, head_rows = load_gpu_program(built("llama", "int4")), [], []
    evaluate, multiply = mx.eval, mx.quantized_matmul
    monkeypatch.setattr(mx, "eval", lambda *arrays: evaluations.append(evaluate(*arrays)))

    def noting(x, weights, *rest):
        if len(weights) == program.contract.vocabulary:
            head_rows.append(x.shape[-2])
        return multiply(x, weights, *rest)

    monkeypatch.setattr(mx, "quantized_matmul", noting)
    program.forward(TOKENS[:20], 0)
    program.forward_rows(TOKENS[20:28], 20, 3)
    assert (len(evaluations), head_rows) == (2, [1, 3])


def test_the_cache_grows_in_steps_and_is_written_in_place(built):
    def addresses():
        return [np.asarray(cache.array).ctypes.data for cache in program._state._caches]

    program = load_gpu_program(built("llama"))
    program.forward(TOKENS[:127], 0)
    first, memory = addresses(), program.memory
    for position, count in ((127, 1), (128, 127), (255, 1)):
        program.forward(TOKENS[:count], position)
        assert (addresses(), program.memory) == (first, memory)
    program.forward([5], 256)
    assert program.memory == 2 * memory == 512 * 4 * 2 * 16 * 4


def test_a_quantized_models_cache_is_half_as_large_unless_that_is_forbidden(built):
    program, sizes = load_gpu_program(built("llama", "int8")), []
    for allowed in (True, False):
        program.allow_half_cache(allowed)
        program.reset()
        program.forward([5], 0)
        sizes.append(program.memory)
    assert 2 * sizes[0] == sizes[1] > 0


def test_weights_are_held_once_and_go_with_the_model(built):
    path = built("llama", "int8")  # Its head is tied to its embedding.
    gc.collect()
    mx.clear_cache()  # It would hand out buffers that are larger than asked for.
    before, program = mx.get_active_memory(), load_gpu_program(path)
    weights = 64 * (272 + 2 * (2 * 64 + 2 * 32 + 3 * 96))
    assert weights < mx.get_active_memory() - before < 1.25 * weights
    program.forward([5], 0)
    del program
    on_device(mx.synchronize)
    gc.collect()

    assert mx.get_active_memory() - before < 0.05 * weights


def test_compiled_kernels_take_any_number_of_tokens(built, monkeypatch):
    pieces, path = [[5], TOKENS[:9], [7]], built("llama")
    monkeypatch.setattr(fusion, "compiles_kernels", lambda: True)
    cpu, gpu = (logits_after(load(path), pieces) for load in (load_program, load_gpu_program))
    np.testing.assert_allclose(gpu, cpu, atol=2e-4)
