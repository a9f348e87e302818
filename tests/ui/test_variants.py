from PySide6.QtWidgets import QApplication, QFileDialog

from rushlight.service.pool import load_chat
from tests.ui.driver import tab_stops


def test_two_models_are_set_side_by_side_after_a_bad_set_is_refused(launch, tmp_path, monkeypatch):
    app = launch(loader=load_chat)
    app.window.resize(1200, 800)
    app.press("Ctrl+Shift+I")
    app.click("Variants page")
    page, labelled, report = (
        app.window.lab.pages["Variants"],
        tmp_path / "a.csv",
        tmp_path / "a.html",
    )
    assert page.chosen.text() == "alpha"
    page.models.click()
    menu = QApplication.activePopupWidget()
    menu.actions()[1].trigger()
    menu.close()
    labelled.write_text("prompt,answer,choices\nOne,c,a|b\n")
    page.take_file("set", labelled)
    page.run.click()
    app.settle()
    assert "a.csv, line 2: the answer 'c'" in app.window.lab.notices.text("action")

    labelled.write_text("prompt,answer,choices\nOne,a,a|b\nOne,b,a|b\n")
    page.run.click()
    app.settle()
    cells = {
        page.cells.horizontalHeaderItem(column).text().split("\n")[0]: [
            page.cells.item(row, column).text() for row in range(page.cells.rowCount())
        ]
        for column in range(page.cells.columnCount())
    }
    assert sorted(cells["Variant"]) == ["alpha", "beta"]
    assert cells["KL"][0] == "reference" and float(cells["KL"][1]) >= 0
    assert [cell[:3] for cell in cells["Accuracy"]] == ["50%", "50%"]
    assert page.verdict.text() in ("Ship alpha", "Ship beta")
    assert len(page.plot.plot.points) == 2 and not page.plot.grab().isNull()
    assert all(tab_stops(app))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *given: (str(report), ""))
    page.save.click()
    assert page.verdict.text() in report.read_text(encoding="utf-8")
