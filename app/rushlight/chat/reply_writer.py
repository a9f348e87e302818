"""Gathers a reply from its tokens."""

from collections.abc import Sequence

from rushlight.chat.messages import Message, TextDelta
from rushlight.chat.reasoning import ReasoningMarkers, ReasoningSplitter
from rushlight.engine.tokenizer import TextStream, Tokenizer


class ReplyWriter:
    def __init__(self, tokenizer: Tokenizer, markers: ReasoningMarkers, prompt: str) -> None:
        self.tokens: list[int] = []
        self.parts = ReasoningSplitter(markers, in_reasoning=markers.is_open_after(prompt))
        self._stream = TextStream(tokenizer)

    def push(self, tokens: Sequence[int]) -> list[TextDelta]:
        self.tokens += tokens
        return self.parts.push("".join(map(self._stream.push, tokens)))

    def finish(self, *, cut_short: bool) -> list[TextDelta]:
        return self.parts.push(self._stream.finish(cut_short=cut_short)) + self.parts.finish()


def tokens_so_far(
    reply: Message, tokenizer: Tokenizer, markers: ReasoningMarkers, prompt: str
) -> Sequence[int]:
    """What to feed after `prompt` so that the model carries on with an unfinished reply."""
    # The stored ids are exact, unless the reply was edited or another model wrote it.
    if reply.tokens and 0 <= min(reply.tokens) <= max(reply.tokens) < tokenizer.size:
        writer = ReplyWriter(tokenizer, markers, prompt)
        writer.push(reply.tokens)
        writer.finish(cut_short=True)
        written = writer.parts.text("reasoning"), writer.parts.text("content")
        if written == (reply.reasoning, reply.content):
            return reply.tokens
    opened = markers.is_open_after(prompt)
    text = tokenizer.as_text(reply.reasoning)
    if text and not opened:
        text = markers.opening + (markers.label or "\n") + text
    if reply.content and (text or opened):
        text += f"\n{markers.closing}\n\n"
    return tokenizer.encode(text + tokenizer.as_text(reply.content))
