"""One model: what it is, how its install stands, and the one action that makes sense now."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QMenu, QProgressBar, QWidget

from rushlight.models.catalogue.advice import Suggestion, recommend
from rushlight.models.catalogue.entries import Entry, VariantEntry
from rushlight.models.catalogue.memory import SystemMemory
from rushlight.models.catalogue.registry import Family
from rushlight.models.download_queue import InstallJob
from rushlight.models.progress import format_size
from rushlight.ui.controls.theme import font
from rushlight.ui.controls.widgets import (
    IconButton,
    Tone,
    add_choice,
    button,
    column,
    label,
    popup_menu,
    restyle,
    row,
    styled,
)
from rushlight.ui.model_words import FEATURES, variant_title
from rushlight.ui.models_page import wording
from rushlight.ui.models_page.access import AccessPanel
from rushlight.ui.models_page.chips import chip, chip_row, show_fit

_STEPS = 1000


@dataclass(frozen=True)
class Situation:
    """What a card needs to know besides its own model."""

    jobs: Mapping[str, InstallJob]
    memory: SystemMemory
    loaded: Mapping[str, int]
    """The bytes that each model in memory takes, by name."""
    families: tuple[Family, ...]
    in_use: Collection[str]
    """The speech model and the embedder that the window uses, by name."""


class ModelCard(QFrame):
    """Each signal carries the `VariantEntry` that the card is showing."""

    install_requested = Signal(object, object)
    """Also the context that was chosen, or None."""
    rebuild_requested = Signal(object)
    pause_requested = Signal(object)
    remove_requested = Signal(object)
    chat_requested = Signal(object)
    """Or, for a speech model, to be dictated to."""
    unload_requested = Signal(object)
    family_chosen = Signal(object, str)

    def __init__(self, entry: Entry, situation: Situation, pick: Suggestion | None = None) -> None:
        super().__init__()
        styled(self, "card")
        self.entry, self._situation = entry, situation
        self._recommended = pick.variant if pick else recommend(entry, situation.memory)
        unfinished = [variant for variant in entry.variants if variant.downloaded is not None]
        stored = [variant for variant in entry.variants if variant.on_disk]
        self._chosen = [*unfinished, *stored, self._recommended][0].id
        self._context: int | None = None
        self._is_put_forward = False
        self.access: AccessPanel | None = None

        self._title = label(size="reading", strong=True, wrap=True)
        self._chips = {name: chip(words) for name, words in FEATURES.items()}
        self.loaded, self.fit = chip(tip="The memory that its weights and caches take."), chip()
        self.loaded.setProperty("fit", "yes")
        self.tested = chip("Tested", "It has been run in Rushlight with its real weights.")
        self.facts = label(size="small", tone="muted", wrap=True)
        self.options = IconButton("more", "", self._show_options)
        self.delete = IconButton("trash", "", self._request_removal)
        self.unload = IconButton("eject", "", self._request_unload, size=23)
        self.unload.setFont(font("small"))
        self.action = button("", self._act)
        self.action.setMinimumWidth(88)
        self.notice = label(size="small", wrap=True)
        self.notice.setMinimumWidth(1)  # A long address in it must not widen the page.
        self.notice.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.rebuild = button("", self._start_or_pause)
        self.rebuild.setMinimumWidth(88)
        self.bar = QProgressBar(textVisible=False)
        self.status = label(size="small", tone="muted", wrap=True)
        self.cancel = button("Cancel", self._request_removal, "quiet")
        status = row(self.status, self.cancel)
        status.setStretch(0, 1)
        self._transfer = QWidget()
        self._transfer.setLayout(column(self.bar, status, spacing=2, margins=(0, 4, 0, 0)))

        description = column(self._title, spacing=3)
        if pick:
            description.insertWidget(0, label(pick.reason, "small", "accent", strong=True))
        heading = row(description, self.delete, self.options, self.action, spacing=4)
        heading.setStretch(0, 1)
        about = column(heading, self.facts, spacing=3)
        if pick or (entry.task != "chat" and entry.good_for):
            about.insertWidget(1, good_for := label(entry.good_for, wrap=True))
            good_for.setContentsMargins(0, 2, 0, 4)
        chips = chip_row(self.loaded, self.unload, self.fit, self.tested, *self._chips.values())
        notice = row(self.notice, self.rebuild)
        notice.setStretch(0, 1)
        self._rows = column(about, chips, notice, self._transfer, margins=(16, 14, 16, 14))
        self.setLayout(self._rows)
        self.show_entry(entry, situation)

    @property
    def variant(self) -> VariantEntry:
        listed = self._listed
        return listed.with_context(self._context) if self._chosen_context else listed

    @property
    def _listed(self) -> VariantEntry:
        return next((v for v in self.entry.variants if v.id == self._chosen), self.entry.default)

    @property
    def _takes_context(self) -> bool:
        return self.entry.task == "chat" and self._listed.built and not self._listed.on_disk

    @property
    def _chosen_context(self) -> int | None:
        return self._context if self._takes_context else None

    @property
    def _job(self) -> InstallJob | None:
        return self._situation.jobs.get(self.variant.name)

    @property
    def _underway(self) -> bool:
        return self._job is not None and self._job.state in ("queued", "running")

    @property
    def _failed(self) -> bool:
        return self._job is not None and self._job.state == "failed"

    def put_forward(self) -> None:
        """Make its action the one that stands out on the page."""
        self._is_put_forward = True
        self._show_actions()

    def choose(self, variant_id: str) -> None:
        self._chosen = variant_id
        self.show_entry(self.entry, self._situation)

    def show_entry(self, entry: Entry, situation: Situation) -> None:
        self.entry, self._situation = entry, situation
        variant, name = self.variant, entry.display_name
        self._title.setText(name)
        for trait, badge in self._chips.items():
            badge.setVisible(trait in entry.traits)
        self.tested.setVisible(entry.has_run(variant))
        self.loaded.setVisible(is_loaded := variant.name in situation.loaded)
        self.loaded.setText(f"Loaded  ·  {format_size(situation.loaded.get(variant.name, 0))}")
        self.unload.setVisible(is_loaded)
        self.unload.change("eject", f"Unload {name}", "Unload")
        self.facts.setText(wording.facts(entry, variant))
        show_fit(self.fit, None if is_loaded else variant, situation.memory)
        self.options.change("more", f"{'Family' if entry.imported else 'Variants'} of {name}")
        self.options.setEnabled((variant.installed and entry.task == "chat") or not entry.imported)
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
        self._show_actions()
        text, tone = self._notice()
        self.notice.setText(text)
        self.notice.setVisible(bool(text))
        restyle(self.notice, "tone", tone)
        self._show_access(job.page if job else "")

    def _show_access(self, page: str) -> None:
        if page and self.access is None:
            self.access = AccessPanel()
            self.access.logged_in.connect(self._start)
            self._rows.insertWidget(self._rows.indexOf(self._transfer), self.access)
        if self.access:
            self.access.page = page
            self.access.setVisible(bool(page))

    def _show_actions(self) -> None:
        variant, name = self.variant, self.entry.display_name
        if self._underway:
            next_step = "Pause"
        elif self._failed:
            next_step = "Try again"
        elif variant.downloaded is not None:
            next_step = "Resume"
        elif variant.installed:
            next_step = "Rebuild"
        else:
            next_step = "Repair" if variant.damage else "Install"
        # An installed model stays usable while it is rebuilt, so that has a button of its own.
        action, is_chat = next_step, self.entry.task == "chat"
        if variant.installed:
            action = wording.use(self.entry, in_use=variant.name in self._situation.in_use)
        for control, text in ((self.action, action), (self.rebuild, next_step)):
            control.setText(text)
            control.setAccessibleName(f"{text}: {name}")
        self.rebuild.setVisible(
            variant.installed and (variant.outdated or variant.downloaded is not None)
        )
        self.action.setEnabled(
            variant.runnable
            and not (action == "Repair" and self.entry.imported)
            and action not in (wording.IN_USE, wording.NOT_IN_USE)
        )
        stands_out = is_chat and (
            variant.installed or (self._is_put_forward and not self._underway)
        )
        restyle(self.action, "look", "primary" if stands_out else "plain")

    def _notice(self) -> tuple[str, Tone]:
        variant, job = self.variant, self._job
        is_current = not variant.installed or variant.outdated or variant.downloaded is not None
        if job and job.message and not job.page and is_current:
            return job.message, "danger" if self._failed else "muted"
        if variant.damage and not self._underway:
            return variant.damage, "danger"
        if variant.installed and variant.downloaded is not None:
            return "You can use it while it is rebuilt.", "muted"
        others = [v for v in self.entry.variants if v.on_disk and v.id != variant.id]
        sentences = (
            variant.warning,
            wording.ONE_EMBEDDER if self.action.text() == wording.NOT_IN_USE else "",
            wording.rebuild_offer(variant) if variant.outdated else "",
            variant.why_not_runnable,
            self.entry.licence_note,
            f"Also on disk: {'; '.join(map(variant_title, others))}." if others else "",
        )
        return " ".join(filter(None, sentences)), "danger" if variant.warning else "muted"

    def _act(self) -> None:
        if self.variant.installed:
            self.chat_requested.emit(self.variant)
        else:
            self._start_or_pause()

    def _start_or_pause(self) -> None:
        if self._underway:
            self.pause_requested.emit(self.variant)
        else:
            self._start()

    def _start(self) -> None:
        if self.variant.installed:
            self.rebuild_requested.emit(self.variant)
        else:
            self.install_requested.emit(self.variant, self._chosen_context)

    def _request_unload(self) -> None:
        self.unload_requested.emit(self.variant)

    def _request_removal(self) -> None:
        self.remove_requested.emit(self.variant)

    def _choose_context(self, context: int | None) -> None:
        self._context = context
        self.show_entry(self.entry, self._situation)

    def _show_options(self) -> None:
        menu = popup_menu(self)
        if self.entry.imported:
            self._add_families(menu)
        else:
            self._add_variants(menu)
        menu.popup(self.options.mapToGlobal(self.options.rect().bottomLeft()))

    def _add_variants(self, menu: QMenu) -> None:
        for variant in self.entry.variants:
            text = wording.variant_choice(variant, recommended=variant.id == self._recommended.id)
            add_choice(menu, text, partial(self.choose, variant.id), variant.id == self.variant.id)
        if self._takes_context:
            menu.addSeparator()
            menu.addAction("Context").setEnabled(False)
            for context, text in wording.context_choices(self._listed.context).items():
                choose = partial(self._choose_context, context)
                add_choice(menu, text, choose, context == self._context)

    def _add_families(self, menu: QMenu) -> None:
        menu.addAction("Family").setEnabled(False)
        for family in self._situation.families:
            choose = partial(self.family_chosen.emit, self.variant, family.id)
            add_choice(menu, family.name, choose, family.id == self.entry.family.id)
