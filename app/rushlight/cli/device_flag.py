"""`--device`, for every command that runs a model."""

import os
from functools import partial

import click

from rushlight.engine.devices.choice import (
    DEVICE_CHOICES,
    DEVICE_VARIABLE,
    DeviceChoice,
    chosen_device,
    exact_device,
)


def _force(context: click.Context, _: click.Parameter, choice: DeviceChoice | None) -> None:
    if choice is None:
        return
    # Through the variable, it also reaches child processes.
    before = os.environ.get(DEVICE_VARIABLE, "")
    os.environ[DEVICE_VARIABLE] = choice
    context.call_on_close(lambda: os.environ.update({DEVICE_VARIABLE: before}))


def _force_exact(
    context: click.Context, parameter: click.Parameter, choice: DeviceChoice | None
) -> None:
    if not context.resilient_parsing:
        _force(context, parameter, exact_device(choice or chosen_device()))


_flag = partial(click.option, "--device", type=click.Choice(DEVICE_CHOICES), expose_value=False)

device_flag = _flag(
    callback=_force,
    help="What runs the model. Default: auto, which takes a GPU that has passed a check.",
)
exact_device_flag = _flag(
    callback=_force_exact,
    help="What runs the model. Default: auto, which here is the CPU, since its results repeat.",
)
