"""What `doctor` says of the GPU."""

from rushlight.engine.devices.backend import mlx_versions, why_no_backend
from rushlight.engine.devices.verdicts import look_for_gpu, remembered_verdict
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary


def describe_gpu(*, waits: bool) -> str:
    if problem := why_no_backend():
        return f"none ({problem})"
    if not waits:
        return f"`rushlight doctor` looks for one ({mlx_versions()})"
    found = look_for_gpu()
    if not found.passed:
        raise RushlightError(f"{found.finding} ({mlx_versions()})")
    return f"{found.finding} ({mlx_versions()})"


def describe_gpu_checks(library: ModelLibrary) -> str:
    """A line for each installed model that has been checked."""
    if why_no_backend():
        return "none"
    variants = (variant for entry in library.entries() for variant in entry.variants)
    lines = [
        f"\n  {model.name}: {'PROBLEM. ' * verdict.is_fault}{verdict.finding}"
        for variant in variants
        if variant.installed and (model := library.installed(variant.name))
        if (verdict := remembered_verdict(ProgramFile(model.files.program)))
    ]
    return f"{len(lines) or 'none yet'}{''.join(lines)}"
