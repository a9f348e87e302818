"""The verdict on a record, with its evidence."""

from dataclasses import dataclass
from threading import Event

import numpy as np

from rushlight.chat.session import Chat
from rushlight.lab.parity import findings
from rushlight.lab.parity.findings import AGREEING, Cause, Finding, named_at
from rushlight.lab.parity.inference import infer_cause, unexplained
from rushlight.lab.parity.prompts import header_of
from rushlight.lab.parity.record import Record
from rushlight.lab.parity.settings import ignored_settings
from rushlight.lab.parity.suspects import Suspects
from rushlight.lab.parity.trial import Trial
from rushlight.lab.replay import OnProgress, no_progress
from rushlight.lab.tokens import DisplayToken, read_tokens
from rushlight.lab.weights import OtherWeights

_FEW_TOKENS = 8


@dataclass(frozen=True)
class Forced:
    token: DisplayToken
    probability: float
    """What this runtime's model gave the recorded token."""


@dataclass(frozen=True)
class Verdict:
    cause: Cause
    summary: str
    evidence: tuple[str, ...]
    """Plain sentences, which may quote the record."""
    steps: tuple[Forced, ...]
    first_difference: int | None
    """An index into `steps`."""
    mistake: str = ""
    """Which of the cause's usual mistakes was inferred, if one stands clear."""

    @property
    def agrees(self) -> bool:
        return self.cause in AGREEING


def judge_record(
    chat: Chat,
    record: Record,
    cancel: Event,
    on_progress: OnProgress = no_progress,
    other_weights: OtherWeights | None = None,
    suspects: Suspects | None = None,
) -> Verdict:
    trial = Trial(chat, record, suspects or Suspects(), cancel, on_progress)
    finding = (
        findings.recorded_prompt(trial)
        or findings.missed_end(trial)
        or findings.past_the_limit(trial)
        or _inferred(trial, other_weights)
    )
    advice = _what_to_log(trial, finding)
    if echo := findings.echoed_prompt(trial):
        finding = echo.adding(f"After the echo: {finding.summary}", *finding.evidence)
    first = trial.first_difference()
    evidence = (
        *([other_weights.note] if other_weights else []),
        *_tell_difference(trial, first),
        *finding.evidence,
        *_tell_noise(trial),
        *trial.untried,
        *ignored_settings(record),
        *advice,
    )
    tokens = read_tokens(chat.model.tokenizer, trial.whole.tokens)
    steps = tuple(map(Forced, tokens, trial.whole.probabilities))
    return Verdict(finding.cause, finding.summary, evidence, steps, first, finding.mistake)


def _inferred(trial: Trial, other_weights: OtherWeights | None) -> Finding:
    """Unlike the other findings, these rest on this model's logits."""
    # So few tokens do not show that the prompt was the same, and another may end there.
    short = trial.end_gap and len(trial.trace.tokens) < _FEW_TOKENS
    if short and (names := trial.prompts_that_end_there()):
        seen = f"The model would end there only with another prompt: {'; '.join(names)}."
        return _in_doubt(unexplained([seen]), other_weights)
    if not trial.trace.tokens:
        return _in_doubt(findings.early_end(trial), other_weights)
    finding = _against_the_count(trial, infer_cause(trial))
    if trial.end_gap and finding.cause in (*AGREEING, "undecided"):
        finding = findings.early_end(trial).adding(f"Up to there: {finding.summary}")
    elif trial.end_gap:
        finding = finding.adding("As the record states it, the model would not have ended there.")
    return _in_doubt(finding, other_weights)


def _against_the_count(trial: Trial, finding: Finding) -> Finding:
    """0.10 counts what it was last given: a session's header, or a bare runner's whole prompt."""
    stats, prompt = trial.record.last_stats, trial.prompt
    count = stats.prompt_tokens if stats and not trial.record.rounds else None
    header = len(trial.model.tokenizer.encode(header_of(prompt)))
    if not header or count in (None, header, len(prompt.tokens)):
        return finding
    line = (
        f"The phone's numPromptTokens is {count:,}. Here the reply's header has {header:,} tokens, "
        f"and the whole prompt {len(prompt.tokens):,}."
    )
    if finding.cause in ("noise", "undecided", "unexplained"):
        return Finding("prompt", "The prompt differs: it has another length.", (line,))
    return finding.adding(line)


def _in_doubt(finding: Finding, other_weights: OtherWeights | None) -> Finding:
    """Other weights would explain any difference, so they replace its cause. A match stays."""
    if other_weights is None or finding.cause in ("match", "variant"):
        return finding
    if other_weights.certain and finding.cause != "noise":
        return Finding("weights", "The weights differ, so no other cause can be told.")
    if finding.cause == "noise":
        summary = "A near tie went the other way, by rounding or by other weights."
        return Finding("noise", summary, finding.evidence)
    if finding.cause == "undecided":
        return finding
    lines = (f"If the weights are the same: {finding.summary}", *finding.evidence)
    return Finding(finding.cause, "The runs differ, perhaps by their weights.", lines)


def _tell_difference(trial: Trial, step: int | None) -> list[str]:
    if step is None:
        return []
    trace = trial.whole
    ours = trace.chosen[step] if trial.is_repeatable else trace.tops[step][0][0]
    return [
        f"The first difference is token {step + 1}: the record has "
        f"{named_at(trial, step)} (number {trace.ranks[step]:,} here, probability "
        f"{trace.probabilities[step]:.2g}), where this runtime "
        f"{'writes' if trial.is_repeatable else 'prefers'} {named_at(trial, step, ours)}."
    ]


def _tell_noise(trial: Trial) -> list[str]:
    lines, drifts = [], trial.trace.drifts
    if drifts:
        lines.append(
            f"The top logits differ by {np.mean(drifts):.2f} on average, and by up to "
            f"{max(drifts):.2f} at one token."
        )
    if noise := trial.noise:
        how = "as measured on this reply" if noise.is_measured else "going by the file's precision"
        lines.append(f"Rounding moves this model's logits by about {noise.drift:.2g}, {how}.")
    return [" ".join(lines)] if lines else []


def _what_to_log(trial: Trial, finding: Finding) -> list[str]:
    record, lines = trial.record, []
    if finding.cause in AGREEING and record.prompt_tokens is None and not trial.has_same_logits:
        return [
            "A slip in the prompt that hardly moves this reply can pass unseen. "
            "The record's prompt_tokens would tell."
        ]
    if finding.cause not in ("undecided", "unexplained"):
        return []
    if record.prompt_tokens is None:
        lines.append("prompt_tokens, which settle whether the prompt is the same")
    if not trial.has_logits:
        lines.append("tokens with top_logits, which tell other settings from another model")
    if not trial.is_repeatable:
        lines.append("a run at temperature 0, whose every token can be repeated")
    return [f"Log next: {'; '.join(lines or ['a longer reply'])}."]
