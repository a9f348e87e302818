"""What the native runtime runs in XNNPACK's place gives XNNPACK's results."""

import numpy as np
import pytest

from rushlight.engine import _native, method
from rushlight.engine.method import LoadedMethod
from rushlight.engine.pte import program_slots
from rushlight.engine.pte import xnnpack_slots as xnn
from rushlight.engine.pte.delegates import DelegatePlan, plan_delegates
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.program import load_program
from rushlight.errors import RushlightError
from tests.support.damage import with_number
from tests.support.measures import cut, logits_after, mean_kl
from tests.support.tiny import PROGRAMS, random_tokens

FILE = ProgramFile(PROGRAMS / "delegates.pte")
LINEAR = ["int4", "int4_wide_groups", "int4_deep", "int4_odd_groups", "int8", "int8_deep"]
ROW_COUNTS = [1, 2, 3, 7, 13, 29, 300]
OUR_LINEAR_PATHS = {"avx512", "avx_vnni", "avx2"} & set(_native.vector_paths())


def inputs_for(name, count):
    dice = np.random.default_rng(count)
    if name == "arithmetic":
        shapes = (1, count, 3, 21), (count, 1, 21), (1, count, 3, 1), (21,)
        return [dice.normal(0, 3, shape).astype(np.float32) for shape in shapes]
    rows = dice.normal(0, 1, (1, count, FILE.methods[name].inputs[0].shape[2])).astype(np.float32)
    # Rows of one sign, of nothing, and of the extremes put the zero point at its limits.
    awkward = abs(rows[0, 0]), -abs(rows[0, 0]), 0, np.sign(rows[0, 0]) * 1e6
    for index, row in zip(range(1, count), awkward, strict=False):
        rows[0, index] = row
    return [rows]


def results(name, count, loaded=None):
    return [out.copy() for out in (loaded or LoadedMethod(FILE, name)).run(inputs_for(name, count))]


def test_only_what_the_kernels_take_is_planned():
    def planned(name):
        return {bool(p.stages) for p in plan_delegates(FILE, FILE.methods[name])}

    assert [planned(name) for name in (*LINEAR, "arithmetic")] == [{True}] * 7
    assert planned("int8_odd_depth") == {False}


@pytest.mark.parametrize("path", _native.vector_paths())
@pytest.mark.parametrize("name", sorted(FILE.methods))
def test_results_are_xnnpacks(name, path, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_VECTOR_PATH", path)
    ours = LoadedMethod(FILE, name)
    monkeypatch.setattr(method, "plan_delegates", lambda *_: [])
    theirs = LoadedMethod(FILE, name)
    for count in ROW_COUNTS:
        wanted = results(name, count, theirs)
        if name in LINEAR and path in OUR_LINEAR_PATHS:
            # Without a bias, zeros give zeros. XNNPACK leaves rounding noise there, at depth.
            wanted[0][0, 3:4] = 0
        for own, expected in zip(results(name, count, ours), wanted, strict=True):
            row_sizes = abs(expected).max(axis=-1, keepdims=True)
            assert own.shape == expected.shape
            assert (abs(own - expected) <= 2e-5 * row_sizes).all()


@pytest.mark.parametrize("name", LINEAR)
def test_a_row_depends_neither_on_its_neighbours_nor_on_the_instruction_set(name, monkeypatch):
    (rows,), found = inputs_for(name, 300), set()
    # With no path forced, AMX is used too. The larger sizes are divided among threads by rows.
    for path in {*OUR_LINEAR_PATHS, ""} if OUR_LINEAR_PATHS else {"baseline"}:
        monkeypatch.setenv("RUSHLIGHT_VECTOR_PATH", path)
        loaded = LoadedMethod(FILE, name)
        for size in (1, 2, 5, 9, 11, 16, 29, 33, 131, 300):
            parts = [loaded.run([rows[:, at : at + size]])[1].copy() for at in range(0, 300, size)]
            found.add(np.concatenate(parts, axis=1).tobytes())
    assert len(found) == 1


@pytest.mark.skipif("avx2" not in _native.vector_paths(), reason="XNNPACK runs linear layers here")
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"outputs": 6400}, "fewer weights than its shape needs"),
        ({"weights": (FILE.size, 8192)}, "Cannot load"),
        ({"input_slot": 9}, "uses a value before it is computed"),
    ],
)
def test_a_graph_that_contradicts_itself_is_an_error(change, reason, monkeypatch):
    (plan,) = plan_delegates(FILE, FILE.methods["int4"])
    (stage,) = plan.stages
    if "input_slot" not in change:
        change = {"layers": [stage.layers[0]._replace(**change)]}
    wrong = [stage._replace(**change)]
    monkeypatch.setattr(
        method, "plan_delegates", lambda *_: [DelegatePlan(plan.name_offset, wrong)]
    )
    with pytest.raises(RushlightError, match=reason):
        results("int4", 3)


def test_a_result_is_never_planned_onto_an_input(tmp_path):
    sound = FILE.methods["int4"]
    chain = sound._plan.table_at(program_slots.ExecutionPlanSlots.CHAINS, 0)
    step = chain.table_at(program_slots.ChainSlots.INSTRUCTIONS, 0)
    call, arguments = (
        step.table(program_slots.InstructionSlots.INSTR_ARGS),
        program_slots.DelegateCallSlots.ARGS,
    )
    values = FILE.graph(sound.delegates[0]).root.tables(xnn.XNNGraphSlots.XVALUES)
    tensors = (value.table(xnn.XValueSlots.XVALUE_UNION) for value in values)
    external_id = xnn.XNNTensorValueSlots.EXTERNAL_ID
    output = next(tensor for tensor in tensors if tensor.number(external_id, "I") == 1)
    for table, position, number in (
        (call, call.vector(arguments)[0] + 4, call.numbers(arguments, "i")[0]),
        (output, output._field(external_id), 0),
    ):
        file = ProgramFile(with_number(tmp_path, FILE, table, position, number))
        assert [plan.stages for plan in plan_delegates(file, file.methods["int4"])] == [()]


def test_a_constant_must_lie_in_its_blob(tmp_path):
    entry = FILE.graph(FILE.methods["int4"].delegates[0]).root.table_at(
        xnn.XNNGraphSlots.CONSTANT_DATA, 1
    )
    # Without its key, its offset counts. The exporter writes that as -1.
    key_length = entry.vector(xnn.ConstantDataOffsetSlots.NAMED_KEY)[0] - 4
    file = ProgramFile(with_number(tmp_path, FILE, entry, key_length, 0))
    with pytest.raises(RushlightError, match="damaged"):
        plan_delegates(file, file.methods["int4"])


def test_only_a_quantized_model_halves_its_cache_and_it_hardly_shows():
    def cache_and_logits(name, allowed):
        program = load_program(PROGRAMS / f"{name}.pte")
        program.allow_half_cache(allowed)
        program.reset()
        logits = logits_after(program, cut(random_tokens(64), 8))
        return np.concatenate(program.cache_memory(256)), logits

    (half, near), (full, exact) = (cache_and_logits("published-0.11", a) for a in (True, False))
    assert 0.5 < half.size / full.size < 0.6
    assert 0 < mean_kl(exact, near) < 1e-3
    assert (
        cache_and_logits("llama", True)[0].tobytes()
        == cache_and_logits("llama", False)[0].tobytes()
    )
