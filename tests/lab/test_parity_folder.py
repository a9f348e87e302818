"""A folder of records, from the terminal."""

import json
import shutil
from threading import Event
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from rushlight.chat.session import Chat
from rushlight.cli.main import commands
from rushlight.engine.model import LanguageModel
from rushlight.errors import Cancelled
from rushlight.lab.parity.folder_run import FolderRun
from rushlight.lab.parity.loading import RecordLoader
from rushlight.models.library import ModelLibrary
from rushlight.models.store.records import ImportRequest
from tests.support.lab import LETTERS
from tests.support.tiny import write_model


def run(*words):
    return CliRunner().invoke(commands, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def folder(home, tmp_path):
    """A sound record, one with another prompt, and a sampled text."""
    ModelLibrary(home).import_model(ImportRequest(str(write_model(tmp_path / "m")), "tiny"))
    (folder := tmp_path / "records" / "b").mkdir(parents=True)
    flags = ["--match-phone", "--max-tokens=9", *(f"--allowed-tokens={t}" for t in LETTERS)]
    run("chat", "-m", "tiny", *flags, "--record", folder.parent / "a.json", "Go")
    record = json.loads((folder.parent / "a.json").read_bytes())
    other = record | {"prompt_tokens": record["prompt_tokens"][1:]}
    (folder / "(other) & more.json").write_text(json.dumps(other))
    del record["settings"]["seed"]
    text = {name: record[name] for name in ("model", "messages", "settings", "reply")}
    (folder.parent / "c.JSON").write_text("\ufeff" + json.dumps(text), encoding="utf-8")
    (folder.parent / "._a.json").write_bytes(b"\0\5\26\7")
    return folder.parent


def test_a_folder_gives_one_summary_and_junit(folder, tmp_path):
    result = run("parity", folder, "--junit", tmp_path / "parity.xml")
    assert result.exit_code == 1
    assert (
        result.stdout.splitlines()[-1] == "3 records: 1 agrees, 1 undecided, 1 differs (1 prompt)."
    )
    root = ElementTree.parse(tmp_path / "parity.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "skipped", "errors")] == list("3110")
    assert root.find(".//testcase[failure]").get("name") == "b/(other) & more.json"
    shutil.rmtree(folder / "b")
    result = run("parity", folder, "--json")
    causes = [each["verdict"]["cause"] for each in json.loads(result.stdout)["records"]]
    assert (result.exit_code, causes) == (1, ["match", "undecided"])
    assert run("parity", folder / "a.json").exit_code == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('"tokens": [70,\n 9000]', "line 4: The reply has token 9000"),
        ('"settings": {"seed": 1,\n "topP": 7}', "line 4: top_p must be between"),
        ('"settings": {"dry": {\n"base": "a"}}', "line 4: dry_base must be a number"),
        ('"ended": true,\n"promptTokens": []', "line 4: Object contains unknown field"),
        ('"runtime_version": "0.9"', "line 3: The release must be 0.10 or 0.11"),
        ('"stats": [{},\n{"numTokens": -1}]', "line 4: Expected `int` >= 0"),
        ('"ended": tru', "line 3, column 10"),
    ],
)
def test_a_bad_record_is_refused_with_its_line_before_any_model_loads(
    folder, monkeypatch, line, words
):
    monkeypatch.setattr(LanguageModel, "load", lambda *_, **__: pytest.fail("A model was loaded."))
    start = (
        '{"model": "tiny", "reply": "[{\\"",\n"messages": [{"role": "user", "content": "Go"}],\n'
    )
    (folder / "z.json").write_text(f"{start}{line}}}", newline="\r\n")
    for path in (folder, folder / "z.json"):
        result = run("parity", path)
        assert result.exit_code == 2 and not result.stdout
        assert "z.json is not" in result.stderr and words in result.stderr


def test_a_run_that_was_stopped_goes_on_but_judges_a_changed_record_again(folder, home):
    library, seen = ModelLibrary(home), []

    def judge(stop_at=None):
        cancel = Event()
        seen.clear()

        def watch(stage, done, total):
            seen.append(stage.partition(". ")[0])
            if stop_at and stop_at in stage:
                cancel.set()

        records = RecordLoader(lambda _: library.installed("tiny")).from_folder(folder)
        return FolderRun(library, home).judge(records, Chat.load, cancel, watch)

    with pytest.raises(Cancelled):
        judge(stop_at="c.JSON")
    record = json.loads((folder / "a.json").read_bytes())
    (folder / "a.json").write_text(json.dumps(record | {"prompt_tokens": [70]}))
    assert [result.verdict.cause for result in judge()] == ["prompt", "prompt", "undecided"]
    assert set(seen) == {"Record 1 of 3, a.json", "Record 3 of 3, c.JSON"}
    judge()
    assert len(set(seen)) == 3

    with pytest.raises(Cancelled):
        judge(stop_at="c.JSON")
    config = library.installed("tiny").files.tokenizer_folder / "tokenizer_config.json"
    fields = json.loads(config.read_bytes())
    config.write_text(json.dumps(fields | {"chat_template": "Hi. " + fields["chat_template"]}))
    judge()
    assert len(set(seen)) == 3
