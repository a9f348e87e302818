"""What can be said of a record, and what can be seen in it without weighing any odds."""

from dataclasses import dataclass, replace
from typing import Literal

from rushlight.lab.parity.prompts import plain_ids, prompt_difference, quoted
from rushlight.lab.parity.trial import Trial
from rushlight.lab.tokens import MEDIA_ID, DisplayToken, read_tokens, token_after

Cause = Literal[
    "match",
    "noise",
    "undecided",
    "unexplained",
    "prompt",
    "echo",
    "settings",
    "end_token",
    "early_end",
    "variant",
    "divergence",
    "weights",
]
AGREEING: tuple[Cause, ...] = ("match", "noise")


@dataclass(frozen=True)
class Finding:
    cause: Cause
    summary: str
    evidence: tuple[str, ...] = ()
    mistake: str = ""

    def adding(self, *lines: str) -> "Finding":
        return replace(self, evidence=(*self.evidence, *lines))


def named(token: DisplayToken) -> str:
    return quoted(token.text or token.spelling)


def named_at(trial: Trial, step: int, token: int | None = None) -> str:
    """The recorded token at `step`, or another in its place."""
    tokens = trial.whole.tokens
    shown = tokens[step] if token is None else token
    return named(token_after(trial.model.tokenizer, tokens[:step], shown))


def recorded_prompt(trial: Trial) -> Finding | None:
    theirs = trial.record.prompt_tokens
    if theirs is None:
        return None
    if not (lines := prompt_difference(trial.model, plain_ids(trial.prompt), theirs)):
        return None
    if MEDIA_ID not in theirs and trial.trace.tokens and (again := trial.with_prompt(theirs)):
        lines.append(
            "Given the recorded prompt, this runtime agrees with the reply."
            if again.first_drifted is None and again.first_out_of_reach is None
            else "Even given the recorded prompt, this runtime does not agree with the reply."
        )
    return Finding("prompt", f"The prompt differs: {lines[0]}.", tuple(lines[1:]))


def missed_end(trial: Trial) -> Finding | None:
    model, record, last = trial.model, trial.record, len(trial.trace.tokens) - 1
    if (record.settings or {}).get("ignoreEos"):
        return None
    for step, token in enumerate(read_tokens(model.tokenizer, trial.trace.tokens)):
        shown = token.text and record.reply.rstrip().endswith(token.text)
        if token.id in model.end_ids and (step < last or shown):
            why = (
                "The file's get_eos_ids lists it, so the runner or the app did not stop at it."
                if token.id in model.contract.end_ids
                else f"The file's get_eos_ids lists {list(model.contract.end_ids)} and not "
                "this id, so a runner that goes by the file alone does not stop at it."
            )
            what = f"{last - step} more follow it." if step < last else "it was shown."
            seen = f"Token {step + 1} (id {token.id}) ends a reply, but {what}"
            return Finding("end_token", f"An end token was missed: {token.spelling}.", (seen, why))
    return None


def past_the_limit(trial: Trial) -> Finding | None:
    # Text alone does not tell exactly how many tokens it took.
    written = [token for token in trial.record.tokens or () if token not in trial.model.end_ids]
    limit = trial.options.max_tokens
    if not limit or len(written) <= limit:
        return None
    return Finding(
        "settings",
        "The settings differ: the reply is longer than they allow.",
        (f"It has {len(written):,} tokens, and the limit is {limit:,}.",),
        "limit",
    )


def early_end(trial: Trial) -> Finding:
    count = len(trial.trace.tokens)
    return Finding(
        "early_end",
        f"The reply ends early, after {count:,} token{'s' * (count != 1)}.",
        (
            f"The end token lies {trial.end_gap:.1f} below the best logit there, so the model did "
            "not end it. Look for a call of stop(), a stopRegex, a lower maxNewTokens, a full "
            "context, or a wrong id in the file's get_eos_ids.",
        ),
    )


def echoed_prompt(trial: Trial) -> Finding | None:
    if not trial.echo or (trial.record.settings or {}).get("echo") is True:
        return None
    return Finding(
        "echo",
        "The reply starts with an echo of the prompt.",
        (
            f"The model did not write {quoted(trial.echo[-60:])}. react-native-executorch 0.10 "
            "repeats what it was given, unless generationConfig has echo: false.",
        ),
    )
