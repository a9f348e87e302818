"""The vector paths that this CPU may lack, built apart and run under emulation."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rushlight.engine import _native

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


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates older x86-64 CPUs")
@pytest.mark.parametrize(
    ("cpu", "paths"),
    [
        ("Nehalem", "baseline"),
        ("SandyBridge", "baseline"),
        ("Haswell", "avx2 baseline"),
        ("Haswell,-xsave", "baseline"),
    ],
)
def test_an_older_cpu_is_offered_only_what_it_can_run(cpu, paths):
    require(shutil.which("qemu-x86_64"), "qemu-user")
    code = "from rushlight.engine import _native; print(*_native.vector_paths())"
    command = ["qemu-x86_64", "-cpu", cpu, sys.executable, "-c", code]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.strip() == paths


@pytest.mark.skipif(sys.platform != "linux", reason="asks Linux about the CPU")
def test_this_cpu_is_offered_all_that_it_can_run():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"avx512": "avx512_vnni", "avx_vnni": "avx_vnni", "avx2": "avx2", "neon": "asimd"}
    assert _native.vector_paths() == [*(p for p in needs if needs[p] in flags), "baseline"]
