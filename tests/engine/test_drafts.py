"""Whatever is guessed, and wherever a reply is left, the logits are those without drafts."""

from functools import cache
from itertools import islice
from threading import Event

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rushlight.engine.method import LoadedMethod
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.draft_support import why_file_has_no_drafts
from rushlight.engine.runtime.program import load_program
from rushlight.engine.runtime.runner import RunnerGroup, SequenceRunner
from rushlight.engine.runtime.saved_caches import SavedCaches
from tests.support.architectures import build, write_checkpoint
from tests.support.guessing import Oracle
from tests.support.tiny import PROGRAMS

TAKE_DRAFTS = (
    *("llama", "lfm", "lfm-vl", "published-0.10", "published-0.11"),
    *(f"exports/{name}" for name in ("float16", "int8-ring", "optimum-ring", "ring", "split")),
    *(f"stand-ins/{name}" for name in ("spinquant", "qwen", "smollm2", "minicpm5", "lfm2.5")),
    *(f"stand-ins/{name}" for name in ("lfm2.5-vl", "lfm3", "lfm3-audio", "lfm3-omni")),
)
PLANS = st.lists(st.tuples(st.integers(0, 16), st.integers(0, 4)), min_size=1, max_size=5)


@cache
def program_of(name):
    return load_program(PROGRAMS / f"{name}.pte")


def text(count, seed=0):
    return np.random.RandomState(seed).randint(3, 250, size=count).tolist()


class Dictating:
    """A sampler that writes the given tokens, and keeps the logits that it was shown."""

    def __init__(self, tokens):
        self._tokens, self.seen = iter(tokens), []

    def sample(self, logits):
        self.seen.append(logits.tobytes())
        logits[:] = np.nan  # As the real one, it spoils them.
        return next(self._tokens)


def runner_after(program, prompt):
    runner = SequenceRunner(program.new_sequence())
    list(runner.prefill(prompt, Event()))
    return runner


def logits_without_drafts(program, prompt, reply):
    sampler = Dictating(reply)
    list(runner_after(program, prompt).generate(sampler, (), Event(), len(reply)))
    return sampler.seen


def assert_drafts_change_nothing(program):
    prompt, reply = text(9), text(60, 1)
    sampler, oracle = Dictating(reply), Oracle(reply, [(3, 2), (15, 0), (0, 1), (1, 0)])
    steps = runner_after(program, prompt).generate(sampler, (), Event(), len(reply), oracle)
    assert list(steps) == [*reply, "length"]
    assert sampler.seen == logits_without_drafts(program, prompt, reply)
    assert oracle.calls < len(reply) / 3


@pytest.mark.parametrize("name", TAKE_DRAFTS)
def test_a_published_or_exported_file_takes_drafts(name):
    assert why_file_has_no_drafts(PROGRAMS / f"{name}.pte") == ""
    assert_drafts_change_nothing(program_of(name))


@pytest.mark.parametrize(("kind", "precision"), [("lfm2", "int8"), ("gemma3", "int4")])
def test_a_built_file_takes_drafts(kind, precision, tmp_path):
    assert_drafts_change_nothing(load_program(build(write_checkpoint(tmp_path, kind), precision)))


@pytest.mark.parametrize("name", ["llama", "lfm", "published-0.11", "stand-ins/lfm3"])
def test_a_head_that_is_run_apart_gives_the_bits_of_the_whole_graph(name):
    program, tokens = program_of(name).new_sequence(), text(7)
    whole = LoadedMethod(ProgramFile(PROGRAMS / f"{name}.pte"), "forward")
    program.allow_half_cache(False)
    program.reset()
    expected, *_ = whole.run([np.array([tokens]), np.array([0])])
    assert program.head
    assert program.forward(tokens, 0).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("stand-ins/gemma4", "depend on how many tokens"),
        ("stand-ins/qwen3.5", "only one token in each call"),
        ("gemma-omni", "only for the last token"),
    ],
)
def test_any_other_decodes_a_token_at_a_time(name, reason):
    assert reason in why_file_has_no_drafts(PROGRAMS / f"{name}.pte")
    program, prompt, reply = program_of(name), text(9), text(6, 1)
    sampler, oracle = Dictating(reply), Oracle(reply, [(4, 0)])
    list(runner_after(program, prompt).generate(sampler, (), Event(), len(reply), oracle))
    assert not oracle.drafted
    assert sampler.seen == logits_without_drafts(program, prompt, reply)


