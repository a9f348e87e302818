"""Loading on the device that was asked for, or under `auto` on the one that works."""

import logging
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.devices.backend import find_gpu, limit_spare_buffers, why_no_backend
from rushlight.engine.devices.choice import Device, DeviceChoice
from rushlight.engine.devices.verdicts import verdict_on
from rushlight.engine.files import ModelFiles
from rushlight.engine.method import CallStopped
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.failures import GpuFailure, Untranslatable
from rushlight.errors import RushlightError

_Loaded = TypeVar("_Loaded")


def load_on_device(
    files: ModelFiles, choice: DeviceChoice, load: Callable[[Device], _Loaded]
) -> tuple[_Loaded, str]:
    """What `load` gave, and why that is on the CPU, if there was a GPU to think of."""
    if choice == "cpu" or (choice == "auto" and why_no_backend()):
        return load("cpu"), ""
    if choice == "auto" and not (verdict := verdict_on(files)).passed:
        loaded = load("cpu")  # A file that neither device can load is no news about the GPU.
        announce_cpu(verdict.finding, is_fault=verdict.is_fault)
        return loaded, verdict.finding
    try:
        find_gpu(ProgramFile(files.program).total_size)
        limit_spare_buffers()
        return load("gpu"), ""
    except Exception as error:
        if not (reason := gpu_fault(error)):
            raise
        if choice == "gpu":
            raise GpuFailure(reason) from error
    # Outside the handler, whose traceback holds what was loaded so far.
    announce_cpu(reason)
    return load("cpu"), reason


def gpu_fault(error: Exception) -> str:
    """A sentence, or nothing for an error that the CPU would have given too."""
    if isinstance(error, GpuFailure | Untranslatable):
        return str(error)
    if isinstance(error, RushlightError | CallStopped):
        return ""
    return f"The GPU failed: {str(error).rstrip('.') or type(error).__name__}."


def require_finite(logits: NDArray[np.float32]) -> None:
    """Half precision can overflow on the GPU, with no error."""
    if not np.isfinite(logits.max()):
        raise GpuFailure("The GPU failed: its logits are not finite.")


def announce_cpu(reason: str, *, is_fault: bool = True) -> None:
    level = logging.WARNING if is_fault else logging.INFO
    logging.getLogger(__name__).log(level, "Using the CPU. %s", reason)
