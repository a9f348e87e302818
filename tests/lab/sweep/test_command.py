"""`rushlight sweep`: its streams and its exit status."""

import pytest

from rushlight.lab.sweep import running
from rushlight.lab.sweep.results import read_run
from tests.support.lab import note_a_rebuild

END_IDS = 'id = "end-ids"\nkind = "end-ids"'


def test_shards_merge_into_one_verdict(sweep, add_model, write_suite, tmp_path):
    add_model("a")
    config = add_model("b").with_name("tokenizer_config.json")
    config.write_text(config.read_text().replace("<|im_end|>", "<|endoftext|>"))
    suite = write_suite(END_IDS)
    shards = [sweep("--suite", suite, "--shard", f"{k}/3", "--out", k) for k in (1, 2, 3)]
    assert [status for status, _, _ in shards] == [0, 1, 0]
    assert shards[0][1].startswith("2 passed. Report: ") and "pass   a  end-ids" in shards[0][2]
    assert sweep("--merge", 1, 2) == (2, "", "Error: Shard 3/3 is missing.\n")
    status, out, _ = sweep("--merge", 1, 2, "3/sweep.json", "--baseline", 1)
    assert status == 1 and out.startswith("FAIL b end-ids: A reply ends with '<|endoftext|>'")
    merged = read_run(tmp_path / "sweep-results")
    assert merged.summary == "3 passed, 1 failed" and merged.baseline.changes == []


def test_a_baseline_and_a_resume_tell_of_other_weights(
    sweep, library, add_model, write_suite, tmp_path
):
    add_model("a")
    add_model("b")
    flags = "--suite", write_suite(END_IDS), "--resume", "--baseline", "before"
    sweep(*flags[:2], "--out", "before")
    assert "weights" not in sweep(*flags)[1].partition("Report")[0]
    earlier = read_run(tmp_path / "sweep-results")

    note_a_rebuild(library.installed("b"))
    status, out, _ = sweep(*flags)
    notes = [
        "The baseline ran on other weights, which may explain any change: b.",
        "Checked from the start, since the weights changed before the resume: b.",
    ]
    assert (status, out.splitlines()[:-1]) == (0, notes)
    page = (tmp_path / "sweep-results" / "sweep.html").read_text(encoding="utf-8")
    assert all(note in page for note in notes)
    a, b = read_run(tmp_path / "sweep-results").models
    assert a == earlier.models[0] and (b.recipe, b.weights) == ("newer-2", "b" * 64)


def test_text_from_a_suite_cannot_command_the_terminal(sweep, add_model, write_suite):
    add_model("a")
    suite = write_suite('id = "x"\nprompt = "?"\nexpect.contains = "\\u001b[2Jnever"')
    status, out, _ = sweep("--suite", suite)
    assert status == 1 and "␛[2Jnever" in out and "\x1b" not in out


def test_ctrl_c_keeps_the_results_and_says_how_to_go_on(sweep, add_model, monkeypatch, tmp_path):
    def interrupt(job):
        raise KeyboardInterrupt

    add_model("a")
    monkeypatch.setattr(running, "start_child", interrupt)
    status, _, error = sweep()
    assert status == 130 and "--resume" in error
    assert not read_run(tmp_path / "sweep-results").finished


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--shard", "0/2"], "K from 1 to N"),
        (["--shard", "3/2"], "K from 1 to N"),
        (["--delete"], "needs --download"),
        (["--merge"], "takes the runs"),
        (["--merge", "x", "--resume"], "takes the runs"),
        (["--suite", "gone.toml"], "gone.toml is missing"),
        (["--baseline", "gone"], "gone is missing"),
        (["--check", "logit"], "no check 'logit'"),
        (["--fail-on", "regressions"], "needs a --baseline"),
        (["--tolerance", "speed=5"], "needs --fail-on regressions"),
        (["--tolerance", "speed=-5"], "such as speed=20"),
        (["--as", "smollm2-135m"], "no path was given"),
        (["gone/model.pte"], "does not exist"),
        (["--quick", "--check", "speed"], "leaves none"),
        (["smollm2-135m"], "Add --download"),
    ],
)
def test_a_sweep_that_cannot_run_exits_with_2(sweep, add_model, tmp_path, arguments, words):
    add_model("a")
    status, out, error = sweep(*arguments)
    assert (status, out) == (2, "") and words in error and error.count("\n") == 1
    assert not (tmp_path / "sweep-results").exists()
