"""What react-native-executorch and the stock runtime ask of a file, beyond what Rushlight does."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from rushlight.engine.files import read_text
from rushlight.engine.pte.contract import Contract
from rushlight.engine.pte.program_file import XNNPACK, ProgramFile
from rushlight.engine.pte.records import TensorSpec
from rushlight.engine.pte.schema import read_schema
from rushlight.lab.sweep.stored_weights import StoredMatrix
from rushlight.paths import bundled

_REQUIRED: dict[str, type] = {
    "get_max_context_len": int,
    "get_max_seq_len": int,
    "get_eos_ids": int,
    "get_vocab_size": int,
    "use_kv_cache": bool,
    "enable_dynamic_shape": bool,
    "get_model_schema": str,
}


def stock_operators() -> set[str]:
    return set(read_text(bundled("resources") / "sweep" / "phone-operators.txt").split())


def runtime_problems(file: ProgramFile, matrices: Sequence[StoredMatrix]) -> Iterator[str]:
    """Why the stock runtime would not load one of the methods. A phone may load them all."""
    known = stock_operators()
    for name, method in file.methods.items():
        if missing := sorted(set(method.operators) - known):
            yield f"`{name}` needs {', '.join(missing)}, which the stock runtime does not have."
        if missing := sorted({each.backend for each in method.delegates} - {XNNPACK}):
            yield f"`{name}` needs the backend {', '.join(missing)}, which is not XNNPACK."
        unread = (d for d in method.delegates if d.backend == XNNPACK and not file.graph(d))
        if formats := sorted({file.graph_format(each) for each in unread} - {"XN00", "XN01"}):
            yield f"`{name}` has an XNNPACK graph in the unknown format {formats[0]!r}."
    for matrix in matrices:
        scales = matrix.read_scales(file)
        usable = np.isfinite(scales) & (scales >= np.finfo(np.float32).tiny)
        if count := np.count_nonzero(~usable):
            yield (
                f"XNNPACK refuses {matrix}, for scales that are zero, negative, "
                f"subnormal or not finite ({count:,} of {len(scales):,})."
            )
            return


def runner_problems(file: ProgramFile, contract: Contract) -> Iterator[str]:
    """Why the runner of version 0.11 would refuse a file that loads."""
    for name, kind in _REQUIRED.items():
        if name not in file.methods:
            yield f"The file lacks {name}, which the library's runner requires."
        elif {type(value) for value in file.methods[name].outputs} != {kind}:
            yield f"{name} must return {kind.__name__}, and is {file.methods[name].signature}."
    yield from _signature_problems(file, contract)
    yield from _schema_problems(file, contract)


def _signature_problems(file: ProgramFile, contract: Contract) -> Iterator[str]:
    decoder = file.methods[contract.decoder]
    logits = decoder.outputs[0]
    assert isinstance(logits, TensorSpec), "a contract has been read"
    shape = (1,) * (2 if contract.kind == "gemma" else 1) + (contract.vocabulary,)
    if (logits.dtype, logits.shape, len(decoder.outputs)) != ("float32", shape, 1):
        yield (
            f"`{decoder.name}` must return only float32 {list(shape)}, the last token's logits, "
            f"and is {decoder.signature}."
        )
    if contract.kind == "text" and contract.position_per_token:
        yield f"`{decoder.name}` must take one start position, and is {decoder.signature}."
    if contract.kind == "multimodal" and len(contract.modalities) != 2:
        yield "A multimodal file must have one encoder, for pictures or for sound."


def _schema_problems(file: ProgramFile, contract: Contract) -> Iterator[str]:
    """Rushlight's own reader has compared the schema's sizes with the methods'."""
    if (text := file.constants("get_model_schema")) is None:
        return
    methods = msgspec.json.decode(str(text[0]), type=dict[str, dict[str, Any]])
    if lacking := [name for name, keys in methods.items() if "runtimeConstraints" not in keys]:
        yield f"get_model_schema lacks runtimeConstraints for {', '.join(lacking)}."
    if not (decoder := read_schema(file).get(contract.decoder)):
        yield f"get_model_schema does not describe `{contract.decoder}`."
    elif (chunk := decoder.inputs[0].shape[1].sizes()[-1]) > contract.context:
        yield f"A call takes {chunk:,} tokens, more than the context of {contract.context:,}."
