"""What a turn gives its caller."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from rushlight.chat import messages as inner
from rushlight.chat.openai_messages import listed_call
from rushlight.errors import RushlightError


@dataclass(frozen=True, kw_only=True)
class Delta:
    """The next piece of text."""

    part: Literal["reasoning", "content"]
    text: str


@dataclass(frozen=True, kw_only=True)
class ToolUse:
    """A call that the model wrote, and what it was told in return."""

    name: str
    arguments: dict[str, Any]
    result: str
    succeeded: bool


@dataclass(frozen=True, kw_only=True)
class Source:
    """A passage of a document that the model was given, or its own notes on a part of one."""

    name: str
    page: int | None
    text: str


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A finished turn. Its texts and `tokens` are those after the last tool call."""

    content: str
    reasoning: str
    finish_reason: Literal["stop", "length", "cancelled", "max_tool_turns"]
    tool_uses: tuple[ToolUse, ...]
    choice_probabilities: dict[str, float]
    messages: list[dict[str, Any]] = field(compare=False)
    """The reply with its calls and results, to be added to the chat for the next turn."""
    dropped_messages: int
    """How many of the oldest messages were left out to make room."""
    prompt_tokens: tuple[int, ...] = field(repr=False)
    tokens: tuple[int, ...] = field(repr=False)
    seed: int
    sources: tuple[Source, ...] = ()
    draft_acceptance: float | None = field(default=None, compare=False)
    """The share of the drafted tokens that were right. None if there were none."""
    draft_call_cost: float | None = field(default=None, compare=False)
    """What a call with a draft took on average, as a multiple of a call of one token."""
    device: str = field(default="", compare=False)
    """What wrote it: `cpu`, `gpu`, or `gpu+cpu` if the GPU failed midway."""


def public_reply(reply: inner.TurnReply) -> Reply:
    if reply.finish_reason == "error":
        raise RushlightError(reply.error)
    uses = (
        ToolUse(**use.call.as_json(), result=use.result, succeeded=use.outcome == "done")
        for past in reply.rounds
        for use in past.uses
    )
    return Reply(
        content=reply.content,
        reasoning=reply.reasoning,
        finish_reason=reply.finish_reason,
        tool_uses=tuple(uses),
        choice_probabilities=dict(reply.choice_probabilities),
        messages=list(_listed(reply)),
        dropped_messages=reply.dropped_messages,
        prompt_tokens=reply.prompt_tokens,
        tokens=reply.tokens,
        seed=reply.seed,
        sources=tuple(Source(name=s.name, page=s.page, text=s.text) for s in reply.sources),
        draft_acceptance=reply.timings.draft_acceptance,
        draft_call_cost=reply.timings.draft_call_cost,
        device=reply.timings.device,
    )


def _listed(reply: inner.TurnReply) -> Iterator[dict[str, Any]]:
    for past in reply.rounds:
        if calls := [listed_call(use.call) for use in past.uses]:
            yield _said(past) | {"tool_calls": calls}
        for call, use in zip(calls, past.uses, strict=True):
            yield {"role": "tool", "tool_call_id": call["id"], "content": use.result}
    if not reply.withdrawn:
        yield _said(reply)


def _said(written: inner.Round | inner.TurnReply) -> dict[str, Any]:
    reasoning = {"reasoning_content": written.reasoning} if written.reasoning else {}
    return {"role": "assistant", "content": written.content, **reasoning}
