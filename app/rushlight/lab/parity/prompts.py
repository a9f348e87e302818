"""How another prompt differs from ours, and a reply that echoes it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rushlight.chat.prompt import Prompt
from rushlight.engine.model import LanguageModel
from rushlight.engine.tokenizer import Tokenizer
from rushlight.lab.tokens import MEDIA_ID

_EXCERPT = 40


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def plain_ids(prompt: Prompt) -> list[int]:
    return [max(token, MEDIA_ID) for token in prompt.tokens]


def prompt_difference(
    model: LanguageModel, ours: Sequence[int], theirs: Sequence[int]
) -> list[str]:
    """What is wrong with `theirs`, and then where. Empty if nothing is."""
    ours, theirs = list(ours), list(theirs)
    if ours == theirs:
        return []
    at = shared_length(ours, theirs)
    place = (
        f"The prompts part at token {at + 1}: the record has {theirs[at : at + 4]} of "
        f"{len(theirs):,} tokens, and this runtime {ours[at : at + 4]} of {len(ours):,}."
    )
    for _, name, tokens in with_wrong_bos(model, ours):
        if tokens == theirs:
            return [" is ".join(name.rsplit(" ", 1)), place]
    here, there = (model.tokenizer.decode([t for t in ids if t >= 0]) for ids in (ours, theirs))
    if here == there and ours.count(MEDIA_ID) != theirs.count(MEDIA_ID):
        return ["a picture or a clip takes another number of positions", place]
    if here == there:
        return ["the same text was cut into other tokens", place]
    start = max(0, shared_length(here, there) - _EXCERPT // 4)
    return [
        "the template, or the messages, gave another text",
        place,
        f"The record: {quoted(there[start : start + _EXCERPT])}",
        f"This runtime: {quoted(here[start : start + _EXCERPT])}",
    ]


def with_tokens(prompt: Prompt, tokens: Sequence[int]) -> Prompt:
    """Its discarded spans stay if only its beginning has changed."""
    shift = len(tokens) - len(prompt.tokens)
    same_end = list(tokens[-len(prompt.tokens) + 1 :]) == prompt.tokens[1:]
    moved = (replace(d, position=d.position + shift) for d in prompt.discarded if same_end)
    return replace(prompt, tokens=list(tokens), discarded=tuple(moved))


def header_of(prompt: Prompt) -> str:
    """The end of a phone's prompt that opens the reply. Empty for any other prompt."""
    return prompt.text[len(prompt.text) - prompt.header_length :]


def split_echo(
    reply: str, ids: Sequence[int] | None, prompt: Prompt, tokenizer: Tokenizer
) -> tuple[str, str, tuple[int, ...] | None]:
    """The start of `reply` that repeats the prompt or its header, the rest, and the rest's ids."""
    kept = None if ids is None else tuple(ids)
    for echo in filter(str.strip, (prompt.text.lstrip(), header_of(prompt).lstrip())):
        # An app may have trimmed a reply that is all echo.
        if not (reply.lstrip().startswith(echo) or reply.strip() == echo.strip()):
            continue
        echoed = tuple(tokenizer.encode(echo))
        if kept is not None and kept[: len(echoed)] == echoed:
            return "", reply, kept  # The ids say that the model wrote it.
        return echo, reply.lstrip()[len(echo) :], kept
    return "", reply, kept


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def with_wrong_bos(model: LanguageModel, tokens: list[int]) -> Iterator[tuple[str, str, list[int]]]:
    """The kind of each slip, its name, and the prompt that it gives."""
    text = model.config.bos_token
    if not text or (bos := model.tokenizer.id_of(text)) is None:
        return
    if tokens[0] == bos and len(tokens) > 1:
        yield "missing_bos", f"the BOS token {text} missing", tokens[1:]
        yield "doubled_bos", f"the BOS token {text} doubled", [bos, *tokens]
    else:
        yield "added_bos", f"a BOS token {text} added", [bos, *tokens]
