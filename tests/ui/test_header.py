"""The header's variant, preset and system prompt, and the model picker's menu."""

import shutil

import pytest
from PySide6.QtCore import QRect, Qt
from PySide6.QtWidgets import QAbstractButton, QApplication

from rushlight.history.records import ChatSettings
from rushlight.ui.models_page.card import ModelCard
from tests.support.tiny import FIXTURES


@pytest.fixture
def app(launch, home):
    app = launch(home=shutil.copytree(FIXTURES / "stored" / "2" / "home", home))
    app.window.commands.new()
    return app


def test_the_header_names_the_variant(app):
    app.window.picker.choose("tiny:xnnpack-int8")
    assert app.window.picker.variant == "int8, published"


def test_the_picker_describes_a_model_as_its_card_does_and_takes_the_keys(app):
    app.window.show_models()
    app.window.models_page.search_for("built")
    cards = app.window.findChildren(ModelCard)
    [card] = (each for each in cards if each.isVisible() and each.entry.id == "built")
    on_card = {part for text in app.texts(card) for part in text.split("  ·  ")}
    app.press("Ctrl+Shift+L")
    menu = QApplication.activePopupWidget()
    [item] = (each for each in menu.actions() if each.text() == "built")
    facts = item.defaultWidget().accessibleDescription().split("  ·  ")
    assert len(facts) >= 3 and set(facts) <= on_card
    for _ in range(menu.actions().index(item) + 1):
        app.qtbot.keyClick(menu, Qt.Key.Key_Down)
    app.qtbot.keyClick(menu, Qt.Key.Key_Return)
    assert app.host.model.name == "built"


def test_a_preset_is_named_while_the_chat_equals_it_and_then_the_prompt(app):
    pill, editor = app.page.header.prompt, app.page.settings
    assert pill.isHidden()
    app.store.save_preset("Poet", poet := ChatSettings("Rhyme\nalways.", {"top_k": 3}))
    editor.replace_all(poet, "")
    editor.change(thinking=True)
    assert (pill.accessibleName(), pill.accessibleDescription()) == (
        "Preset: Poet",
        "Rhyme\nalways.",
    )
    editor.change(sampling={})
    assert pill.words == "Rhyme always."
    app.window.show_settings(False)
    app.click("System prompt in force")
    assert app.window.settings.is_showing("General")


def test_nothing_overlaps_in_the_narrowest_window(app):
    app.window.picker.choose("tiny:xnnpack-int8")
    app.window.commands.new(app.store.folders.create("A folder with a long name " * 3))
    app.page.settings.change(system_prompt="A long system prompt " * 50)
    app.settle()
    app.window.resize(440, 600)
    QApplication.processEvents()
    header = app.page.header
    areas = [each.geometry() for each in header.findChildren(QAbstractButton) if each.isVisible()]
    assert len(areas) == 6 and all(header.rect().contains(area) for area in areas)
    assert not any(QRect.intersects(a, b) for a in areas for b in areas if a is not b)
