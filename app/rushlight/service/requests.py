"""From a chat's history, its settings and the model's recommendations to a request."""

import dataclasses
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from rushlight.chat.messages import Message, Prompted, ToolOffer, TurnRequest
from rushlight.chat.phone.policy import PHONES
from rushlight.chat.policy import OWN, Policy
from rushlight.chat.summaries import as_turn
from rushlight.chat.tools.mcp.config_file import FILE_NAME, ConfigFile
from rushlight.chat.tools.mcp.servers import McpServers
from rushlight.chat.tools.permissions import Permissions
from rushlight.chat.tools.tool import with_timeouts
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import Cancelled
from rushlight.futures import detached
from rushlight.history.records import ChatSettings, FormatSettings, Generation, StoredMessage
from rushlight.models.library import InstalledModel

if TYPE_CHECKING:
    from rushlight.chat.tools.toolbox import Toolbox, ToolLoader


def sampling_for(
    model: InstalledModel | None, chosen: Mapping[str, Any], policy: Policy = OWN
) -> SamplingOptions:
    """The policy's defaults, then the model's recommended values, then the `chosen` ones."""
    return policy.sampling({**policy.recommended(model.sampling if model else {}), **chosen})


class RequestBuilder:
    def __init__(self, home: Path) -> None:
        self.home, self.permissions = home, Permissions(home)
        self.servers = McpServers(ConfigFile(home / FILE_NAME), self.permissions)
        """A request starts those that its chat has chosen. The owner must close them."""

    def make(
        self,
        branch: Sequence[StoredMessage],
        settings: ChatSettings,
        continuing: bool,
        cancel: Event,
    ) -> TurnRequest:
        """`settings` are those of `new_generation`. Slow: it reads tools, and compiles formats."""
        messages = _prompted(branch)
        if settings.system_prompt.strip():
            messages.insert(0, Message("system", settings.system_prompt))
        return TurnRequest(
            tuple(messages),
            policy_of(settings).sampling(settings.sampling),
            settings.thinking,
            continuing,
            tools=self._offer(settings, cancel) if settings.offers_tools else None,
            output_format=output_format(settings.format),
            policy=policy_of(settings),
            folders=tuple(map(Path, settings.folders)),
            collections=settings.collections,
            stop_texts=settings.stop_texts,
        )

    def toolbox(self, granted: Path | None) -> Future["Toolbox"]:
        return detached(lambda: self._tool_loader.load(granted))

    @cached_property
    def _tool_loader(self) -> "ToolLoader":
        # Imported late, so that the window starts sooner.
        from rushlight.chat.tools.toolbox import ToolLoader

        return ToolLoader(self.home)

    def _offer(self, settings: ChatSettings, cancel: Event) -> ToolOffer:
        from rushlight.chat.tool_runner import wait_for

        granted = Path(settings.granted_folder) if settings.granted_folder else None
        chosen, toolbox = settings.tools, self.toolbox(granted)
        if not wait_for(toolbox, cancel):
            raise Cancelled
        own = toolbox.result().pick(chosen.names)
        if chosen.servers:
            self.servers.reload()
            self.servers.prepare(chosen.servers, cancel)
        tools = with_timeouts([*own, *self.servers.tools(chosen.servers, own)])
        return ToolOffer(tools, chosen.strict, chosen.required)


def counted_in_branch(event: Prompted, request: TurnRequest, place: int) -> Prompted:
    """With what a summary stands for among the messages left out. The reply is at index `place`."""
    if not event.dropped_messages:
        return event
    given = len(request.messages) - request.continue_reply - (request.messages[0].role == "system")
    return dataclasses.replace(event, dropped_messages=place - given + event.dropped_messages)


def policy_of(settings: ChatSettings) -> Policy:
    return PHONES[settings.phone_version] if settings.match_phone else OWN


def new_generation(model: InstalledModel, settings: ChatSettings) -> Generation:
    """How this model is about to be asked, with the settings that are in force spelled out."""
    sampling = sampling_for(model, settings.sampling, policy_of(settings))
    kind = settings.format.kind
    in_force = replace(
        settings.without_grant(),
        sampling=dataclasses.asdict(sampling),
        format=FormatSettings(kind, {kind: settings.format.text} if kind else {}),
    )
    return Generation(
        model.model_id,
        model.variant,
        model.display_name,
        in_force,
        recipe=model.recipe,
        weights=model.weights,
    )


def output_format(chosen: FormatSettings) -> OutputFormat | None:
    if chosen.kind == "choice":
        lines = (line.strip() for line in chosen.text.split("\n"))
        return OutputFormat("choice", choices=tuple(filter(None, lines)))
    if chosen.kind == "regex":
        # A line break after a pattern cannot be seen, and is never meant.
        return OutputFormat("regex", chosen.text.strip("\n"))
    return OutputFormat(chosen.kind, chosen.text) if chosen.kind else None


def _prompted(branch: Sequence[StoredMessage]) -> list[Message]:
    given: list[Message] = []
    for stored in branch:
        if stored.is_summary:
            rules = [each for each in given[:1] if each.role == "system"]
            given = [*rules, *as_turn(stored.content, given)]
        elif stored.role != "summary":
            given.append(_as_message(stored))
    return given


def _as_message(stored: StoredMessage) -> Message:
    tokens = stored.generation.tokens if stored.generation else ()
    return Message(
        stored.role,
        stored.content,
        stored.reasoning,
        tokens,
        stored.rounds,
        attachments=stored.attachments,
        sources=stored.sources,
        reading=stored.generation.reading if stored.generation else None,
    )
