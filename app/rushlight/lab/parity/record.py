"""The record of a run: the JSON that docs/parity.md describes."""

import json
import re
from typing import Annotated, Any, Literal

import msgspec

from rushlight.chat.messages import MAX_MESSAGE_CHARACTERS, Outcome
from rushlight.chat.policy import PhoneVersion, Runtime
from rushlight.chat.tools.tool import ToolCall
from rushlight.engine.constraints.formats import FormatKind
from rushlight.errors import RushlightError
from rushlight.lab.parity.json_lines import line_of

FORMAT = 1
MAX_RECORD_CHARACTERS = 50_000_000

TokenId = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
PromptId = Annotated[int, msgspec.Meta(ge=-1, lt=2**31)]
Logit = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
TopLogits = Annotated[tuple[tuple[TokenId, Logit], ...], msgspec.Meta(min_length=2)]
RuntimeVersion = Annotated[str, msgspec.Meta(max_length=100)]
_VERSION = re.compile(r"[v^~]?(0\.1[01])(?:[.-].*)?")
_PLACE = re.compile(r"`(\$[^`]*)`")
_UNKNOWN_FIELD = re.compile(r"unknown field `([^`]*)`")
Sha256 = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class InvalidRecord(RushlightError):
    """Its message ends with the path of the value, as msgspec's do."""

    def __init__(self, cause: str, path: str) -> None:
        super().__init__(f"{cause.removesuffix('.')} - at `$.{path}`.")


class _Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A misspelt field is refused: ignored, it would change the verdict without a word."""


class RecordedFile(_Part, frozen=True):
    name: str
    data: bytes
    offset: TokenId = 0


class RecordedUse(msgspec.Struct, frozen=True):
    call: ToolCall
    outcome: Outcome = "pending"
    result: str = ""
    attachments: tuple[RecordedFile, ...] | msgspec.UnsetType = msgspec.UNSET


class RecordedRound(msgspec.Struct, frozen=True):
    content: str = ""
    reasoning: str = ""
    uses: tuple[RecordedUse, ...] = ()
    malformed: tuple[str, ...] = ()
    tokens: tuple[int, ...] = ()


class RecordedMessage(_Part, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str
    reasoning: str = ""
    tokens: tuple[TokenId, ...] = ()
    rounds: tuple[RecordedRound, ...] = ()
    attachments: tuple[RecordedFile, ...] = ()


class RecordedTool(_Part, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class RecordedOffer(_Part, frozen=True):
    offered: tuple[RecordedTool, ...]
    strict: bool = False
    required: bool = False
    max_rounds: TokenId = 5


class RecordedFormat(_Part, frozen=True):
    kind: FormatKind
    text: str = ""
    choices: tuple[str, ...] = ()


class RecordedStats(msgspec.Struct, frozen=True):
    """The phone's `LLMGenerationStats`. Its times and speeds are passed over."""

    prompt_tokens: TokenId | None = msgspec.field(default=None, name="numPromptTokens")
    later_tokens: TokenId | None = msgspec.field(default=None, name="numGeneratedTokens")
    """0.10's count: without the first token, and with the end token."""
    tokens: TokenId | None = msgspec.field(default=None, name="numTokens")
    """0.11's count, without the end token."""


class Record(_Part, frozen=True, kw_only=True):
    format: Literal[1] | None = None
    model: str = ""
    recipe: Annotated[str, msgspec.Meta(max_length=100)] | None = None
    weights: Sha256 | None = None
    runtime: Runtime = "react-native-executorch"
    runtime_version: RuntimeVersion | None = None
    messages: tuple[RecordedMessage, ...]
    settings: dict[str, Any] | None = None
    thinking: bool | None = None
    tools: RecordedOffer | None = None
    output_format: RecordedFormat | None = None
    rounds: tuple[RecordedRound, ...] = ()
    reply: Annotated[str, msgspec.Meta(max_length=MAX_MESSAGE_CHARACTERS)]
    ended: bool = False
    cached_tokens: TokenId | None = None
    prompt_tokens: Annotated[tuple[PromptId, ...], msgspec.Meta(min_length=1)] | None = None
    tokens: tuple[TokenId, ...] | None = None
    top_logits: tuple[TopLogits, ...] | None = None
    stats: tuple[RecordedStats, ...] | RecordedStats | None = None
    finish_reason: str | None = msgspec.field(default=None, name="finishReason")
    """Says nothing: the phone gives `stop` at the limit too."""

    @property
    def last_stats(self) -> RecordedStats | None:
        if isinstance(self.stats, tuple):
            return self.stats[-1] if self.stats else None
        return self.stats

    def to_json(self) -> str:
        """A field a line."""
        fields = msgspec.to_builtins(self).items()
        lines = (f' "{name}": {json.dumps(value, ensure_ascii=False)}' for name, value in fields)
        return "{\n" + ",\n".join(lines) + "\n}\n"


