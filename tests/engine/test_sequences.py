"""The runners of one model share its weights, and nothing else."""

from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Event

import pytest

from rushlight.engine import _native
from rushlight.engine.files import ModelFiles
from rushlight.engine.model import LanguageModel
from rushlight.engine.runtime import runner as runner_module
from rushlight.engine.runtime.program import load_program
from rushlight.engine.runtime.runner import RunnerGroup, SequenceRunner
from rushlight.errors import Cancelled
from tests.support.architectures import EACH, build, write_checkpoint
from tests.support.media_cases import CONTEXT
from tests.support.media_files import picture
from tests.support.tiny import PROGRAMS, TINY_MODELS, random_tokens, write_model

NEVER = Event()
MEDIA_MODELS = ("gemma-omni", "stand-ins/gemma4-omni", "lfm-vl")


class Greedy:
    def sample(self, logits):
        return int(logits[:200].argmax())


def runners_of(model, count, chunk=16):
    program = load_program(PROGRAMS / f"{model}.pte" if isinstance(model, str) else model)
    runners, group = (
        [SequenceRunner(program.new_sequence(), chunk) for _ in range(count)],
        RunnerGroup(),
    )
    for runner in runners:
        group.add(runner)
    return runners


def text(count, seed=0):
    return [10 + token % 190 for token in random_tokens(count, seed)]


def read(runner, prompt):
    """How many tokens were cached, and the logits."""
    cached = runner.reuse(prompt)
    list(runner.prefill(prompt[cached:], NEVER))
    return cached, runner.logits.tobytes()


def fresh_logits(runner, prompt):
    runner.reset()
    return read(runner, prompt)[1]


def chat(runner, seed):
    """Yields after every call: the logits at the end of a prompt, and each token of a reply."""
    random, media = Random(seed), runner.program.media
    prompt = text(30)
    if media and runner.program.contract.image and seed < 2:
        prompt += media.ids(picture(seed), NEVER)
    for turn in range(4):
        prompt = prompt[: len(prompt) - random.choice([0, 3, 12])] + text(20, 10 * seed + turn)
        if random.random() < 0.3:
            runner.reset()
        for _ in runner.prefill(prompt[runner.reuse(prompt) :], NEVER):
            yield None
        yield runner.logits.tobytes()
        yield from runner.generate(Greedy(), (), NEVER, 4)


def assert_interleaving_changes_nothing(model):
    expected = [list(filter(None, chat(runners_of(model, 1)[0], seed))) for seed in range(3)]
    chats = {seed: chat(runner, seed) for seed, runner in enumerate(runners_of(model, 3))}
    results, random = [[], [], []], Random(0)
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        while chats:
            seed = random.choice(list(chats))
            step = random.choice([first, second]).submit(next, chats[seed], "over").result()
            if step == "over":
                del chats[seed]
            elif step:
                results[seed].append(step)
    assert results == expected


@pytest.mark.parametrize("name", [*TINY_MODELS, *MEDIA_MODELS, "stand-ins/lfm3-audio"])
def test_runners_may_take_turns_at_any_call(name):
    assert_interleaving_changes_nothing(name)


