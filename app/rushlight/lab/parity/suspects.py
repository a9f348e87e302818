"""The usual mistakes, each as a replay that can be tried."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from threading import Event
from typing import Any, Literal

import psutil

from rushlight.chat.messages import Message
from rushlight.chat.prompt import Prompt
from rushlight.chat.session import Chat
from rushlight.errors import RushlightError
from rushlight.lab.parity.prompts import with_tokens, with_wrong_bos
from rushlight.lab.replay import Exchange, Replay
from rushlight.models.library import InstalledModel, ModelLibrary

_USUAL_SYSTEM_PROMPT = "You are a helpful assistant."

Variants = Mapping[str, Callable[[], Chat]]


@dataclass(frozen=True)
class Suspects:
    """What to try beside the mistakes that need no preparing."""

    variants: Variants = field(default_factory=dict)
    system_prompt: str = ""


@dataclass(frozen=True)
class Mistake:
    cause: Literal["prompt", "variant"]
    kind: str
    """Those of one kind are not told apart: one system prompt may stand in for a similar one."""
    name: str
    """Completes "The phone ran with"."""


def variants_of(library: ModelLibrary, model: InstalledModel) -> Variants:
    """The model's other installed variants. Each is loaded when first needed, and then kept."""
    entries = (entry for entry in library.entries("chat") if entry.id == model.model_id)
    names = (v.name for entry in entries for v in entry.variants if v.installed)
    others = filter(None, map(library.installed, names))
    return {
        other.name: cache(partial(_load, other)) for other in others if other.name != model.name
    }


def _load(model: InstalledModel) -> Chat:
    if 1.2 * model.record.facts.size > psutil.virtual_memory().available:
        raise RushlightError("There is not enough free memory.")
    return Chat.load(model.files)


def wrong_prompts(
    chat: Chat, exchange: Exchange, prompt: Prompt, system_prompt: str, cancel: Event
) -> list[tuple[Mistake, Prompt]]:
    """Each differs from `prompt` and from the others. Those that start as it does come first."""
    found: dict[tuple[int, ...], tuple[Mistake, Prompt]] = {}
    for mistake, changes in _other_requests(chat, exchange, system_prompt):
        try:
            other = Replay(chat, Exchange(replace(exchange.request, **changes)), cancel).prompt
        except RushlightError:  # The template refuses it, or it does not fit.
            if cancel.is_set():
                raise
        else:
            found.setdefault(tuple(other.tokens), (mistake, other))
    wrong = list(with_wrong_bos(chat.model, prompt.tokens))
    if bare := chat.model.tokenizer.encode(exchange.request.messages[-2].content):
        wrong.append(("template", "no chat template", bare))
    for kind, name, tokens in wrong:
        found.setdefault(
            tuple(tokens), (Mistake("prompt", kind, name), with_tokens(prompt, tokens))
        )
    found.pop(tuple(prompt.tokens), None)
    return list(found.values())


def _other_requests(
    chat: Chat, exchange: Exchange, suspected: str
) -> Iterator[tuple[Mistake, dict[str, Any]]]:
    request = exchange.request
    rest = tuple(message for message in request.messages if message.role != "system")
    systems = {
        "no system prompt but the template's own": (),
        f'the system prompt "{_USUAL_SYSTEM_PROMPT}"': (Message("system", _USUAL_SYSTEM_PROMPT),),
    }
    if suspected.strip():
        systems["the system prompt that you gave to try"] = (Message("system", suspected),)
    for name, opening in systems.items():
        yield Mistake("prompt", "system", name), {"messages": (*opening, *rest)}
    if chat.thinking_default is not None:
        thinks = chat.thinking_default if request.thinking is None else request.thinking
        name = f"thinking {'off' if thinks else 'on'}"
        yield Mistake("prompt", "thinking", name), {"thinking": not thinks}
