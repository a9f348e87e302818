"""A chat model's weights, on the devices that its sequences need them on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from rushlight.engine import _native
from rushlight.engine.devices.choice import Device, DeviceChoice, exact_device
from rushlight.engine.devices.loading import announce_cpu
from rushlight.engine.runtime.program import Program, load_program
from rushlight.engine.runtime.saved_caches import SavedCaches
from rushlight.errors import RushlightError


@dataclass(eq=False)
class DeviceWeights:
    """They stay loaded for as long as this object lives."""

    device: Device
    program: Program
    saved: SavedCaches | None = None


def load_weights(
    path: Path,
    device: Device,
    cache_folder: Path | None = None,
    progress: _native.Progress | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> DeviceWeights:
    """The CPU's load counts in `progress`, and the GPU's calls `on_progress`."""
    program: Program
    if device == "cpu":
        program = on_cpu = load_program(path, progress)
        identity = on_cpu.identity
    else:
        from rushlight.engine.runtime.gpu.program import load_gpu_program

        program = on_gpu = load_gpu_program(path, on_progress)
        # The devices leave different bytes in a cache, so neither may find the other's.
        identity = f"gpu {on_gpu.identity}"
    saved = SavedCaches(cache_folder, identity) if cache_folder else None
    return DeviceWeights(device, program, saved)


class Placement:
    """Beside a model on the GPU, the CPU's copy is loaded only while some sequence runs on it."""

    def __init__(
        self,
        usual: DeviceWeights,
        choice: DeviceChoice = "cpu",
        load: Callable[[Device], DeviceWeights] | None = None,
        why_cpu: str = "",
    ) -> None:
        self.usual, self.choice, self._load = usual, choice, load
        self._loaded = WeakValueDictionary({usual.device: usual})
        self.most_rows = usual.program.most_rows
        """The longest call whose cost the model keeps track of."""
        self.why_cpu = why_cpu
        """Why `auto` passed the GPU over, or gave it up."""

    @property
    def memory(self) -> int:
        return sum(weights.program.weights_memory for weights in self._loaded.values())

    def weights(self, *, exact: bool) -> DeviceWeights:
        device = exact_device(self.choice) if exact else self.usual.device
        if found := self._loaded.get(device):
            return found
        assert self._load, "only a model on the GPU needs other weights"
        found = self._load(device)
        if found.program.contract != self.usual.program.contract:
            raise RushlightError("The model's file has changed since it was loaded.")
        self._loaded[device] = found
        return found

    def give_up_gpu(self, reason: str) -> None:
        """Until the model is loaded again."""
        try:
            self.usual = self.weights(exact=True)
        except RushlightError as error:
            raise RushlightError(f"{reason} The CPU cannot take over: {error}") from error
        self.why_cpu = reason
        announce_cpu(reason)
