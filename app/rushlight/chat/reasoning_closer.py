"""Answer now: ends the reasoning as the model would, by making it write its closing marker."""

from threading import Event

from rushlight.chat.reasoning import ReasoningMarkers
from rushlight.chat.reply_writer import ReplyWriter
from rushlight.engine.constraints.token_rule import TokenRule
from rushlight.engine.model import LanguageModel

# Enough for the blank line that models leave before an answer.
_GAP_TOKENS = 3


class ReasoningCloser:
    """The marker is decoded like any other tokens, so the cache is kept and a replay is exact."""

    def __init__(
        self, model: LanguageModel, markers: ReasoningMarkers, writer: ReplyWriter, asked: Event
    ) -> None:
        self._tokenizer, self._end_ids = model.tokenizer, model.end_ids
        self._markers, self._writer, self._asked = markers, writer, asked
        self._closing: list[int] = []
        self._closing_from = 0
        self._gap_from: int | None = None

    def forced(self) -> TokenRule | None:
        """The one token that must come next, which overrules any other mask."""
        writer = self._writer
        if not (self._asked.is_set() and writer.parser.can_end_reasoning):
            return None
        if not self._closing:
            if writer.is_inside_character:
                return None
            self._closing, self._closing_from = self._closing_tokens(), len(writer.tokens)
        done = len(writer.tokens) - self._closing_from
        return TokenRule(allowed=self._closing[done : done + 1] or None)

    def unfinished(self) -> TokenRule | None:
        """Keeps the model from ending its reply between the reasoning and the answer."""
        writer, parser = self._writer, self._writer.parser
        if not self._asked.is_set() or parser.in_reasoning:
            return None
        if self._gap_from is None:
            self._gap_from = len(writer.tokens)
        in_gap = len(writer.tokens) - self._gap_from < _GAP_TOKENS
        return (
            TokenRule(banned=self._end_ids)
            if in_gap and parser.reasoning and not parser.content
            else None
        )

    def _closing_tokens(self) -> list[int]:
        markers, written = self._markers, self._writer.tokens
        last = self._tokenizer.spelling(written[-1]) if written else ""
        gap = markers.gap
        if last == markers.opening:
            gap *= 2  # As templates write an empty block.
        elif self._tokenizer.decode(written[-1:]).endswith("\n"):
            gap = ""
        return self._tokenizer.encode(gap + markers.closing)
