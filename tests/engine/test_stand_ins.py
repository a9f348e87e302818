"""Each published form, on a tiny export with its recipe's methods, operators and state."""

import math
import random
from threading import Event

import numpy as np
import pytest

from rushlight.engine.method import LoadedMethod
from rushlight.engine.pte.contract import read_contract
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.records import TensorSpec
from rushlight.engine.pte.state import find_state
from rushlight.engine.runtime.runner import RunnerGroup, SequenceRunner
from rushlight.engine.runtime.saved_caches import SavedCaches
from tests.support.media_cases import RING, text
from tests.support.reading import NEVER, distance, fresh_logits, prompt_of, read, runner_of
from tests.support.stand_ins import CHUNK, PROMPTS, REPLY, STAND_INS, SUPPRESSED
from tests.support.tiny import PROGRAMS, RECORDED

# A last bit that differs moves an int8 activation by a whole step now and then.
TOLERANCE = 0.03
# One of each kind of state.
STATEFUL = [f"stand-ins/{name}" for name in ("qwen3.5", "lfm2.5", "lfm3", "gemma4", "gemma4-omni")]


class Dice(random.Random):
    def sample(self, logits):
        return self.randrange(4, 64)


def error_against_stock(name, parts):
    expected, runner = (
        np.load(RECORDED / "stock-stand-ins.npz")[name],
        runner_of(f"stand-ins/{name}", CHUNK),
    )
    runner.keep_as_stock(True)
    rows = [read(runner, prompt_of(runner, parts))]
    for token in REPLY:
        runner.force(token)
        rows.append(runner.logits.copy())
    possible = np.isfinite(expected)
    np.testing.assert_array_equal(np.array(rows)[~possible], expected[~possible])
    return distance(np.array(rows)[possible], expected[possible])


@pytest.mark.parametrize("name", PROMPTS)
def test_logits_are_the_stock_runtimes(name):
    assert error_against_stock(name, PROMPTS[name]) < TOLERANCE


@pytest.mark.parametrize("name", PROMPTS)
def test_the_comparison_notices_another_start(name):
    *start, end = PROMPTS[name]
    other = [text(len(end) - 2, seed=5) + end[-2:]] if not start else [text(250, seed=5), end]
    assert error_against_stock(name, other) > 3 * TOLERANCE


def test_the_comparison_notices_a_skipped_position(monkeypatch):
    def skipping(self, inputs, cancel=None, run=LoadedMethod.run):
        if self.name == "text_decoder":
            inputs = [inputs[0], inputs[1] + (inputs[1][0] > 0)]
        return run(self, inputs, cancel)

    monkeypatch.setattr(LoadedMethod, "run", skipping)
    assert error_against_stock("lfm3-audio", PROMPTS["lfm3-audio"]) > TOLERANCE


def decoder_of(name):
    file = ProgramFile(PROGRAMS / "stand-ins" / f"{name}.pte")
    return file, file.methods[read_contract(file).decoder]


CACHED = "llama::update_cache llama::custom_sdpa"
GEMMA = """llama::custom_sdpa aten::index_put quantized_decomposed::embedding_4bit
    quantized_decomposed::choose_qparams_per_token_asymmetric
    quantized_decomposed::quantize_per_token quantized_decomposed::dequantize_per_token"""


@pytest.mark.parametrize(
    ("name", "operators"),
    [
        ("spinquant", f"{CACHED} llama::fast_hadamard_transform"),
        ("smollm2", f"{CACHED} quantized_decomposed::embedding_byte"),
        ("minicpm5", f"{CACHED} quantized_decomposed::embedding_4bit"),
        ("qwen3.5", "aten::index_put aten::index_select aten::where"),
        ("lfm3-audio", f"{CACHED} executorch_prim::sym_max aten::log10"),
        ("gemma4", GEMMA),
        ("gemma4-omni", f"{GEMMA} aten::_fft_r2c aten::abs"),
    ],
)
def test_the_recipes_operators_are_there(name, operators):
    methods = decoder_of(name)[0].methods.values()
    used = {operator.partition(".")[0] for method in methods for operator in method.operators}
    assert set(operators.split()) <= used


@pytest.mark.parametrize(
    ("name", "caches", "planned_caches", "carried"),
    [
        ("qwen", 2, 0, []),
        ("lfm2.5", 2, 0, ["float32 128"]),
        ("lfm2.5-vl", 0, 2, ["float32 128"]),
        ("lfm3", 2, 2, ["float32 384"]),
        ("qwen3.5", 0, 4, ["float32 384", "float32 512", "int64 1"] * 2),
        ("gemma4", 0, 6, ["int8 1024", "int8 32", "float32 32", "int64 32"] * 2),
    ],
)
def test_the_state_is_told_apart(name, caches, planned_caches, carried):
    file, decoder = decoder_of(name)
    state, values = find_state(file, decoder), map(decoder.value, range(decoder.value_count))
    tensors = {v.placement: v for v in values if isinstance(v, TensorSpec)}
    found = [f"{tensors[p].dtype} {math.prod(tensors[p].shape)}" for p in state.carried]
    assert (len(state.caches), len(state.planned_caches)) == (caches, planned_caches)
    assert sorted(found) == sorted(carried)


