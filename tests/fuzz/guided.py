"""One target under atheris: `python -m tests.fuzz.guided TARGET [libFuzzer's arguments]`.

Given an input's file in place of a folder, libFuzzer runs just that input.
"""

import sys
import warnings
from pathlib import Path
from random import Random
from tempfile import mkdtemp

import atheris


def main(name, *arguments):
    warnings.simplefilter("error", RuntimeWarning)  # Such as numpy's, which a user would see.
    with atheris.instrument_imports(include=["rushlight"], enable_loader_override=False):
        from tests.fuzz.targets import TARGETS

        target = TARGETS[name](Path(mkdtemp()))
        for seed in target.seeds:
            target.read(seed)  # Some modules are imported only on first use.
    for corpus in filter(Path.is_dir, map(Path, arguments)):
        for number, seed in enumerate(target.seeds):
            (corpus / f"seed-{number}").write_bytes(seed)

    def mutate(data, longest, seed):
        dice = Random(seed)
        if dice.random() < 0.25:
            return atheris.Mutate(data, longest)
        return target.mutate(data, dice)[:longest]

    def run(data):
        target.accepts(data)

    atheris.Setup([name, *arguments], run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
