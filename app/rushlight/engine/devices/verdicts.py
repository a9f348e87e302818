"""Whether `auto` may run a model on the GPU: asked of a child process, and then remembered.

A driver can crash or hang the process that loads it, so this one imports MLX only after a pass.
"""

import hashlib
import os
import platform
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from rushlight import __version__
from rushlight.children import describe_exit, start_module
from rushlight.engine.cores import forced_thread_count
from rushlight.engine.devices.backend import emulates_gpu, mlx_versions
from rushlight.engine.files import ModelFiles
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.paths import data_folder

FOLDER_NAME = "gpu-checks"

_CHILD = "rushlight.engine.devices.check"
# The child loads the model twice, and the GPU compiles its kernels at their first use.
_PATIENCE_S, _PATIENCE_S_PER_GB = 90, 30
_NVIDIA_VERSION = Path("/proc/driver/nvidia/version")


class Verdict(msgspec.Struct, frozen=True):
    passed: bool
    finding: str
    """A sentence for the user."""
    is_fault: bool = False
    """Something is wrong, where otherwise the GPU just does not suit the model."""
    lasts: bool = True
    """False if the next try may end differently, as when memory was short."""


class _Remembered(msgspec.Struct):
    machine: str
    model: str
    verdict: Verdict


def verdict_on(files: ModelFiles) -> Verdict:
    file = ProgramFile(files.program)
    if known := remembered_verdict(file):
        return known
    patience = _PATIENCE_S + _PATIENCE_S_PER_GB * file.total_size / 1e9
    verdict = _ask_child(patience, files.program, files.tokenizer_folder)
    if verdict.lasts:
        with suppress(OSError):  # Then the next load checks again.
            (place := _place(file)).parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(msgspec.json.encode(_Remembered(_machine(), _model(file), verdict)))
    return verdict


def remembered_verdict(file: ProgramFile) -> Verdict | None:
    with suppress(OSError, ValueError):
        kept = msgspec.json.decode(_place(file).read_bytes(), type=_Remembered)
        if (kept.machine, kept.model) == (_machine(), _model(file)):
            return kept.verdict
    return None


def look_for_gpu() -> Verdict:
    """With no model. If it passes, the finding describes the GPU."""
    return _ask_child(_PATIENCE_S)


def _ask_child(patience: float, *paths: Path) -> Verdict:
    with start_module(_CHILD, *paths) as child:
        try:
            output, log = child.communicate(timeout=patience)
        except subprocess.TimeoutExpired:
            finding = f"The GPU's check did not end within {patience:.0f} seconds."
            return Verdict(False, finding, is_fault=True)
        finally:
            child.kill()
    if not child.returncode:
        for verdict in _verdicts(output):
            return verdict
    last_words = "".join(f": {x}" for x in log.decode(errors="replace").strip().splitlines()[-1:])
    finding = f"The GPU's check crashed ({describe_exit(child.returncode)}{last_words})."
    # SIGKILL is how a system that is short of memory ends a process.
    lasts = child.returncode != -9 and not blames_memory(finding)
    return Verdict(False, finding, is_fault=True, lasts=lasts)


def blames_memory(message: str) -> bool:
    return any(word in message.lower() for word in ("memory", "alloc"))


def _verdicts(output: bytes) -> Iterator[Verdict]:
    for line in output.splitlines():
        with suppress(ValueError):  # A driver may print too.
            yield msgspec.json.decode(line, type=Verdict)


def _place(file: ProgramFile) -> Path:
    name = hashlib.sha256(os.fsencode(file.path.resolve())).hexdigest()[:24]
    return data_folder() / FOLDER_NAME / f"{name}.json"


def _model(file: ProgramFile) -> str:
    return repr([part.version for part in file.parts])


def _machine() -> str:
    """Everything here that a verdict depends on. Metal's driver comes with the system."""
    driver = _NVIDIA_VERSION.read_text() if _NVIDIA_VERSION.exists() else ""
    versions = __version__, mlx_versions(), platform.platform(), driver
    choices = emulates_gpu(), os.environ.get("CUDA_VISIBLE_DEVICES"), forced_thread_count()
    return repr((*versions, os.cpu_count(), *choices))
