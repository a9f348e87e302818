"""The device, threads and memory, with what this machine makes of them."""

import psutil

from rushlight.engine.cores import automatic_thread_count, forced_thread_count
from rushlight.engine.devices.backend import why_no_backend
from rushlight.engine.devices.choice import forced_device
from rushlight.errors import RushlightError
from rushlight.models.progress import format_size
from rushlight.service.pool import default_budget
from rushlight.ui.preferences.declared_rows import NumberRow, SegmentsRow
from rushlight.ui.preferences.performance import GIGABYTE


class DeviceRow(SegmentsRow):
    def refresh(self) -> None:
        super().refresh()
        try:
            forced = forced_device()
        except RushlightError as error:
            self.show_note(str(error), "danger")
            return
        self._tabs.setEnabled(forced is None)
        if forced:
            self._tabs.mark(self.shown.choices[forced])
            self.show_note("For this run, RUSHLIGHT_DEVICE or --device sets it.")
        elif self.value == "gpu" and (problem := why_no_backend()):
            self.show_note(f"No model will load, because {problem}.", "danger")
        else:
            self.show_note("")


class ThreadsRow(NumberRow):
    def refresh(self) -> None:
        super().refresh()
        self.show_automatic(str(automatic_thread_count()))
        try:
            forced = forced_thread_count()
        except RushlightError as error:
            self.show_note(str(error), "danger")
            return
        self.box.setEnabled(forced is None)
        if forced:
            self.box.setText(str(forced))
            self.show_note("For this run, RUSHLIGHT_THREADS or --threads sets the count.")
        elif (self.value or 0) > (logical := psutil.cpu_count() or 1):
            self.show_note(f"This computer runs {logical} at once. More will be slow.", "accent")


class MemoryBudgetRow(NumberRow):
    def refresh(self) -> None:
        super().refresh()
        self.show_automatic(format_size(default_budget()))
        if (self.value or 0) * GIGABYTE > (total := psutil.virtual_memory().total):
            self.show_note(f"That is more than this computer's {format_size(total)}.", "accent")
