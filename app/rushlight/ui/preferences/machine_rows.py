"""Threads and memory, with what this machine makes of them."""

import psutil

from rushlight.engine.cores import automatic_thread_count, forced_thread_count
from rushlight.errors import RushlightError
from rushlight.models.progress import format_size
from rushlight.service.pool import default_budget
from rushlight.ui.preferences.declared_rows import NumberRow
from rushlight.ui.preferences.performance import GIGABYTE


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
