"""The phone's policy: its settings here, and its sampler and prompts in the modules beside."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, ClassVar

from rushlight.chat.policy import PhoneVersion, Policy, TokenSampler
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError

if TYPE_CHECKING:
    from rushlight.engine.model import LanguageModel

# The other defaults are llama.cpp's there too, and the registry holds its values for each model.
_DEFAULTS = {
    "max_tokens": 512,
    "repeat_last_n": -1,
    "dry_penalty_last_n": -1,
    "dry_sequence_breakers": (),
}
MISSING_OPTIONS = ("min_keep", "frequency_penalty", "presence_penalty", "logit_bias")
_RANGES: dict[str, tuple[Callable[[float], bool], str]] = {
    "top_k": (lambda value: value >= 1, "at least 1"),
    "top_p": (lambda value: value > 0, "above 0"),
    "min_p": (lambda value: value < 1, "below 1"),
    "dry_base": (lambda value: value > 1, "above 1"),
    "xtc_threshold": (lambda value: value <= 0.5, "at most 0.5"),
}
# 0.10 takes a temperature and a limit. The seed stands for its clock, and the rest is fixed.
OPTIONS_OF_0_10 = ("temperature", "max_tokens", "seed")
_FIXED_IN_0_10 = SamplingOptions(top_k=0, top_p=0.9, min_p=0)


class PhonePolicy(Policy):
    name = "react-native-executorch"
    version: ClassVar[PhoneVersion] = "0.11"
    matches_phone = True
    stock_cache = True

    def sampling(self, values: Mapping[str, Any]) -> SamplingOptions:
        return _checked(super().sampling({**_DEFAULTS, **values}))

    def round_seed(self, seed: int, round_number: int) -> int:
        return seed

    def sampler(
        self,
        model: "LanguageModel",
        options: SamplingOptions,
        seed: int,
        prompt: Sequence[int],
        written: Sequence[int],
    ) -> TokenSampler:
        from rushlight.chat.phone.sampler import PhoneSampler

        texts = options.dry_sequence_breakers
        breakers = {token for text in texts for token in model.tokenizer.encode(text)}
        return PhoneSampler(_checked(options), seed, written, breakers, model.tokenizer.size)

    def end_ids(self, model: "LanguageModel") -> Collection[int]:
        return model.contract.end_ids


class StockRunnerPolicy(PhonePolicy):
    """0.10 has the same chat session, over ExecuTorch's own runner and sampler."""

    version = "0.10"

    def sampling(self, values: Mapping[str, Any]) -> SamplingOptions:
        options = _FIXED_IN_0_10.changed(values)
        for name, fixed in asdict(_FIXED_IN_0_10).items():
            if name not in OPTIONS_OF_0_10 and getattr(options, name) != fixed:
                raise RushlightError(
                    f"react-native-executorch 0.10 cannot set {name}. Unset it, or match 0.11."
                )
        return options

    def recommended(self, values: Mapping[str, Any]) -> Mapping[str, Any]:
        return {name: value for name, value in values.items() if name in OPTIONS_OF_0_10}

    def sampler(
        self,
        model: "LanguageModel",
        options: SamplingOptions,
        seed: int,
        prompt: Sequence[int],
        written: Sequence[int],
    ) -> TokenSampler:
        from rushlight.chat.phone.stock_sampler import StockSampler

        return StockSampler(options.temperature, seed, len(written), model.tokenizer.size)


def _checked(options: SamplingOptions) -> SamplingOptions:
    for name in MISSING_OPTIONS:
        if getattr(options, name):
            raise RushlightError(f"The phone has no {name}. Unset it, or turn Match phone off.")
    for name, (allows, wanted) in _RANGES.items():
        if not allows(value := getattr(options, name)):
            raise RushlightError(f"On the phone {name} must be {wanted}, not {value}.")
    return options


PHONE, PHONE_0_10 = PhonePolicy(), StockRunnerPolicy()
PHONES: Mapping[PhoneVersion, PhonePolicy] = {"0.11": PHONE, "0.10": PHONE_0_10}
