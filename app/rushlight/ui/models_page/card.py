"""One model: what it is, how its install stands, and the one action that makes sense now."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFrame, QLabel, QMenu, QProgressBar, QWidget

from rushlight.models.catalogue import Family
from rushlight.models.download_queue import Job
from rushlight.models.entries import TRAITS, Entry, VariantEntry
from rushlight.models.memory import Memory
from rushlight.models.progress import format_size
from rushlight.ui.models_page import wording
from rushlight.ui.widgets import (
    STRETCH,
    IconButton,
    Tone,
    add_item,
    button,
    column,
    label,
    plain_tooltip,
    popup_menu,
    restyle,
    row,
    styled,
)

_STEPS = 1000


@dataclass(frozen=True)
class Situation:
    """What a card needs to know besides its own model."""

    jobs: Mapping[str, Job]
    memory: Memory
    loaded: str | None
    families: tuple[Family, ...]


class ModelCard(QFrame):
    """Each signal carries the `VariantEntry` that the card is showing."""

    install_requested = Signal(object)
    pause_requested = Signal(object)
    remove_requested = Signal(object)
    chat_requested = Signal(object)
    family_chosen = Signal(object, str)

    def __init__(self, entry: Entry, situation: Situation, recommendation: str = "") -> None:
        super().__init__()
        styled(self, "card")
        self.entry, self._situation = entry, situation
        unfinished = [variant for variant in entry.variants if variant.downloaded is not None]
        stored = [variant for variant in entry.variants if variant.on_disk]
        self._chosen = [*unfinished, *stored, entry.default][0].id
        self._is_put_forward = False

        self._title = label(size="reading", strong=True, wrap=True)
        self._chips = {name: _chip(name.capitalize()) for name in TRAITS if name != "installed"}
        self._loaded = _chip("Loaded")
        self.facts = label(size="small", tone="muted", wrap=True)
        self.fit = _chip("")
        self.options = IconButton("more", "", self._show_options)
        self.delete = IconButton("trash", "", self._request_removal)
        self.action = button("", self._act)
        self.action.setMinimumWidth(88)
        self.notice = label(size="small", wrap=True)
        self.notice.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.open_page = button("Open its page", self._open_page)
        self.bar = QProgressBar(textVisible=False)
        self.status = label(size="small", tone="muted", wrap=True)
        self.cancel = button("Cancel", self._request_removal, "quiet")
        status = row(self.status, self.cancel)
        status.setStretch(0, 1)
        self._transfer = QWidget()
        self._transfer.setLayout(column(self.bar, status, spacing=2, margins=(0, 4, 0, 0)))

        chips = QWidget()
        chips.setLayout(row(self._loaded, self.fit, *self._chips.values(), STRETCH, spacing=4))
        chips.setMinimumWidth(1)  # However many they are, the action must stay in sight.
        description = column(self._title, self.facts, spacing=3)
        if recommendation:
            description.insertWidget(0, label(recommendation, "small", "accent", strong=True))
        heading = row(description, self.delete, self.options, self.action, spacing=4)
        heading.setStretch(0, 1)
        notice = row(self.notice, self.open_page)
        notice.setStretch(0, 1)
        self.setLayout(column(heading, chips, notice, self._transfer, margins=(16, 14, 16, 14)))
        self.show_entry(entry, situation)

    @property
    def variant(self) -> VariantEntry:
        variants = self.entry.variants
        return next((v for v in variants if v.id == self._chosen), self.entry.default)

    @property
    def _job(self) -> Job | None:
        return self._situation.jobs.get(self.variant.name)

    @property
    def _underway(self) -> bool:
        return self._job is not None and self._job.state in ("queued", "running")

    def put_forward(self) -> None:
        """Make its action the one that stands out on the page."""
        self._is_put_forward = True
        self._show_action()

    def choose(self, variant_id: str) -> None:
        self._chosen = variant_id
        self.show_entry(self.entry, self._situation)

    def show_entry(self, entry: Entry, situation: Situation) -> None:
        self.entry, self._situation = entry, situation
        variant, name = self.variant, entry.display_name
        self._title.setText(name)
        for trait, chip in self._chips.items():
            chip.setVisible(trait in entry.traits)
        self._loaded.setVisible(variant.name == situation.loaded)
        self.facts.setText(wording.facts(entry, variant))
        self._show_fit()
        self.options.change("more", f"{'Family' if entry.imported else 'Variants'} of {name}")
        self.options.setEnabled(variant.installed or not entry.imported)
        self.delete.change("trash", f"Delete {name}")
        self.bar.setAccessibleName(f"Installing {name}")
        self.cancel.setAccessibleName(f"Cancel installing {name}")
        self.show_progress()

    def show_progress(self) -> None:
        variant, job = self.variant, self._job
        unfinished = self._underway or variant.downloaded is not None
        self.delete.setVisible(variant.on_disk and not unfinished)
        self._transfer.setVisible(unfinished)
        self.status.setText(wording.status(variant, job))
        done, total = variant.downloaded or 0, variant.download_size or 1
        if job and job.state == "running":
            done, total = job.progress.done, job.progress.total
        self.bar.setRange(0, _STEPS if total else 0)
        self.bar.setValue(_STEPS * done // total if total else 0)
        self._show_action()
        text, tone = self._notice()
        self.notice.setText(text)
        self.notice.setVisible(bool(text))
        restyle(self.notice, "tone", tone)
        self.open_page.setVisible(bool(job and job.page and not variant.installed))

    def _show_fit(self) -> None:
        variant, memory = self.variant, self._situation.memory
        text = "" if variant.name == self._situation.loaded else wording.fit(variant, memory)
        self.fit.setText(text)
        self.fit.setVisible(bool(text))
        need = f"Weights and a full context take about {format_size(variant.memory or 0)}."
        self.fit.setToolTip(plain_tooltip(memory.warning(variant) or need) if text else "")
        restyle(self.fit, "fit", "yes" if memory.fits(variant) else "no")

    def _show_action(self) -> None:
        variant, job = self.variant, self._job
        if self._underway:
            action = "Pause"
        elif variant.installed:
            action = "Chat"
        elif job and job.state == "failed":
            action = "Try again"
        elif variant.downloaded is not None:
            action = "Resume"
        else:
            action = "Repair" if variant.damage else "Install"
        self.action.setText(action)
        self.action.setAccessibleName(f"{action}: {self.entry.display_name}")
        self.action.setEnabled(
            variant.runnable and not (action == "Repair" and self.entry.imported)
        )
        stands_out = variant.installed or (self._is_put_forward and not self._underway)
        restyle(self.action, "look", "primary" if stands_out else "plain")

    def _notice(self) -> tuple[str, Tone]:
        variant, job = self.variant, self._job
        if job and job.message and not variant.installed:
            return job.message, "danger" if job.state == "failed" else "muted"
        if variant.damage and not self._underway:
            return variant.damage, "danger"
        others = [v for v in self.entry.variants if v.on_disk and v is not variant]
        also = f"Also on disk: {'; '.join(map(wording.variant_title, others))}." if others else ""
        sentences = variant.why_not_runnable, self.entry.licence_note, also
        return " ".join(filter(None, sentences)), "muted"

    def _act(self) -> None:
        if self._underway:
            self.pause_requested.emit(self.variant)
        elif self.variant.installed:
            self.chat_requested.emit(self.variant)
        else:
            self.install_requested.emit(self.variant)

    def _request_removal(self) -> None:
        self.remove_requested.emit(self.variant)

    def _open_page(self) -> None:
        if self._job:
            QDesktopServices.openUrl(QUrl(self._job.page))

    def _show_options(self) -> None:
        menu = popup_menu(self)
        if self.entry.imported:
            self._add_families(menu)
        else:
            self._add_variants(menu)
        menu.popup(self.options.mapToGlobal(self.options.rect().bottomLeft()))

    def _add_variants(self, menu: QMenu) -> None:
        for variant in self.entry.variants:
            text = wording.variant_choice(variant, default=variant is self.entry.default)
            item = add_item(menu, text, partial(self.choose, variant.id))
            item.setCheckable(True)
            item.setChecked(variant is self.variant)

    def _add_families(self, menu: QMenu) -> None:
        menu.addAction("Family").setEnabled(False)
        for family in self._situation.families:
            choose = partial(self.family_chosen.emit, self.variant, family.id)
            item = add_item(menu, family.name, choose)
            item.setCheckable(True)
            item.setChecked(family.id == self.entry.family.id)


def _chip(text: str) -> QLabel:
    return styled(label(text, "small"), "chip")
