"""One target under atheris: `python -m tests.fuzz.guided TARGET [libFuzzer's arguments]`.

Given an input's file in place of a folder, libFuzzer runs just that input.
"""

import gc
import os
import sys
import warnings
from collections import deque
from pathlib import Path
from random import Random
from tempfile import mkdtemp
from types import FunctionType

import atheris

import rushlight
from tests.fuzz.targets import TARGETS


def main(name, *arguments):
    warnings.simplefilter("error", RuntimeWarning)  # Such as numpy's, which a user would see.
    target = TARGETS[name](Path(mkdtemp()))
    for seed in target.seeds:
        target.read(seed)  # Some modules are imported only on first use.
    _instrument()
    corpora = [path for path in map(Path, arguments) if path.is_dir()]
    for corpus in corpora:
        for number, seed in enumerate(target.seeds):
            (corpus / f"seed-{number}").write_bytes(seed)

    # Standard output gets only a dot for each accepted input, since libFuzzer never returns.
    tally = os.dup(1)
    os.dup2(2, 1)
    accepted = deque(target.seeds, maxlen=1000)

    def mutate(data, longest, seed):
        dice = Random(seed)
        # Most of libFuzzer's corpus is refused, and so would every change of it be.
        data = dice.choice([data, data, dice.choice(accepted), dice.choice(target.seeds)])
        if dice.random() < 0.15:
            return atheris.Mutate(data, longest)
        return target.mutate(data, dice)[:longest]

    # libFuzzer saves nothing when a stack overflows in native code.
    last_inputs = [corpus.parent / "last-input" for corpus in corpora]

    def run(data):
        for path in last_inputs:
            path.write_bytes(data)
        if target.accepts(data):
            accepted.append(data)
            os.write(tally, b".")

    atheris.Setup([name, *arguments], run, custom_mutator=mutate)
    atheris.Fuzz()


def _instrument():
    """atheris's own import hook does nothing to the modules of an editable install."""
    package = str(Path(rushlight.__file__).parent)
    for item in gc.get_objects():
        if type(item) is FunctionType and item.__code__.co_filename.startswith(package):
            # Without tracing each comparison, which costs more inputs than it finds.
            item.__code__ = atheris.patch_code(item.__code__, False, True)


if __name__ == "__main__":
    main(*sys.argv[1:])
