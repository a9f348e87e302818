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
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/"]
    options.append("-entropic_scale_per_exec_time=1")  # Prefers inputs that are quick.
    # libFuzzer ends its process with no cleaning up.
    with TemporaryDirectory() as scratch, log.open("wb") as output:
        run = subprocess.run(
            [sys.executable, "-m", "tests.fuzz.guided", name, corpus, *options, *_LIMITS],
            stdout=subprocess.PIPE,
            stderr=output,
            env=os.environ | {"TMPDIR": scratch},
        )
    # Where nothing was instrumented, the last line has no `cov`.
    done = re.search(rb"#(\d+)\s+DONE\s+cov: (\d+)", log.read_bytes())
    if run.returncode or not done:
        click.echo(f"{name:14} FAILED with status {run.returncode}: see {log}")
        return False
    inputs, edges = map(int, done.groups())
    click.echo(f"{name:14} {inputs:9,} inputs {len(run.stdout):9,} accepted {edges:6,} edges")
    return True


if __name__ == "__main__":
    main()
