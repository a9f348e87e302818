"""Weighs a record as it is stated against each suspect, and against a fault that was not tried.

Odds are in nats. A cause must beat every explanation of another kind, and noise must beat every
fault. `python -m benchmarks.parity` counts how that turns out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rushlight.lab.parity.findings import Finding, named_at
from rushlight.lab.parity.fitting import Assessment
from rushlight.lab.parity.likelihood import Floats
from rushlight.lab.parity.noise import LEAST_DRIFT
from rushlight.lab.parity.suspects import Mistake
from rushlight.lab.parity.trial import Trial

# By how much a cause must lead, a fault must trail, and a record must misfit to be beyond noise.
_CLEAR, _RULED_OUT, _BEYOND_NOISE = 4.0, 3.0, 7.0
# Settings as near as temperature 0 and 0.2 cannot be ruled out, so they need only not lead by this.
_SETTINGS_LEAD = 1.0
# A small flaw in the account of noise adds up over a long reply.
_FOR_EACH_TOKEN = 0.02
# An explanation is not whole if more noise on top of it fits better by this much.
_LEFT_OVER = 2.0
# No settings in ordinary use reach a token this far below the best, in logits or in rank.
_REMOTE_LOGITS, _REMOTE_RANK = 7.0, 100
_FAIR_PROBABILITY = 0.02
# The least spread of the ratios of two replays' drifts, so that a few steps prove little.
_LEAST_SPREAD = 0.5


@dataclass(frozen=True)
class _Explanation:
    kind: str
    name: str
    surprise: float
    finding: Finding | None = None
    """None if it can never be named."""


def infer_cause(trial: Trial) -> Finding:
    trace = trial.trace
    same = trial.is_repeatable and trace.chosen == trace.tokens
    if same and (not trace.drifts or trial.has_same_logits):
        return _SAME
    drifted = trial.stated.first_drifted is not None
    found = _by_logits(trial) if trial.has_logits or drifted else _by_tokens(trial)
    return _SAME if same and found.cause in ("match", "noise", "undecided") else found


_SAME = Finding("match", "This runtime writes the same tokens.")


def _by_logits(trial: Trial) -> Finding:
    stated, knows_prompt = trial.stated, trial.record.prompt_tokens is not None
    step = stated.first_drifted
    if step is None and (knows_prompt or trial.has_same_logits):
        return _other_settings(trial) or _unless_in_doubt(trial, [])
    tried = sorted(trial.tried, key=lambda each: float(np.mean(_log_drifts(each.found))))
    if tried and tried[0].found.first_drifted is None:
        best = tried[0]
        rivals = [stated, *(each.found for each in tried if each.mistake.kind != best.mistake.kind)]
        if min(_closer(best.found, rival) for rival in rivals) >= _CLEAR:
            mean = np.mean(best.found.trace.drifts)
            return _mistaken(best.mistake, f"the top logits differ by only {mean:.2f} on average.")
    if step is not None:
        seen = f"The logits leave the noise by token {step + 1}."
        return (
            _divergence(trial, seen) if knows_prompt else unexplained([seen, *_tell_tried(trial)])
        )
    if finding := _other_settings(trial):
        return finding
    left = [each.mistake.name for each in tried if _closer(stated, each.found) < _RULED_OUT]
    return _unless_in_doubt(trial, left)


def _unless_in_doubt(trial: Trial, left: list[str]) -> Finding:
    """For logits that agree. `left` are the prompts and variants that they do not rule out."""
    stated = trial.stated
    for best in stated.other_settings[:1] if stated.has_even_odds else ():
        if stated.stated.surprise - best.fit.surprise > _margin(_SETTINGS_LEAD, stated):
            left = [*left, best.name]
    return _undecided(trial, left) if left else _agreement(trial)


def _log_drifts(found: Assessment) -> Floats:
    logs: Floats = np.log(np.array(found.trace.drifts) + LEAST_DRIFT)
    return logs


def _closer(one: Assessment, other: Assessment) -> float:
    """The odds that the recorded logits are closer to `one`'s, by a paired test over the steps."""
    ratios = _log_drifts(other) - _log_drifts(one)
    score = ratios.mean() * len(ratios) ** 0.5 / max(ratios.std(), _LEAST_SPREAD)
    return float(score * abs(score) / 2)


