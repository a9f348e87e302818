"""A model's perplexity along a text, and how far it is from a reference there."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rushlight.engine.runtime.program import Program
from rushlight.engine.runtime.scoring import logits_along
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError
from rushlight.lab.evaluation.reference import Reference
from rushlight.lab.evaluation.sketch import Floats, Sketch, divergences, normalized, sketch_of

Windows = Sequence[Sequence[int]]


@dataclass(frozen=True)
class TextScore:
    """Each array has a value for each predicted token."""

    log_probabilities: Floats
    divergences: Floats | None = None
    same_top: Floats | None = None
    reference: Reference | None = None
    """The model's own, if it was asked for."""

    @property
    def tokens(self) -> int:
        return len(self.log_probabilities)

    @property
    def nats(self) -> float:
        return -float(self.log_probabilities.sum(dtype=np.float64))

    @property
    def perplexity(self) -> float:
        return math.exp(self.nats / self.tokens)

    @property
    def kl(self) -> float | None:
        return _mean(self.divergences)

    @property
    def kl_99(self) -> float | None:
        return None if self.divergences is None else float(np.quantile(self.divergences, 0.99))

    @property
    def top_agreement(self) -> float | None:
        return _mean(self.same_top)

    @classmethod
    def join(cls, parts: "Sequence[TextScore]") -> "TextScore":
        def joined(arrays: list[Floats | None]) -> Floats | None:
            present = [array for array in arrays if array is not None]
            return np.concatenate(present) if present else None

        own = [part.reference for part in parts if part.reference]
        windows = [ids for each in own for ids in each.windows]
        return cls(
            np.concatenate([part.log_probabilities for part in parts]),
            joined([part.divergences for part in parts]),
            joined([part.same_top for part in parts]),
            Reference(windows, Sketch.join([each.sketch for each in own])) if own else None,
        )


def score_windows(
    program: Program,
    windows: Windows,
    reference: Reference | None = None,
    *,
    keep: bool = False,
    on_tokens: Callable[[int], None] | None = None,
) -> TextScore:
    """Each window starts from an empty cache. `keep` asks for the model's own reference."""
    _require_fit(program, windows, reference)
    parts, sketches, done = [], [], 0
    for ids in windows:
        position = 1
        for logits in logits_along(program, ids[:-1]):
            rows, count = normalized(logits), len(logits)
            chosen = rows[range(count), ids[position : position + count]]
            if reference:
                theirs = reference.sketch[done : done + count]
                same = (rows.argmax(axis=1) == theirs.ids[:, 0]).astype(np.float32)
                parts.append(TextScore(chosen, divergences(theirs, rows), same))
            else:
                parts.append(TextScore(chosen))
            if keep:
                sketches.append(sketch_of(rows))
            position, done = position + count, done + count
            if on_tokens:
                on_tokens(count)
    whole = TextScore.join(parts)
    own = Reference([list(ids) for ids in windows], Sketch.join(sketches)) if keep else None
    return TextScore(whole.log_probabilities, whole.divergences, whole.same_top, own)


def bits_per_byte(score: TextScore, tokenizer: Tokenizer, windows: Windows) -> float:
    """Unlike perplexity, it does not depend on how a tokenizer cuts the text."""
    size = sum(len(tokenizer.decode(ids[1:]).encode()) for ids in windows)
    return score.nats / math.log(2) / max(size, 1)


def _require_fit(program: Program, windows: Windows, reference: Reference | None) -> None:
    contract = program.contract
    if (longest := max(map(len, windows))) > contract.context:
        raise RushlightError(
            f"A window of {longest:,} tokens does not fit a context of {contract.context:,}."
        )
    if reference and [list(ids) for ids in windows] != reference.windows:
        raise RushlightError("The reference is of other tokens, so the tokenizers differ.")
    highest = max(max(map(max, windows)), int(reference.sketch.ids.max()) if reference else 0)
    if highest >= contract.vocabulary:
        raise RushlightError(
            f"The model has no token {highest:,}, so the reference is of another vocabulary."
        )


def _mean(values: Floats | None) -> float | None:
    return None if values is None else float(values.mean(dtype=np.float64))
