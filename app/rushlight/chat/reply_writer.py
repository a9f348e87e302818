"""Gathers a reply from its tokens."""

from collections.abc import Sequence

from rushlight.chat.families.format import CallFormat
from rushlight.chat.guides import Guide
from rushlight.chat.messages import Message, TextDelta
from rushlight.chat.reply_parser import ReplyParser
from rushlight.engine.tokenizer import TextStream, Tokenizer


class ReplyWriter:
    def __init__(
        self,
        tokenizer: Tokenizer,
        parser: ReplyParser,
        guide: Guide | None = None,
        after: Sequence[int] = (),
    ) -> None:
        self.tokens: list[int] = []
        self.parser, self.guide = parser, guide
        self._stream = TextStream(tokenizer, after)

    @property
    def is_inside_character(self) -> bool:
        return self._stream.is_inside_character

    def push(self, token: int) -> list[TextDelta]:
        if self.guide:
            self.guide.accept(token)
        self.tokens.append(token)
        return self.parser.push(self._stream.push(token))

    def finish(self, *, cut_short: bool) -> list[TextDelta]:
        return self.parser.push(self._stream.finish(cut_short=cut_short)) + self.parser.finish()


def tokens_so_far(
    reply: Message, tokenizer: Tokenizer, format: CallFormat, *, in_reasoning: bool
) -> Sequence[int]:
    """What to feed after the prompt so that the model carries on with an unfinished reply."""
    # The stored ids are exact, unless the reply was edited or another model wrote it.
    if reply.tokens and 0 <= min(reply.tokens) <= max(reply.tokens) < tokenizer.size:
        writer = ReplyWriter(tokenizer, ReplyParser(format, in_reasoning=in_reasoning))
        for token in reply.tokens:
            writer.push(token)
        writer.finish(cut_short=True)
        written = writer.parser.reasoning, writer.parser.content
        if written == (reply.reasoning, reply.content.strip()):
            return reply.tokens
    markers, text = format.reasoning, tokenizer.as_text(reply.reasoning)
    if text and not in_reasoning:
        text = markers.opening + (markers.label or "\n") + text
    if reply.content and (text or in_reasoning):
        text += f"\n{markers.closing}\n\n"
    return tokenizer.encode(text + tokenizer.as_text(reply.content))
