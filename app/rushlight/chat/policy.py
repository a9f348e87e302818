"""The parts of a turn that differ between runtimes. `phone/policy.py` has the phone's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from rushlight.engine.sampling import SamplingOptions

# Every front imports this module as it starts, so the runtime comes later.
if TYPE_CHECKING:
    from rushlight.engine.constraints.matcher import Mask
    from rushlight.engine.model import LanguageModel
    from rushlight.engine.runtime.program import Logits

Runtime = Literal["rushlight", "react-native-executorch"]
PhoneVersion = Literal["0.10", "0.11"]


class TokenSampler(Protocol):
    def sample(self, logits: "Logits", allowed: "Mask | None" = None) -> int:
        """Leaves the masked and penalized logits in `logits`, and remembers its choice."""


@dataclass(frozen=True)
class Policy:
    """Rushlight's own sampler, seeds and end tokens."""

    name: ClassVar[Runtime] = "rushlight"
    version: ClassVar[PhoneVersion | None] = None
    matches_phone: ClassVar[bool] = False
    """Prompts are built by `phone/prompt.py`, and fed through `phone/runner.py`."""
    stock_cache: ClassVar[bool] = False
    """Keys and values stay in float32, and are never saved to disk."""

    def sampling(self, values: Mapping[str, Any]) -> SamplingOptions:
        """`values`, such as a model's recommended ones and then the user's, over the defaults."""
        return SamplingOptions().changed(values)

    def recommended(self, values: Mapping[str, Any]) -> Mapping[str, Any]:
        """Those of a model's recommended values that this runtime can take."""
        return values

    def round_seed(self, seed: int, round_number: int) -> int:
        return (seed + round_number) % 2**32

    def sampler(
        self,
        model: "LanguageModel",
        options: SamplingOptions,
        seed: int,
        prompt: Sequence[int],
        written: Sequence[int],
    ) -> TokenSampler:
        return model.make_sampler(options, seed, [*prompt, *written])

    def end_ids(self, model: "LanguageModel") -> Collection[int]:
        return model.end_ids


OWN = Policy()
