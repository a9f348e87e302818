"""Verdicts on records that ExecuTorch's stock runtime made with SmolLM2-135M."""

import json
from threading import Event

import numpy as np
import pytest

from rushlight.chat.session import Chat
from rushlight.lab.parity.record import read_record
from rushlight.lab.parity.suspects import Suspects
from rushlight.lab.parity.trial import Trial
from rushlight.lab.replay import no_progress
from tests.support.parity_trial import judge, trial_cases
from tests.support.real_models import plain_build
from tests.support.tiny import FIXTURES

NO_CAUSE = ("undecided", "unexplained")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return {precision: plain_build(folder, precision) for precision in ("int8", "int4")}


@pytest.fixture(scope="module")
def chat(files):
    return Chat.load(files["int8"])


def case(name):
    return json.loads((FIXTURES / "parity" / f"{name}.json").read_bytes())


def test_text_alone_blames_no_cause_that_it_cannot_show(chat):
    doubled, system = judge(chat, case("doubled-bos")), judge(chat, case("other-system-prompt"))
    assert doubled.cause in NO_CAUSE or doubled.mistake == "doubled_bos"
    assert system.cause in NO_CAUSE or system.mistake == "system"
    for verdict in (doubled, system):
        assert verdict.cause not in NO_CAUSE or "Log next: prompt_tokens" in verdict.evidence[-1]


def test_another_variant_is_named_only_if_it_is_installed(chat, files):
    suspects = Suspects({"smollm2-135m:built-int4": lambda: Chat.load(files["int4"])})
    verdict = judge(chat, case("from-int4"), suspects=suspects)
    assert verdict.cause == "variant" and "built-int4" in verdict.summary
    assert judge(chat, case("from-int4")).cause in NO_CAUSE


def test_an_echo_and_an_early_end_are_named(chat):
    assert judge(chat, case("echo-on")).cause == "echo"
    assert judge(chat, case("early-end")).cause == "early_end"


@pytest.mark.parametrize("name", ["echo-setting", "with-stats"])
def test_what_the_phones_library_gives_is_accepted(chat, name):
    assert judge(chat, case(name)).cause in ("match", "noise", "undecided")


def int8_cases():
    return [case for case in trial_cases() if case["record"]["model"].endswith("int8")]


def test_the_noise_measured_here_is_that_between_the_two_runtimes(files, vector_path):
    chat = Chat.load(files["int8"])
    sound, ratios = [case["record"] for case in int8_cases() if case["cause"] == "noise"][:6], []
    for record in sound:
        trial = Trial(chat, read_record(json.dumps(record)), Suspects(), Event(), no_progress)
        assert trial.stated.noise.is_measured and trial.stated.first_drifted is None
        ratios.append(np.mean(trial.trace.drifts) / trial.stated.noise.drift)
    assert np.median(ratios) == pytest.approx(1, rel=0.25)


def test_each_fault_gets_its_cause_from_ids_and_logits(chat):
    """The first record of each fault. The test below counts them all."""
    first = {}
    for each in int8_cases():
        if each["cause"] != "noise":
            first.setdefault(each["fault"], each)
    assert len(first) == 13
    found = {fault: judge(chat, each["record"]).cause for fault, each in first.items()}
    assert found == {fault: each["cause"] for fault, each in first.items()}


@pytest.mark.reference
def test_95_percent_of_the_records_get_their_cause_from_ids_and_logits(files, vector_path):
    chats, rights = {name: Chat.load(each) for name, each in files.items()}, {True: [], False: []}
    for each in trial_cases():
        verdict = judge(chats[each["record"]["model"].rpartition("-")[2]], each["record"])
        sound = each["cause"] == "noise"
        rights[sound].append(verdict.agrees if sound else verdict.cause == each["cause"])
    assert min(map(len, rights.values())) >= 50 and min(map(np.mean, rights.values())) >= 0.95
