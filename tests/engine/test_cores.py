import ctypes
import os
import subprocess
import sys

import psutil
import pytest

from rushlight.engine import cores, cpu_quota, cpu_topology
from rushlight.errors import RushlightError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="lays out Linux's /sys and /proc")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


@pytest.fixture(autouse=True)
def laptop(tmp_path, monkeypatch):
    """Six cores with two threads each, then eight with one, and no control group."""
    for cpu in range(20):
        siblings = f"{cpu & ~1}-{cpu | 1}" if cpu < 12 else cpu
        write(tmp_path, {f"system/cpu/cpu{cpu}/topology/thread_siblings_list": siblings})
    monkeypatch.delenv("RUSHLIGHT_THREADS", raising=False)
    monkeypatch.setattr(cores, "_preferred", None)
    monkeypatch.setattr(cpu_topology, "_DEVICES", tmp_path)
    monkeypatch.setattr(cpu_quota, "_PROCESS", tmp_path / "proc")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(20)))
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 14)


@pytest.mark.parametrize(
    ("performance", "allowed", "threads"),
    [
        pytest.param("0-11", range(20), 6, id="hybrid"),
        pytest.param("0-5,8-9", range(20), 4, id="some offline"),
        pytest.param("0-11", range(8), 4, id="pinned to some"),
        pytest.param("0-11", range(12, 20), 8, id="pinned to the others"),
        pytest.param("0-3", range(20), 14, id="too few"),
        pytest.param(None, range(20), 14, id="uniform"),
        pytest.param(None, range(4), 2, id="pinned to both threads of two cores"),
        pytest.param(None, range(0, 8, 2), 4, id="pinned to one thread of four cores"),
        pytest.param(None, range(30, 33), 3, id="no topology"),
    ],
)
def test_a_thread_runs_for_each_performance_core_that_is_allowed(
    tmp_path, monkeypatch, performance, allowed, threads
):
    if performance:
        write(tmp_path, {"cpu_core/cpus": performance})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(allowed))
    assert cores.thread_count() == threads


def test_on_arm_the_middle_cores_count_and_the_little_ones_do_not(tmp_path, monkeypatch):
    for cpu, capacity in enumerate([280, 280, 280, 855, 855, 855, 855, 1024], 12):
        write(tmp_path, {f"system/cpu/cpu{cpu}/cpu_capacity": capacity})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(12, 20)))
    assert cores.thread_count() == 5


class CpuSet(ctypes.Structure):
    """SYSTEM_CPU_SET_INFORMATION, as winnt.h declares it."""

    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("Size", "Type", "Id")),
        ("Group", ctypes.c_uint16),
        *((name, ctypes.c_uint8) for name in ("LogicalProcessorIndex", "CoreIndex")),
        *((name, ctypes.c_uint8) for name in ("LastLevelCacheIndex", "NumaNodeIndex")),
        *((name, ctypes.c_uint8) for name in ("EfficiencyClass", "AllFlags")),
        ("Reserved", ctypes.c_uint32),
        ("AllocationTag", ctypes.c_uint64),
    )


def test_windows_names_its_performance_cores_by_class():
    records = b"".join(
        bytes(CpuSet(32, 0, 256 + cpu, 0, cpu, cpu & ~1 if cpu < 12 else cpu, 0, 0, cpu < 12))
        for cpu in range(20)
    )
    assert cpu_topology.windows_cores(records, range(20)) == (14, 6)
    assert cpu_topology.windows_cores(records, range(10, 14)) == (3, 1)
    assert cpu_topology.windows_cores(b"", range(20)) == (0, 0)


V2 = "30 24 0:26 {root} {folder} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = "37 36 0:33 {root} {folder} rw,relatime - cgroup cgroup rw,cpu,cpuacct"


def v1(group, quota):
    return {f"{group}/cpu.cfs_quota_us": quota, f"{group}/cpu.cfs_period_us": 50000}


@pytest.mark.parametrize(
    ("mount", "root", "groups", "files", "threads"),
    [
        pytest.param(V2, "/", "0::/", {"cpu.max": "400000 100000"}, 4, id="own namespace"),
        pytest.param(V2, "/", "0::/", {"cpu.max": "max 100000"}, 14, id="no limit"),
        pytest.param(V2, "/", "0::/", {"cpu.max": "250000 100000"}, 2, id="a fraction"),
        pytest.param(V2, "/", "0::/", {"cpu.max": "10000 100000"}, 1, id="under one core"),
        pytest.param(V2, "/", "0::/", {"cpu.max": "6400000 100000"}, 14, id="over the cores"),
        pytest.param(V2, "/", "0::/", {"cpu.max": ""}, 14, id="unreadable"),
        pytest.param(
            *(V2, "/", "0::/pod/a:b/job"),
            {"pod/cpu.max": "300000 100000", "pod/a:b/job/cpu.max": "800000 100000"},
            3,
            id="a parent is tighter",
        ),
        pytest.param(
            *(V2, "/", "0::/pod/job"),
            {"pod/cpu.max": "800000 100000", "pod/job/cpu.max": "20000 10000"},
            2,
            id="the child is tighter",
        ),
        pytest.param(V2, "/", "0::/a", {"b/cpu.max": "100000 100000"}, 14, id="another's limit"),
        pytest.param(V2, "/", "0::/../a", {"cpu.max": "100000 100000"}, 14, id="moved outside"),
        pytest.param(V1, "/", "4:cpu,cpuacct:/a", v1("a", -1), 14, id="v1 without a limit"),
        pytest.param(
            *(V1, "/", "5:cpuset:/c\n4:cpu,cpuacct:/a/b\n0::/c"),
            v1("a", 150000) | v1("a/b", -1) | v1("c", 50000),
            3,
            id="v1 nested, beside other hierarchies",
        ),
        pytest.param(
            *(V1, "/docker/1f", "4:cpu,cpuacct:/docker/1f"), v1(".", 100000), 2, id="v1 in Docker"
        ),
        pytest.param(
            *(V1, "/docker/1f", "4:cpu,cpuacct:/docker/1f/job"),
            v1(".", 400000) | v1("job", 250000),
            5,
            id="v1 nested in Docker",
        ),
    ],
)
def test_the_count_stays_within_the_quota(tmp_path, mount, root, groups, files, threads):
    folder = tmp_path / "control groups"
    write(folder, files)
    line = mount.format(root=root, folder=str(folder).replace(" ", r"\040"))
    mounts = f"22 1 8:1 / / rw - ext4 /dev/sda1 rw\n{line}"
    write(tmp_path / "proc", {"cgroup": groups, "mountinfo": mounts})
    assert cores.thread_count() == threads


def test_a_process_that_is_really_pinned_to_one_core_runs_one_thread():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from rushlight.engine.cores import thread_count; print(thread_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


def test_the_variable_wins_over_the_preference_and_that_over_the_default(monkeypatch):
    cores.prefer_threads(3)
    assert (cores.thread_count(), cores.forced_thread_count()) == (3, None)
    monkeypatch.setenv("RUSHLIGHT_THREADS", "20")
    assert (cores.thread_count(), cores.forced_thread_count()) == (20, 20)
    monkeypatch.setenv("RUSHLIGHT_THREADS", "")
    with pytest.raises(RushlightError, match="from 1 to 63, not 0"):
        cores.prefer_threads(0)
    assert cores.thread_count() == 3
    cores.prefer_threads(None)
    assert cores.thread_count() == cores.automatic_thread_count() == 14
