"""Colours by meaning, font sizes, and applying them to the application."""

import dataclasses
from dataclasses import dataclass
from string import Template
from typing import Literal

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QFontInfo, QPalette
from PySide6.QtWidgets import QApplication

from rushlight.paths import bundled
from rushlight.ui.controls.icons import replace_stock_icons

Scheme = Literal["system", "light", "dark"]
TextSize = Literal["small", "normal", "reading", "title", "headline"]

_QT_SCHEMES: dict[Scheme, Qt.ColorScheme] = {
    "system": Qt.ColorScheme.Unknown,
    "light": Qt.ColorScheme.Light,
    "dark": Qt.ColorScheme.Dark,
}
_SMALLEST_PIXELS = 13
_SCALES: dict[TextSize, float] = {
    "small": 0.92,
    "normal": 1.0,
    "reading": 1.15,
    "title": 1.25,
    "headline": 1.85,
}


@dataclass(frozen=True)
class Colors:
    background: str
    sidebar: str
    raised: str
    surface: str
    hover: str
    code: str
    hairline: str
    border: str
    ink: str
    muted: str
    faint: str
    accent: str
    accent_hover: str
    accent_wash: str
    on_accent: str
    selection: str
    danger: str
    danger_wash: str
    success: str
    keyword: str
    string: str
    number: str
    name: str
    comment: str
    control: str
    cached: str
    sure: str
    doubt_1: str
    doubt_2: str
    doubt_3: str


_LIGHT_AND_DARK = {
    "background": ("#fdfcfa", "#1c1b19"),
    "sidebar": ("#f6f4f0", "#161513"),
    "raised": ("#ffffff", "#262422"),
    "surface": ("#f0ede7", "#2e2c29"),
    "hover": ("#e9e5de", "#33302c"),
    "code": ("#f6f4f0", "#131211"),
    "hairline": ("#eae6df", "#272522"),
    "border": ("#ddd8cf", "#3c3934"),
    "ink": ("#211e1a", "#ece8e1"),
    "muted": ("#686259", "#a8a297"),
    "faint": ("#8f887d", "#7d776e"),
    "accent": ("#b4500e", "#f2a44e"),
    "accent_hover": ("#9a430a", "#f7b970"),
    "accent_wash": ("#fbebdc", "#3d2e1d"),
    "on_accent": ("#ffffff", "#231505"),
    "selection": ("#f7d9b5", "#634521"),
    "danger": ("#b3261e", "#ff9a8f"),
    "danger_wash": ("#fcebe8", "#3b2320"),
    "success": ("#2b7a3d", "#84c98f"),
    "keyword": ("#9c3585", "#e29ad0"),
    "string": ("#2b7036", "#a3cf8f"),
    "number": ("#a84b0c", "#f2b06b"),
    "name": ("#1f5fad", "#8cbcf2"),
    "comment": ("#726b61", "#8f897e"),
    "control": ("#5b2591", "#e3c8ff"),
    "cached": ("#d9e9f8", "#263c52"),
    "sure": ("#ece8e1", "#3a3733"),
    "doubt_1": ("#fdedbf", "#54481f"),
    "doubt_2": ("#fbd0a0", "#74471a"),
    "doubt_3": ("#f5a99b", "#8a3429"),
}
LIGHT = Colors(**{name: light for name, (light, _) in _LIGHT_AND_DARK.items()})
DARK = Colors(**{name: dark for name, (_, dark) in _LIGHT_AND_DARK.items()})


def colors() -> Colors:
    """The current colours. Call it at each paint, so that a change of theme is picked up."""
    return DARK if QApplication.palette().window().color().lightness() < 128 else LIGHT


def font(size: TextSize = "normal", *, strong: bool = False) -> QFont:
    result = QApplication.font()
    result.setPixelSize(round(QFontInfo(result).pixelSize() * _SCALES[size]))
    result.setWeight(QFont.Weight.DemiBold if strong else QFont.Weight.Normal)
    return result


def code_families() -> list[str]:
    system = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
    # Windows names Courier New as its fixed font, so better ones come first.
    preferred = ["Cascadia Mono", "Consolas"] if system == "Courier New" else []
    return [*preferred, system]


def code_font(size: TextSize) -> QFont:
    result = font(size)
    result.setFamilies(code_families())
    return result


class Theme(QObject):
    """Applies the light or the dark colours, and follows the system's choice unless told not to."""

    changed = Signal()

    def __init__(self, application: QApplication, scheme: Scheme = "system") -> None:
        super().__init__(application)
        self._application = application
        self._scheme = scheme
        self._applied: Colors | None = None
        application.setStyle("Fusion")
        application.setFont(_interface_font())
        replace_stock_icons()
        application.styleHints().colorSchemeChanged.connect(self._apply)
        self.set_scheme(scheme)

    def set_scheme(self, scheme: Scheme) -> None:
        self._scheme = scheme
        # For what the system draws, such as the title bar.
        self._application.styleHints().setColorScheme(_QT_SCHEMES[scheme])
        self._apply()

    def _apply(self) -> None:
        system_is_dark = self._application.styleHints().colorScheme() == Qt.ColorScheme.Dark
        dark = system_is_dark if self._scheme == "system" else self._scheme == "dark"
        chosen = DARK if dark else LIGHT
        if chosen is self._applied:
            return
        self._applied = chosen
        resources = bundled("resources")
        sheet = Template((resources / "window.qss").read_text(encoding="utf-8"))
        self._application.setPalette(_palette(chosen))
        self._application.setStyleSheet(
            sheet.substitute(dataclasses.asdict(chosen), resources=resources.as_posix())
        )
        self.changed.emit()


def _interface_font() -> QFont:
    result = QFontDatabase.systemFont(QFontDatabase.SystemFont.GeneralFont)
    result.setPixelSize(max(_SMALLEST_PIXELS, QFontInfo(result).pixelSize()))
    if result.family() == "Sans Serif":  # The desktop has no preference of its own.
        result.setFamilies(["Inter", "Sans Serif"])
    return result


def _palette(chosen: Colors) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(chosen.surface), QColor(chosen.background))
    for color, roles in (
        (chosen.ink, (role.WindowText, role.Text, role.ButtonText, role.HighlightedText)),
        (chosen.raised, (role.Base,)),
        (chosen.surface, (role.AlternateBase,)),
        (chosen.selection, (role.Highlight,)),
        (chosen.accent, (role.Link, role.LinkVisited, role.Accent)),
        (chosen.faint, (role.PlaceholderText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(color))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(chosen.faint))
    return palette
