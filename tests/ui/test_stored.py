"""What earlier releases stored must open. A failure here is never mended in the fixture."""

import json
import shutil

import pytest

from rushlight.history.database import Database
from rushlight.history.store import Store
from rushlight.service.pool import load_chat
from rushlight.ui.transcript.tool_card import ToolCard
from tests.support.exchange import import_chat
from tests.support.stored_content import read_chat, read_folder
from tests.support.tiny import FIXTURES

STORED = FIXTURES / "stored"
each_release = pytest.mark.parametrize(
    "kept", [file.parent for file in STORED.glob("*/content.json")], ids=lambda path: path.name
)


def content_of(kept):
    return json.loads((kept / "content.json").read_text(encoding="utf-8"))


def without_new_fields(found, known):
    if isinstance(found, dict) and isinstance(known, dict):
        return {name: without_new_fields(found[name], known[name]) for name in known}
    if isinstance(found, list) and isinstance(known, list) and len(found) == len(known):
        return list(map(without_new_fields, found, known))
    return found


@each_release
def test_a_data_folder_still_holds_all_that_it_held(kept, home):
    expected = content_of(kept)
    found = read_folder(shutil.copytree(kept / "home", home))
    assert without_new_fields(found, expected) == expected


@each_release
def test_an_export_still_imports_whole(kept, home):
    expected, store = content_of(kept)["chats"][0], Store(Database(None), home)
    if json.loads((kept / "export.json").read_bytes())["version"] < 3:
        expected["summary"]["pinned"] = False
    expected["settings"]["granted_folder"] = ""
    expected["permissions"] = expected["settings"]["folders"] = []
    expected["settings"]["collections"] = []
    found = read_chat(store, import_chat(store, kept / "export.json"))
    assert without_new_fields(found, expected) == expected


def test_the_first_releases_folder_opens_in_the_window_and_its_chats_go_on(launch, home):
    app = launch(home=shutil.copytree(STORED / "1" / "home", home), loader=load_chat)
    assert app.loaded() == ["mine"]
    assert app.window.picker.installed() == {"tiny:xnnpack-int8": "Tiny", "mine": "mine"}
    pinned, tides, _, *others = app.titles()
    assert (pinned, tides) == ("Pinned", "Tides")
    assert others == ["Never sent", "Tell a story", "Is water wet?"]

    assert app.shown() == [
        *("Why do we have tides?", "Mostly the Moon."),
        *("How often?", "Twice.", "Six sevens?", "It is 42."),
    ]
    assert [item.text() for item in app.row(0).strip.items] == ["High water at 6:10\n"]
    assert app.row(1).state.message.reasoning == "The Moon?"
    cards = [card.accessibleName() for card in app.row(-1).findChildren(ToolCard)]
    assert cards == ["calculator: Done", "Malformed call: Not run"]
    assert app.draft() == "And in 北京?" and app.composer.tools.isChecked()
    assert [item.name for item in app.composer.strip.items] == ["shore.png", "waves.wav"]
    app.click("Next version", app.row(2))
    assert app.shown()[2:] == ["How often? Daily?", "Yes."]

    app.page.open(app.store.search("wet")[0].chat.id)
    app.click("Previous version", app.row(1))
    assert app.row(1).probabilities.accessibleDescription() == "Yes 100.0%, No 0.0%"
    app.ask("And ice?")
    assert app.shown()[:3] == ["Is water wet?", "Yes", "And ice?"]
    assert app.shown()[3] in ("Yes", "No")

    app.page.open(app.store.search("once")[0].chat.id)
    assert app.shown() == ["Tell a story", "Once up"] and app.status().startswith("Stopped")
    assert "Continue" in app.buttons(app.view) and app.composer.phone.isChecked()
