"""The bounded, coverage-guided run: `python -m tests.fuzz [--seconds N] [TARGET]...`."""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.fuzz.targets import TARGETS

# An input that takes longer, or more memory, is a finding.
_LIMITS = ["-timeout=10", "-rss_limit_mb=1500", "-max_len=40000"]


@click.command()
@click.argument("names", metavar="[TARGET]...", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=120, show_default=True, help="For each target.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="build/fuzz",
    show_default=True,
    help="Keeps each target's log, findings and corpus, from which the next run goes on.",
)
def main(names, seconds, out):
    """Fuzz our own parsers, one after another. Each stops at its first finding."""
    clean = [_fuzz(name, seconds, out / name) for name in names or TARGETS]
    sys.exit(0 if all(clean) else 1)


def _fuzz(name, seconds, folder):
    corpus, log = folder / "corpus", folder / "log.txt"
    corpus.mkdir(parents=True, exist_ok=True)
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/", "-print_final_stats=1"]
    # libFuzzer ends its process with no cleaning up.
    with TemporaryDirectory() as scratch, log.open("wb") as output:
        status = subprocess.call(
            [sys.executable, "-m", "tests.fuzz.guided", name, corpus, *options, *_LIMITS],
            stdout=output,
            stderr=output,
            env=os.environ | {"TMPDIR": scratch},
        )
    inputs = re.search(rb"number_of_executed_units: (\d+)", log.read_bytes())
    outcome = f"FAILED: see {log}" if status else "nothing found"
    click.echo(f"{name:14} {int(inputs[1]) if inputs else 0:9,} inputs  {outcome}")
    return not status


if __name__ == "__main__":
    main()
