"""From one of our replies to a record, and from a record to a reply that can be replayed."""

from dataclasses import asdict, replace
from threading import Event

from msgspec import UNSET

from rushlight.chat.logprobs import likeliest_tokens
from rushlight.chat.messages import Message, Round, ToolInvocation, ToolOffer, TurnRequest
from rushlight.chat.session import Chat
from rushlight.chat.tools.tool import Tool
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.tokenizer import Tokenizer
from rushlight.lab.parity.prompts import plain_ids
from rushlight.lab.parity.record import (
    Record,
    RecordedFile,
    RecordedFormat,
    RecordedMessage,
    RecordedOffer,
    RecordedRound,
    RecordedTool,
    RecordedUse,
    TopLogits,
)
from rushlight.lab.parity.settings import policy_of, sampling_of
from rushlight.lab.parity.trace import TOP_LOGITS
from rushlight.lab.replay import Exchange, OnProgress, Replay, no_progress
from rushlight.lab.weights import Noted, OtherWeights, other_weights, weights_differ
from rushlight.media.attach import attach_bytes
from rushlight.media.attachment import Attachment
from rushlight.models.library import InstalledModel


def export_record(
    chat: Chat,
    model: InstalledModel,
    exchange: Exchange,
    cancel: Event,
    on_progress: OnProgress = no_progress,
    writer: Noted | None = None,
) -> Record:
    """With ids and top logits, for which the reply is replayed. It holds attached files too.

    `writer` names the weights that wrote a stored reply. If they differ, logits are left out.
    """
    request, replay = exchange.request, Replay(chat, exchange, cancel, on_progress)
    written, top_logits = replay.written, None
    if writer is None or not weights_differ(writer, model):
        writer, top_logits = model, _top_logits(replay)
    usual = asdict(request.policy.sampling({"max_tokens": None}))
    return Record(
        format=1,
        model=model.name,
        recipe=writer.recipe,
        weights=writer.weights,
        runtime=request.policy.name,
        runtime_version=request.policy.version,
        messages=tuple(map(_recorded_message, request.messages[:-1])),
        settings={k: v for k, v in asdict(request.sampling).items() if v != usual[k]},
        thinking=request.thinking,
        tools=_recorded_offer(request.tools) if request.tools else None,
        output_format=_recorded_format(request.output_format),
        rounds=tuple(map(_recorded_round, exchange.reply.rounds)),
        reply=chat.model.tokenizer.decode(written),
        ended=exchange.ended,
        cached_tokens=exchange.cached_tokens,
        prompt_tokens=tuple(plain_ids(replay.prompt)),
        tokens=tuple(written),
        top_logits=top_logits,
    )


def exchange_of(record: Record, tokenizer: Tokenizer) -> Exchange:
    tokens = tokenizer.encode(record.reply) if record.tokens is None else record.tokens
    reply = Message("assistant", "", tokens=tuple(tokens), rounds=tuple(map(_round, record.rounds)))
    request = TurnRequest(
        messages=(*map(_message, record.messages), reply),
        sampling=sampling_of(record, tokenizer),
        thinking=record.thinking,
        tools=_offer(record.tools) if record.tools else None,
        output_format=_format(record.output_format),
        policy=policy_of(record),
    )
    return Exchange(request, record.ended, len(record.prompt_tokens or ()), record.cached_tokens)


def other_weights_of(record: Record, model: InstalledModel) -> OtherWeights | None:
    if record.weights or record.recipe or (record.model and record.runtime == "rushlight"):
        return other_weights(record, model)
    # A phone's logger need not note its weights, and may have run this very file.
    if record.model and weights_differ(record, model):
        return OtherWeights(
            f"These may not be the weights that wrote the reply: {model.name} was built by "
            f"recipe {model.recipe}, and the record may be older. Its `weights` would tell.",
            certain=False,
        )
    return None


def _top_logits(replay: Replay) -> tuple[TopLogits, ...]:
    return tuple(
        tuple(
            (token, round(float(logits[token]), 4))
            for token in likeliest_tokens(logits, TOP_LOGITS)
        )
        for logits in replay.steps(replay.written, "Replaying the reply")
    )


def _recorded_message(message: Message) -> RecordedMessage:
    assert message.role != "summary", "a request has it as a turn"
    rounds, files = (
        tuple(map(_recorded_round, message.rounds)),
        _recorded_files(message.attachments),
    )
    return RecordedMessage(
        message.role, message.content, message.reasoning, message.tokens, rounds, files
    )


def _message(recorded: RecordedMessage) -> Message:
    rounds, files = tuple(map(_round, recorded.rounds)), _files(recorded.attachments)
    return Message(
        recorded.role, recorded.content, recorded.reasoning, recorded.tokens, rounds, files
    )


def _recorded_round(written: Round) -> RecordedRound:
    uses = tuple(
        RecordedUse(use.call, use.outcome, use.result, _recorded_files(use.attachments) or UNSET)
        for use in written.uses
    )
    return RecordedRound(
        written.content, written.reasoning, uses, written.malformed, written.tokens
    )


def _round(recorded: RecordedRound) -> Round:
    uses = tuple(
        ToolInvocation(use.call, use.outcome, use.result, _files(use.attachments or ()))
        for use in recorded.uses
    )
    return Round(recorded.content, recorded.reasoning, uses, recorded.malformed, recorded.tokens)


def _recorded_files(items: tuple[Attachment, ...]) -> tuple[RecordedFile, ...]:
    return tuple(RecordedFile(item.name, item.read(), item.offset) for item in items)


def _files(recorded: tuple[RecordedFile, ...]) -> tuple[Attachment, ...]:
    return tuple(
        replace(attach_bytes(file.data, file.name), offset=file.offset) for file in recorded
    )


def _recorded_format(format: OutputFormat | None) -> RecordedFormat | None:
    return RecordedFormat(format.kind, format.text, format.choices) if format else None


def _format(recorded: RecordedFormat | None) -> OutputFormat | None:
    return OutputFormat(recorded.kind, recorded.text, recorded.choices) if recorded else None


def _recorded_offer(offer: ToolOffer) -> RecordedOffer:
    tools = tuple(RecordedTool(t.name, t.description, t.parameters) for t in offer.tools)
    return RecordedOffer(tools, offer.strict, offer.required, offer.max_rounds)


def _offer(recorded: RecordedOffer) -> ToolOffer:
    # A replay puts its tools in the prompt, and never runs them.
    tools = tuple(Tool(t.name, t.description, t.parameters, run=str) for t in recorded.offered)
    return ToolOffer(tools, recorded.strict, recorded.required, recorded.max_rounds)
