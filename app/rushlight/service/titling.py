"""Has the model name a chat, behind all other work and without touching the chat's cache."""

import re
import unicodedata
from threading import Event

from rushlight.chat.messages import Message, TurnReply, TurnRequest
from rushlight.errors import Cancelled
from rushlight.history.records import StoredMessage
from rushlight.models.library import InstalledModel
from rushlight.service.queue import Priority
from rushlight.service.requests import sampling_for
from rushlight.service.service import Service

CACHE = "title"

# With labels such as "Question:", SmolLM3 gives a Chinese chat an English title.
_ASK = (
    "{question}\n\n{answer}\n\n---\nWrite a title of two to five words for the chat above. "
    "Use the same language as the chat, even if it is not English. Write only the title."
)
_QUESTION_CHARACTERS, _ANSWER_CHARACTERS = 400, 200
_MOST_TOKENS, _MOST_WORDS, _MOST_CHARACTERS = 32, 10, 60
_LEAD = re.compile(r"^[\s#>*_`-]*(?:(?:chat )?title\s*[:：][\s*_]*)?", re.IGNORECASE)
_QUOTED = re.compile(r"""["'“‘„«「《](.*)["'”’“»」》]""")
_JOINERS = "\u200c\u200d"  # Part of the spelling of Persian, and of emoji.


def write_title(
    service: Service,
    model: InstalledModel,
    question: StoredMessage,
    reply: StoredMessage,
    cancel: Event,
) -> str:
    """Empty if what the model wrote is no title. Raises `Cancelled`."""
    asked = " ".join([question.content, *(item.name for item in question.attachments)]).strip()
    text = _ASK.format(
        question=_opening(asked, _QUESTION_CHARACTERS),
        answer=_opening(reply.content, _ANSWER_CHARACTERS),
    )
    sampling = sampling_for(model, {"temperature": 0, "max_tokens": _MOST_TOKENS})
    answer_now = Event()  # For a model that reasons whatever the switch says.
    answer_now.set()
    request = TurnRequest((Message("user", text),), sampling, False, answer_now=answer_now)
    try:
        *_, written = service.respond(
            model, request, cancel, cache=CACHE, priority=Priority.BACKGROUND
        )
    finally:
        service.forget(CACHE)
    assert isinstance(written, TurnReply)
    if written.finish_reason == "cancelled":
        raise Cancelled
    whole_lines = written.content.rpartition("\n")[0]
    return title_in(written.content if written.finish_reason == "stop" else whole_lines)


def title_in(written: str) -> str:
    """The first line that is not a preamble, without the marks that models put around it."""
    for line in written.splitlines():
        visible = (
            each
            for each in " ".join(line.split())
            if unicodedata.category(each) not in ("Cc", "Cf") or each in _JOINERS
        )
        title = _LEAD.sub("", "".join(visible)).rstrip("*_` ")
        if not any(map(str.isalnum, title)) or title.endswith((":", "：")):
            continue
        title = title.rstrip(".。")
        if quoted := _QUOTED.fullmatch(title):
            title = quoted[1].rstrip(".。")
        title = title.replace("**", "").replace("`", "").strip()
        return title if len(title) <= _MOST_CHARACTERS and len(title.split()) <= _MOST_WORDS else ""
    return ""


def _opening(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[:characters] + "…"
