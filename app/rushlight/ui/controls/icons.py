"""The line icons in `resources/icons`, drawn in any colour at the screen's own resolution."""

from functools import cache

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from rushlight.paths import bundled


def application_icon() -> QIcon:
    return QIcon(str(bundled("resources") / "rushlight.svg"))


def replace_stock_icons() -> None:
    """Qt's own dialogs ask an icon theme before they use their built-in pictures."""
    QIcon.setThemeSearchPaths([str(bundled("resources"))])
    QIcon.setThemeName("dialog-icons")


def draw_icon(painter: QPainter, name: str, color: str, area: QRect, size: int = 18) -> None:
    """Draw the icon in the middle of `area`."""
    picture = pixmap(name, color, size, painter.device().devicePixelRatioF())
    left, top = (area.width() - size) // 2, (area.height() - size) // 2
    painter.drawPixmap(area.x() + left, area.y() + top, picture)


@cache
def pixmap(name: str, color: str, size: int, pixel_ratio: float) -> QPixmap:
    source = (bundled("resources") / "icons" / f"{name}.svg").read_bytes()
    picture = QPixmap(round(size * pixel_ratio), round(size * pixel_ratio))
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        QSvgRenderer(source.replace(b"currentColor", color.encode())).render(painter)
    picture.setDevicePixelRatio(pixel_ratio)
    return picture
