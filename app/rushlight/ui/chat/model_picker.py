"""Choosing the model, and everything that follows from changing, unloading or losing it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QMenu, QSizePolicy

from rushlight.errors import RushlightError
from rushlight.models.catalogue.entries import Entry, VariantEntry
from rushlight.models.library import InstalledModel, ModelLibrary
from rushlight.models.progress import format_size
from rushlight.ui.chat.model_choice import ModelChoice
from rushlight.ui.controls.icons import draw_icon
from rushlight.ui.controls.theme import colors, font
from rushlight.ui.controls.widgets import IconButton, add_item, draw_elided, popup_menu
from rushlight.ui.model_words import variant_title
from rushlight.ui.workspace import Workspace

_LONGEST_NAME, _NARROWEST = 260, 120
_LEFT, _GAP, _RIGHT = 26, 8, 30


class ModelPicker(IconButton):
    manager_requested = Signal()

    def __init__(self, library: ModelLibrary, workspace: Workspace) -> None:
        super().__init__("", "Model", self.open_menu, size=34)
        self._library, self._host = library, workspace.host
        self._turns, self._notices = workspace.turns, workspace.notices
        self._title = self.variant = self.status = ""
        self._described: InstalledModel | None = None
        self.has_looked = False
        """Until then, having no model does not mean that none is installed."""
        self.setFont(font("reading", strong=True))
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self._host.changed.connect(self._refresh)
        self._host.load_progressed.connect(self.update)
        self._refresh()

    @property
    def summary(self) -> str:
        """The chosen model's memory if it is loaded, or else its status."""
        if (model := self._host.model) is None:
            return ""
        if load := self._host.chosen_load:
            return f"Loading{load.suffix}"
        if self.status != "Loaded":
            return self.status
        return f"{format_size(self._host.loaded[model.name].memory)} in memory"

    def installed(self) -> dict[str, str]:
        """Labels by full name. A variant is spelled out only where there is a choice of them."""
        return {variant.name: text for text, _, variant in self._choices()}

    def name_if_installed(self, model_id: str, variant: str) -> str | None:
        model = self._find(f"{model_id}:{variant}")
        return model.name if model else None

    def restore(self, name: str) -> None:
        """Choose and load the remembered model, or else any, unless it crashed the last run."""
        self.has_looked = True
        installed = self.installed()
        name = name if name in installed else next(iter(installed), "")
        if not name or (model := self._library.installed(name)) is None:
            return
        suspect = self._host.died_with(model)
        self._host.choose(model, load=not suspect)
        if suspect:
            self._notices.post(
                "model",
                f"Rushlight ended suddenly while {model.display_name} was running, so it is not "
                "loaded.",
                ("Load it", partial(self.choose, name)),
                error=False,
            )

    def choose(self, name: str) -> bool:
        with self._notices.reporting():
            if (model := self._library.installed(name)) is None:
                raise RushlightError(f"{name} is not installed any more.")
            if model != self._host.model:
                self._turns.stop()
            self._notices.clear("model", "original model")
            if model != self._host.model or self._turns.current is None:
                self._host.choose(model)
            return True
        return False

    def unload(self, name: str | None = None) -> None:
        """This model, or all of them."""
        if name is None or self._is_chosen(name):
            self._turns.stop()
            self._notices.clear("model")
        self._host.unload(name)

    def unload_chosen(self) -> None:
        if self._host.model:
            self.unload(self._host.model.name)

    def let_go_of(self, name: str) -> None:
        self.unload(name)
        if self._is_chosen(name):
            self._host.choose(None)

    def catch_up(self) -> None:
        """A chosen or loaded model may have been removed, moved or given another family."""
        host = self._host
        for name, loaded in host.loaded.items():
            if not self._is_chosen(name) and self._find(name) != loaded.model:
                host.unload(name)
        if (chosen := host.model) is None:
            return
        if (model := self._find(chosen.name)) is None:
            self.let_go_of(chosen.name)
        elif model != chosen:
            self._turns.stop()
            host.choose(model, load=model.name in host.loaded)

    def open_menu(self) -> None:
        menu = self._menu_of_models(self.choose)
        self._add_loaded(menu)
        menu.addSeparator()
        add_item(menu, "Manage models…", self.manager_requested.emit)
        menu.popup(self.mapToGlobal(self.rect().bottomLeft()))

    def choose_then(self, action: Callable[[], None], place: QPoint) -> None:
        menu = self._menu_of_models(lambda name: action() if self.choose(name) else None)
        menu.addSeparator()
        add_item(menu, "Get another model…", self.manager_requested.emit)
        menu.popup(place)

    def sizeHint(self) -> QSize:
        title = self.fontMetrics().horizontalAdvance(self._title)
        return QSize(_LEFT + title + _variant_width(self.variant) + _RIGHT, 34)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint().boundedTo(QSize(_NARROWEST, 34))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        theme, area = colors(), self.rect()
        dot = {"Loaded": theme.success, "Loading": theme.accent}.get(self.status, theme.border)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_words(painter, area.adjusted(_LEFT, 0, -_RIGHT, 0))
            draw_icon(painter, "chevron-down", theme.muted, QRect(area.right() - 26, 1, 20, 34))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(dot))
            painter.drawEllipse(11, area.height() // 2 - 4, 8, 8)
            if (load := self._host.chosen_load) and load.percent:
                track = QRectF(11, area.height() - 4, area.width() - 22, 2)
                for color, share in ((theme.border, 1), (theme.accent, load.percent / 100)):
                    painter.setBrush(QColor(color))
                    done = track.adjusted(0, 0, (share - 1) * track.width(), 0)
                    painter.drawRoundedRect(done, 1, 1)

    def _paint_words(self, painter: QPainter, area: QRect) -> None:
        """Short of room, the variant shrinks to its precision, and then the name is cut."""
        metrics, variant = self.fontMetrics(), self.variant
        if metrics.horizontalAdvance(self._title) + _variant_width(variant) > area.width():
            variant = variant.split(",")[0]
        room = area.width() - _variant_width(variant)
        title = metrics.elidedText(self._title, Qt.TextElideMode.ElideMiddle, room + 1)
        painter.setPen(QColor(colors().ink))
        painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, title)
        rest = area.adjusted(metrics.horizontalAdvance(title) + _GAP, 1, 2, 1)
        draw_elided(painter, rest, variant, "small", colors().muted)

    def _choices(self) -> Iterator[tuple[str, Entry, VariantEntry]]:
        for entry in self._library.entries("chat"):
            variants = [variant for variant in entry.variants if variant.installed]
            for variant in variants:
                detail = f" ({variant.id})" if len(variants) > 1 else ""
                yield entry.display_name + detail, entry, variant

    def _variant_of(self, model: InstalledModel | None) -> str:
        """Empty for an imported file that does not say what it is."""
        with suppress(RushlightError):
            for _, _, variant in self._choices() if model else ():
                if model and variant.name == model.name and variant.precision:
                    return variant_title(variant)
        return ""

    def _find(self, name: str) -> InstalledModel | None:
        with suppress(RushlightError):
            return self._library.installed(name)
        return None

    def _menu_of_models(self, on_choose: Callable[[str], object]) -> QMenu:
        menu = popup_menu(self)
        with self._notices.reporting():
            for text, entry, variant in self._choices():
                menu.addAction(item := ModelChoice(menu, text, entry, variant))
                item.setChecked(self._is_chosen(variant.name))
                item.triggered.connect(lambda _, name=variant.name: on_choose(name))
        return menu

    def _add_loaded(self, menu: QMenu) -> None:
        """The models in memory, the one used last first. A tab puts the size in its own column."""
        if not (loaded := list(reversed(self._host.loaded.values()))):
            return
        labels = self.installed()
        menu.addSeparator()
        menu.addAction("In memory").setEnabled(False)
        for each in loaded:
            label = labels.get(each.name, each.model.display_name)
            text = f"Unload {label}\t{format_size(each.memory)}"
            item = add_item(menu, text, partial(self.unload, each.name))
            item.setEnabled(not self._host.is_unloading(each.name))
        if len(loaded) > 1:
            total = format_size(sum(each.memory for each in loaded))
            add_item(menu, f"Unload all\t{total}", self.unload)

    def _is_chosen(self, name: str) -> bool:
        return self._host.model is not None and self._host.model.name == name

    def _refresh(self) -> None:
        host = self._host
        title = host.model.display_name if host.model else "Choose a model"
        if host.model and host.is_ready:
            self.status = "Unloading" if host.is_unloading(host.model.name) else "Loaded"
        else:
            self.status = "Loading" if host.is_loading else "Not loaded"
        if host.model != self._described:
            self._described, self.variant = host.model, self._variant_of(host.model)
            self.setAccessibleDescription(self.variant)
            self.updateGeometry()
            self.update()
        self._title = self.fontMetrics().elidedText(
            title, Qt.TextElideMode.ElideMiddle, _LONGEST_NAME
        )
        self.change("", f"{title}: {self.status.lower()}" if host.model else title)


def _variant_width(variant: str) -> int:
    return _GAP + QFontMetrics(font("small")).horizontalAdvance(variant) if variant else 0
