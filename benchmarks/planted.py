"""Plants faults in copies of an installed SmolLM2-135M, and counts what `sweep --quick` catches.

python -m benchmarks.planted smollm2-135m:built-int4 --seed 1
"""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.faults import FAULTS, SOUND, bit_flipped_in_transit
from rushlight.chat.session import Chat
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.errors import RushlightError
from rushlight.lab.sweep.checks import ACROSS_MODELS
from rushlight.lab.sweep.exports import find_exports
from rushlight.lab.sweep.judging import judge
from rushlight.lab.sweep.references import catalogue_standards
from rushlight.lab.sweep.subject import Listing, Subject
from rushlight.lab.sweep.suite import load_suite
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from tests.support.planting import Copy

MODEL = "smollm2-135m"


def failures(folder, catalogue):
    """The quick checks that fail, as they are found. The reference comes last."""
    try:
        installed = find_exports([str(folder)], MODEL, catalogue)[0].open(catalogue)
        listing = Listing(standard=catalogue_standards()[MODEL])
        subject = Subject(Chat.load(installed.files), installed, listing, 0)
    except RushlightError as error:
        yield "load", str(error)
        return
    checks = [check for check in load_suite().quick().checks if check.kind not in ACROSS_MODELS]
    late = {"phone": 1, "context": 2, "weights": 3, "logits": 4, "text": 5, "reference": 6}
    for check in sorted(checks, key=lambda check: late.get(check.kind, 0)):
        if (cell := judge(subject, check, {})).status == "fail":
            yield check.id, cell.message
    if subject.score and subject.score.kl is not None:
        print(f"  (KL {subject.score.kl:.4f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=[*SOUND, *FAULTS], default=[*SOUND, *FAULTS])
    parser.add_argument("--keep", type=Path, help="Leave each copy in this folder.")
    options, library = parser.parse_args(), ModelLibrary(data_folder())
    file, counts = ProgramFile(library.require_installed(options.model).files.program), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            plant, cause = FAULTS.get(name) or (SOUND[name], "")
            copy = Copy(file, (options.keep or Path(scratch)) / name)
            plant(copy, Random(f"{name} {options.seed}"))
            if plant is not bit_flipped_in_transit:
                copy.rehash()
            found = []
            for failure in failures(copy.folder, library.catalogue):
                found.append(failure)
                if cause in failure[1]:
                    break
            if name in SOUND:
                counts.update({"sound": 1, "false alarms": bool(found)})
            else:
                counts.update(
                    {
                        "planted": 1,
                        "caught": bool(found),
                        "named": any(cause in message for _, message in found),
                        "caught with no reference": any(c != "reference" for c, _ in found),
                    }
                )
            print(f"{name}: {' | '.join(map(': '.join, found)) or 'passes'}", flush=True)
            if not options.keep:
                shutil.rmtree(copy.folder)
    print(", ".join(f"{what} {int(count)}" for what, count in counts.items()))


if __name__ == "__main__":
    main()
