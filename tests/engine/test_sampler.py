import re

import numpy as np
import pytest

from rushlight.engine import _native
from rushlight.engine.sampling import OPTIONS, SamplingOptions
from rushlight.errors import RushlightError
from tests.reference.libllama import LibLlama
from tests.support.sampler_cases import assert_same_steps, make_case, our_steps
from tests.support.tiny import RECORDED

UNFILTERED = SamplingOptions(temperature=1, top_k=0, top_p=1, min_p=0)
QUARTERS = np.log([0.4, 0.3, 0.2, 0.1])


def make_sampler(vocabulary, *, history=(), breakers=(), seed=0, **options):
    sampler = _native.Sampler(UNFILTERED.changed(options), seed, breakers, vocabulary, 64)
    sampler.accept(history)
    return sampler


def survivors(logits, **settings):
    sampler = make_sampler(len(logits), **settings)
    sampler.sample(np.array(logits, np.float32))
    return dict(sampler.candidates())


def test_agrees_with_recorded_libllama_over_the_whole_chain():
    recorded = np.load(RECORDED / "libllama.npz")["steps"]
    assert recorded.shape[:2] == (400, 12)
    for seed, expected in enumerate(recorded):
        assert_same_steps(our_steps(make_case(seed)), expected, f"case {seed}")


@pytest.mark.reference
def test_agrees_with_libllama_on_further_cases():
    library = LibLlama()
    for seed in range(400, 3400):
        case = make_case(seed)
        assert_same_steps(our_steps(case), library.steps(case), f"case {seed}")


def test_known_answers():
    assert survivors([2, -2, 1], history=[0, 1, 1], repeat_penalty=2) == {0: 1, 1: -4, 2: 1}
    dry = {"history": [0, 1, 2, 3, 0, 1, 2], "dry_multiplier": 0.8}
    assert survivors([0] * 4, **dry) == {0: 0, 1: 0, 2: 0, 3: pytest.approx(-1.4)}
    assert survivors([0] * 4, breakers=[[1]], **dry) == dict.fromkeys(range(4), 0)
    assert set(survivors(QUARTERS, top_p=0.65)) == set(survivors(QUARTERS, min_p=0.6)) == {0, 1}
    assert set(survivors(QUARTERS, xtc_probability=1, xtc_threshold=0.15)) == {2, 3}


def test_the_draw_advances_with_every_token_even_a_forced_one():
    sampler = make_sampler(4, seed=42)
    assert [sampler.sample(np.float32(QUARTERS)) for _ in range(10)] == [
        2,
        0,
        2,
        1,
        1,
        0,
        1,
        0,
        0,
        1,
    ]
    sampler = make_sampler(4, seed=42, min_p=0.01)
    assert sampler.sample(np.float32([0, 0, 0, 99])) == 3
    assert [sampler.sample(np.float32(QUARTERS)) for _ in range(4)] == [0, 2, 1, 1]


def test_works_in_place_and_ignores_padding():
    logits = np.float32([1, 2, 3, 99])
    assert (
        make_sampler(3, temperature=0, banned_tokens=[2], logit_bias={0: 0.5}).sample(logits) == 1
    )
    assert logits.tolist() == [1.5, 2, -np.inf, 99]


@pytest.mark.parametrize("top_k", [0, 1, 40])
def test_nothing_to_choose_from_is_an_error(top_k):
    with pytest.raises(RuntimeError, match="every token is masked"):
        survivors([1, 2, 3], top_k=top_k, allowed_tokens=[1], banned_tokens=[1])
    for broken in (np.nan, np.inf):
        with pytest.raises(RuntimeError, match="NaN or infinity"):
            survivors([*range(200), broken, 0], top_k=top_k)


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 1e-44},
        {"xtc_probability": 1, "xtc_threshold": 0},
        {"min_keep": 9, "top_p": 0.1, "min_p": 0.9},
    ],
)
def test_extreme_settings_never_pick_a_masked_token(options):
    for seed in range(50):
        sampler = make_sampler(6, seed=seed, allowed_tokens=[2, 3], **options)
        assert sampler.sample(np.arange(6, dtype=np.float32)) in (2, 3)


@pytest.mark.parametrize(
    "option", [o for o in OPTIONS if o.kind in ("number", "integer")], ids=lambda o: o.name
)
def test_each_number_is_checked_by_name(option):
    refusals = {
        float("nan"): "must be a finite number, not NaN",
        float("-inf"): "must be a finite number, not infinity",
        int(option.low) - 1: f"must be between {option.low} and {option.high}",
        int(option.high) + 1: f"must be between {option.low} and {option.high}",
        "3": "must be a",
    }
    for value, reason in refusals.items():
        with pytest.raises(RushlightError, match=re.escape(f"{option.name} {reason}")):
            SamplingOptions(**{option.name: value})


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"logit_bias": {3: float("nan")}}, "logit_bias must be a finite number, not NaN"),
        ({"logit_bias": [3]}, "pairs"),
        ({"banned_tokens": [-1]}, "token ids"),
        ({"allowed_tokens": 5}, "must be a list"),
        ({"dry_sequence_breakers": [""]}, "not empty"),
        ({"top_k": 2.5}, "whole number"),
        ({"temperature": None}, "must be a number"),
        ({"topk": 3}, "no sampling option named 'topk'"),
    ],
)
def test_other_bad_values_are_refused(values, reason):
    with pytest.raises(RushlightError, match=reason):
        SamplingOptions().changed(values)
