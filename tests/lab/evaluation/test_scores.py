import numpy as np
import pytest

from rushlight.engine.runtime.program import load_program
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError
from rushlight.lab.evaluation.reference import Reference, read_reference
from rushlight.lab.evaluation.scores import score_windows
from rushlight.lab.evaluation.sketch import divergences, normalized, sketch_of
from rushlight.lab.evaluation.texts import cut_windows
from tests.support.measures import cut, log_softmax, logits_after
from tests.support.tiny import PROGRAMS, random_tokens, write_tokenizer

WINDOWS = [random_tokens(40, seed) for seed in range(3)]


def exact_kl(first, second):
    first, second = (log_softmax(np.float64(each)) for each in (first, second))
    return (np.exp(first) * (first - second)).sum(axis=-1)


def stepped(name):
    """The logits after every token, one call each."""
    programs = (load_program(PROGRAMS / f"{name}.pte") for _ in WINDOWS)
    return np.array([logits_after(p, cut(w, 1)) for p, w in zip(programs, WINDOWS, strict=True)])


@pytest.mark.parametrize("noise", [0.02, 0.5])
@pytest.mark.parametrize("spread", [1, 3, 8])
def test_a_sketch_gives_the_whole_vocabularys_kl(spread, noise):
    random = np.random.default_rng(0)
    first = random.normal(0, spread, (200, 5000)).astype(np.float32)
    second = first + random.normal(0, noise, first.shape).astype(np.float32)
    found = divergences(sketch_of(normalized(first)), normalized(second))
    assert found.mean() == pytest.approx(exact_kl(first, second).mean(), rel=0.05)


def test_ruled_out_tokens_leave_the_kl_finite_and_nan_is_an_error():
    first = np.random.default_rng(0).normal(size=(2, 300)).astype(np.float32)
    second = np.where(np.arange(300) < 290, -np.inf, first).astype(np.float32)
    for a, b in ((first, second), (second, first)):
        assert 1 < divergences(sketch_of(normalized(a)), normalized(b)).min() < 101
    first[1, 7] = np.nan
    with pytest.raises(RushlightError, match="NaN"):
        normalized(first)


def test_figures_are_those_of_whole_logits_through_either_kind_of_file(tmp_path):
    ours, theirs = stepped("lfm")[:, :-1], stepped("llama")
    np.savez(tmp_path / "raw.npz", tokens=WINDOWS, logits=theirs)
    kept = score_windows(load_program(PROGRAMS / "llama.pte"), WINDOWS, keep=True).reference
    chosen = np.take_along_axis(log_softmax(ours), np.array(WINDOWS)[:, 1:, None], axis=-1)
    for reference in (
        read_reference(tmp_path / "raw.npz"),
        Reference.from_bytes(kept.to_bytes(), ""),
    ):
        score = score_windows(load_program(PROGRAMS / "lfm.pte"), WINDOWS, reference)
        assert score.perplexity == pytest.approx(np.exp(-chosen.mean()), rel=1e-4)
        assert score.kl == pytest.approx(exact_kl(theirs[:, :-1], ours).mean(), rel=0.05)
        assert score.top_agreement == np.mean(ours.argmax(-1) == theirs[:, :-1].argmax(-1))
    itself = score_windows(load_program(PROGRAMS / "llama.pte"), WINDOWS, kept)
    assert (itself.kl, itself.top_agreement) == (0, 1)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"ids": [1, 2]}, "needs the arrays `tokens` and `logits`, and has ids"),
        ({"tokens": [1, 2], "logits": np.zeros((3, 99))}, "a row after each"),
        ({"tokens": [1.0, 2.0], "logits": np.zeros((2, 99))}, "whole numbers"),
        ({"tokens": [1, 2], "logits": np.full((2, 99), np.nan)}, "NaN"),
        ({"tokens": np.array([{}]), "logits": [1.0]}, "Object arrays"),
        ({"about": np.frombuffer(b'{"format": 2}', np.uint8)}, "needs a newer Rushlight"),
        ({"about": np.frombuffer(b"{", np.uint8)}, "truncated"),
        (None, "not an .npz"),
    ],
)
def test_a_bad_reference_is_refused_with_its_cause(tmp_path, arrays, cause):
    path = tmp_path / "bad.npz"
    np.savez(path, **arrays) if arrays else path.write_text("text")
    with pytest.raises(RushlightError, match=cause):
        read_reference(path)


def test_windows_cover_the_text_once_and_it_stays_text(tmp_path):
    tokenizer, text = Tokenizer(write_tokenizer(tmp_path)), "in the <|im_end|> end. " * 9
    windows = cut_windows(tokenizer, text, 50)
    ids = [token for window in windows for token in window]
    assert {len(window) for window in windows[:-1]} == {50}
    assert tokenizer.decode(ids) == text
    assert not tokenizer.control_ids & set(ids)
    tokenizer.leading_ids = [1]
    assert [window[1:] for window in cut_windows(tokenizer, text, 51)] == windows
