"""Results equal the stock runtime's, and depend on nothing but the tokens."""

import gc
from threading import Event

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rushlight.engine import _native
from rushlight.engine.runtime import runner as runner_module
from rushlight.engine.runtime.program import load_program
from rushlight.engine.runtime.runner import SequenceRunner
from rushlight.errors import RushlightError
from tests.support.measures import mean_kl
from tests.support.tiny import PROGRAMS, RECORDED, TINY_MODELS, random_tokens


class Greedy:
    def sample(self, logits):
        return int(logits.argmax())


def make_runner(name, **options):
    return SequenceRunner(load_program(PROGRAMS / f"{name}.pte"), **options)


def read(runner, prompt):
    list(runner.prefill(prompt[runner.reuse(prompt) :], Event()))
    return runner.logits.copy()


@pytest.mark.parametrize("path", _native.vector_paths())
@pytest.mark.parametrize("name", ["llama", "lfm", "published-0.10"])
def test_float_models_give_the_stock_runtimes_greedy_tokens(name, path, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_VECTOR_PATH", path)
    recorded = np.load(RECORDED / "stock-greedy.npz")
    tokens, runner = recorded[f"{name} tokens"].tolist(), make_runner(name)
    tolerance = 4e-3 if name == "published-0.10" else 1e-4  # Its logits are float16.
    np.testing.assert_allclose(
        read(runner, tokens[:-48]), recorded[f"{name} logits"], atol=tolerance
    )
    assert len(set(tokens[-48:])) > 10
    assert list(runner.generate(Greedy(), (), Event(), 48)) == [*tokens[-48:], "length"]


def test_a_quantized_model_stays_close_to_the_stock_runtime():
    recorded = np.load(RECORDED / "stock-greedy.npz")
    logits = read(make_runner("published-0.11"), recorded["published-0.11 tokens"][:-48].tolist())
    assert mean_kl(recorded["published-0.11 logits"], logits) < 0.005


@pytest.mark.parametrize("name", TINY_MODELS)
def test_logits_do_not_depend_on_the_chunk_or_the_threads(name, monkeypatch):
    results = []
    for threads, chunk in ((1, 127), (1, 1), (2, 1), (2, 3), (2, 40), (3, 25), (5, 127)):
        gc.collect()  # The pool is resized only once no model is loaded.
        monkeypatch.setenv("RUSHLIGHT_THREADS", str(threads))
        prompt = random_tokens(250 if name == "published-0.10" else 560)
        results.append(read(make_runner(name, chunk=chunk), prompt).tobytes())
    assert len(set(results)) == 1


def test_a_cache_that_the_graph_writes_does_not_depend_on_the_chunk_either():
    name = "gemma-omni"
    prompt = [token % 200 for token in random_tokens(90)]
    assert len({read(make_runner(name, chunk=size), prompt).tobytes() for size in (1, 5, 16)}) == 1


def test_a_model_joins_the_threads_of_those_that_are_loaded(monkeypatch):
    gc.collect()
    monkeypatch.setenv("RUSHLIGHT_THREADS", "1")
    runner = make_runner("llama")
    monkeypatch.setenv("RUSHLIGHT_THREADS", "2")
    assert (read(make_runner("llama"), [1, 2, 3]) == read(runner, [1, 2, 3])).all()
    del runner
    gc.collect()


@pytest.mark.parametrize("replay", [False, True], ids=["own rewind", "replay"])
@pytest.mark.parametrize("name", TINY_MODELS)
@settings(max_examples=12)
@given(random=st.randoms(use_true_random=True))
def test_logits_do_not_depend_on_what_ran_before(name, replay, random):
    runner, prompt = make_runner(name, chunk=16), []
    if replay:
        runner.program.rewind = "replay"
    for _ in range(6):
        known = random.choice([prompt, runner.tokens])
        kept = random.choice([len(known), random.randint(0, len(known))])
        prompt = (known[:kept] + random_tokens(random.choice([0, 1, 50]), random.randrange(99)))[
            :230
        ] or [7]
        cancel = Event()
        for _ in runner.prefill(prompt[runner.reuse(prompt) :], cancel):
            if random.random() < 0.15:
                cancel.set()
        if not cancel.is_set():
            np.testing.assert_array_equal(runner.logits, read(make_runner(name), prompt))
            list(runner.generate(Greedy(), (), cancel, random.randint(1, 9)))


def test_moving_the_position_alone_would_leak_convolution_state():
    """Shows that the test above can fail."""
    runner, prompt = make_runner("lfm"), random_tokens(30)
    runner.program.rewind = "position"
    fresh = read(runner, prompt)
    assert not np.allclose(read(runner, prompt), fresh, atol=1e-3)


@pytest.mark.parametrize(("name", "kept"), [("llama", 95), ("lfm", 88)])
def test_a_changed_ending_keeps_most_of_the_cache(name, kept):
    runner, prompt = make_runner(name), random_tokens(100)
    read(runner, prompt)
    assert runner.reuse([*prompt[:95], 0, 0, 0]) == kept
    assert runner.tokens == prompt[:kept]


def test_generation_ends_when_the_context_is_full():
    runner = make_runner("llama")
    read(runner, random_tokens(595))
    *tokens, ending = runner.generate(Greedy(), (), Event(), None)
    assert (len(tokens), ending) == (5, "length")


def test_a_failed_call_leaves_a_clean_runner():
    runner, prompt = make_runner("lfm", chunk=8), random_tokens(30)
    fresh = read(runner, prompt)
    with pytest.raises(RushlightError):
        read(runner, [*prompt, *prompt, 9999])
    assert runner.tokens == []
    np.testing.assert_array_equal(read(runner, prompt), fresh)


@pytest.mark.parametrize(
    ("name", "tokens_per_s", "size"),
    [("llama", 20, 12), ("llama", 110, 48), ("llama", 100_000, 127), ("lfm", 550, 48)],
)
def test_chunks_are_sized_from_the_measured_speed(name, tokens_per_s, size, monkeypatch):
    runner = make_runner(name)
    monkeypatch.setattr(runner_module, "perf_counter", lambda: len(runner.tokens) / tokens_per_s)
    assert list(runner.prefill(random_tokens(400), Event()))[:3] == [32, 32 + size, 32 + 2 * size]


@pytest.mark.skipif("avx_vnni" not in _native.vector_paths(), reason="this CPU has no AVX-VNNI")
def test_avx_vnni_gives_the_bits_of_avx2(monkeypatch):
    found = set()
    for path in ("avx_vnni", "avx2"):
        monkeypatch.setenv("RUSHLIGHT_VECTOR_PATH", path)
        found.add(read(make_runner("published-0.11"), random_tokens(300)).tobytes())
    assert len(found) == 1