def read_record(text: str, source: str = "The record") -> Record:
    """`source` names the text in an error, which also gives the place and the cause."""
    if len(text) > MAX_RECORD_CHARACTERS:
        raise RushlightError(
            f"{source} is too long: the limit is {MAX_RECORD_CHARACTERS:,} characters."
        )
    text = text.removeprefix("\ufeff")
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
        json.dumps(fields, ensure_ascii=False).encode()
        version = fields.get("format") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise RushlightError(f"{source} has format {version}, which needs a newer Rushlight.")
        # Not strict, since a logger may write an id as 504.0 or, if it is a BigInt, as "504".
        return _checked(msgspec.convert(fields, Record, strict=False))
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        raise RushlightError(f"{source} is not JSON: {cause}.") from error
    except UnicodeEncodeError:
        raise RushlightError(f"{source} has a \\u escape that is half a character.") from None
    except RecursionError:
        raise RushlightError(f"{source} is nested too deeply.") from None
    except (msgspec.ValidationError, InvalidRecord) as error:
        raise located(error, text, source) from error
    except ValueError as error:
        raise RushlightError(f"{source} is not valid: {error}.") from error


def located(error: Exception, text: str, source: str) -> RushlightError:
    """`error` ends with a path into `text`, unless it is about the whole."""
    cause = str(error).removesuffix(".")
    path = ["$", *_PLACE.findall(cause)][-1]
    if unknown := _UNKNOWN_FIELD.search(cause):
        path += f".{unknown[1]}"
    line = line_of(text.removeprefix("\ufeff"), path)
    return RushlightError(f"{source} is not valid at line {line}: {cause}.")


def phone_version(record: Record) -> PhoneVersion:
    """As stated, or else 0.10 if the record has what only that release gives and takes."""
    if stated := _VERSION.fullmatch(record.runtime_version or ""):
        return "0.10" if stated[1] == "0.10" else "0.11"
    names, stats = set(record.settings or ()), record.last_stats
    counted = stats and (stats.prompt_tokens, stats.later_tokens) != (None, None)
    echoes = "echo" in names and names <= {"echo", "ignoreEos", "maxNewTokens", "temperature"}
    return "0.10" if counted or echoes else "0.11"


def pasted_record(
    prompt: str, reply: str, system: str = "", version: PhoneVersion | None = None
) -> Record:
    """One question on a phone, with the model's own settings there."""
    if not prompt.strip():
        raise RushlightError("The prompt is empty.")
    if len(reply) > MAX_MESSAGE_CHARACTERS:
        raise RushlightError(
            f"The reply is too long: the limit is {MAX_MESSAGE_CHARACTERS:,} characters."
        )
    opening = [RecordedMessage("system", system)] if system.strip() else []
    messages = (*opening, RecordedMessage("user", prompt))
    return Record(runtime_version=version, messages=messages, reply=reply.strip())


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields and fields[name] != value:
            raise ValueError(f"`{name}` is given twice, with different values")
        fields[name] = value
    return fields


def _checked(record: Record) -> Record:
    if not record.messages or record.messages[-1].role != "user":
        last = f"[{len(record.messages) - 1}]" if record.messages else ""
        raise InvalidRecord("The last message must be the user's question", f"messages{last}")
    if record.runtime_version is not None and not _VERSION.fullmatch(record.runtime_version):
        raise InvalidRecord("The release must be 0.10 or 0.11", "runtime_version")
    if record.top_logits is not None:
        if record.tokens is None:
            raise InvalidRecord("Top logits need `tokens`", "top_logits")
        if (steps := len(record.top_logits)) > (count := len(record.tokens)) + 1:
            raise InvalidRecord(f"There are {steps} steps for {count} tokens", "top_logits")
    return record
