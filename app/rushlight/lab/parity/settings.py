"""A record's settings, under our names or those of the phone's `generationConfig`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from msgspec.structs import replace

from rushlight.chat.phone.policy import PHONE, PHONE_0_10
from rushlight.chat.policy import OWN, Policy
from rushlight.engine.sampling import SamplingOptions
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError
from rushlight.lab.parity.record import Record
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
_BESIDE_SAMPLING = ("prefillLen", "ignoreEos")


def policy_of(record: Record) -> Policy:
    if record.runtime != PHONE.name:
        return OWN
    return PHONE_0_10 if record.runtime_version == PHONE_0_10.version else PHONE


def with_settings(record: Record, model: InstalledModel, chosen: Mapping[str, Any]) -> Record:
    """A record without settings ran with the model's, and `chosen` over them."""
    if record.settings is not None:
        return record
    return replace(record, settings=asdict(sampling_for(model, chosen, policy_of(record))))


def sampling_of(record: Record, tokenizer: Tokenizer) -> SamplingOptions:
    """A record that has some settings has all that were set."""
    if record.settings is None:
        return policy_of(record).sampling({})
    values: dict[str, Any] = {"max_tokens": None}
    for name, value in _flattened(record.settings):
        if name == "dry.sequenceBreakers" and isinstance(value, list):
            known = range(tokenizer.size)
            if not all(isinstance(token, int) and token in known for token in value):
                raise RushlightError(f"The record's {name} must be ids of this model's tokens.")
            value = [tokenizer.decode([token]) for token in value]
        if value is not None and name not in _BESIDE_SAMPLING:
            values[_PHONE_NAMES.get(name, name)] = value
    try:
        return policy_of(record).sampling(values)
    except RushlightError as error:
        raise RushlightError(f"The record is not valid at `$.settings`. {error}") from error


def _flattened(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if name in ("dry", "xtc") and isinstance(value, dict | None):
            yield from ((f"{name}.{inner}", each) for inner, each in (value or {}).items())
        else:
            yield name, value
