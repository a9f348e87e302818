"""The child process that runs a model on both devices, and prints a verdict on the GPU."""

import gc
import sys
from pathlib import Path

import msgspec
import numpy as np

from rushlight.engine.devices.backend import find_gpu, limit_spare_buffers
from rushlight.engine.devices.verdicts import Verdict, blames_memory
from rushlight.engine.devices.workloads import Measurement, measure
from rushlight.engine.files import ModelFiles
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.failures import GpuFailure, Untranslatable
from rushlight.engine.runtime.scoring import log_softmax
from rushlight.errors import RushlightError

# The CPU rounds a quantized model's activations to int8 and the GPU does not, so they differ a
# little. A wrong kernel is off by whole nats.
_MOST_DIVERGENCE = 0.1
_LEAST_COSINE = 0.98


def judge(cpu: Measurement, gpu: Measurement) -> Verdict:
    if disagreement := _disagreement(cpu, gpu):
        finding = f"The GPU's results differ from the CPU's: {disagreement}."
        return Verdict(False, finding, is_fault=True)
    speed = f"{cpu.seconds / gpu.seconds:.2g} times the CPU's speed"
    if gpu.seconds >= cpu.seconds:
        return Verdict(False, f"The GPU is no faster for this model, at {speed}.")
    return Verdict(True, f"The GPU agrees with the CPU, at {speed}.")


def _disagreement(cpu: Measurement, gpu: Measurement) -> str:
    # NaN fails every comparison, so each one is written as what must hold.
    with np.errstate(all="ignore"):
        for expected, found in zip(cpu.logits, gpu.logits, strict=True):
            ours, theirs = log_softmax(expected), log_softmax(found)
            divergence = np.where(np.isfinite(ours), np.exp(ours) * (ours - theirs), 0).sum(-1)
            if not divergence.mean() <= _MOST_DIVERGENCE:
                return f"a KL divergence of {divergence.mean():.2g}"
        for expected, found in zip(cpu.vectors, gpu.vectors, strict=True):
            cosine = np.vdot(expected, found) / np.linalg.norm(expected) / np.linalg.norm(found)
            if not cosine >= _LEAST_COSINE:
                return f"a cosine of {cosine:.2g}"
    return ""


def check(*paths: Path) -> Verdict:
    """Of a program and its tokenizer's folder. Without them, it only looks for the GPU."""
    try:
        if not paths:
            return Verdict(True, find_gpu())
        files = ModelFiles(paths[0], paths[1])
        find_gpu(ProgramFile(files.program).total_size)
        limit_spare_buffers()
        gpu = measure(files, "gpu")
        gc.collect()  # One copy of the weights at a time.
        return judge(measure(files, "cpu"), gpu)
    except Untranslatable as error:
        return Verdict(False, f"This model cannot run on the GPU: {error.reason}.")
    except RushlightError as error:
        finding = str(error).encode(errors="replace").decode()
        # Any other error is about the model's files, which may be mended.
        lasts = isinstance(error, GpuFailure) and not blames_memory(finding)
        return Verdict(False, finding, is_fault=True, lasts=lasts)


if __name__ == "__main__":
    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(check(*map(Path, sys.argv[1:]))) + b"\n")
