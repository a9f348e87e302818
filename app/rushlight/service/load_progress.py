"""How far a model has loaded, for the fronts to show."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rushlight.models.library import InstalledModel


@dataclass(frozen=True)
class LoadProgress:
    model: InstalledModel
    percent: int
    """It stays 0 for a model whose load is not measured, such as an embedder."""

    @property
    def suffix(self) -> str:
        """What follows "Loading" and the model's name."""
        return f"… {self.percent}%" if self.percent else "…"


OnFraction = Callable[[float], None]
OnLoading = Callable[[LoadProgress | None], None]
"""Hears None when the load has ended, however it did."""


@contextmanager
def reporting_load(model: InstalledModel, on_loading: OnLoading) -> Iterator[OnFraction]:
    """A loader may report as often as it likes. Only each further percent is passed on."""
    reported = 0

    def advance(fraction: float) -> None:
        nonlocal reported
        if (percent := int(100 * fraction)) > reported:
            reported = percent
            on_loading(LoadProgress(model, percent))

    on_loading(LoadProgress(model, 0))
    try:
        yield advance
    finally:
        on_loading(None)
