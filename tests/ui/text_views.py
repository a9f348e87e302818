"""A text view on its own, driven as a row of the transcript drives it."""

import time

from PySide6.QtWidgets import QApplication

from rushlight.ui.markdown.view import TextView


def settle(view, width=600):
    deadline = time.monotonic() + 60
    view.fit(width)
    while not view.is_settled:
        assert time.monotonic() < deadline
        time.sleep(0.001)
        QApplication.processEvents()
    view.fit(width)
    return view


def view_of(text, step=None, width=600, **options):
    view = TextView("Reply", **options)
    for end in range(0, len(text), step) if step else ():
        view.show_text(text[:end], finished=False)
        QApplication.processEvents()
    view.show_text(text)
    return settle(view, width)


def copied(view, selection=None):
    if selection is None:
        view.selectAll()
    else:
        view.setTextCursor(selection)
    view.copy()
    return QApplication.clipboard().text()
