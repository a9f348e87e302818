"""What the runner does with a program, on a translated one."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import mlx.core as mx
import numpy as np
import pytest

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu import attention
from rushlight.engine.runtime.gpu.program import load_gpu_program
from rushlight.engine.runtime.gpu.support import GpuFailure, Untranslatable, why_untranslatable
from rushlight.engine.runtime.program import load_program
from rushlight.engine.runtime.runner import RunnerGroup, SequenceRunner
from rushlight.engine.runtime.saved_caches import SavedCaches
from rushlight.errors import RushlightError
from tests.support.architectures import TOKENS
from tests.support.guessing import Oracle
from tests.support.reading import read
from tests.support.tiny import PROGRAMS, random_tokens

# A plain cache, and a convolution's state beside one.
STATEFUL = ["llama", "lfm"]


def assert_as_on_the_cpu(logits, path, prompt):
    expected = read(SequenceRunner(load_program(path)), prompt)
    np.testing.assert_allclose(logits, expected, atol=2e-4)


def count_tokens(runner):
    """The list gets the length of each later call."""
    lengths, forward = [], runner.program.forward_rows
    runner.program.forward_rows = lambda tokens, *rest: (
        lengths.append(len(tokens)) or forward(tokens, *rest)
    )
    return lengths


@pytest.mark.parametrize("name", STATEFUL)
def test_rewinds_leave_nothing_behind(name):
    path, tokens = PROGRAMS / f"{name}.pte", random_tokens(300)
    runner = SequenceRunner(load_gpu_program(path), 40)
    read(runner, tokens)
    calls = count_tokens(runner)
    for prompt in ([*tokens[:270], 7, 8], [*tokens[:90], 9]):
        assert_as_on_the_cpu(read(runner, prompt), path, prompt)
    assert sum(calls) < 130


@pytest.mark.parametrize("name", STATEFUL)
def test_a_sequence_copies_another_and_then_goes_its_own_way(name):
    path, tokens, group = PROGRAMS / f"{name}.pte", random_tokens(280), RunnerGroup()
    program = load_gpu_program(path)
    first, second = (SequenceRunner(program.new_sequence(), 40) for _ in range(2))
    group.add(first), group.add(second)
    read(first, tokens)
    calls, branch = count_tokens(second), tokens[:250] + [5] * 9
    assert_as_on_the_cpu(read(second, branch), path, branch)
    assert sum(calls) < 90
    assert_as_on_the_cpu(read(first, [*tokens, 6]), path, [*tokens, 6])


@pytest.mark.parametrize("name", STATEFUL)
def test_a_saved_cache_is_read_back_and_is_not_the_cpus(tmp_path, name):
    path, tokens = PROGRAMS / f"{name}.pte", random_tokens(560)
    program = load_gpu_program(path)
    assert program.identity != load_program(path).identity
    first, second = (SequenceRunner(program.new_sequence()) for _ in range(2))
    first.saved = second.saved = SavedCaches(tmp_path, program.identity)
    read(first, tokens)
    first.save_cache()
    calls = count_tokens(second)
    assert_as_on_the_cpu(read(second, [*tokens, 6]), path, [*tokens, 6])
    assert calls == [1]


@pytest.mark.parametrize("name", ["llama", "gemma3", "lfm2"])
def test_drafts_change_no_logits(built, name):
    class Dictating:
        def __init__(self):
            self.seen = []

        def sample(self, logits):
            self.seen.append(logits.copy())
            logits[:] = np.nan
            return reply[len(self.seen) - 1]

    def seen(program, oracle):
        runner, sampler = SequenceRunner(program), Dictating()
        read(runner, TOKENS[:9])
        list(runner.generate(sampler, (), Event(), len(reply), oracle))
        return sampler.seen

    reply = TOKENS[9:50]
    oracle = Oracle(reply, [(3, 2), (15, 0), (0, 1), (1, 0)])
    expected = seen(load_program(built(name)), None)
    np.testing.assert_allclose(seen(load_gpu_program(built(name)), oracle), expected, atol=2e-4)
    assert oracle.calls < len(reply) / 2


def test_sequences_run_from_several_threads_at_once():
    path, prompts = PROGRAMS / "lfm.pte", [random_tokens(30, seed) for seed in range(4)]
    program = load_gpu_program(path)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda p: read(SequenceRunner(program.new_sequence(), 3), p), prompts)
    for logits, prompt in zip(results, prompts, strict=True):
        assert_as_on_the_cpu(logits, path, prompt)


@pytest.mark.parametrize("name", ["llama", "gemma3"])
def test_a_long_call_attends_in_parts(built, monkeypatch, name):
    monkeypatch.setattr(attention, "_MOST_SCORES", 1)
    monkeypatch.setattr(attention, "_FEWEST_QUERIES", 8)
    program = load_gpu_program(built(name))
    program.forward(TOKENS[:7], 0)
    assert_as_on_the_cpu(program.forward(TOKENS[7:60], 7), built(name), TOKENS[:60])


@pytest.mark.parametrize(("tokens", "position"), [([], 0), ([320], 0), ([-1], 0), ([1], 600)])
def test_bad_input_is_refused_since_mlx_checks_no_index(tokens, position):
    with pytest.raises(RushlightError) as refusal:
        load_gpu_program(PROGRAMS / "llama.pte").forward(tokens, position)
    assert not isinstance(refusal.value, GpuFailure)


def test_a_failed_call_says_why_and_the_runner_starts_afresh(monkeypatch):
    def fail(*_arrays):
        raise RuntimeError("[metal::malloc] Resource limit exceeded.")

    path, tokens = PROGRAMS / "lfm.pte", random_tokens(20)
    runner = SequenceRunner(load_gpu_program(path))
    read(runner, tokens[:9])
    with monkeypatch.context() as patch, pytest.raises(GpuFailure, match="Resource limit"):
        patch.setattr(mx, "eval", fail)
        read(runner, tokens)
    assert_as_on_the_cpu(read(runner, tokens), path, tokens)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("exports/float16", "float16"),
        ("exports/int8-cache", "int8"),
        ("exports/optimum-plain", "it uses aten::le.Tensor_out"),
        ("exports/ring", "it keeps int64 between calls"),
    ],
)
def test_what_cannot_be_translated_says_why(name, reason):
    path = PROGRAMS / f"{name}.pte"
    with pytest.raises(Untranslatable, match=reason) as refusal:
        load_gpu_program(path)
    assert why_untranslatable(ProgramFile(path), "forward") == refusal.value.reason


def test_the_reason_needs_no_mlx():
    script = f"""
import sys, pathlib
sys.modules["mlx"] = None
from rushlight.engine.runtime.gpu.support import ProgramFile, why_untranslatable
file = ProgramFile(pathlib.Path({str(PROGRAMS / "stand-ins" / "lfm3-omni.pte")!r}))
print([bool(why_untranslatable(file, name)) for name in ("text_decoder", "audio_encoder")])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[False, True]\n"


def test_a_half_cache_is_saved_and_read_back_bit_for_bit(built):
    first = load_gpu_program(built("gemma3", "int8"))
    second = first.new_sequence()
    first.forward(TOKENS[:40], 0)
    for source, target in zip(first.cache_memory(30), second.cache_memory(30), strict=True):
        target[:] = source
    np.testing.assert_array_equal(second.forward([5, 6], 30), first.forward([5, 6], 30))
