"""What ExecuTorch's `export_llm` and optimum-executorch write runs as on the stock runtime."""

import gc
from threading import Event

import numpy as np
import pytest

from rushlight.engine import _native
from rushlight.engine.method import LoadedMethod
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.program import load_program
from rushlight.engine.runtime.runner import SequenceRunner
from rushlight.errors import RushlightError
from tests.support.damage import arguments_of, with_number
from tests.support.exports import EXPORT_LLM, OPTIMUM, PIECES
from tests.support.measures import logits_after
from tests.support.tiny import EXPORTS, RECORDED, random_tokens

EVERY_EXPORT = (*EXPORT_LLM, *OPTIMUM)
FUSED, QUANTIZED = "llama::sdpa_with_kv_cache.out", "llama::custom_quantized_sdpa.out"
BY_INDEX = "llama::update_cache_with_indices.out"


def runner_for(name, chunk=None):
    return SequenceRunner(load_program(EXPORTS / f"{name}.pte"), chunk)


def read(runner, prompt):
    list(runner.prefill(prompt[runner.reuse(prompt) :], Event()))
    return runner.logits.tobytes()


def test_each_operator_is_in_the_files_that_stand_for_it():
    def using(operator):
        methods = {n: ProgramFile(EXPORTS / f"{n}.pte").methods["forward"] for n in EVERY_EXPORT}
        return {name for name, method in methods.items() if operator in method.operators}

    assert using(FUSED) == {"fused"}
    assert using(QUANTIZED) == {"int8-cache", "int8-ring"}
    assert using(BY_INDEX) == {"ring", "int8-ring", "optimum-ring"}


def stock_logits(name):
    return np.load(RECORDED / "stock-exports.npz")[name]


def our_logits(name):
    runner = runner_for(name)
    runner.keep_as_stock(True)
    return logits_after(runner.program, PIECES)


def distances(logits, expected):
    return np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)


@pytest.mark.parametrize("path", _native.vector_paths())
@pytest.mark.parametrize("name", [name for name in EVERY_EXPORT if name != "float16"])
def test_logits_are_the_stock_runtimes(name, path, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_VECTOR_PATH", path)
    errors = distances(our_logits(name), stock_logits(name))
    # Where a number is rounded to int8, the last bit of a float may tip it the other way.
    rounds = name in ("int8-cache", "int8-ring", "split", "optimum-8da4w")
    assert np.median(errors) < 1e-4
    assert errors.max() < (0.03 if rounds else 2e-4)


@pytest.mark.parametrize(
    "path", sorted({"avx512", "avx_vnni", "avx2"} & set(_native.vector_paths()))
)
def test_float16_is_closer_to_float32_than_on_the_stock_runtime(path, monkeypatch):
    """XNNPACK rounds its running sums to float16. `fused` has the same weights in float32."""
    monkeypatch.setenv("RUSHLIGHT_VECTOR_PATH", path)
    exact = stock_logits("fused")
    ours, stock = distances(our_logits("float16"), exact), distances(stock_logits("float16"), exact)
    assert ours.mean() < stock.mean() < 5e-3
    assert ours.max() < stock.max()


@pytest.mark.parametrize("name", EVERY_EXPORT)
def test_logits_do_not_depend_on_the_chunk_or_the_threads(name, monkeypatch):
    results = set()
    for threads, chunk in ((1, 1), (2, 7), (3, 240)):
        gc.collect()  # The pool is resized only once no model is loaded.
        monkeypatch.setenv("RUSHLIGHT_THREADS", str(threads))
        results.add(read(runner_for(name, chunk), random_tokens(100)))
    assert len(results) == 1


@pytest.mark.parametrize("name", EVERY_EXPORT)
def test_an_edit_is_exact_and_keeps_most_of_the_cache(name):
    runner, prompt = runner_for(name), random_tokens(280)
    for kept in (270, 200, 90):
        read(runner, prompt)
        edited = prompt[:kept] + random_tokens(9, seed=kept)
        assert kept - 32 <= runner.reuse(edited) <= kept
        fresh = SequenceRunner(runner.program.new_sequence())
        assert read(runner, edited) == read(fresh, edited)


def test_the_fused_operators_caches_are_blocked_and_rewound_by_position():
    state = LoadedMethod(ProgramFile(EXPORTS / "fused.pte"), "forward").state
    assert sorted(cache.holds_keys for cache in state.caches) == [False, True]
    assert state.rewinds_by_position


@pytest.mark.parametrize("name", ["fused", "int8-cache"])
def test_a_position_past_the_cache_is_an_error(name):
    method = LoadedMethod(ProgramFile(EXPORTS / f"{name}.pte"), "forward")
    with pytest.raises(RushlightError, match="failed to run"):
        method.run([np.array([[1, 2]]), np.array([299])])


@pytest.mark.parametrize(
    ("name", "operator", "slot", "other_slot", "reason"),
    [
        ("fused", FUSED, 1, 0, "the rows and the cache differ in shape"),
        ("fused", FUSED, 3, 2, "do not fit a cache|differ in shape"),
        ("int8-cache", QUANTIZED, 9, 11, "not one scale and one zero point"),
        ("int8-cache", QUANTIZED, 11, 10, "needs int8 numbers"),
        ("int8-cache", QUANTIZED, 10, 4, "lack their scales"),
        ("int8-cache", QUANTIZED, 14, 6, "needs the option is_seq_at_dim_2"),
        ("ring", BY_INDEX, 3, 0, "wrong number of dimensions"),
        ("ring", BY_INDEX, 1, 0, "do not fit a cache of 2"),
    ],
)
def test_an_argument_of_the_wrong_form_is_an_error(
    tmp_path, name, operator, slot, other_slot, reason
):
    file = ProgramFile(EXPORTS / f"{name}.pte")
    call, position, arguments = arguments_of(file, operator)
    wrong = with_number(tmp_path, file, call, position + 4 * slot, arguments[other_slot])
    with pytest.raises(RushlightError, match=reason):
        load_program(wrong).forward([1, 2], 5)
