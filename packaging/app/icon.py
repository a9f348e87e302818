"""The application's icon as one large picture, which PyInstaller turns into ICO or ICNS."""

from pathlib import Path

from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer


def render_icon(drawing: Path, target: Path) -> Path:
    picture = QImage(1024, 1024, QImage.Format.Format_ARGB32)
    picture.fill(0)
    with QPainter(picture) as painter:
        QSvgRenderer(str(drawing)).render(painter)
    if not picture.save(str(target)):
        raise OSError(f"Cannot write {target}.")
    return target
