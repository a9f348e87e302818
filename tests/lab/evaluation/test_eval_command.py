import json
import shutil
from pathlib import Path
from threading import Event

import pytest
from click.testing import CliRunner

from rushlight.chat.session import Chat
from rushlight.cli.main import commands
from rushlight.errors import Cancelled, RushlightError
from rushlight.lab.evaluation import running
from rushlight.lab.evaluation.dataset import read_set
from rushlight.lab.evaluation.plan import EvalPlan
from rushlight.models.library import ModelLibrary
from rushlight.models.store.records import ImportRequest
from tests.support.tiny import write_model, write_tokenizer

TEXT = "The quick brown fox jumps over the lazy dog. " * 3
# Whatever a model writes, it gets the first right and the second wrong.
SET = "prompt,answer,choices,regex\nOne,,,.*\n<b>Two,,,(?!)\nThree,a,a|b,\n"
OWN = "--text=text.txt", "--window=40", "--set=set.csv", "--max-tokens=3"


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eval")
    for name, program in (("llama", "llama"), ("lfm", "lfm"), ("other", "llama")):
        path = write_model(folder / name, program)
        write_tokenizer(path.parent, added=["fox"] if name == "other" else [])
        ModelLibrary(folder / "home").import_model(ImportRequest(str(path), name))
    (folder / "home" / "text.txt").write_text(TEXT)
    (folder / "home" / "set.csv").write_text(SET)
    return folder / "home"


@pytest.fixture
def run(imported, home, monkeypatch):
    shutil.copytree(imported, home)
    monkeypatch.chdir(home)
    return lambda *words: CliRunner().invoke(commands, ["eval", *words], catch_exceptions=False)


def test_two_models_are_measured_and_saved_logits_give_the_same_kl(run):
    saving = "--save-reference=ref", "--report=out.html", "--json"
    found = json.loads(run("lfm", "--against=llama", *OWN, *saving).stdout)
    first, second = found["models"]
    assert (found["reference"], first["mean_kl"], second["name"]) == ("llama", None, "lfm")
    assert [answer["correct"] for answer in second["answers"][:2]] == [True, False]
    assert second["accuracy_interval"][0] < second["accuracy"] < second["accuracy_interval"][1]
    assert min(second["paired"]["both"], second["paired"]["neither"]) >= 1
    assert min(second["decode_tokens_per_s"], second["memory_mb"], second["mean_kl"]) > 0
    assert "&lt;b&gt;Two" in Path("out.html").read_text(encoding="utf-8")
    later = json.loads(run("lfm", "llama", "--reference=ref", "--only=text", "--json").stdout)
    kls = {model["name"]: model["mean_kl"] for model in later["models"]}
    assert kls == {"llama": pytest.approx(0, abs=1e-9), "lfm": second["mean_kl"]}
    assert later["ship"] == "llama"
    with pytest.raises(RushlightError, match="tokenizers differ"):
        run("other", "--reference=ref")


def test_another_tokenizer_gets_no_kl_and_is_told_so(run):
    shown = run("other", "--against=llama", *OWN).stdout
    assert "other has another vocabulary" in shown
    assert "Bits a byte. Up and to the right" in shown
    assert "Ship" not in shown


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--set=long.csv"], "long.csv, line 3: the prompt has"),
        (["--set=text.txt"], "text.txt, line 1: there is no header"),
        (["--text=absent.txt"], "Cannot read absent.txt"),
        (["--text=long.csv", "--window=100000"], "does not fit llama"),
        (["--report=absent/out.html"], "folder is missing"),
        (["--set=set.csv", "--report=set.csv"], "would be overwritten"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(run, monkeypatch, words, cause):
    Path("long.csv").write_text(f"prompt,answer\na,b\n{'word ' * 3000},c\n")
    monkeypatch.setattr(Chat, "load", lambda *_: pytest.fail("A model was loaded."))
    with pytest.raises(RushlightError, match=cause):
        run("llama", *words)


@pytest.mark.parametrize("stage", ["llama: scoring", "lfm: scoring", "lfm: answering"])
def test_a_stopped_run_goes_on_to_the_same_figures_and_repeats_nothing(
    run, home, monkeypatch, stage
):
    models = [ModelLibrary(home).installed(name) for name in ("llama", "lfm")]
    plan = EvalPlan(models, TEXT, read_set(Path("set.csv")), timed=False, window=40, max_tokens=3)
    finished, cancel = [], Event()

    def counting(work):
        def counted(*arguments, **options):
            finished.append(work(*arguments, **options))
            return finished[-1]

        return counted

    def stop(name, done, total):
        if name.startswith(stage) and done > total / 3:
            cancel.set()

    for name in ("ask", "score_windows"):
        monkeypatch.setattr(running, name, counting(getattr(running, name)))
    with pytest.raises(Cancelled):
        running.evaluate(plan, home, cancel, stop)
    before = len(finished)
    resumed = running.evaluate(plan, home, Event())
    in_two_runs = len(finished)
    whole = running.evaluate(plan, home, Event())
    assert resumed.as_json(0.1) == whole.as_json(0.1)
    assert resumed.resumed == before > whole.resumed == 0
    assert len(finished) == 2 * in_two_runs
