from collections import Counter

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QAction, QColor, QStyleHints
from PySide6.QtWidgets import QScrollArea

from rushlight.ui.controls.theme import DARK, LIGHT
from rushlight.ui.session.preferences import FILE_NAME, Preferences
from tests.ui.driver import name_of, tab_stops


def background(app):
    return app.page.grab().toImage().pixelColor(2, 200).name()


def test_a_first_run_shows_the_models_and_keeps_what_is_typed(launch, tmp_path):
    app = launch(home=tmp_path / "new")
    assert app.window.models_page.isVisible()
    app.press("Ctrl+L")
    assert app.page.no_model.isVisible()
    app.ask("Hello")
    assert (app.draft(), app.notices.text("action")) == ("Hello", "Choose a model first.")


def test_a_starter_fills_the_composer(launch):
    app = launch()
    starter = next(iter(app.buttons(app.page.welcome)))
    app.click(starter)
    assert app.draft() == starter


def test_the_theme_follows_the_system_unless_one_is_chosen(launch, qapp, monkeypatch):
    def system_turns(scheme):
        monkeypatch.setattr(QStyleHints, "colorScheme", lambda hints: scheme)
        qapp.styleHints().colorSchemeChanged.emit(scheme)

    app = launch()
    app.ask("Hello")
    app.command("Light")
    app.command("System")
    system_turns(Qt.ColorScheme.Dark)
    assert background(app) == DARK.background and app.shown() == ["Hello", "Hello there."]
    system_turns(Qt.ColorScheme.Light)
    assert background(app) == LIGHT.background
    app.command("Dark")
    system_turns(Qt.ColorScheme.Light)
    assert background(app) == DARK.background


def luminance(color):
    channels = QColor(color).getRgbF()[:3]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("colors", [LIGHT, DARK], ids=["light", "dark"])
def test_text_has_the_contrast_that_wcag_asks_for(colors):
    surfaces = "background", "sidebar", "raised", "surface"
    pairs = [(text, ground) for text in ("ink", "muted", "danger") for ground in surfaces]
    pairs += [(text, "code") for text in ("keyword", "string", "number", "name", "comment")]
    pairs += [("accent", "background"), ("on_accent", "accent"), ("ink", "selection")]
    washes = "sure", "cached", "doubt_1", "doubt_2", "doubt_3"
    pairs += [(text, wash) for text in ("ink", "control") for wash in washes]
    for pair in pairs:
        darker, lighter = sorted(luminance(getattr(colors, name)) for name in pair)
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


def test_the_window_comes_back_as_it_was_left(launch):
    app = launch()
    app.window.resize(720, 560)
    app.window.picker.choose("beta")
    app.press("Ctrl+B")
    app.quit()
    again = launch()
    assert again.window.size().toTuple() == (720, 560)
    assert again.sidebar.isHidden() and again.loaded() == ["beta"]


@pytest.mark.parametrize("text", [b'{"scheme": "\xff', b'{"chat": 18446744073709551615}'])
def test_broken_preferences_do_not_keep_the_window_shut(launch, data, text):
    (data / FILE_NAME).write_bytes(text)
    assert launch().loaded() == ["alpha"]


def test_tab_reaches_every_control_in_reading_order_and_each_has_a_name(launch):
    app = launch("<think>Hm</think>```py\nx\n```")
    app.window.resize(1200, 800)
    app.ask("Hello")
    app.window.show_settings(True)
    app.type("draft")
    app.qtbot.wait(1)
    names = tab_stops(app)
    assert all(names)
    landmarks = ["Chats", "Your message", "Reply", "Copy code", "Message", "Send", "System prompt"]
    assert [name for name in names if name in landmarks] == landmarks


def test_no_page_scrolls_sideways_in_the_narrowest_window(launch):
    def fits(page):
        app.qtbot.wait(1)
        areas = (each for each in page.findChildren(QScrollArea) if each.isVisible())
        return [each.horizontalScrollBar().maximum() for each in areas] == [0]

    app = launch()
    app.ask("Hello")
    app.window.resize(app.window.minimumSize())
    app.window.show_models()
    app.wait(lambda: fits(app.window.models_page))
    app.press("Ctrl+I")
    for name in ("Reply", "Model", "Parity", "Compare", "Variants", "Sweep"):
        app.click(f"{name} page")
        app.settle()
        app.window.workspace.background.finish()
        app.wait(lambda: fits(app.window.lab))


def test_messages_are_reached_by_key_and_read_as_text(launch):
    app = launch("A **bold** reply")
    app.ask("Hello")
    app.press("Alt+Up")
    reader = QAccessible.queryAccessibleInterface(app.window.focusWidget())
    assert reader.text(QAccessible.Text.Value) == "A bold reply"
    app.press("Alt+Up")
    assert name_of(app.window.focusWidget()) == "Your message"
    app.press("Alt+Down")
    app.press("Alt+Down")
    assert app.composer.input.hasFocus()


def test_no_shortcut_has_two_meanings(launch):
    actions = launch().window.findChildren(QAction)
    uses = Counter(keys.toString() for action in actions for keys in action.shortcuts())
    assert len(uses) > 20 and [keys for keys, count in uses.items() if count > 1] == []


def test_the_chat_being_answered_is_remembered_without_a_clean_exit(launch, data):
    app = launch()
    app.ask("one")
    app.press("Ctrl+N")
    app.ask("two")
    assert Preferences.read(data).chat == app.page.chat_id
