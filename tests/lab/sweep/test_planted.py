"""Faults in the bytes of a tiny file, and the phone's contract beside the stock runtime."""

from dataclasses import replace

import numpy as np
import pytest

from rushlight.chat.session import Chat
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.lab.evaluation.scores import score_windows
from rushlight.lab.evaluation.texts import cut_windows
from rushlight.lab.sweep import weight_checks
from rushlight.lab.sweep.checks import PhoneCheck, ReferenceCheck
from rushlight.lab.sweep.judging import judge
from rushlight.lab.sweep.phone_contract import runtime_problems, stock_operators
from rushlight.lab.sweep.references import Standard
from rushlight.lab.sweep.stored_weights import delegated_matrices
from rushlight.lab.sweep.subject import Listing, Subject
from rushlight.lab.sweep.suite import load_suite
from rushlight.lab.sweep.traits import probe_text
from tests.lab.sweep.pupil import installed
from tests.reference import stock, sweep_references
from tests.support.planting import Copy
from tests.support.stand_ins import STAND_INS
from tests.support.tiny import PROGRAMS, write_model

CHECKS = {check.id: check for check in load_suite().checks}


@pytest.fixture
def copy(tmp_path):
    return Copy(ProgramFile(write_model(tmp_path / "sound", "published-0.11")), tmp_path / "copy")


def subject_of(program):
    model = installed(program.parent, program)
    return Subject(Chat.load(model.files), model, Listing(), 0)


def scale(number):
    def plant(copy):
        matrix = next(matrix for matrix in copy.matrices if matrix.scales)
        stored = np.float32(number).tobytes()
        copy.write(matrix.scales.offset, stored if matrix.bits == 8 else stored[2:])

    return plant


def zero(copy):
    copy.view(copy.matrices[0].values)[:] = 0
    copy.rehash()


def flip(copy):
    copy.view(copy.matrices[0].values)[5] ^= 1


def coarsen(copy):
    for matrix in copy.matrices:
        copy.view(matrix.values)[:] &= 0xCC
    copy.rehash()


FAULTS = [
    ("weights", zero, "are zeroed"),
    ("weights", flip, "changed after the export"),
    ("weights", coarsen, "quantization is ruinous"),
    ("weights", scale(np.inf), "NaN or infinite"),
    ("phone", scale(0), "XNNPACK refuses"),
    ("phone", lambda copy: copy.drop_method("get_model_schema"), "lacks get_model_schema"),
    ("phone", lambda copy: copy.drop_method("use_kv_cache"), "lacks use_kv_cache"),
    ("phone", lambda copy: copy.respell("runtimeCon", "runtimecon"), "lacks runtimeConstraints"),
    ("context", lambda copy: copy.set_constant("get_max_context_len", 9999), "holds only"),
    ("special-tokens", lambda copy: copy.set_json(eos_token=None), "has no eos_token"),
    ("special-tokens", lambda c: c.set_json("generation_config.json", eos_token_id=0), "id [0]"),
    ("special-tokens", lambda c: c.set_json("special_tokens_map.json", eos_token="x"), "token x"),
    ("template", lambda c: c.set_json("tokenizer.json", normalizer={"type": "NFD"}), "give back"),
]


@pytest.mark.parametrize(("check_id", "plant", "words"), FAULTS)
def test_a_planted_fault_is_named(copy, monkeypatch, check_id, plant, words):
    monkeypatch.setattr(weight_checks, "_BLOCK", 256)
    sound = judge(subject_of(copy.file.path), CHECKS[check_id], {})
    assert sound.status == "pass", sound.message
    plant(copy)
    cell = judge(subject_of(copy.program), CHECKS[check_id], {})
    assert cell.status == "fail" and words in cell.message, cell.message


def test_other_weights_are_far_from_the_reference(copy, tmp_path):
    sound = subject_of(copy.file.path)
    window = min(512, sound.model.contract.context)
    windows = cut_windows(sound.model.tokenizer, probe_text(), window)
    score = score_windows(sound.chat.runner.program, windows, keep=True)
    (saved := tmp_path / "saved.npz").write_bytes(score.reference.to_bytes())
    coarsen(copy)
    cells = []
    for subject in (sound, subject_of(copy.program)):
        subject.listing = replace(subject.listing, standard=Standard("its", sound.traits, saved))
        cells.append(judge(subject, ReferenceCheck(id="r", max_kl=0.001), {}))
    assert [cell.status for cell in cells] == ["pass", "fail"]
    assert "KL from the checkpoint" in cells[1].message


@pytest.mark.parametrize("program", ["llama", "lfm", "lfm-vl", "published-0.10", *STAND_INS])
def test_sound_files_raise_no_alarm(tmp_path, program):
    subject = subject_of(write_model(tmp_path, program))
    for check_id in ("weights", "context"):
        assert (cell := judge(subject, CHECKS[check_id], {})).status == "pass", cell.message
    assert not list(runtime_problems(subject.file, subject.matrices))


def test_a_file_for_the_older_library_suits_only_that(tmp_path):
    subject = subject_of(write_model(tmp_path, "published-0.10"))
    older, newer = (judge(subject, PhoneCheck(id="p", library=v), {}) for v in ("0.10", "0.11"))
    assert (older.status, newer.status) == ("pass", "fail")
    assert all(words in newer.message for words in ("get_model_schema", "one start position"))


@pytest.mark.reference
def test_the_operators_are_the_stock_runtimes():
    assert stock_operators() == set(stock.in_child(sweep_references.stock_operators))


@pytest.mark.reference
def test_the_contract_refuses_what_the_stock_runtime_refuses(copy, tmp_path):
    plants = [
        *map(scale, (0, -1, 1e-39, np.nan, np.inf, 0.5)),
        zero,
        lambda copy: copy.respell("custom_sdpa", "custom_sdpb"),
        lambda copy: copy.respell("XnnpackBackend", "RushlightFront"),
    ]
    paths = [PROGRAMS / f"{name}.pte" for name in ("llama", "lfm", "published-0.10")]
    for number, plant in enumerate(plants):
        plant(planted := Copy(copy.file, tmp_path / str(number)))
        paths.append(planted.program)
    files = map(ProgramFile, paths)
    ours = [not list(runtime_problems(file, delegated_matrices(file))) for file in files]
    assert ours == stock.in_child(sweep_references.stock_loads, paths)
    assert set(ours) == {True, False}
