"""The commands of a conversation in the terminal, and how a line is known for one."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class SlashCommand:
    name: str
    argument: str
    """As the list shows it. Empty for a command that takes none."""
    about: str
    choices: tuple[str, ...] = ()

    def takes(self, argument: str) -> bool:
        if self.choices:
            return argument.lower() in ("", *self.choices)
        return bool(self.argument) or not argument

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.argument}".rstrip()


COMMANDS = (
    SlashCommand("help", "", "List the commands and keys"),
    SlashCommand("model", "[MODEL]", "List the models, or go on with another"),
    SlashCommand("system", "[TEXT|off]", "Show, set or remove the system prompt"),
    SlashCommand("think", "[on|off]", "Switch reasoning on or off", ("on", "off")),
    SlashCommand("attach", "PATH", "Add a file to the next message, or a folder"),
    SlashCommand("detach", "", "Remove the folders, and files not yet sent"),
    SlashCommand("say", "TEXT", "Send text that looks like a command"),
    SlashCommand("new", "", "Start a new chat"),
    SlashCommand("quit", "", "Leave"),
)
_ALIASES = {"exit": "quit", "?": "help"}
# A path such as /etc/hosts, or a comment in code, does not have this form.
_FORM = re.compile(r"\s*/([\w?-]*)(?:\s+(.*))?", re.DOTALL)


@dataclass(frozen=True)
class TypedCommand:
    word: str
    argument: str
    command: SlashCommand | None
    """None for a word that is no command."""

    @property
    def is_valid(self) -> bool:
        return self.command is not None and self.command.takes(self.argument)


def parse_command(line: str) -> TypedCommand | None:
    """None for a line that is plainly a message."""
    if not (form := _FORM.fullmatch(line)):
        return None
    name = _ALIASES.get(form[1].lower(), form[1].lower())
    command = next((each for each in COMMANDS if each.name == name), None)
    return TypedCommand(form[1], (form[2] or "").rstrip(), command)


def parse_piped_command(line: str) -> TypedCommand | None:
    """Scripts count on a reply to every other line, so this set can never grow."""
    alone = line.strip() in ("/new", "/detach", "/quit", "/exit")
    return parse_command(line) if alone or line.split()[:1] == ["/attach"] else None


def command_list() -> str:
    width = max(len(command.usage) for command in COMMANDS)
    return "\n".join(f"  {command.usage:{width}}  {command.about}" for command in COMMANDS)
