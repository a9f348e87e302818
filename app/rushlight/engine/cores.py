"""How many threads the runtime uses."""

import os

from rushlight.engine.cpu_quota import cpu_quota
from rushlight.engine.cpu_topology import allowed_cores
from rushlight.errors import RushlightError

THREADS_VARIABLE = "RUSHLIGHT_THREADS"
MOST_THREADS = 63  # ExecuTorch's own cap.
# A CPU with fewer performance cores has most of its speed in the others.
_ENOUGH_PERFORMANCE_CORES = 4

# All models of a process share one pool, so this belongs to the process too.
_preferred: int | None = None


def thread_count() -> int:
    return forced_thread_count() or _preferred or automatic_thread_count()


def forced_thread_count() -> int | None:
    """`RUSHLIGHT_THREADS`, which `--threads` sets too, so that child processes follow it."""
    if not (chosen := os.environ.get(THREADS_VARIABLE)):
        return None
    if not chosen.isdecimal() or not 1 <= int(chosen) <= MOST_THREADS:
        raise RushlightError(
            f"{THREADS_VARIABLE} must be a number from 1 to {MOST_THREADS}, not {chosen!r}."
        )
    return int(chosen)


def prefer_threads(count: int | None) -> None:
    """For when no count is forced. None is the automatic one."""
    global _preferred
    if count is not None and not 1 <= count <= MOST_THREADS:
        raise RushlightError(f"Threads must be a number from 1 to {MOST_THREADS}, not {count}.")
    _preferred = count


def automatic_thread_count() -> int:
    """One for each performance core that this process may run on, within its quota."""
    cores = allowed_cores()
    count = cores.performance if cores.performance >= _ENOUGH_PERFORMANCE_CORES else cores.total
    # Rounded down: past the quota, the system stops all threads until its next period.
    return max(1, int(min(count, cpu_quota() or count, MOST_THREADS)))
