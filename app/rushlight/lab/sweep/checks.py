"""The kinds of check that a suite can hold. docs/sweep.md describes each key."""

import json
import re
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from rushlight.chat.tools.tool import Tool, without_references
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError

Text = Annotated[str, msgspec.Meta(min_length=1)]
Limit = Annotated[float, msgspec.Meta(ge=0, le=1e12)]

_SAMPLING = SamplingOptions(temperature=0, seed=1, max_tokens=128)


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt key is an error, not a check that silently asks for less."""


class _Check(_Table, frozen=True, kw_only=True, tag_field="kind"):
    id: str
    title: str = ""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class _AnswerCheck(_Check, frozen=True, kw_only=True):
    # Unset keys stay out of a suite's digest, so that runs from before them can be merged.
    required_of: tuple[Text, ...] | UnsetType = UNSET
    """Patterns of the models that must answer rightly. For the rest, that is only scored."""

    def is_required_of(self, name: str) -> bool:
        names = name, name.partition(":")[0]
        return self.required_of is UNSET or any(
            fnmatchcase(each, pattern.lower()) for each in names for pattern in self.required_of
        )


class CannedTool(_Table, frozen=True, kw_only=True):
    """Gives the same result to every call, so a suite runs no code."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    result: str

    def as_tool(self) -> Tool:
        OutputFormat("schema", _as_json(self.parameters))  # Refuses what no call can be held to.
        parameters = {"type": "object", "properties": {}} | without_references(self.parameters)
        return Tool(self.name, self.description, parameters, lambda _: self.result, asks=False)


class ExpectedCall(_Table, frozen=True, kw_only=True):
    name: str
    arguments: dict[str, Any] = {}

    def __post_init__(self) -> None:
        try:
            json.dumps(self.arguments, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("An argument cannot be a date, a time, inf or nan") from None


class Expect(_Table, frozen=True, kw_only=True):
    contains: Text | tuple[Text, ...] = ()
    matches: Text | None = None
    ends: bool = False
    no_control_tokens: bool = False
    reasoning: bool = False
    call: ExpectedCall | None = None
    max_calls: Annotated[int, msgspec.Meta(ge=0, le=1000)] | None = None

    @property
    def words(self) -> tuple[str, ...]:
        return _several(self.contains)


class ReplyCheck(_AnswerCheck, frozen=True, kw_only=True, tag="reply"):
    prompt: Text | Annotated[tuple[Text, ...], msgspec.Meta(min_length=1)]
    system: str = ""
    attach: Text | tuple[Text, ...] = ()
    sampling: dict[str, Any] = {}
    choices: tuple[str, ...] | None = None
    schema: dict[str, Any] | None = None
    tools: tuple[CannedTool, ...] = ()
    require_call: bool = False
    expect: Expect = Expect()

    def __post_init__(self) -> None:
        try:
            self.options()
            self.output_format()
            names = [tool.as_tool().name for tool in self.tools]
        except RushlightError as error:
            raise ValueError(str(error).removesuffix(".")) from None
        if (self.choices is not None) + (self.schema is not None) + bool(self.tools) > 1:
            raise ValueError("Only one of `choices`, `schema` and `tools` can be given")
        if len(set(names)) < len(names):
            raise ValueError("Two tools have the same name")
        if not names and (self.require_call or self.expect.max_calls is not None):
            raise ValueError("`require_call` and `expect.max_calls` need `tools`")
        if self.expect.call and self.expect.call.name not in names:
            raise ValueError(f"`expect.call` names {self.expect.call.name!r}, which is not a tool")
        try:
            re.compile(self.expect.matches or "")
        except (re.error, OverflowError) as error:
            raise ValueError(f"`expect.matches` is not a regular expression: {error}") from None

    @property
    def turns(self) -> tuple[str, ...]:
        return _several(self.prompt)

    @property
    def files(self) -> tuple[str, ...]:
        return _several(self.attach)

    def options(self) -> SamplingOptions:
        return _SAMPLING.changed(self.sampling)

    def output_format(self) -> OutputFormat | None:
        if self.choices is not None:
            return OutputFormat("choice", choices=self.choices)
        return None if self.schema is None else OutputFormat("schema", _as_json(self.schema))


class RecallCheck(_AnswerCheck, frozen=True, kw_only=True, tag="recall"):
    fact: Text
    question: Text
    answer: Text
    fill: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.9
    max_tokens: Annotated[int, msgspec.Meta(ge=1)] | UnsetType = UNSET


class MetadataCheck(_Check, frozen=True, tag="metadata"):
    pass


class EndIdsCheck(_Check, frozen=True, tag="end-ids"):
    pass


class VariantsCheck(_Check, frozen=True, tag="variants"):
    pass


class BosCheck(_Check, frozen=True, kw_only=True, tag="bos"):
    families: dict[str, Text] = {}
    """Each family's BOS, for files that have lost every other trace of it."""


class SpecialTokensCheck(_Check, frozen=True, tag="special-tokens"):
    pass


class TemplateCheck(_Check, frozen=True, tag="template"):
    pass


class PhoneCheck(_Check, frozen=True, kw_only=True, tag="phone"):
    library: Literal["0.10", "0.11"] = "0.11"


class WeightsCheck(_Check, frozen=True, tag="weights"):
    pass


class ContextCheck(_Check, frozen=True, tag="context"):
    pass


class TextCheck(_Check, frozen=True, kw_only=True, tag="text"):
    max_bits_per_byte: Limit = 2.0


class ReferenceCheck(_Check, frozen=True, kw_only=True, tag="reference"):
    max_kl: Limit | None = None


class SiblingsCheck(_Check, frozen=True, tag="siblings"):
    pass


class LogitsCheck(_Check, frozen=True, tag="logits"):
    pass


class SeedsCheck(_Check, frozen=True, tag="seeds"):
    pass


class StopCheck(_Check, frozen=True, kw_only=True, tag="stop"):
    when: Literal["before", "during"]


class RewindCheck(_Check, frozen=True, tag="rewind"):
    pass


class LoadTimeCheck(_Check, frozen=True, kw_only=True, tag="load-time"):
    max_seconds: Limit


class SpeedCheck(_Check, frozen=True, kw_only=True, tag="speed"):
    min_prefill: Limit
    min_decode: Limit


class MemoryCheck(_Check, frozen=True, kw_only=True, tag="memory"):
    max_mb: Limit | None = None


Check = (
    ReplyCheck
    | RecallCheck
    | MetadataCheck
    | EndIdsCheck
    | VariantsCheck
    | BosCheck
    | SpecialTokensCheck
    | TemplateCheck
    | PhoneCheck
    | WeightsCheck
    | ContextCheck
    | TextCheck
    | ReferenceCheck
    | SiblingsCheck
    | LogitsCheck
    | SeedsCheck
    | StopCheck
    | RewindCheck
    | LoadTimeCheck
    | SpeedCheck
    | MemoryCheck
)
ACROSS_MODELS = ("variants", "siblings")
"""The kinds that are judged once all of a model's variants have run."""
SLOW = ("reply", "recall", "seeds", "stop", "rewind", "speed", "memory")
"""The kinds that `--quick` leaves out."""


def _several(value: str | tuple[str, ...]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value


def _as_json(schema: dict[str, Any]) -> str:
    try:
        return json.dumps(schema, allow_nan=False)
    except (TypeError, ValueError):
        raise RushlightError("A JSON schema cannot hold a date, a time, inf or nan.") from None
