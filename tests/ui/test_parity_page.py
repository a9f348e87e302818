"""The phone's release in the settings, and a folder of records on the Parity page."""

import json
from xml.etree import ElementTree

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from rushlight.service.pool import load_chat
from rushlight.ui.settings.reply_page import ReplyPage
from tests.ui.test_lab import inspect, problem, turn_to


def test_a_reply_under_0_10_is_exported_and_judged_in_a_folder(launch, tmp_path, monkeypatch):
    app, folder = launch(loader=load_chat), tmp_path / "records"
    app.window.resize(1200, 800)
    folder.mkdir()
    app.page.settings.change(sampling={"max_tokens": 12})
    app.page.settings.set_match_phone(True)
    app.press("Ctrl+Shift+,")
    QTest.keyClick(app.window.findChild(ReplyPage).phone_version, Qt.Key.Key_Down)
    app.ask("Hello")
    assert app.last().generation.settings.phone_version == "0.10"

    targets = [tmp_path / "parity.xml", folder / "a.json"]
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(targets.pop()), ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))
    inspect(app)
    app.click("Export as a record…")
    app.wait(lambda: problem(app).startswith("Exported"))
    record = json.loads((folder / "a.json").read_bytes())
    assert record["runtime_version"] == "0.10"
    (folder / "b.json").write_text(json.dumps(record | {"ended": "maybe"}, indent=0))
    page = turn_to(app, "Parity")
    app.click("Open a folder…")
    app.wait(lambda: "b.json is not valid at line" in problem(app))

    (folder / "b.json").write_text(json.dumps(record | {"prompt_tokens": [70]}))
    app.click("Open a folder…")
    app.wait(page.folder.isVisible)
    assert page.folder.summary.text() == "2 records: 1 agrees, 1 differs (1 prompt)."
    assert page.summary.text().startswith("The prompt differs")
    page.folder.table.selectRow(1)
    assert "same tokens" in page.summary.text()
    app.click("Export as JUnit…")
    app.wait(lambda: "parity.xml." in problem(app))
    assert ElementTree.parse(tmp_path / "parity.xml").getroot().get("failures") == "1"