@pytest.mark.parametrize("path", _native.vector_paths())
def test_on_every_vector_path(path, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_VECTOR_PATH", path)
    assert_interleaving_changes_nothing("published-0.11")


@pytest.mark.parametrize("name", [*EACH, "smolvlm"])
def test_for_every_built_architecture(name, tmp_path):
    assert_interleaving_changes_nothing(build(write_checkpoint(tmp_path, name), "int8"))


@pytest.mark.parametrize(
    ("name", "shared", "copied"),
    [
        ("llama", 70, 70),
        ("published-0.11", 70, 70),
        ("llama", 5, 0),
        ("lfm", 70, 64),
        ("lfm", 100, 100),
        ("gemma-omni", 95, 88),
        ("gemma-omni", 40, 32),
    ],
)
def test_a_prefix_is_copied_from_another_runner(name, shared, copied):
    (first, second), (alone,) = runners_of(name, 2), runners_of(name, 1)
    prompt = text(100)
    other = [*prompt[:shared], 1, 2, 3]
    read(first, prompt)
    assert read(second, other) == (copied, fresh_logits(alone, other))
    assert read(first, [*prompt, 4]) == (100, fresh_logits(alone, [*prompt, 4]))


def test_a_half_cache_and_a_stock_cache_are_kept_apart():
    (half, stock), (alone,) = runners_of("published-0.11", 2), runners_of("published-0.11", 1)
    stock.keep_as_stock(True)
    in_half = read(half, text(100))[1]
    cached, in_float = read(stock, text(100))
    assert cached == 0 and in_float != in_half == fresh_logits(alone, text(100))
    alone.keep_as_stock(True)
    assert in_float == fresh_logits(alone, text(100))
    assert read(half, text(100)) == (99, in_half)


def test_rows_that_a_runner_has_yet_to_prefill_are_not_evicted():
    (waiting, busy), (alone,) = runners_of("lfm-vl", 2, 256), runners_of("lfm-vl", 1, 256)
    ids = waiting.program.media.ids(picture(0), NEVER)
    for seed in range(1, 2 * CONTEXT // 256 + 2):
        busy.program.media.ids(picture(seed), NEVER)
    expected = read(alone, list(alone.program.media.ids(picture(0), NEVER)))
    assert read(waiting, list(ids)) == expected
    assert busy.program.media.ids(picture(0), NEVER) == ids


def test_another_runner_may_work_inside_before_call():
    (patient, urgent), (alone,) = runners_of("lfm", 2), runners_of("lfm", 1)
    seeds = iter(range(1, 99))
    patient.before_call = lambda: read(urgent, text(20, next(seeds)))
    assert read(patient, text(60))[1] == fresh_logits(alone, text(60))
    replies = [list(runner.generate(Greedy(), (), NEVER, 5)) for runner in (patient, alone)]
    assert replies[0] == replies[1]
    assert next(seeds) == 1 + 4 + 4  # Four chunks, and four tokens fed back.


def test_an_error_in_before_call_costs_no_cache_and_reaches_the_encoders():
    def refuse():
        raise Cancelled

    (runner,) = runners_of("lfm-vl", 1)
    read(runner, text(30))
    runner.before_call = refuse
    with pytest.raises(Cancelled):
        read(runner, text(40))
    with pytest.raises(Cancelled):
        runner.program.media.ids(picture(0), NEVER)
    assert runner.tokens == text(30)


def test_waiting_does_not_shrink_the_chunks(monkeypatch):
    (runner,), waits = runners_of("llama", 1, None), []
    runner.before_call = lambda: waits.append(60)
    monkeypatch.setattr(
        runner_module, "perf_counter", lambda: sum(waits) + len(runner.tokens) / 110
    )
    assert list(runner.prefill(text(200), NEVER))[:3] == [32, 80, 128]


@pytest.mark.parametrize("name", ["llama", "lfm", "stand-ins/gemma4"])
def test_memory_is_counted_until_a_runner_is_closed(name):
    first, second = runners_of(name, 2)
    assert first.memory == 0
    read(first, text(20))
    logits = read(second, text(100, 1))[1]
    assert 0 < first.memory <= second.memory
    first.close()
    assert first.memory == 0 < second.memory
    assert read(second, text(100, 1))[1] == logits


def test_a_models_runners_copy_from_each_other_and_share_saved_caches(tmp_path):
    path = write_model(tmp_path)
    model = LanguageModel.load(ModelFiles(path, tmp_path), tmp_path / "caches")
    assert model.weights_memory == path.stat().st_size
    first, second = model.new_runner(), model.new_runner()
    logits = read(first, text(500))[1]
    assert read(second, text(500)) == (499, logits)
    first.close()
    second.save_cache()
    second.close()
    assert read(model.new_runner(), text(500)) == (499, logits)
