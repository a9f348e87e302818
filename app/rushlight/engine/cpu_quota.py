"""The CPU time that Linux's control groups allow this process, as in a container."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")


def cpu_quota() -> float | None:
    """In cores: the tightest limit of the process's group and of those above it, if any."""
    try:
        limits = [_limit(folder) for folder in _group_folders()]
    except (OSError, ValueError):
        return None
    return min(filter(None, limits), default=None)


def _group_folders() -> Iterator[Path]:
    # Version 1 has a hierarchy for each set of controllers, and version 2 one that names none.
    groups = {}
    for line in _lines("cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(group)
    for line in _lines("mountinfo"):
        mount, _, source = line.partition(" - ")
        if (group_path := groups.get(source.partition(" ")[0])) is None:
            continue
        # A container's mount shows only its own part of the hierarchy.
        root, mount_point = map(_unescaped, mount.split(" ")[3:5])
        if group_path.is_relative_to(root) and ".." not in group_path.parts:
            inner = group_path.relative_to(root)
            yield from (Path(mount_point, level) for level in (inner, *inner.parents))


def _limit(folder: Path) -> float | None:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        try:
            quota, period = " ".join((folder / name).read_text() for name in names).split()
        except OSError:
            continue
        return int(quota) / int(period) if quota.isdecimal() else None  # Else `max`, or -1.
    return None


def _lines(name: str) -> list[str]:
    return os.fsdecode((_PROCESS / name).read_bytes()).rstrip("\n").split("\n")


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path)