@settings(max_examples=25)
@pytest.mark.parametrize("name", ["llama", "lfm", "exports/ring"])
@given(
    plan=PLANS,
    stretches=st.lists(
        st.tuples(
            st.integers(1, 24),
            st.sampled_from(["force", "prefill", "reuse", "back", "copy"]),
            st.integers(1, 40),
        ),
        min_size=1,
        max_size=3,
    ),
    taken_over=st.booleans(),
)
def test_leaving_in_mid_draft_leaves_exactly_the_tokens(name, plan, stretches, taken_over):
    program, group, sources = program_of(name), RunnerGroup(), []
    runner, other = runner_after(program, text(12)), runner_after(program, text(3, 5))
    group.add(runner)
    for number, (length, then, size) in enumerate(stretches):
        before, reply, more = [*runner.tokens], text(length + 16, number + 1), text(size, 9)
        sampler = Dictating(reply)
        steps = runner.generate(sampler, (), Event(), None, Oracle(reply, plan))
        for written, _ in enumerate(islice(steps, length)):
            assert runner.tokens == [*before, *reply[:written]]
            if taken_over:
                other.force(40)
        assert sampler.seen == logits_without_drafts(program, before, reply[:length])
        wanted = [*runner.tokens, *more]
        if then == "force":
            runner.force(more[0])
        elif then == "prefill":
            list(runner.prefill(more, Event()))
        else:
            if then == "back":
                wanted = [*runner.tokens[:-size], 41]
            elif then == "copy":
                sources.append(runner)  # The group holds it only weakly.
                runner = SequenceRunner(program.new_sequence())
                group.add(runner)
            kept = runner.reuse(wanted)
            assert then == "back" or kept == len(wanted) - size or len(wanted) - size < 8
            list(runner.prefill(wanted[kept:], Event()))
        assert runner.logits.tobytes() == runner_after(program, runner.tokens).logits.tobytes()


@settings(max_examples=10)
@pytest.mark.parametrize("name", ["llama", "lfm"])
@given(plan=PLANS, room=st.integers(0, 20))
def test_no_draft_passes_the_end_of_the_context(name, plan, room):
    program = program_of(name)
    prompt, reply = text(program.contract.context - room), text(room, 1)
    runner, sampler = runner_after(program, prompt), Dictating(reply)
    steps = runner.generate(sampler, (), Event(), None, Oracle(reply, plan))
    assert list(steps) == [*reply, "length"]
    assert sampler.seen == logits_without_drafts(program, prompt, reply)


def test_a_cancel_ends_the_reply_before_the_next_checked_token():
    reply, cancel = text(20, 1), Event()
    runner = runner_after(program_of("lfm"), text(5))
    steps = runner.generate(Dictating(reply), (), cancel, None, Oracle(reply, [(15, 0)]))
    assert list(islice(steps, 4)) == reply[:4]
    cancel.set()
    assert list(steps) == ["cancelled"]
    assert runner.tokens == [*text(5), *reply[:3]]


def test_a_guess_that_the_model_cannot_read_is_not_fed():
    program, reply = program_of("published-0.10"), [50, 51, 52, 53]
    oracle = Oracle([50, 51, program.id_limit, 53], [(3, 0)])
    steps = runner_after(program, text(5)).generate(Dictating(reply), (), Event(), 4, oracle)
    assert list(steps) == [*reply, "length"]


def test_a_cache_that_is_saved_in_mid_draft_holds_no_guess(tmp_path):
    program, reply = program_of("lfm"), text(20, 1)
    runner, later = runner_after(program, text(400)), SequenceRunner(program.new_sequence())
    runner.saved = later.saved = SavedCaches(tmp_path, "lfm")
    list(islice(runner.generate(Dictating(reply), (), Event(), None, Oracle(reply, [(9, 3)])), 5))
    runner.save_cache()
    wanted = [*runner.tokens, 41]
    kept = later.reuse(wanted)
    assert kept >= 400
    list(later.prefill(wanted[kept:], Event()))
    assert later.logits.tobytes() == runner_after(program, wanted).logits.tobytes()
