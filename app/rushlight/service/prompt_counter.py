"""Builds the prompt that Send would, to count it, without running the model."""

from contextlib import suppress
from dataclasses import replace

from rushlight.chat.grounding import ground_question
from rushlight.chat.messages import TurnRequest
from rushlight.chat.reading import SourcesFound, Way
from rushlight.chat.session import Chat
from rushlight.errors import TooLong
from rushlight.media.attachment import Attachment
from rushlight.models.input_limits import text_tokens
from rushlight.service.context_use import ContextUse
from rushlight.service.reading.sourcing import reading_of
from rushlight.service.reading.ways import choose_ways, texts_in


class PromptCounter:
    """For one model. It keeps the sizes of documents, since typing asks again and again."""

    def __init__(self, model_name: str) -> None:
        self.model_name = model_name
        self._sizes: dict[Attachment, int] = {}

    def count(self, chat: Chat, request: TurnRequest, speed: float | None) -> ContextUse:
        """`request` ends with the draft. Passages that a search will find are not counted."""
        context, messages = chat.context_length, request.messages

        def size(item: Attachment) -> int:
            if item not in self._sizes:
                self._sizes[item] = text_tokens(item, chat.model.tokenizer, context)
            return self._sizes[item]

        ways = choose_ways(messages, self.model_name, size, context, speed, lambda item: None)
        # A turn searches the documents that leave its question no room.
        searched: dict[str, Way] = ways | dict.fromkeys(texts_in(messages[-1:]), "search")
        for tried in (ways, searched):
            found = SourcesFound(reading_of(self.model_name, messages, tried), ())
            with suppress(TooLong):
                prompt = chat.prompt_for(
                    replace(request, messages=ground_question(messages, found))
                )
                return ContextUse(len(prompt.tokens), context, prompt.dropped_messages)
        return ContextUse(context, context, too_long=True)
