"""The CPU's features that decide which kernels run, ours or XNNPACK's."""

import platform
import re
import subprocess
from pathlib import Path

_CPUINFO = Path("/proc/cpuinfo")
# By their usual names: what Linux calls them, and what macOS does.
_ARM = {
    "dotprod": ("asimddp", "FEAT_DotProd"),
    "i8mm": ("i8mm", "FEAT_I8MM"),
    "sme": ("sme", "FEAT_SME"),
    "sme2": ("sme2", "FEAT_SME2"),
}
_X86 = ("avx2", "avx_vnni", "avx512_vnni", "amx_int8")


def describe_cpu_features() -> str:
    is_arm = platform.machine() in ("aarch64", "arm64")
    if platform.system() == "Linux":
        flags = _CPUINFO.read_text(errors="replace").split()
        names = {name: _ARM[name][0] for name in _ARM} if is_arm else {name: name for name in _X86}
    elif platform.system() == "Darwin" and is_arm:
        listed = subprocess.run(["/usr/sbin/sysctl", "hw.optional.arm"], capture_output=True)
        flags = re.findall(r"\.(\w+): 1$", listed.stdout.decode(), re.MULTILINE)
        names = {name: _ARM[name][1] for name in _ARM}
    else:
        return "not checked"
    present = ", ".join(name for name, flag in names.items() if flag in flags) or "none"
    lacking = ", ".join(name for name, flag in names.items() if flag not in flags)
    return f"{present} (no {lacking})" if lacking else present