@pytest.mark.parametrize("name", STAND_INS)
def test_a_second_turn_an_edit_and_a_stop_are_exact_and_read_little_again(name):
    runner, dice = runner_of(name, CHUNK), Dice(0)

    def ask(prompt, known):
        """`known` tokens of the prompt were read before, in a prompt."""
        assert runner.reuse(prompt) >= known - CHUNK
        np.testing.assert_array_equal(read(runner, prompt), fresh_logits(runner, prompt))
        *reply, _ = runner.generate(dice, (), NEVER, RING + 8)
        return prompt + reply

    opening = prompt_of(runner, PROMPTS[name.partition("/")[2]][:2]) + text(2 * RING + 3, 1)
    first = ask(opening, 0)
    second = ask(first + text(RING + 1, 2), len(opening))
    # The edit lies further back than a ring reaches.
    edited = ask(first + text(5, 3), len(first))
    assert len(second) - len(first) > RING
    cancel, stopped = Event(), edited + text(3 * RING, 4)
    cached = runner.reuse(stopped)
    for done in runner.prefill(stopped[cached:], cancel):
        if done > 2 * RING:
            cancel.set()
    runner.rewind(cached)
    ask(edited + text(4, 5), len(first) + 5)


@pytest.mark.parametrize("name", ["stand-ins/lfm3", "stand-ins/gemma4"])
def test_moving_the_position_alone_would_be_wrong(name):
    runner, tokens = runner_of(name), text(100)
    runner.program.rewind = "position"
    read(runner, tokens)
    assert distance(read(runner, tokens[:50]), fresh_logits(runner, tokens[:50])) > 0.01


def test_gemmas_logits_depend_on_the_chunks_so_those_are_fixed():
    prompt = text(40)
    wide, narrow = (read(runner_of("stand-ins/gemma4", chunk), prompt) for chunk in (16, 5))
    assert 0 < distance(wide, narrow) < 0.2
    runner = runner_of("stand-ins/gemma4")
    read(runner, prompt[:21])
    assert list(runner.prefill(prompt[runner.reuse(prompt) :], NEVER)) == [16, 24]
    np.testing.assert_array_equal(runner.logits, wide)


def test_qwen_3_5_rebuilds_its_own_state_for_a_phone_that_only_moves_the_position():
    runner, tokens = runner_of("stand-ins/qwen3.5"), text(40)
    read(runner, tokens)
    runner.move_position(25)
    prompt = [*tokens[:25], 7]
    np.testing.assert_array_equal(read(runner, prompt), fresh_logits(runner, prompt))


@pytest.mark.parametrize("name", STATEFUL)
def test_several_caches_copy_from_each_other_and_take_turns(name):
    program, group, dice = runner_of(name).program, RunnerGroup(), Dice(1)
    runners = [SequenceRunner(program.new_sequence(), CHUNK) for _ in range(3)]
    prompts = [text(70)] * 3
    for runner in runners:
        group.add(runner)
    read(runners[0], prompts[0])
    for turn in range(9):
        runner = runners[index := (turn + 1) % 3]
        prompt = prompts[index] = prompts[index][: dice.choice([60, 999])] + text(20, turn + 1)
        assert runner.reuse(prompt) >= 60 - CHUNK
        np.testing.assert_array_equal(read(runner, prompt), fresh_logits(runner, prompt))
        list(runner.generate(dice, (), NEVER, 3))


@pytest.mark.parametrize("name", STATEFUL[:-1])
def test_a_chat_comes_back_from_disk(name, tmp_path):
    def start():
        runner = runner_of(name, CHUNK)
        runner.saved = SavedCaches(tmp_path, runner.program.identity)
        return runner

    first, chat = start(), text(430)
    read(first, chat)
    first.force(5)
    first.save_cache()
    for runner, kept in ((first, 430), (start(), 430), (start(), 390)):
        prompt = [*chat[:kept], 6, 7]
        assert runner.reuse(prompt) >= kept - CHUNK
        np.testing.assert_array_equal(read(runner, prompt), fresh_logits(runner, prompt))


def test_what_the_contract_makes_of_the_odd_forms():
    omni, qwen = (read_contract(decoder_of(name)[0]) for name in ("lfm3-omni", "qwen3.5"))
    assert len(decoder_of("lfm3-omni")[1].outputs) == 2
    assert (omni.kind, omni.modalities) == ("multimodal", ("text", "image", "audio"))
    assert (qwen.kind, qwen.chunk) == ("text", 1)
    logits = read(runner_of("stand-ins/lfm3-audio"), text(3))
    assert tuple(np.flatnonzero(np.isneginf(logits))) == SUPPRESSED