def _other_settings(trial: Trial) -> Finding | None:
    """For a record whose logits are ours, so that only the choice among them can differ."""
    stated, others = trial.stated, trial.stated.other_settings
    if not _is_beyond_noise(stated, (other.fit.surprise for other in others)):
        return None
    lines, mistake = ["The logits agree, but not the choice among them.", *_misfit(trial)], ""
    if others:
        best = others[0]
        rivals = [other.fit for other in others if other.mistake != best.mistake]
        lead = min(fit.surprise for fit in (stated.stated, *rivals)) - best.fit.surprise
        if lead >= _margin(_CLEAR, stated):
            mistake = best.mistake
        if stated.stated.surprise - best.fit.surprise >= _CLEAR:
            doubt = "" if mistake else ", though others fit about as well"
            lines.append(f"Of the settings tried, the best fit is {best.name}{doubt}.")
    return Finding("settings", "The settings differ.", tuple(lines), mistake)


def _by_tokens(trial: Trial) -> Finding:
    stated = trial.stated
    own = stated.stated.surprise
    if not trial.is_repeatable and stated.has_even_odds and own < np.log(2):
        return _agreement(trial)  # This runtime writes the same more often than not.
    explanations = sorted(_explanations(trial), key=lambda each: each.surprise)
    best = explanations[0]
    beyond = _is_beyond_noise(stated, (each.surprise for each in explanations))
    rivals = [own, *(each.surprise for each in explanations if each.kind != best.kind)]
    leads = min(rivals) - best.surprise >= _margin(_CLEAR, stated)
    if best.finding and leads and (beyond or stated.has_even_odds):
        return best.finding
    if beyond:
        remote = _remote_token(trial)
        if remote and trial.record.prompt_tokens is not None:
            return _divergence(trial, remote)
        close = [each for each in explanations if each.surprise - best.surprise < _CLEAR]
        seen = [remote] if remote else _misfit(trial)
        fitting = f"What fits best, though not clearly: {'; '.join(_names(close))}."
        return unexplained([*seen, *_tell_tried(trial), fitting])
    left = [
        each
        for each in explanations
        if each.surprise - own
        < (-_SETTINGS_LEAD if each.kind.startswith("settings") else _RULED_OUT)
    ]
    return _undecided(trial, _names(left)) if left else _agreement(trial)


def _explanations(trial: Trial) -> Iterable[_Explanation]:
    stated = trial.stated

    def odds(surprise: float) -> str:
        lead = stated.stated.surprise - surprise
        return f"the reply is {lead:.0f} nats likelier than as the record states it."

    yield _Explanation("unknown", "a fault that was not tried", stated.loose.surprise)
    for other in stated.other_settings:
        surprise, finding = other.fit.surprise, None
        if other.is_telling:
            lines = (f"Of the settings tried, the best fit is {other.name}: {odds(surprise)}",)
            finding = Finding("settings", "The settings differ.", lines, other.mistake)
        kind = f"settings: {other.mistake if other.is_telling else 'looser'}"
        yield _Explanation(kind, "other settings", surprise, finding)
    for each in trial.tried:
        found, surprise = each.found, each.found.stated.surprise
        # The costly fits are spared for one that cannot be named anyway.
        whole = (
            surprise < stated.stated.surprise
            and found.first_out_of_reach is None
            and surprise - found.loose.surprise < _margin(_LEFT_OVER, stated)
        )
        finding = _mistaken(each.mistake, odds(surprise)) if whole else None
        yield _Explanation(each.mistake.kind, each.mistake.name, surprise, finding)


