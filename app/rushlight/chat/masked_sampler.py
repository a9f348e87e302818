"""Samples a reply's next token from those that its format, tools and token filter allow."""

from dataclasses import dataclass

from rushlight.chat.policy import TokenSampler
from rushlight.chat.reasoning_closer import ReasoningCloser
from rushlight.chat.reply_writer import ReplyWriter
from rushlight.engine.constraints.matcher import Grammars, Mask
from rushlight.engine.constraints.token_rule import FixedFilter, TokenFilter
from rushlight.engine.runtime.program import Logits


@dataclass(frozen=True)
class MaskedSampler:
    sampler: TokenSampler
    writer: ReplyWriter
    token_filter: TokenFilter | None
    grammars: Grammars
    closer: ReasoningCloser | None = None

    def __post_init__(self) -> None:
        if isinstance(self.token_filter, FixedFilter):
            self.grammars.mask_of(self.token_filter.rule)  # Refuses an id that the model lacks.

    def sample(self, logits: Logits) -> int:
        return self.sampler.sample(logits, self.mask())

    def mask(self) -> Mask | None:
        if self.closer and (forced := self.closer.forced()):
            return self.grammars.mask_of(forced)
        mask = self.writer.guide.mask() if self.writer.guide else None
        if mask is None and self.closer and (unfinished := self.closer.unfinished()):
            mask = self.grammars.mask_of(unfinished)
        if self.token_filter and (rule := self.token_filter(self.writer.tokens)):
            own = self.grammars.mask_of(rule)
            mask = own if mask is None else own & mask
        return mask
