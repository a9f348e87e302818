"""The physical cores that this process may run on, as each system describes them."""

import ctypes
import os
import struct
import sys
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

import psutil

_DEVICES = Path("/sys/devices")
# Of the fastest core's capacity. ARM's middle cores have more, and its little ones less.
_PERFORMANCE_SHARE = 0.6
# Of Windows's SYSTEM_CPU_SET_INFORMATION: size, type, group, processor, core, efficiency class.
_CPU_SET = struct.Struct("<II4xHBB2xB")


class CoreCounts(NamedTuple):
    total: int
    performance: int
    """Where all cores are alike, either all or none."""


def allowed_cores() -> CoreCounts:
    if sys.platform == "linux":
        # With 0 this would be the calling thread's own set.
        return _linux_cores(os.sched_getaffinity(os.getpid()))
    if sys.platform == "win32":
        cores = windows_cores(_windows_cpu_sets(), psutil.Process().cpu_affinity())
        return cores if cores.total else CoreCounts(_physical_cores(), 0)
    fast = _apple_performance_cores() if sys.platform == "darwin" else 0
    return CoreCounts(_physical_cores(), fast)


def _physical_cores() -> int:
    return psutil.cpu_count(logical=False) or os.cpu_count() or 1


def _apple_performance_cores() -> int:
    count = ctypes.c_int32()
    size = ctypes.c_size_t(ctypes.sizeof(count))
    name, nothing = b"hw.perflevel0.physicalcpu", ctypes.c_size_t(0)
    ctypes.CDLL(None).sysctlbyname(name, ctypes.byref(count), ctypes.byref(size), None, nothing)
    return count.value


def _linux_cores(allowed: set[int]) -> CoreCounts:
    siblings = {cpu: _read(f"system/cpu/cpu{cpu}/topology/thread_siblings_list") for cpu in allowed}
    if not all(siblings.values()):  # Some sandboxes hide the topology.
        return CoreCounts(min(_physical_cores(), len(allowed)), 0)
    # Intel's hybrids list their performance cores. Others give each core's capacity.
    fast = _cpu_numbers(_read("cpu_core/cpus")) or _most_capable(allowed)
    return CoreCounts(len({*siblings.values()}), len({siblings[cpu] for cpu in fast & allowed}))


def _most_capable(cpus: set[int]) -> set[int]:
    capacities = {cpu: int(_read(f"system/cpu/cpu{cpu}/cpu_capacity") or 0) for cpu in cpus}
    least = _PERFORMANCE_SHARE * max(capacities.values())
    return {cpu for cpu, capacity in capacities.items() if capacity >= least}


def _read(name: str) -> str:
    try:
        return (_DEVICES / name).read_text().strip()
    except OSError:
        return ""


def _cpu_numbers(text: str) -> set[int]:
    """From a list such as `0-3,8`."""
    spans = (part.split("-") for part in text.replace(",", " ").split())
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def _windows_cpu_sets() -> bytes:
    if sys.platform != "win32":
        return b""
    describe, size = ctypes.windll.kernel32.GetSystemCpuSetInformation, ctypes.c_ulong()
    describe(None, 0, ctypes.byref(size), None, 0)
    records = ctypes.create_string_buffer(size.value)
    return records.raw if describe(records, size, ctypes.byref(size), None, 0) else b""


def windows_cores(cpu_sets: bytes, allowed: Container[int]) -> CoreCounts:
    """From the records of `GetSystemCpuSetInformation`. A higher class is a faster core."""
    classes, offset = {}, 0
    while offset < len(cpu_sets):
        size, kind, group, processor, core, rank = _CPU_SET.unpack_from(cpu_sets, offset)
        if kind == 0 and processor in allowed:
            classes[group, core] = rank
        offset += size
    ranks = list(classes.values())
    return CoreCounts(len(ranks), ranks.count(max(ranks, default=0)))