def _margin(nats: float, found: Assessment) -> float:
    return nats + _FOR_EACH_TOKEN * len(found.trace.tokens)


def _is_beyond_noise(stated: Assessment, rivals: Iterable[float]) -> bool:
    lead = stated.stated.surprise - min(rivals, default=np.inf)
    outdone = stated.has_even_odds and lead > _margin(_BEYOND_NOISE, stated)
    return outdone or stated.first_out_of_reach is not None


def _names(explanations: Iterable[_Explanation]) -> list[str]:
    return list(dict.fromkeys(each.name for each in explanations))


def _misfit(trial: Trial) -> list[str]:
    stated = trial.stated
    if (step := stated.first_out_of_reach) is None:
        return []
    return [
        f"Token {step + 1}, {named_at(trial, step)}, lies {stated.shortfalls[step]:.2f} in logits "
        f"below what the stated settings can choose. Noise reaches {stated.reach:.2f}."
    ]


def _remote_token(trial: Trial) -> str:
    trace, others = trial.trace, trial.stated.other_settings
    for step, logits in enumerate(trace.penalized):
        gap, rank = logits.max() - logits[0], trace.ranks[step]
        # A penalty that the record does not state can bring even such a token to the top.
        excused = trial.stated.shortfalls[step] == 0 or any(
            other.fit.probabilities[step] > _FAIR_PROBABILITY for other in others
        )
        if not excused and (gap > _REMOTE_LOGITS or rank > _REMOTE_RANK):
            return (
                f"Token {step + 1}, {named_at(trial, step)}, is number {rank:,} here, "
                f"{gap:.1f} below the best logit. No usual settings would choose it."
            )
    return ""


def _mistaken(mistake: Mistake, outcome: str) -> Finding:
    if mistake.cause == "variant":
        summary = f"Another variant wrote it: {mistake.name}."
    elif mistake.kind == "system":
        summary = "The prompt differs: the system prompt was another."
    else:
        summary = f"The prompt differs: it ran with {mistake.name}."
    line = f"Replayed with {mistake.name}, {outcome} Nothing else that was tried comes close."
    return Finding(
        mistake.cause, summary, (line,), "" if mistake.cause == "variant" else mistake.kind
    )


def _divergence(trial: Trial, seen: str) -> Finding:
    summary = "A real divergence: the model gave other logits for the same prompt."
    return Finding("divergence", summary, (seen, *_tell_tried(trial)))


def unexplained(seen: Sequence[str]) -> Finding:
    summary = "The runs differ by more than noise, but the evidence cannot tell why."
    return Finding("unexplained", summary, tuple(seen))


def _undecided(trial: Trial, left: Sequence[str]) -> Finding:
    source = "Text alone" if trial.record.tokens is None else "The evidence"
    sound = "a sound run" if trial.first_difference() is None else "rounding noise"
    line = f"A sound run could give this reply, and so could: {'; '.join(left)}."
    return Finding("undecided", f"{source} cannot tell {sound} from a fault.", (line,))


def _tell_tried(trial: Trial) -> list[str]:
    names = [each.mistake.name for each in trial.tried]
    return [f"Also replayed with: {'; '.join(names)}."] if names else []


def _agreement(trial: Trial) -> Finding:
    if not trial.is_repeatable and not trial.stated.shortfalls.any():
        line = "The record has no seed, so its draws cannot be repeated."
        return Finding("match", "This runtime could have written every token.", (line,))
    short = trial.stated.shortfalls[trial.stated.shortfalls > 0]
    line = (
        f"{len(short)} of {len(trial.trace.tokens)} tokens lie below those that could be chosen "
        f"here, by {short.max():.2f} in logits at most."
        if short.size
        else "Every token could be chosen here. A small change in probability moves a draw."
    )
    return Finding("noise", "Rounding noise at a near tie.", (line,))
