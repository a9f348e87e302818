"""The phone's prompts: each message is tokenized alone, and each reply is a discarded span too."""

from collections.abc import Sequence
from dataclasses import replace

from rushlight.chat.families.format import Wire
from rushlight.chat.messages import Message, Round
from rushlight.chat.prompt import DiscardedSpan, Prompt, PromptBuilder, check_messages
from rushlight.chat.reply_writer import tokens_so_far
from rushlight.chat.splicing import MediaSlot, Splicer
from rushlight.chat.tools.tool import Tool
from rushlight.chat.wire import Dialect
from rushlight.engine.pte.contract import Contract
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError, TooLong


class PhonePromptBuilder(PromptBuilder):
    def __init__(
        self, dialect: Dialect, tokenizer: Tokenizer, contract: Contract, splicer: Splicer
    ) -> None:
        super().__init__(dialect.as_on_phone(), tokenizer, contract.context, splicer)
        self._tokenizer, self._image = tokenizer, contract.image

    def build(
        self,
        messages: Sequence[Message],
        thinking: bool | None,
        reply_room: int,
        tools: Sequence[Tool] = (),
        rounds: Sequence[Round] = (),
    ) -> Prompt:
        """The chat as one session from its first message on. Nothing is left out to make room."""
        inlined = [self._splicer.inline(self._with_phone_pictures(m)) for m in messages]
        check_messages(inlined)
        session = _Session(self._dialect, self._splicer, self._tokenizer, thinking, tools)
        for message in inlined:
            if message.role == "assistant":
                message = session.discard_reply(message)
            session.commit(message)
            self._require_room(len(session.tokens))
        session.discard_rounds(rounds)
        opening = session.opening(rounds)
        tokens = session.tokens + self._tokenizer.encode(opening)
        self._require_room(len(tokens))
        # On the phone a reply that fills the context fails its turn, so no span may overflow.
        discarded = tuple(
            replace(span, tokens=span.tokens[: self._context - span.position])
            for span in session.discarded
        )
        unseen = self._splicer.unseen(messages)
        text = session.text + opening
        return Prompt(text, tokens, 0, session.slots, unseen, discarded, len(opening))

    def _with_phone_pictures(self, message: Message) -> Message:
        if not self._image or not message.attachments:
            return message
        from rushlight.chat.phone.pictures import letterboxed

        items = (
            letterboxed(item, self._image) if item.kind == "image" else item
            for item in message.attachments
        )
        return replace(message, attachments=tuple(items))

    def _require_room(self, tokens: int) -> None:
        if tokens >= self._context:
            raise TooLong(
                f"The chat no longer fits the model's context of {self._context} tokens, and the "
                "phone leaves no message out. Start a new chat, or turn Match phone off."
            )


class _Session:
    """`text` and `tokens` are what the phone's cache holds between two replies."""

    def __init__(
        self,
        dialect: Dialect,
        splicer: Splicer,
        tokenizer: Tokenizer,
        thinking: bool | None,
        tools: Sequence[Tool],
    ) -> None:
        self._dialect, self._splicer, self._tokenizer = dialect, splicer, tokenizer
        self._thinking, self._tools = thinking, tools
        self._messages: list[Message] = []
        self._uncommitted: list[Message] = []
        self.text = ""
        self.tokens: list[int] = []
        self.slots: list[MediaSlot] = []
        self.discarded: list[DiscardedSpan] = []

    def commit(self, message: Message) -> None:
        self._messages.append(message)
        self._uncommitted.append(message)
        if message.role == "system":
            return  # Not every template can print it alone.
        added = self._difference((), opening=False)
        tokens, slots = self._splicer.encode(added, self._uncommitted)
        shift = len(self.tokens)
        self.slots += (MediaSlot(s.item, s.start + shift, s.end + shift) for s in slots)
        self.tokens += tokens
        self.text += added
        self._uncommitted.clear()

    def opening(self, rounds: Sequence[Round]) -> str:
        """The turn's rounds so far, and the header of the reply."""
        return self._difference(rounds, opening=True)

    def discard_rounds(self, rounds: Sequence[Round]) -> None:
        for number, past in enumerate(rounds):
            self._discard(self.opening(rounds[:number]), past.tokens)

    def discard_reply(self, reply: Message) -> Message:
        """Returns the reply as the phone keeps it: the text of its tokens, reasoning and all."""
        if not self.text:
            return reply  # A greeting that the app supplied.
        self.discard_rounds(reply.rounds)
        opening = self.opening(reply.rounds)
        self._discard(opening, written := self._tokens_of(reply, opening))
        return replace(reply, content=self._tokenizer.decode(written), reasoning="")

    def _tokens_of(self, reply: Message, opening: str) -> Sequence[int]:
        tokenizer, format = self._tokenizer, self._dialect.format
        # The stored ids are exact, unless the reply was edited or another model wrote it.
        if reply.tokens and 0 <= min(reply.tokens) <= max(reply.tokens) < tokenizer.size:
            text = tokenizer.decode(reply.tokens)
            if reply.content in text and reply.reasoning in text:
                return reply.tokens
        if not reply.reasoning:
            return tokenizer.encode(reply.content)
        in_reasoning = format.reasoning.is_open_after(opening)
        return tokens_so_far(reply, tokenizer, format, in_reasoning=in_reasoning)

    def _discard(self, opening: str, written: Sequence[int]) -> None:
        known = (token for token in written if 0 <= token < self._tokenizer.size)
        self.discarded.append(
            DiscardedSpan(len(self.tokens), (*self._tokenizer.encode(opening), *known))
        )

    def _difference(self, rounds: Sequence[Round], *, opening: bool) -> str:
        text = self._dialect.render(
            self._messages, self._thinking, self._tools, rounds, self._shape, opening=opening
        )
        if not text.startswith(self.text):
            raise RushlightError(
                "The chat template changes text that is already in the cache, which fails the "
                "turn on the phone. Turn Match phone off for this model."
            )
        return text[len(self.text) :]

    def _shape(self, wire: Wire) -> Wire:
        # Without the field, a template looks for the reasoning in the content, where it is.
        bare = {key: value for key, value in wire.items() if key != "reasoning_content" or value}
        return self._splicer.shape(bare)
