"""Which files can check drafts. The others decode one token in each call."""

from pathlib import Path

from rushlight.engine.pte.contract import Contract, read_contract
from rushlight.engine.pte.head_split import split_head
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.records import TensorSpec
from rushlight.engine.pte.state import MethodState, find_state
from rushlight.engine.runtime import snapshots


def why_no_drafts(
    file: ProgramFile, contract: Contract, state: MethodState, *, has_head: bool
) -> str:
    """Empty if it can."""
    if contract.chunk == 1:
        return "it reads only one token in each call"
    if state.rounds_cache:
        return "its logits depend on how many tokens a call reads"
    if not snapshots.can_hold(state):
        return "its state cannot be taken back after a wrong guess"
    match file.methods[contract.decoder].outputs[0]:
        case TensorSpec(shape=(1, rows, _), dynamic=True) if rows >= contract.chunk:
            return ""
    return "" if has_head else "its graph gives logits only for the last token of a call"


def why_file_has_no_drafts(path: Path) -> str:
    """Without loading it."""
    file = ProgramFile(path)
    contract = read_contract(file)
    state = find_state(file, file.methods[contract.decoder])
    return why_no_drafts(file, contract, state, has_head=bool(split_head(file, contract)))
