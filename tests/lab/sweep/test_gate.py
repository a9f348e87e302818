"""A sweep as a CI job runs it: on a path, and against a baseline."""

import json
import os
from pathlib import Path

import msgspec
import pytest

from rushlight.lab.sweep.comparing import compare_runs
from rushlight.lab.sweep.junit import junit_xml
from rushlight.lab.sweep.page import report_page
from rushlight.lab.sweep.quality_checks import compare_siblings
from rushlight.lab.sweep.regressions import TOLERANCES
from rushlight.lab.sweep.results import Cell, Heading, ModelResult, Run, read_run
from rushlight.lab.sweep.suite import load_suite
from rushlight.lab.sweep.traits import Traits
from tests.support.tiny import CHATML, write_model

EARLIER = Path(__file__).parents[2] / "fixtures" / "sweep"
TRAITS = Traits(vocabulary="v", splitting="s", bos_token=None, eos_token="e", prompt="Hello")
FIGURES = {"perplexity": 10, "decode_0": 100, "prefill_512": 1000, "peak_rss_mb": 500}


def result(name="m:a", status="pass", traits=TRAITS, **figures):
    cells = {"x": Cell(status, "Why.", figures=FIGURES | figures)}
    return ModelResult(name=name, family="f", machine="m", size=10**8, traits=traits, cells=cells)


def run_of(*models):
    about = {"rushlight": "1", "suite": "s", "suite_digest": "d", "started": "2025-01-01T00:00"}
    return Run(**about, checks=[Heading("x", "X", "text")], models=list(models))


def test_a_path_is_held_to_the_build_before_it(sweep, library, write_suite, tmp_path):
    write_model(tmp_path / "build-1")
    changed = write_model(tmp_path / "build-2", template="Hi. " + CHATML)
    # Random weights cannot predict a text, so that fails in both runs.
    suite = "--suite", write_suite(*(f'id = "{k}"\nkind = "{k}"' for k in ("text", "reference")))
    status, out, _ = sweep("build-1", *suite, "--out", "before")
    assert status == 1 and "cannot predict plain text" in out and "No reference" in out
    gate = *suite, "--baseline", "before", "--fail-on", "regressions"
    status, out, _ = sweep("build-1/model.pte", *gate)
    assert status == 0 and "No regressions." in out and "No reference" not in out
    status, out, _ = sweep(changed, *gate, "--resume")
    assert status == 1
    assert "REGRESSION build-2 reference: The template prints 'Hi. " in out
    assert not any(variant.on_disk for entry in library.entries() for variant in entry.variants)


def test_a_baseline_decides_the_exit_status_only_when_asked(sweep, write_suite, tmp_path):
    write_model(tmp_path / "old")
    write_model(tmp_path / "new", template="Hi. " + CHATML)
    suite = "--suite", write_suite('id = "r"\nkind = "reference"')
    assert sweep("old", *suite, "--out", "before")[0] == 0
    status, out, _ = sweep("new", *suite, "--baseline", "before", "--out", "after")
    assert status == 0 and "WORSE new r: The template prints 'Hi. " in out
    gate = "--fail-on", "regressions", "--baseline"
    assert sweep("--merge", "after", *gate, "before")[0] == 1
    resumed = "new", *suite, "--out", "after", "--resume", *gate
    assert [sweep(*resumed, baseline)[0] for baseline in ("before", "after")] == [1, 0]


def test_a_resume_keeps_nothing_from_another_path_of_that_name(sweep, write_suite, tmp_path):
    for job, word in {"a": "Hi. ", "b": "Ho. "}.items():
        program = write_model(tmp_path / job / "out", template=word + CHATML)
        for file in program.parent.iterdir():
            os.utime(file, (1, 1))  # As a reproducible build leaves them.
        sweep(program, "--suite", write_suite('id = "r"\nkind = "reference"'), "--resume")
        assert read_run(tmp_path / "sweep-results").models[0].traits.prompt.startswith(word)


