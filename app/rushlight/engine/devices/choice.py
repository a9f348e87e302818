"""The device that the user has asked for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, get_args

from rushlight.errors import RushlightError

Device = Literal["cpu", "gpu"]
DeviceChoice = Literal["auto", "cpu", "gpu"]

DEVICE_CHOICES: tuple[DeviceChoice, ...] = get_args(DeviceChoice)
DEVICE_VARIABLE = "RUSHLIGHT_DEVICE"

_preferred: DeviceChoice = "auto"
_exact = ContextVar("exact", default=False)


def chosen_device() -> DeviceChoice:
    choice = forced_device() or _preferred
    return exact_device(choice) if _exact.get() else choice


@contextmanager
def exact_loads() -> Iterator[None]:
    """What this thread loads meanwhile is for exact work alone, so `auto` skips the GPU."""
    before = _exact.set(True)
    try:
        yield
    finally:
        _exact.reset(before)


def forced_device() -> DeviceChoice | None:
    """`RUSHLIGHT_DEVICE`, which `--device` sets too, so that child processes follow it."""
    chosen = os.environ.get(DEVICE_VARIABLE)
    return checked_device(chosen, DEVICE_VARIABLE) if chosen else None


def prefer_device(choice: DeviceChoice) -> None:
    """For when none is forced. It holds for the models that are loaded from now on."""
    global _preferred
    _preferred = choice


def exact_device(choice: DeviceChoice) -> Device:
    """For work that must repeat bit for bit, which only the CPU promises."""
    return "gpu" if choice == "gpu" else "cpu"


def checked_device(chosen: object, name: str) -> DeviceChoice:
    if chosen not in DEVICE_CHOICES:
        raise RushlightError(f"{name} must be auto, cpu or gpu, not {chosen!r}.")
    return chosen
