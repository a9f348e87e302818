"""Float16 runs on our kernels, and gives what ExecuTorch's give to within its rounding."""

import numpy as np
import pytest

from rushlight.engine import _native, method
from rushlight.engine.method import LoadedMethod
from rushlight.engine.pte import xnnpack_slots as xnn
from rushlight.engine.pte.delegates import plan_delegates
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.xnnpack_graph import read_nodes
from rushlight.errors import RushlightError
from tests.support.tiny import PROGRAMS

FILE = ProgramFile(PROGRAMS / "half.pte")
OUR_LINEAR_PATHS = sorted({"avx512", "avx_vnni", "avx2"} & set(_native.vector_paths()))
STEP = np.finfo(np.float16).eps


def rows_for(name, count):
    width = FILE.methods[name].inputs[0].shape[2]
    return np.random.default_rng(count).normal(0, 2, (1, count, width)).astype(np.float16)


def operator_inputs(count):
    dice = np.random.default_rng(count)
    wide = (dice.normal(size=(1, count, 203)) * 10 ** dice.uniform(-7, 4, (count, 1))).astype("f4")
    cache = dice.integers(-128, 128, (1, 400, 203), np.int8)
    scales, zeros = dice.random((1, 400, 1), np.float32), dice.integers(-128, 128, (1, 400, 1))
    return [rows_for("operators", count), wide, dice.permutation(400)[:count], cache, scales, zeros]


def ours_and_executorchs(name, path, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_VECTOR_PATH", path)
    ours = LoadedMethod(FILE, name)
    monkeypatch.setattr(method, "plan_delegates", lambda *_: [])
    monkeypatch.setattr(method, "_computes_in_float16", lambda _: False)
    return ours, LoadedMethod(FILE, name)


@pytest.mark.parametrize(
    ("program", "name"), [("half", "int4"), ("half", "gated"), ("exports/float16", "forward")]
)
def test_every_linear_layer_is_planned(program, name):
    file = ProgramFile(PROGRAMS / f"{program}.pte")
    graphs = map(file.graph, file.methods[name].delegates)
    kinds = [kind for graph in graphs for kind, _ in read_nodes(graph.root)]
    stages = [stage for plan in plan_delegates(file, file.methods[name]) for stage in plan.linear]
    planned = sum(len(stage.layers) for stage in stages)
    assert 0 < planned == kinds.count(xnn.XNodeUnionCodes.XNN_FULLY_CONNECTED)


@pytest.mark.parametrize("path", _native.vector_paths())
@pytest.mark.parametrize("name", ["int4", "gated"])
def test_linear_layers_give_xnnpacks_results(name, path, monkeypatch):
    ours, theirs = ours_and_executorchs(name, path, monkeypatch)
    for count in (1, 2, 3, 7, 13, 29, 300):
        inputs = [rows_for(name, count)]
        for own, expected in zip(ours.run(inputs), theirs.run(inputs), strict=True):
            assert (own.shape, own.dtype) == (expected.shape, np.float16)
            row_sizes = abs(expected).max(axis=-1, keepdims=True)
            assert (abs(own - expected) <= 8 * STEP * row_sizes).all()


@pytest.mark.skipif(not OUR_LINEAR_PATHS, reason="XNNPACK runs linear layers here")
@pytest.mark.parametrize("name", ["int4", "gated"])
def test_a_row_depends_neither_on_its_neighbours_nor_on_the_instruction_set(name, monkeypatch):
    rows, found = rows_for(name, 290), set()
    for path in OUR_LINEAR_PATHS:
        monkeypatch.setenv("RUSHLIGHT_VECTOR_PATH", path)
        loaded = LoadedMethod(FILE, name)
        for size in (1, 5, 29, 290):
            parts = [loaded.run([rows[:, at : at + size]])[-1].copy() for at in range(0, 290, size)]
            found.add(np.concatenate(parts, axis=1).tobytes())
    assert len(found) == 1


@pytest.mark.parametrize("path", _native.vector_paths())
@pytest.mark.parametrize("count", [1, 7, 300])
def test_replaced_operators_give_executorchs_results(count, path, monkeypatch):
    inputs = operator_inputs(count)
    ours, theirs = (m.run(inputs) for m in ours_and_executorchs("operators", path, monkeypatch))
    for converted_or_passed_on in (0, 1, 2, 5):
        np.testing.assert_array_equal(ours[converted_or_passed_on], theirs[converted_or_passed_on])
    np.testing.assert_allclose(ours[3], theirs[3], rtol=2 * STEP, atol=2 * STEP)
    assert (abs(ours[4] - theirs[4]) <= 1e-6 * abs(inputs[1]).max(-1, keepdims=True)).all()


def test_a_slot_outside_the_cache_is_an_error():
    inputs = operator_inputs(2)
    inputs[2][1] = 400
    with pytest.raises(RushlightError, match="failed to run"):
        LoadedMethod(FILE, "operators").run(inputs)
