"""Whether a phone can run the program, and whether it holds the context that it declares."""

from collections.abc import Iterator

import numpy as np

from rushlight.engine.pte.records import TensorSpec
from rushlight.engine.pte.state import find_state
from rushlight.errors import RushlightError
from rushlight.lab.sweep.checks import PhoneCheck
from rushlight.lab.sweep.phone_contract import runner_problems, runtime_problems
from rushlight.lab.sweep.results import Cell, verdict
from rushlight.lab.sweep.subject import Subject


def check_phone(subject: Subject, check: PhoneCheck) -> Cell:
    problems = list(runtime_problems(subject.file, subject.matrices))
    if check.library == "0.10":
        return verdict(problems, "The stock runtime has all that it needs.")
    problems += runner_problems(subject.file, subject.model.contract)
    return verdict(
        problems, "Its operators, signatures and metadata suit react-native-executorch 0.11."
    )


def check_context(subject: Subject) -> Cell:
    context = subject.model.contract.context
    if causes := list(dict.fromkeys(_too_short(subject))):
        return Cell("fail", f"The file declares a context of {context:,}, but {causes[0]}.")
    # One call at the end reaches every table that a full context would, without the prefill.
    program, token = subject.chat.runner.program, subject.prompt_tokens("?")[-1]
    try:
        logits = program.forward([token], context - 1)
        broken = np.isnan(logits).any()
    except RushlightError as error:
        return Cell("fail", f"It declares a context of {context:,}, but fails at the end. {error}")
    finally:
        program.reset()
    if broken:
        return Cell("fail", f"At the end of its context of {context:,}, the logits are NaN.")
    return Cell("pass", f"It runs at the last of its {context:,} positions.")


def _too_short(subject: Subject) -> Iterator[str]:
    contract = subject.model.contract
    decoder = subject.file.methods[contract.decoder]
    for cache in find_state(subject.file, decoder).caches:
        # Behind a mask, a short cache may be a sliding window's.
        if cache.causal and cache.shape[1] < contract.context:
            yield f"its cache holds only {cache.shape[1]:,} positions"
    steps = decoder.instructions
    computed = {step.arguments[-1] for step in steps if "_local_scalar_dense" in step.name}
    for step in steps:
        # Rows of a constant from the start position on: a rotary table or a mask.
        if step.name.startswith("aten::slice_copy") and computed & {*step.arguments[2:3]}:
            match [decoder.value(index) for index in step.arguments[:2]]:
                case [TensorSpec(shape=(rows, *_), placement=None), 0] if rows < contract.context:
                    yield f"a table of positions has only {rows:,} rows"
