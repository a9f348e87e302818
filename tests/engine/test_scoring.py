import numpy as np
import pytest

from rushlight.engine.runtime.program import load_program
from rushlight.engine.runtime.scoring import log_probabilities, logits_along
from tests.support.architectures import CALLS, TOKENS, build, recorded_logits, write_checkpoint
from tests.support.measures import cut, log_softmax, logits_after
from tests.support.tiny import PROGRAMS


@pytest.mark.parametrize("first", [0, 1, 31, 32, 200, 300])
@pytest.mark.parametrize("name", ["built", "lfm", "stand-ins/qwen3.5"])
def test_every_position_from_the_first_gets_its_logits(tmp_path, name, first):
    program = load_program(
        build(write_checkpoint(tmp_path, "lfm2")) if name == "built" else PROGRAMS / f"{name}.pte"
    )
    assert bool(program.head) == (name != "stand-ins/qwen3.5")
    expected = logits_after(program, cut(TOKENS, 1))
    rows = [row.copy() for block in logits_along(program, TOKENS, first) for row in block]
    np.testing.assert_array_equal(np.reshape(rows, expected[first:].shape), expected[first:])


def test_a_graph_that_returns_every_row_is_scored_in_blocks_without_a_head():
    program, tokens = load_program(PROGRAMS / "published-0.10.pte"), TOKENS[:60]
    expected = logits_after(program, cut(tokens, 1))
    blocks = [block.copy() for block in logits_along(program, tokens, 5)]
    assert not program.head
    assert [len(block) for block in blocks] == [19, 24, 12]
    np.testing.assert_array_equal(np.concatenate(blocks), expected[5:])


def test_a_texts_probabilities_are_those_of_transformers(tmp_path):
    program = load_program(build(write_checkpoint(tmp_path, "qwen3")))
    ours = np.concatenate(list(log_probabilities(program, TOKENS)))
    ends = np.cumsum(CALLS)[:-1]
    theirs = log_softmax(recorded_logits()["qwen3"])[range(len(ends)), np.array(TOKENS)[ends]]
    assert len(ours) == len(TOKENS) - 1
    np.testing.assert_allclose(ours[ends - 1], theirs, atol=2e-4)
