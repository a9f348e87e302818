"""Tries a model in a child process, because a damaged file can abort the one that loads it."""

import subprocess
import sys
from pathlib import Path
from threading import Event

from rushlight.children import describe_exit, start_module
from rushlight.engine.files import ModelFiles
from rushlight.errors import Cancelled, RushlightError

_REFUSED = 3


def try_in_child(files: ModelFiles, cancel: Event | None = None) -> None:
    """Returns if the model loads and gives usable logits."""
    with start_module(__name__, files.program, files.tokenizer_folder) as child:
        try:
            refusal, log = _wait(child, cancel or Event())
        finally:
            child.kill()
    if child.returncode == _REFUSED and refusal:
        raise RushlightError(refusal.strip())
    if child.returncode:
        ending = describe_exit(child.returncode)
        last_words = "".join(f": {line}" for line in log.strip().splitlines()[-1:])
        raise RushlightError(
            f"{files.program.name} is damaged: it crashed the runtime ({ending}{last_words})."
        )


def _wait(child: subprocess.Popen[bytes], cancel: Event) -> list[str]:
    while not cancel.is_set():
        try:
            return [output.decode(errors="replace") for output in child.communicate(timeout=0.1)]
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
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        sys.exit(_REFUSED)
