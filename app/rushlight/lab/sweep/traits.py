"""What two exports of one model must have in common, however their weights are rounded."""

import hashlib
from collections.abc import Iterator
from datetime import datetime

import msgspec

from rushlight.chat.template import ChatTemplate
from rushlight.engine.files import TokenizerConfig, read_text
from rushlight.engine.tokenizer import Tokenizer
from rushlight.paths import bundled

QUESTION, ANSWER, FOLLOW_UP = "Is the tide in?", "It turned at noon.", "And tomorrow?"
CHAT = (
    {"role": "user", "content": QUESTION},
    {"role": "assistant", "content": ANSWER},
    {"role": "user", "content": FOLLOW_UP},
)

# Some templates print the date.
_DAY = datetime(2025, 1, 1)
_AROUND = 40


class Traits(msgspec.Struct, frozen=True, kw_only=True):
    vocabulary: str
    """A hash of every token's spelling."""
    splitting: str
    """A hash of the ids of the probe text."""
    bos_token: str | None
    eos_token: str | None
    prompt: str
    """A short chat, as the template prints it."""


def probe_text() -> str:
    return read_text(bundled("resources") / "sweep" / "probe.txt")


def read_traits(tokenizer: Tokenizer, config: TokenizerConfig) -> Traits:
    return Traits(
        vocabulary=_hash([tokenizer.spelling(token) for token in range(tokenizer.whole_size)]),
        splitting=_hash(tokenizer.encode(probe_text())),
        bos_token=config.bos_token,
        eos_token=config.eos_token,
        prompt=ChatTemplate(config).render(CHAT, now=_DAY),
    )


def tokenizer_differences(own: Traits, other: Traits, whose: str) -> Iterator[str]:
    if own.vocabulary != other.vocabulary:
        yield f"The tokenizer has another vocabulary than {whose}."
    elif own.splitting != other.splitting:
        yield f"The tokenizer splits text otherwise than {whose}."


def template_differences(own: Traits, other: Traits, whose: str) -> Iterator[str]:
    for key in ("bos_token", "eos_token"):
        if (mine := getattr(own, key)) != (theirs := getattr(other, key)):
            yield f"Its {key} is {mine or 'missing'}, and {whose} is {theirs or 'missing'}."
    if own.prompt != other.prompt:
        pairs = enumerate(zip(own.prompt, other.prompt, strict=False))
        at = next((n for n, (a, b) in pairs if a != b), min(len(own.prompt), len(other.prompt)))
        part = slice(max(at - _AROUND // 4, 0), at + _AROUND)
        yield f"The template prints {own.prompt[part]!r} where {whose} has {other.prompt[part]!r}."


def _hash(values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()[:16]
