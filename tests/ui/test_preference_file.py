import json

import msgspec
import pytest

from rushlight.ui.session.preference_editor import DAMAGED_FILE_NAME
from rushlight.ui.session.preferences import FILE_NAME, Preferences
from tests.support.tiny import FIXTURES

CHOSEN = Preferences(
    scheme="dark",
    zoom=125,
    default_system_prompt='Say "plain": true, in 北京.\n"chat": 9',
    threads=3,
    memory_budget_gb=2.5,
    draft_models={"zoom": "tiny", "model": "small"},
    model="mine",
    chat=4,
    geometry=b"\x01\xff",
)


def written(home):
    CHOSEN.write(home)
    return (home / FILE_NAME).read_text(encoding="utf-8")


def test_the_released_file_opens_whole_and_is_written_back_with_all_it_had(tmp_path):
    released = FIXTURES / "stored" / "2" / "home"
    before = json.loads((released / FILE_NAME).read_bytes())
    Preferences.read(released).write(tmp_path)
    assert json.loads((tmp_path / FILE_NAME).read_bytes()).items() >= before.items()


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace('"\n}', '",\n}').encode(),
        lambda text: text.replace('"dark",', '"dark" // for the evening').encode(),
        lambda text: text.replace("125", '"125"').encode(),
        lambda text: text.replace("{", '{"from_a_later_release": [1],', 1).encode(),
        lambda text: text[:-2].encode(),
    ],
    ids=["BOM", "UTF-16", "last comma", "comment", "quoted", "unknown", "cut"],
)
def test_a_file_edited_by_hand_reads_as_a_clean_one(tmp_path, edit):
    (tmp_path / FILE_NAME).write_bytes(edit(written(tmp_path)))
    assert Preferences.read(tmp_path) == CHOSEN


@pytest.mark.parametrize(
    "wrong",
    ["[[[", "-7", "'x'", '"\\ud800"', "1e999", "1,5", '"a "b"', '"a', "[" * 5000],
    ids=lambda text: text[:8],
)
def test_a_wrong_value_costs_only_itself(tmp_path, wrong):
    lines, defaults = msgspec.to_builtins(CHOSEN), Preferences()
    for name in lines.keys() - {"version"}:
        text = json.dumps(lines | {name: "@"}, indent=2).replace('"@"', wrong)
        (tmp_path / FILE_NAME).write_text(text)
        expected = msgspec.structs.replace(CHOSEN, **{name: getattr(defaults, name)})
        assert Preferences.read(tmp_path) == expected, name


def test_the_window_names_what_it_could_not_read_and_keeps_a_copy(launch, data):
    (data / FILE_NAME).write_text(damaged := '{"zoom": 9000, "model": "beta"}')
    app = launch()
    assert app.loaded() == ["beta"] and "zoom could not" in app.notices.text("preferences")
    assert (data / DAMAGED_FILE_NAME).read_text() == damaged
    app.quit()
    assert not launch().notices.text("preferences")
