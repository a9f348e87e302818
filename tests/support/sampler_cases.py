"""Seeded settings, histories and logits for comparing the sampler with libllama."""

import zlib
from dataclasses import dataclass

import numpy as np

from rushlight.engine.sampling import SamplingOptions

STEPS = 12


@dataclass
class Case:
    options: SamplingOptions
    breakers: list
    history: list
    logits: np.ndarray


def make_case(seed):
    random = np.random.RandomState(seed)
    vocabulary = int(random.choice([6, 40, 300, 2500]))

    def pick(*choices):
        return choices[random.randint(len(choices))]

    def some_tokens(count, below=vocabulary):
        return random.randint(below, size=count).tolist()

    # Histories and the likeliest tokens come from a few ids, so that repeats really happen.
    common = min(vocabulary, pick(3, 6))
    allowed = pick([], [], [], [0, *some_tokens(vocabulary // 2)])
    options = SamplingOptions(
        seed=int(random.randint(2**31)),
        temperature=pick(0, 0.3, 0.8, 1, 1.7),
        top_k=pick(0, 0, 1, 5, 40, 200, 5000),
        top_p=pick(1, 1, 0.95, 0.6, 0),
        min_p=pick(0, 0, 0.002, 0.05, 0.4),
        min_keep=pick(0, 0, 1, 3),
        repeat_penalty=pick(1, 1.1, 2, 0.8),
        frequency_penalty=pick(0, 0.2, -0.1),
        presence_penalty=pick(0, 0.7, -0.3),
        repeat_last_n=pick(0, 1, 8, 64, -1),
        dry_multiplier=pick(0, 0.3, 0.8),
        dry_base=pick(1, 1.2, 1.75),
        dry_allowed_length=pick(0, 1, 2, 4),
        dry_penalty_last_n=pick(0, 3, 16, 64, -1),
        xtc_probability=pick(0, 0, 0.5, 1),
        xtc_threshold=pick(0.02, 0.1, 0.3, 0.6),
        logit_bias={token: random.uniform(-3, 3) for token in some_tokens(pick(0, 3))},
        allowed_tokens=allowed,
        banned_tokens=[token for token in some_tokens(pick(0, 2)) if token],
    )
    breakers = [some_tokens(pick(1, 2, 3), common) for _ in range(pick(0, 0, 1, 2))]
    history = some_tokens(pick(1, 4, 30), common) * pick(0, 1, 3)
    # No two are equal: llama.cpp leaves the order of ties to an unstable sort.
    logits = np.sort(random.normal(0, 2, (STEPS, vocabulary))) + np.arange(vocabulary) * 1e-5
    logits = np.array([random.permutation(row) for row in logits])
    logits[:, :common] += 5
    return Case(options, breakers, history, logits.astype(np.float32))


def summary(token, candidates):
    """What is recorded of a step: the token, and the survivors' number, order and mean logit."""
    finite = [(candidate, logit) for candidate, logit in candidates if logit > -np.inf]
    ids, logits = zip(*finite, strict=True)
    return token, len(ids), zlib.crc32(np.array(ids, "<i4").tobytes()), np.mean(logits)


def our_steps(case):
    from rushlight.engine import _native

    vocabulary = case.logits.shape[1]
    sampler = _native.Sampler(case.options, case.options.seed, case.breakers, vocabulary, 128)
    sampler.accept(case.history)
    return [summary(sampler.sample(row.copy()), sampler.candidates()) for row in case.logits]


def assert_same_steps(ours, theirs, label):
    ours, theirs = np.array(ours), np.array(theirs)
    np.testing.assert_array_equal(ours[:, :3], theirs[:, :3], err_msg=label)
    np.testing.assert_allclose(ours[:, 3], theirs[:, 3], rtol=1e-5, atol=1e-4, err_msg=label)
