"""How well a replay explains a record: with the stated settings, with others, and loosely."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rushlight.engine.sampling import SamplingOptions
from rushlight.lab.parity.likelihood import Fit, Floats, NoisySteps, with_penalty
from rushlight.lab.parity.noise import LEAST_DRIFT, WINDOW, Noise
from rushlight.lab.parity.trace import Trace

_TEMPERATURES = (0.0, 0.2, 0.5, 0.8, 1.2)
_PENALTIES = (1.0, 1.1, 1.3)
_SCALE_MARGIN = 1.5
# An unknown fault is taken for more noise: these multiples of the model's own, and these drifts.
_UNKNOWN_MULTIPLES, _UNKNOWN_DRIFTS = (3, 6), (0.5, 1.0, 2.0)
# In typical drifts. The chance that noise bridges a gap falls by e over the first, and is taken as
# none past the second.
_TAIL, _REACH = 1.3, 14.0
_TAIL_SHARE = 0.3


@dataclass(frozen=True)
class OtherSettings:
    fit: Fit
    mistake: str
    name: str
    is_telling: bool
    """False if it only lets more tokens through, which any fault in the logits would mimic."""


class Assessment:
    """A trace, measured against the settings that its record states."""

    def __init__(
        self, trace: Trace, options: SamplingOptions, draws: Floats | None, noise: Noise
    ) -> None:
        self.trace, self.noise, self._options, self._draws = trace, noise, options, draws
        self._logits = np.array(trace.penalized)
        self._scale = noise.drift
        # Where the recorded logits are closer to ours than usual, less counts as noise.
        if len(trace.drifts) >= WINDOW:
            seen = _SCALE_MARGIN * np.mean(trace.drifts)
            self._scale = float(np.clip(seen, LEAST_DRIFT, _SCALE_MARGIN * noise.drift))

    @property
    def has_even_odds(self) -> bool:
        """Whether each token's chance is known. Under XTC or a clock, only its reach is."""
        return not (self.trace.edges or self._options.xtc_probability)

    @cached_property
    def shortfalls(self) -> Floats:
        """How far each recorded token's logit lies below the last one that could be chosen."""
        if self.trace.edges:
            gaps: Floats = np.maximum(np.array(self.trace.edges) - self._logits[:, 0], 0)
            return gaps
        return NoisySteps(self._logits, 0).shortfalls(self._options)

    @cached_property
    def _noisy(self) -> NoisySteps:
        return NoisySteps(self._logits, self._scale)

    @cached_property
    def stated(self) -> Fit:
        return self._fit(self._scale)

    @cached_property
    def loose(self) -> Fit:
        """The best fit of an unknown fault, which moves the logits more than noise does."""
        scales = [self.noise.drift * multiple for multiple in _UNKNOWN_MULTIPLES]
        scales += [drift for drift in _UNKNOWN_DRIFTS if drift > 1.4 * scales[-1]]
        return min(map(self._fit, scales), key=lambda fit: fit.surprise)

    @cached_property
    def other_settings(self) -> list[OtherSettings]:
        """The best first."""
        others = () if self.trace.edges else self._others()
        return sorted(others, key=lambda other: other.fit.surprise)

    @property
    def first_drifted(self) -> int | None:
        return self.noise.first_beyond(self.trace.drifts)

    @property
    def reach(self) -> float:
        """The widest gap in logits that noise bridges."""
        return _REACH * self._scale

    @property
    def first_out_of_reach(self) -> int | None:
        """The first token that the stated settings could not give, even with noise."""
        # Top-p's edge can jump past a token that lies far below, which the noisy copies show.
        unseen = self.stated.probabilities <= _TAIL_SHARE * np.exp(-_REACH / _TAIL)
        flags = unseen & (self.shortfalls > self.reach)
        return int(flags.argmax()) if flags.any() else None

    def _fit(self, scale: float) -> Fit:
        tail = _TAIL_SHARE * np.exp(-self.shortfalls / (_TAIL * scale))
        if self.trace.edges:
            return Fit(np.where(self.shortfalls > 0, tail, 1))
        noisy = self._noisy if scale == self._scale else NoisySteps(self._logits, scale)
        return self._smoothed(noisy.fit(self._options, self._draws), self.shortfalls, scale)

    def _smoothed(self, fit: Fit, shortfalls: Floats, scale: float) -> Fit:
        """The copies are too few to show a rare event, whose chance would jump to none."""
        tail = np.minimum(_TAIL_SHARE * np.exp(-shortfalls / (_TAIL * scale)), 0.01)
        return Fit(np.maximum(fit.probabilities, tail * (shortfalls > 0)))

    def _others(self) -> Iterator[OtherSettings]:
        stated, draws, scale = self._options, self._draws, self._scale
        exact, unfiltered = NoisySteps(self._logits, 0), replace(stated, top_k=0, top_p=1, min_p=0)
        others = [
            *(
                ("temperature", f"temperature {t:g}", replace(stated, temperature=t))
                for t in _TEMPERATURES
            ),
            ("temperature", "the sampler's default settings", SamplingOptions(seed=stated.seed)),
            ("filters", "no top-k, top-p or min-p", unfiltered),
            ("filters", "temperature 1 and no filters", replace(unfiltered, temperature=1)),
        ]
        if draws is not None and stated.temperature:
            yield OtherSettings(self._noisy.fit(stated, None), "seed", "another seed", False)
        for mistake, name, options in others:
            greedy = not options.temperature
            if options == stated or (greedy and not stated.temperature):
                continue
            short, cooler = exact.shortfalls(options), options.temperature < stated.temperature
            fit = self._smoothed(self._noisy.fit(options, draws), short, scale)
            yield OtherSettings(fit, mistake, name, cooler or draws is not None)
            if draws is not None and not greedy:
                fit = self._smoothed(self._noisy.fit(options, None), short, scale)
                yield OtherSettings(fit, "seed", f"{name}, with another seed", False)
        for penalty in _PENALTIES:
            if penalty != stated.repeat_penalty:
                logits = with_penalty(self.trace, penalty)
                short = NoisySteps(logits, 0).shortfalls(stated)
                fit = self._smoothed(NoisySteps(logits, scale).fit(stated, draws), short, scale)
                yield OtherSettings(fit, "penalty", f"a repetition penalty of {penalty:g}", True)
