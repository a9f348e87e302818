"""The vector paths that this CPU may lack, built apart and run under emulation."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
NATIVE = HERE.parents[1] / "native"


def require(present, package):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the package {package}")


def check(folder, path, compiler, launcher=()):
    program = folder / "kernel_check"
    sources = [HERE / "kernel_check.cpp", NATIVE / "kernels/kernels.cpp"]
    choice = [
        f"-DRUSHLIGHT_VECTOR_PATH={path}",
        f'-DRUSHLIGHT_VECTOR_HEADER="kernels/vector_{path}.h"',
    ]
    flags = ["-std=c++20", "-ffp-contract=off", f"-I{NATIVE}", *choice]
    subprocess.run([*compiler, *flags, *sources, "-o", program], check=True)
    result = subprocess.run([*launcher, program], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    assert result.stdout.startswith(f"{path}: ")


def test_neon_under_qemu(tmp_path):
    require(shutil.which("aarch64-linux-gnu-g++"), "g++-aarch64-linux-gnu")
    require(shutil.which("qemu-aarch64"), "qemu-user")
    check(tmp_path, "neon", ["aarch64-linux-gnu-g++", "-O3", "-static"], ["qemu-aarch64"])


def test_avx512_through_simde(tmp_path):
    require(Path("/usr/include/simde").is_dir(), "libsimde-dev")
    check(tmp_path, "avx512", ["g++", "-O1", "-Wno-psabi", f"-I{HERE / 'emulated'}"])
