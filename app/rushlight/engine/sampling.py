"""Every sampling option, declared once. Flags, controls and the manual are made from this."""

import dataclasses
import math
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from rushlight.errors import RushlightError

Kind = Literal["number", "integer", "texts", "tokens", "biases"]

_LARGEST_INT = 2**31 - 1


@dataclass(frozen=True)
class Option:
    """One option. Where `default` is None, None is allowed and means "not set"."""

    name: str
    default: Any
    kind: Kind
    group: str
    label: str
    help: str
    low: float
    high: float
    unit: str = ""

    def checked(self, value: Any) -> Any:
        """`value` in its stored form, or an error that names the option."""
        if value is None and self.default is None:
            return None
        if self.kind in ("number", "integer"):
            return self._number(value, whole=self.kind == "integer")
        if self.kind == "biases" and isinstance(value, Mapping):
            value = list(value.items())
        if not isinstance(value, list | tuple):
            raise RushlightError(f"{self.name} must be a list, not {value!r}.")
        check = {"texts": self._text, "tokens": self._token, "biases": self._bias}[self.kind]
        return tuple(map(check, value))

    def _number(self, value: Any, *, whole: bool) -> float:
        if isinstance(value, float) and not math.isfinite(value):
            name = "NaN" if math.isnan(value) else "infinity"
            raise RushlightError(f"{self.name} must be a finite number, not {name}.")
        if isinstance(value, bool) or not isinstance(value, int if whole else int | float):
            expected = "a whole number" if whole else "a number"
            raise RushlightError(f"{self.name} must be {expected}, not {value!r}.")
        if not self.low <= value <= self.high:
            raise RushlightError(
                f"{self.name} must be between {self.low} and {self.high}, not {value}."
            )
        return int(value) if whole else float(value)

    def _text(self, value: Any) -> str:
        if not isinstance(value, str) or not value:
            raise RushlightError(f"{self.name} takes texts that are not empty, not {value!r}.")
        return value

    def _token(self, value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value <= _LARGEST_INT:
            raise RushlightError(f"{self.name} takes token ids, not {value!r}.")
        return value

    def _bias(self, value: Any) -> tuple[int, float]:
        if not isinstance(value, list | tuple) or len(value) != 2:
            raise RushlightError(f"{self.name} takes pairs of token id and bias, not {value!r}.")
        return self._token(value[0]), self._number(value[1], whole=False)


def _option(
    default: Any,
    kind: Kind,
    group: str,
    label: str,
    about: str,
    low: float = 0,
    high: float = 0,
    unit: str = "",
) -> Any:
    details = {"kind": kind, "group": group, "label": label, "help": about}
    return field(default=default, metadata=details | {"low": low, "high": high, "unit": unit})


# fmt: off
@dataclass(frozen=True, kw_only=True)
class SamplingOptions:
    """Valid from construction on. The defaults and the meanings are llama.cpp's."""

    temperature: float = _option(
        0.8, "number", "Reply", "Temperature",
        "Higher is more varied; 0 always takes the best token.", 0, 100)
    max_tokens: int | None = _option(
        None, "integer", "Reply", "Longest reply",
        "End the reply after this many tokens. Unset, only the context limits it.", 1, _LARGEST_INT,
        "tokens")
    seed: int | None = _option(
        None, "integer", "Reply", "Seed",
        "The same seed gives the same reply. Unset, each reply draws its own.", 0, 2**32 - 1)
    top_k: int = _option(
        40, "integer", "Filters", "Top-k",
        "Keep this many of the best tokens; 0 keeps all.", 0, _LARGEST_INT, "tokens")
    top_p: float = _option(
        0.95, "number", "Filters", "Top-p",
        "Keep the best tokens until their probabilities reach this sum; 1 keeps all.", 0, 1)
    min_p: float = _option(
        0.05, "number", "Filters", "Min-p",
        "Drop tokens less likely than this share of the best one; 0 keeps all.", 0, 1)
    min_keep: int = _option(
        0, "integer", "Filters", "Fewest kept",
        "Top-p, min-p and XTC leave at least this many tokens.", 0, _LARGEST_INT, "tokens")
    repeat_penalty: float = _option(
        1.0, "number", "Penalties", "Repeat penalty",
        "Weaken tokens seen in the window by this factor; 1 is off.", 0.01, 100)
    frequency_penalty: float = _option(
        0.0, "number", "Penalties", "Frequency penalty",
        "Subtract this from a token for each time it is in the window.", -100, 100)
    presence_penalty: float = _option(
        0.0, "number", "Penalties", "Presence penalty",
        "Subtract this once from each token in the window.", -100, 100)
    repeat_last_n: int = _option(
        64, "integer", "Penalties", "Penalty window",
        "How many recent tokens the penalties see; 0 is off and -1 is all.", -1, _LARGEST_INT,
        "tokens")
    dry_multiplier: float = _option(
        0.0, "number", "DRY", "DRY strength",
        "Penalize tokens that would extend a repeated sequence; 0 is off.", 0, 100)
    dry_base: float = _option(
        1.75, "number", "DRY", "DRY base",
        "The penalty grows by this factor with each further repeated token.", 1, 100)
    dry_allowed_length: int = _option(
        2, "integer", "DRY", "DRY allowed length",
        "Repeats up to this many tokens go free.", 0, _LARGEST_INT, "tokens")
    dry_penalty_last_n: int = _option(
        64, "integer", "DRY", "DRY window",
        "How many recent tokens DRY sees; 0 is off and -1 is all.", -1, _LARGEST_INT, "tokens")
    dry_sequence_breakers: tuple[str, ...] = _option(
        ("\n", ":", '"', "*"), "texts", "DRY", "DRY breakers",
        "Texts that a repeat does not reach across.")
    xtc_probability: float = _option(
        0.0, "number", "XTC", "XTC probability",
        "How often the most likely tokens are excluded; 0 is off.", 0, 1)
    xtc_threshold: float = _option(
        0.1, "number", "XTC", "XTC threshold",
        "Of the tokens at least this likely, only the last stays. Above 0.5 is off.", 0, 1)
    logit_bias: tuple[tuple[int, float], ...] = _option(
        (), "biases", "Tokens", "Logit bias",
        "Add a number to the logit of a token id.", -10000, 10000)
    allowed_tokens: tuple[int, ...] = _option(
        (), "tokens", "Tokens", "Allowed tokens",
        "If any token ids are given, only these may be written.")
    banned_tokens: tuple[int, ...] = _option(
        (), "tokens", "Tokens", "Banned tokens",
        "Token ids that are never written.")
    # fmt: on

    def __post_init__(self) -> None:
        for option in OPTIONS:
            object.__setattr__(self, option.name, option.checked(getattr(self, option.name)))

    def changed(self, values: Mapping[str, Any]) -> "SamplingOptions":
        """A copy with `values` laid over it. They may come from JSON or TOML."""
        if unknown := values.keys() - {option.name for option in OPTIONS}:
            raise RushlightError(f"There is no sampling option named {min(unknown)!r}.")
        return dataclasses.replace(self, **values)

    def seeded(self) -> "SamplingOptions":
        """With a seed drawn if it has none, so that the reply can be repeated."""
        return dataclasses.replace(self, seed=secrets.randbits(32)) if self.seed is None else self


OPTIONS = tuple(
    Option(name=declared.name, default=declared.default, **declared.metadata)
    for declared in dataclasses.fields(SamplingOptions)
)
