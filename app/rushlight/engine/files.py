"""The files that make up a model, and what its tokenizer's configuration says."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from rushlight.errors import RushlightError

TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
CHAT_TEMPLATE = "chat_template.jinja"
PROCESSOR_TEMPLATE = "chat_template.json"


class NoTemplate(RushlightError):
    """None of a model's files holds a chat template."""


@dataclass(frozen=True)
class ModelFiles:
    program: Path
    tokenizer_folder: Path
    """Holds `tokenizer.json`, `tokenizer_config.json` and perhaps `chat_template.jinja`."""
    end_tokens: tuple[str, ...] = ()
    """Texts of tokens that end a reply, besides those that the files name."""
    tool_format: str | None = None
    """The family's syntax for calls. Unset, it is read from the chat template."""
    image_brackets: tuple[str, str] | None = None
    """The texts before and after a picture. Unset, they are looked for in the tokenizer."""


@dataclass(frozen=True)
class TokenizerConfig:
    chat_template: str
    bos_token: str | None
    eos_token: str | None


class _Token(msgspec.Struct):
    content: str


class _NamedTemplate(msgspec.Struct):
    name: str
    template: str


class _ConfigFile(msgspec.Struct):
    chat_template: str | list[_NamedTemplate] | None = None
    bos_token: str | _Token | None = None
    eos_token: str | _Token | None = None


def read_text(path: Path, newline: str | None = None) -> str:
    try:
        with path.open(encoding="utf-8-sig", newline=newline) as file:
            return file.read()
    except FileNotFoundError:
        raise RushlightError(f"{path.name} is missing from {path.parent}.") from None
    except OSError as error:
        raise RushlightError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise RushlightError(f"{path} is not UTF-8 text.") from None


def read_tokenizer_config(folder: Path) -> TokenizerConfig:
    path = folder / TOKENIZER_CONFIG
    config = _read_config_file(path)
    # As in transformers, a template in a file of its own wins.
    separate = folder / CHAT_TEMPLATE
    template = read_text(separate) if separate.exists() else config.chat_template
    if not template and (folder / PROCESSOR_TEMPLATE).exists():
        template = _read_config_file(folder / PROCESSOR_TEMPLATE).chat_template
    if not template:
        raise NoTemplate(
            f"The model has no chat template: {path} lacks `chat_template`, "
            f"and there is no {CHAT_TEMPLATE} beside it."
        )
    if isinstance(template, list):
        template = next((t for t in template if t.name == "default"), template[0]).template
    return TokenizerConfig(template, _content(config.bos_token), _content(config.eos_token))


def _read_config_file(path: Path) -> _ConfigFile:
    try:
        return msgspec.json.decode(read_text(path), type=_ConfigFile)
    except msgspec.DecodeError as error:
        raise RushlightError(f"{path} is broken: {error}.") from error


def _content(token: str | _Token | None) -> str | None:
    return token.content if isinstance(token, _Token) else token
