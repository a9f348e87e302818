"""A stop ends a long call of the prefill on its way, and leaves a sound cache."""

import time
from threading import Event

import pytest

from rushlight.engine.runtime.program import load_program
from rushlight.engine.runtime.runner import SequenceRunner
from tests.support.tiny import PROGRAMS, random_tokens

PROMPT = random_tokens(90)


class StopAfter(Event):
    """Each answer takes longer than the runtime waits between two questions."""

    def __init__(self, questions):
        super().__init__()
        self.left = questions

    def is_set(self):
        time.sleep(0.045)
        self.left -= 1
        return self.left < 0


def runner_at_20(name):
    runner = SequenceRunner(load_program(PROGRAMS / f"{name}.pte"), chunk=100)
    list(runner.prefill(PROMPT[:20], Event()))
    return runner


@pytest.mark.parametrize("questions", [1, 9])
@pytest.mark.parametrize("name", ["llama", "published-0.11"])
def test_a_stopped_call_adds_nothing_and_spoils_nothing(name, questions):
    stopped, fresh = runner_at_20(name), runner_at_20(name)
    assert list(stopped.prefill(PROMPT[:19:-1], StopAfter(questions))) == []
    assert stopped.tokens == PROMPT[:20]
    for runner in (stopped, fresh):
        list(runner.prefill(PROMPT[20:51], Event()))
    assert stopped.logits.tobytes() == fresh.logits.tobytes()


def test_a_call_that_carries_state_is_always_finished():
    runner = runner_at_20("lfm")
    assert list(runner.prefill(PROMPT[20:], StopAfter(1))) == [58]
    assert runner.tokens == PROMPT[:78]


def test_a_stop_does_not_reach_the_next_call():
    runner, cancel = runner_at_20("llama"), StopAfter(1)
    list(runner.prefill(PROMPT[20:], cancel))
    runner.force(5)
    assert runner.tokens == [*PROMPT[:20], 5]
