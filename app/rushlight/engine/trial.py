"""Tries a model in a child process, because a damaged file can abort the one that loads it."""

import signal
import subprocess
import sys
from pathlib import Path
from threading import Event

from rushlight.engine.files import ModelFiles
from rushlight.errors import Cancelled, RushlightError

_REFUSED = 3


def try_in_child(files: ModelFiles, cancel: Event | None = None) -> None:
    """Returns if the model loads and gives usable logits."""
    # -P: a module in the working folder must not stand in for one of ours.
    command = [sys.executable, "-P", "-X", "utf8", "-m", __name__]
    with subprocess.Popen(
        [*command, files.program, files.tokenizer_folder],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as child:
        try:
            refusal, log = _wait(child, cancel or Event())
        finally:
            child.kill()
    if child.returncode == _REFUSED and refusal:
        raise RushlightError(refusal.strip())
    if child.returncode:
        code = child.returncode
        ending = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        last_words = "".join(f": {line}" for line in log.strip().splitlines()[-1:])
        raise RushlightError(
            f"{files.program.name} is damaged: it crashed the runtime ({ending}{last_words})."
        )


def _wait(child: subprocess.Popen[str], cancel: Event) -> tuple[str, str]:
    while not cancel.is_set():
        try:
            return child.communicate(timeout=0.1)
        except subprocess.TimeoutExpired:
            continue
    raise Cancelled


def _run_once(files: ModelFiles) -> None:
    from rushlight.engine.model import Model  # Only the child loads native code.
    from rushlight.engine.sampling import SamplingOptions

    model = Model.load(files)
    if media := model.runner.program.media:
        media.try_encoders()
    # The highest id shows whether the embedding table is as long as the tokenizer.
    prompt, never = [0, model.tokenizer.size - 1][: model.contract.context - 1], Event()
    list(model.runner.prefill(prompt, never))
    sampler = model.make_sampler(SamplingOptions(), 0, prompt)
    list(model.runner.generate(sampler, (), never, max_tokens=2))


if __name__ == "__main__":
    try:
        _run_once(ModelFiles(Path(sys.argv[1]), Path(sys.argv[2])))
    except RushlightError as error:
        print(error)
        sys.exit(_REFUSED)
