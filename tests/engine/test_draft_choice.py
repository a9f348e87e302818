"""What is guessed, and how much of it is checked, on a machine whose costs are made up."""

import random
from itertools import count, islice
from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rushlight.engine.runtime.drafts import draft_model
from rushlight.engine.runtime.drafts.call_costs import CallCosts
from rushlight.engine.runtime.drafts.draft_model import DraftModel
from rushlight.engine.runtime.drafts.lookup import Lookup
from rushlight.engine.runtime.drafts.speculation import DraftCounts, Speculation
from rushlight.engine.runtime.program import load_program
from rushlight.engine.runtime.runner import SequenceRunner
from tests.support.tiny import PROGRAMS, VOCABULARY

SOURCE = list(range(100, 500))


def guessed(lookup, length):
    return [token for token, _ in islice(lookup.guesses(), length)]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=19))
def test_a_lookup_follows_the_latest_of_the_longest_matches(tokens):
    matches = (
        (length, end)
        for length in range(1, len(tokens))
        for end in range(length, len(tokens))
        if tokens[end - length : end] == tokens[-length:]
    )
    best = max(matches, default=None)
    assert guessed(Lookup(tokens), 1) == ([tokens[best[1]]] if best else [])


def test_a_lookup_repeats_a_loop_and_stops_at_a_picture():
    assert guessed(Lookup([9, 1, 2, 1, 2]), 5) == [1, 2, 1, 2, 1]
    assert guessed(Lookup([7, 0, 262_143, -5, -6, 7]), 5) == [0, 262_143]


def test_a_copy_is_taken_up_again_after_an_edit():
    lookup = Lookup([*range(10, 20), 5, 1, 30, 31, 1, 40, 41])
    for token in [*range(10, 20), 6, 1]:
        lookup.append(token)
    assert guessed(lookup, 2) == [30, 31]


class Machine:
    """Writes a given reply as the decode loop would. Time counts in calls of one token."""

    def __init__(self, slope):
        self.slope, self.costs, self.time = slope, CallCosts(16), 0.0

    def write(self, prompt, reply, forced=lambda written: (), model=None):
        counts, written, self.time = DraftCounts(), 1, 0.0
        drafter = Speculation(prompt, self.costs, counts, lambda: forced(written), model)
        drafter.sampled(reply[0])
        while written < len(reply):
            guesses = drafter.propose(min(15, len(reply) - written - 1), None)
            self.time += (cost := 1 + self.slope * len(guesses))
            drafter.called(len(guesses) + 1, len(guesses), cost)
            for guess in [*guesses, None]:
                drafter.sampled(token := reply[written])
                written += 1
                if token != guess:
                    break
        self.speedup = (len(reply) - 1) / self.time
        return counts


class Guesser:
    """A draft model that costs a tenth of a call, and is wrong at the given places."""

    usual_chance, guess_s = 0.7, 0.1

    def __init__(self, machine, reply, wrong):
        self._machine, self._reply, self._wrong, self._written = machine, reply, wrong, 0
        self._asked = set()

    def append(self, token):
        at, self._written = self._written, self._written + 1
        if at in self._asked:
            self.usual_chance += 0.1 * ((at not in self._wrong) - self.usual_chance)
        return at in self._asked and at not in self._wrong

    def guess(self, after):
        self._machine.time += self.guess_s
        self._asked.add(at := self._written + len(after))
        return (0 if at in self._wrong else self._reply[at]), self.usual_chance


def edited(every):
    dice = random.Random(0)
    return [1000 + n if dice.random() < 1 / every else token for n, token in enumerate(SOURCE)]


@pytest.mark.parametrize("slope", [0.02, 0.1, 0.3, 1.0])
def test_guesses_that_are_always_wrong_cost_under_three_percent(slope):
    machine, reply = Machine(slope), SOURCE[:128]
    counts = machine.write([1], reply, forced=lambda written: [7] * 15)
    assert counts.drafted_tokens > counts.accepted_tokens == 0
    assert machine.speedup >= 0.97
    machine = Machine(slope)
    machine.write([1], reply, model=Guesser(machine, reply, range(128)))
    assert 0.97 <= machine.speedup < 1


def test_drafts_are_longer_where_calls_are_cheap_and_guesses_are_right():
    def length(slope, every):
        counts = Machine(slope).write(SOURCE, edited(every))
        return counts.drafted_tokens / counts.draft_calls

    assert length(0.03, 30) > 1.5 * length(0.3, 30)
    assert length(0.1, 30) > 1.5 * length(0.1, 3)


@pytest.mark.parametrize("slope", [0.05, 0.25, 1.0, 1.3])
def test_an_edited_copy_gains_most_of_what_the_machine_allows(slope):
    machine, with_no_wrong_guess = Machine(slope), 16 / (1 + 15 * slope)
    machine.write(SOURCE, edited(40))
    assert machine.speedup > max(0.6 * with_no_wrong_guess, 0.97)


def test_drafts_come_back_after_a_stretch_of_wrong_guesses():
    machine = Machine(0.05)
    counts = machine.write([1], SOURCE, model=Guesser(machine, SOURCE, range(100)))
    assert counts.accepted_tokens > 180


def test_a_call_that_was_slow_once_is_tried_again():
    costs = CallCosts(16)
    costs.record(1, 0.1)
    costs.record(2, 3.0)
    assert costs.by_rows[2] == pytest.approx(30)
    for _ in range(64):
        costs.record(1, 0.1)
    assert costs.by_rows[2] < 1.2


def test_a_draft_model_reads_a_long_prompt_in_parts_and_stops_at_its_context():
    runner = SequenceRunner(load_program(PROGRAMS / "llama.pte"))
    context = runner.program.contract.context
    model, asked = DraftModel(runner, VOCABULARY, [40] * context, Event()), 1
    while not model.guess([]):
        assert len(runner.tokens) == asked * draft_model._READ_AT_ONCE
        asked += 1
    assert asked > 1
    assert model.guess([41]) is None


@pytest.mark.parametrize("name", ["llama", "lfm"])
def test_a_draft_model_guesses_as_a_fresh_one_would(name, monkeypatch):
    monkeypatch.setattr(draft_model, "perf_counter", count().__next__)
    program, dice, text = load_program(PROGRAMS / f"{name}.pte"), random.Random(0), [40, 41, 42]
    runner = SequenceRunner(program.new_sequence())
    model = DraftModel(runner, VOCABULARY, [40, -1, 41, 42], Event())
    for _ in range(20):
        guesses = []
        for _ in range(dice.randrange(4)):
            token, _ = model.guess(guesses)
            fresh = program.new_sequence().forward([*text, *guesses], 0)
            assert runner.logits.tobytes() == fresh.tobytes()
            assert token == fresh.argmax()
            guesses.append(token)
        right = dice.randint(0, len(guesses))
        written = [*guesses[:right], 50 if guesses[right : right + 1] != [50] else 51]
        assert [model.append(token) for token in written] == [True] * right + [False]
        text += written
