"""What is installed of MLX, and the GPU that it finds."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from rushlight.engine.runtime.gpu.failures import GpuFailure

if TYPE_CHECKING:
    from importlib.metadata import Distribution

MLX_DEVICE_VARIABLE = "RUSHLIGHT_MLX_DEVICE"

_CPU_BUILD = "mlx-cpu"
_BUILDS = ("mlx-metal", "mlx-cuda-12", "mlx-cuda-13", _CPU_BUILD)
# What a model needs on the GPU besides its weights: the activations and a short chat.
_HEADROOM = 500_000_000
# With a float32 scale and bias for each group, int4 weights take 6 bits where the file has 4.5.
_GROWTH = 4 / 3
_MOST_SPARE_BUFFERS = 500_000_000


def emulates_gpu() -> bool:
    """Whether MLX's CPU device stands in for the GPU."""
    return os.environ.get(MLX_DEVICE_VARIABLE) == "cpu"


def why_no_backend() -> str:
    """Empty if a GPU is worth looking for. It does not import MLX, which a bad driver can crash."""
    # Any folder of that name on the path is found too, as a namespace package.
    if not find_spec("mlx") or not _installed("mlx"):
        return "MLX is not installed"
    if not emulates_gpu() and [name for name in _BUILDS if _installed(name)] == [_CPU_BUILD]:
        return "this build of MLX has no GPU backend"
    return ""


def mlx_versions() -> str:
    found = {name: _installed(name) for name in ("mlx", *_BUILDS)}
    return ", ".join(f"{name} {each.version}" for name, each in found.items() if each)


def find_gpu(file_size: int = 0) -> str:
    """Imports MLX, and describes a GPU that has room for such a model, or raises GpuFailure."""
    if problem := why_no_backend():
        raise GpuFailure(f"There is no GPU to use: {problem}.")
    try:
        import mlx.core as mx

        if emulates_gpu():
            return f"MLX's CPU device, by {MLX_DEVICE_VARIABLE}"
        # Under CUDA `is_available` is true even without a driver.
        facts = mx.device_info(mx.Device(mx.gpu)) if mx.device_count(mx.gpu) else {}
        used = mx.get_active_memory() if facts else 0
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise GpuFailure(f"MLX cannot start. Is the GPU's driver installed? {error}") from error
    if not facts:
        raise GpuFailure("MLX finds no GPU. Is its driver installed?")
    # CUDA says what is free. Metal says how much of the shared memory one process should take.
    if "free_memory" in facts:
        free = int(facts["free_memory"]) + mx.get_cache_memory()
    else:
        free = int(facts["max_recommended_working_set_size"]) - used
    if file_size and (needed := file_size * _GROWTH + _HEADROOM) > free:
        raise GpuFailure(
            f"The GPU has too little memory: the model needs {needed / 1e9:.1f} GB, "
            f"and {max(free, 0) / 1e9:.1f} GB are free."
        )
    return f"{facts['device_name']}, with {free / 1e9:.1f} GB free"


def limit_spare_buffers() -> None:
    """MLX keeps freed memory for reuse, so without a limit an unloaded model would free none."""
    import mlx.core as mx

    mx.set_cache_limit(_MOST_SPARE_BUFFERS)


def _installed(name: str) -> "Distribution | None":
    from importlib import metadata

    return next(iter(metadata.distributions(name=name)), None)
