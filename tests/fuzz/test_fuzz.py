"""A short seeded run of each target. `make fuzz` is the long one, guided by coverage."""

from random import Random

import pytest

from tests.fuzz.targets import TARGETS

INPUTS = 40


@pytest.mark.parametrize("name", TARGETS)
def test_a_changed_input_is_read_or_refused(name, tmp_path):
    target, dice = TARGETS[name](tmp_path), Random(name)
    for seed in target.seeds:
        target.read(seed)
    known = list(target.seeds)
    for _ in range(INPUTS):
        if target.accepts(data := target.mutate(dice.choice(known), dice)):
            known.append(data)
    assert set(known) > set(target.seeds)
