"""A replay with a record's tokens forced, cut down to what a verdict needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields

import numpy as np
from numpy.typing import NDArray

from rushlight.chat.logprobs import best_tokens
from rushlight.chat.messages import TurnRequest
from rushlight.chat.phone.policy import PHONE_0_10
from rushlight.chat.phone.stock_sampler import nucleus
from rushlight.engine.runtime.program import Logits
from rushlight.errors import RushlightError
from rushlight.lab.parity.record import TopLogits
from rushlight.lab.replay import Replay

RIVALS = 63
TOP_LOGITS = 5
_MASKED = -1e4


@dataclass
class Trace:
    """Each list has an entry a step. Arrays hold the recorded token and then its best rivals."""

    tokens: list[int] = field(default_factory=list)
    probabilities: list[float] = field(default_factory=list)
    ranks: list[int] = field(default_factory=list)
    tops: list[TopLogits] = field(default_factory=list)
    """The best tokens after the penalties, each with the logit that the model gave it."""
    plain: list[Logits] = field(default_factory=list)
    """Logits as the model gave them, but for the masks."""
    penalized: list[Logits] = field(default_factory=list)
    repeated: list[NDArray[np.bool_]] = field(default_factory=list)
    drifts: list[float] = field(default_factory=list)
    """How far the recorded top logits are from ours, for the steps that have them."""
    chosen: list[int] = field(default_factory=list)
    """What our sampler chose, up to the first step where that is not the recorded token."""
    edges: list[float] = field(default_factory=list)
    """Where 0.10 samples, the lowest logit that it can choose: that may lie past the rivals."""

    def add(self, token: int, logits: Logits, penalized: Logits, top: TopLogits | None) -> None:
        rivals = best_tokens(penalized, RIVALS + 1)
        columns = [token, *[rival for rival in rivals if rival != token][: len(rivals) - 1]]
        masked = np.isneginf(penalized[columns])
        self.plain.append(np.where(masked, _MASKED, np.maximum(logits[columns], _MASKED)))
        self.penalized.append(np.maximum(penalized[columns], _MASKED))
        written = set(self.tokens)
        self.repeated.append(np.array([column in written for column in columns]))
        weights = np.exp(logits - logits.max())
        self.probabilities.append(float(weights[token] / weights.sum()))
        self.ranks.append(1 + int(np.count_nonzero(penalized > penalized[token])))
        self.tops.append(tuple((t, max(float(logits[t]), _MASKED)) for t in rivals[:TOP_LOGITS]))
        self.tokens.append(token)
        if top:
            self.drifts.append(drift(logits, top))

    def first(self, steps: int) -> "Trace":
        return Trace(*(getattr(self, each.name)[:steps] for each in fields(self)))


def drift(logits: Logits, top: TopLogits) -> float:
    """The standard deviation of the differences, so that log-probabilities serve as well."""
    tokens, recorded = zip(*top, strict=True)
    return float(np.std(np.maximum(logits[list(tokens)], _MASKED) - recorded, ddof=1))


def _drawn(sample: Callable[[Logits], int], logits: Logits) -> int:
    try:
        return sample(logits)
    except RuntimeError as error:
        raise RushlightError(f"Cannot choose a token: {error}.") from error


def trace_tokens(
    replay: Replay,
    request: TurnRequest,
    tokens: Sequence[int],
    tops: Sequence[TopLogits],
    stage: str,
    *,
    then_ends: bool,
) -> Trace:
    """With `then_ends`, the last step is the likeliest end token."""
    model, model_pass, trace = replay.model, replay.model_pass, Trace()
    options, prompt = request.sampling, replay.prompt.tokens
    ends = [token for token in model.end_ids if token < model.tokenizer.size]
    # A sampler for each step costs as much as a small model does, so it is spared where it can be.
    reshapes = options.repeat_penalty != 1 or any(
        getattr(options, name)
        for name in (
            *("frequency_penalty", "presence_penalty", "dry_multiplier"),
            *("logit_bias", "allowed_tokens", "banned_tokens"),
        )
    )
    for step, logits in enumerate(replay.score(tokens, len(tokens) + then_ends, stage)):
        ours, penalized = None, logits.copy()
        if trace.chosen == trace.tokens:
            trace.chosen.append(ours := _drawn(model_pass.sampler.sample, logits.copy()))
        if (mask := model_pass.sampler.mask()) is not None or reshapes:
            sampler = request.policy.sampler(model, options, 0, prompt, trace.tokens)
            _drawn(lambda each: sampler.sample(each, mask), penalized)  # noqa: B023
        if step < len(tokens):
            token = tokens[step]
        else:
            token = ours if ours is not None and ours in ends else ends[logits[ends].argmax()]
        if request.policy == PHONE_0_10 and options.temperature:
            last = nucleus(penalized, options.temperature)[0][-1] if step else penalized.argmax()
            trace.edges.append(float(penalized[last]))
        trace.add(token, logits, penalized, tops[step] if step < len(tops) else None)
        if token not in ends:
            model_pass.writer.push(token)
    return trace
