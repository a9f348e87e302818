from PySide6.QtWidgets import QApplication

from rushlight import __version__


def test_about_copies_the_doctors_report(launch):
    app = launch()
    app.command("About Rushlight")
    about = QApplication.activeModalWidget()
    app.click("Copy", about)
    lines = QApplication.clipboard().text().splitlines()
    assert {f"Rushlight: {__version__}", "Models: alpha, beta"} <= set(lines)
    app.click("Close", about)
    assert QApplication.activeModalWidget() is None
