"""A record's settings, under our names or those of the phone's `generationConfig`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from math import inf
from typing import Any

from msgspec.structs import replace

from rushlight.chat.phone.policy import OPTIONS_OF_0_10, PHONE, PHONE_0_10, PHONES
from rushlight.chat.policy import OWN, Policy
from rushlight.engine.sampling import SamplingOptions
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError
from rushlight.lab.parity.record import InvalidRecord, Record, phone_version
from rushlight.models.library import InstalledModel
from rushlight.service.requests import sampling_for

_PHONE_NAMES = {
    "maxNewTokens": "max_tokens",
    "topK": "top_k",
    "topP": "top_p",
    "minP": "min_p",
    "repetitionPenalty": "repeat_penalty",
    "penaltyLastN": "repeat_last_n",
    "dry.multiplier": "dry_multiplier",
    "dry.base": "dry_base",
    "dry.allowedLength": "dry_allowed_length",
    "dry.penaltyLastN": "dry_penalty_last_n",
    "dry.sequenceBreakers": "dry_sequence_breakers",
    "xtc.probability": "xtc_probability",
    "xtc.threshold": "xtc_threshold",
}
# These may stand in a `generationConfig`, and choose no token.
_BESIDE_SAMPLING = ("prefillLen", "ignoreEos", "echo")


def policy_of(record: Record) -> Policy:
    return PHONES[phone_version(record)] if record.runtime == PHONE.name else OWN


def with_settings(record: Record, model: InstalledModel, chosen: Mapping[str, Any]) -> Record:
    """A record without settings ran with the model's, and `chosen` over them."""
    if record.settings is not None:
        return record
    return replace(record, settings=asdict(sampling_for(model, chosen, policy_of(record))))


def sampling_of(record: Record, tokenizer: Tokenizer) -> SamplingOptions:
    """A record that has some settings has all that were set."""
    if record.settings is None:
        return policy_of(record).sampling({})
    policy, values = policy_of(record), dict[str, Any](max_tokens=None)
    for name, value in _flattened(record.settings):
        if name in ("echo", "ignoreEos") and not isinstance(value, bool | None):
            raise InvalidRecord(f"{name} must be true or false", f"settings.{name}")
        if value is None or name in _BESIDE_SAMPLING:
            continue
        if name == "dry.sequenceBreakers":
            value = _breakers(value, tokenizer)
        if (option := _PHONE_NAMES.get(name, name)) == "max_tokens" and value == -1:
            continue  # ExecuTorch's way to say "no limit".
        try:
            if _is_ignored(record, name):
                OWN.sampling({option: value})
            else:
                policy.sampling({option: value})
                values[option] = value
        except RushlightError as error:
            raise InvalidRecord(str(error), f"settings.{name}") from error
    return policy.sampling(values)


def ignored_settings(record: Record) -> list[str]:
    """A sentence, if the record states what its release passes over."""
    names = [name for name, _ in _flattened(record.settings or {}) if _is_ignored(record, name)]
    listed = ", ".join(names)
    return (
        [f"react-native-executorch 0.10 ignores {listed}, and so did the replay."] if names else []
    )


def has_ended(record: Record, options: SamplingOptions, length: int) -> bool:
    """Whether a reply of `length` tokens stopped short of its limit, as it says or as it counts."""
    # An app cannot tell the limit from an end, and text may take a token fewer than was written.
    if options.max_tokens and length + (record.tokens is None) >= options.max_tokens:
        return False
    stats = record.last_stats
    if record.ended or stats is None:
        return record.ended
    counted = stats.tokens if stats.later_tokens is None else stats.later_tokens + 1
    # A count well above the length says that the logger cut the text, and not the phone.
    is_whole = counted is not None and counted <= 1.05 * length + 2
    return is_whole and (counted or 0) < (options.max_tokens or inf)


def require_known_ids(record: Record, tokenizer: Tokenizer) -> None:
    places = {
        "prompt_tokens": ("The prompt has token", record.prompt_tokens or ()),
        "tokens": ("The reply has token", record.tokens or ()),
        "top_logits": (
            "There is a logit of token",
            [max(top)[0] for top in record.top_logits or ()],
        ),
    }
    for name, (words, ids) in places.items():
        for index, token in enumerate(ids):
            if token >= tokenizer.size:
                cause = f"{words} {token}, but this model's ids end at {tokenizer.size - 1}"
                raise InvalidRecord(cause, f"{name}[{index}]")


def _is_ignored(record: Record, name: str) -> bool:
    taken = name not in _PHONE_NAMES or _PHONE_NAMES[name] in OPTIONS_OF_0_10
    return not taken and policy_of(record) == PHONE_0_10


def _breakers(value: Any, tokenizer: Tokenizer) -> list[str]:
    # JSON.stringify writes an Int32Array as an object, by index.
    ids = list(value.values()) if isinstance(value, dict) else value
    known = range(tokenizer.size)
    if not isinstance(ids, list) or not all(isinstance(t, int) and t in known for t in ids):
        cause = "dry.sequenceBreakers must be ids of this model's tokens"
        raise InvalidRecord(cause, "settings.dry.sequenceBreakers")
    return [tokenizer.decode([token]) for token in ids]


def _flattened(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if name in ("dry", "xtc") and isinstance(value, dict | None):
            yield from ((f"{name}.{inner}", each) for inner, each in (value or {}).items())
        else:
            yield name, value