def test_an_ability_that_is_gone_is_a_regression():
    run = run_of(result(status="skip"))
    run.checks = [Heading("x", "Reads a picture", "reply")]
    (found,) = compare_runs(run, run_of(result()), TOLERANCES).regressions
    assert "no longer applies" in found.message
    assert not compare_runs(run, run, TOLERANCES).regressions


def test_a_path_is_held_to_the_catalogue_and_a_broken_one_is_red(sweep, library, tmp_path):
    write_model(tmp_path / "tiny-one")
    write_model(tmp_path / "cut").write_bytes(b"short")
    status, out, _ = sweep("./tiny-one", "cut", "--as", "smollm2-135m", "--check", "reference")
    assert status == 1 and "ERROR smollm2-135m:cut load: model.pte is not an ExecuTorch" in out
    assert "tiny-one reference: The tokenizer has another vocabulary than the checkpoint's" in out


@pytest.mark.parametrize(
    ("before", "after", "subjects"),
    [
        ({}, {"perplexity": 10.4, "decode_0": 76, "peak_rss_mb": 570}, []),
        ({}, {"perplexity": 5, "decode_0": 500, "peak_rss_mb": 100}, []),
        ({}, {"perplexity": 10.6}, ["quality"]),
        ({}, {"prefill_512": 740, "peak_rss_mb": 580}, ["speed", "memory"]),
        ({}, {"status": "error"}, ["x"]),
        ({"status": "skip"}, {"status": "fail"}, ["x"]),
        ({"status": "fail"}, {"status": "fail"}, []),
        ({"name": "other", "status": "fail"}, {"status": "fail"}, ["x"]),
    ],
)
def test_what_is_a_regression(before, after, subjects):
    run = run_of(result(**after))
    run.baseline = compare_runs(run, run_of(result(**before)), TOLERANCES)
    assert [each.subject for each in run.baseline.regressions] == subjects
    assert junit_xml(run).count(b'name="regression: ') == len(subjects)
    assert ("regression" in run.summary) == bool(subjects)
    assert report_page(run).count(">Worse<") == len(subjects)


def test_a_tolerance_decides_the_exit_status(sweep, tmp_path):
    for name, speed in {"old.json": 100, "new.json": 70}.items():
        (tmp_path / name).write_bytes(msgspec.json.encode(run_of(result(decode_0=speed))))
    merge = "--merge", "new.json", "--baseline", "old.json"
    gate = *merge, "--fail-on", "regressions"
    statuses = [sweep(*flags)[0] for flags in (merge, gate, (*gate, "--tolerance", "speed=35%"))]
    assert statuses == [0, 1, 0]


def test_of_two_siblings_the_worse_one_fails():
    sound, ruined = result("m:a"), result("m:b", perplexity=16)
    models = [sound, ruined, result("other:a", perplexity=1)]
    assert [compare_siblings(m, models).status for m in models] == ["pass", "fail", "skip"]
    foreign = result("m:c", traits=msgspec.structs.replace(TRAITS, vocabulary="w"))
    assert "another vocabulary than m:a's" in compare_siblings(foreign, [sound, foreign]).message


def test_only_sound_variants_are_offered_for_shipping():
    assert "<h2>Variants" in report_page(run_of(result("m:a"), result("m:b")))
    assert "<h2>Variants" not in report_page(run_of(result("m:a"), result("m:b", "fail")))


def test_a_suite_and_a_run_from_before_references_still_serve():
    earlier = read_run(EARLIER)
    assert load_suite(EARLIER / "suite.toml").digest == earlier.suite_digest
    stored = json.loads((EARLIER / "sweep.json").read_bytes())
    assert "traits" not in stored["models"][0] and not earlier.passed
    run = read_run(EARLIER)
    assert compare_runs(run, earlier, TOLERANCES).regressions == []
    run.models[0].cells["end-ids"].status = "fail"
    assert len(compare_runs(run, earlier, TOLERANCES).regressions) == 1
