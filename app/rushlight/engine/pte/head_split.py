"""Parts a decoder from its head, so that one pass over the head serves any rows of a call.

A decoder picks its last token's hidden row, and only that one goes through the final norm and the
head. Here those steps are taken out of the runtime's copy of the program. The file is not changed.
"""

import struct
from dataclasses import dataclass

from rushlight.engine.pte import program_slots as fbs
from rushlight.engine.pte.contract import HEAD, HIDDEN_STATES, Contract
from rushlight.engine.pte.program_file import ProgramFile, ProgramMethod
from rushlight.engine.pte.records import Instruction, Placement, TensorSpec

_SELECT, _SLICE = "aten::select_copy.int_out", "aten::slice_copy.Tensor_out"


@dataclass(frozen=True)
class HeadSplit:
    decoder: ProgramFile
    """Its decoder returns a hidden row for each token, in place of logits."""
    hidden: TensorSpec
    head: ProgramFile
    """Its method `HEAD` turns several such rows into logits."""


@dataclass(frozen=True)
class _Tail:
    """The instructions that make the logits. The first picks a row, and reads `hidden`."""

    steps: dict[int, Instruction]
    hidden: TensorSpec


def split_head(file: ProgramFile, contract: Contract) -> HeadSplit | None:
    """None if the graph does not allow it."""
    method = file.methods[contract.decoder]
    tail = _find_tail(file, method)
    if not tail or tail.hidden.shape[1] < contract.chunk or not tail.hidden.shape[2]:
        return None
    pick, *steps = tail.steps.values()
    head = None
    if tail.hidden.name == HIDDEN_STATES:
        head = file if _has_head(file, tail.hidden.shape[2], contract.vocabulary) else None
    elif pick.name == _SELECT and [*map(method.value, pick.arguments[1:3])] == [1, -1]:
        from rushlight.engine.pte.head_program import head_program  # Built files need no writer.

        head = head_program(file, method, pick.arguments[-1], steps)
    return HeadSplit(_without(file, method, tail), tail.hidden, head) if head else None


def _find_tail(file: ProgramFile, method: ProgramMethod) -> _Tail | None:
    """Follows the logits back. Instructions among the tail's may only store the state."""
    steps: dict[int, Instruction] = {}
    others: list[Instruction] = []
    needed = {method.output_indices[0]}
    for number, step in method.instructions_from_the_end():
        graph = file.graph(method.delegates[step.target]) if step.kind == "delegate" else None
        if not (graph or step.kind == "kernel") or not step.arguments:
            return None
        if needed.isdisjoint(step.arguments[-graph.output_count if graph else -1 :]):
            others.append(step)
            continue
        steps = {number: step} | steps
        match method.value(step.arguments[0]):
            case TensorSpec(
                "float32" | "float16", (1, _, _), True, placement=Placement() as place
            ) as hidden if step.name in (_SELECT, _SLICE) and hidden.contiguous:
                made = {each.arguments[-1] for each in steps.values()}
                if _is_last(method, steps) and all(
                    _leaves_alone(method, other, made, place) for other in others
                ):
                    return _Tail(steps, hidden)
                return None
        tensors = {index: method.value(index) for index in step.arguments}
        if any(isinstance(value, TensorSpec) and value.dynamic for value in tensors.values()):
            return None
        needed |= {index for index, value in tensors.items() if isinstance(value, TensorSpec)}
    return None


def _is_last(method: ProgramMethod, steps: dict[int, Instruction]) -> bool:
    """Whether its delegates end the method's list, from which they can then be cut."""
    own = sorted(step.target for step in steps.values() if step.kind == "delegate")
    count = len(method.delegates)
    return own == list(range(count - len(own), count))


def _leaves_alone(
    method: ProgramMethod, step: Instruction, made: set[int], hidden: Placement
) -> bool:
    if step.name != "aten::copy_" or not made.isdisjoint(step.arguments):
        return False
    match method.value(step.arguments[0]):
        case TensorSpec(placement=Placement() as written):
            return not written.overlaps(hidden)
    return False


def _has_head(file: ProgramFile, width: int, vocabulary: int) -> bool:
    if head := file.methods.get(HEAD):
        match head.inputs, head.outputs:
            case (
                [TensorSpec("float32", (1, most, taken), dynamic=True)],
                [TensorSpec("float32", (1, _, given))],
            ):
                return most > 0 and taken == width > 0 and given == vocabulary
    return False


def _without(file: ProgramFile, method: ProgramMethod, tail: _Tail) -> ProgramFile:
    """Only vectors are shortened, so everything else stays where it is."""
    data, slots = bytearray(file.flatbuffer), fbs.ExecutionPlanSlots

    def shorten(start: int, length: int) -> None:
        struct.pack_into("<I", data, start - 4, length)

    chain = method.table.table_at(slots.CHAINS, 0)
    start, count = chain.vector(fbs.ChainSlots.INSTRUCTIONS)
    kept = first = min(tail.steps)
    for number in (number for number in range(first, count) if number not in tail.steps):
        # An item is the distance from itself to its table.
        (distance,) = struct.unpack_from("<I", file.flatbuffer, start + 4 * number)
        struct.pack_into("<I", data, start + 4 * kept, distance + 4 * (number - kept))
        kept += 1
    shorten(start, kept)
    start, count = method.table.vector(slots.DELEGATES)
    if cut := sum(step.kind == "delegate" for step in tail.steps.values()):
        shorten(start, count - cut)
    start, _ = method.table.vector(slots.OUTPUTS)
    struct.pack_into("<i", data, start, tail.steps[first].arguments[0])
    shorten(start, 1)
    return file.with_program(bytes(data))
