"""Prefill and decode on the GPU, beside our CPU path, mlx-lm and llama.cpp.

    python -m benchmarks.gpu -m smollm3-3b --mlx-lm FOLDER --llama-bench PROGRAM --gguf FILE

Each side runs alone, in a process of its own. Give the peers the same model at the same precision.
"""

import argparse
import json
import multiprocessing
import platform
import statistics
import subprocess
from concurrent.futures import ProcessPoolExecutor
from threading import Event
from time import perf_counter

import numpy as np

from rushlight.engine.devices.backend import emulates_gpu
from rushlight.engine.devices.verdicts import look_for_gpu
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder


def prompt_of(options):
    return np.random.default_rng(0).integers(256, size=options.prompt).tolist()


def speeds(options, start_reply):
    """`start_reply` gives an iterator of tokens. The first round only warms up."""
    rounds = []
    for _ in range(1 + options.rounds):
        began, reply = perf_counter(), start_reply()
        next(reply)
        first = perf_counter()
        for _ in range(options.reply):
            next(reply)
        rounds.append((options.prompt / (first - began), options.reply / (perf_counter() - first)))
    return [statistics.median(each) for each in zip(*rounds[1:], strict=True)]


def rushlight(options, files, device):
    from rushlight.engine.model import LanguageModel
    from rushlight.engine.sampling import SamplingOptions

    model, prompt = LanguageModel.load(files, device=device), prompt_of(options)
    runner = model.new_runner()

    def start_reply():
        runner.reset()
        list(runner.prefill(prompt, Event()))
        sampler = model.make_sampler(SamplingOptions(temperature=0), 0, prompt)
        return runner.generate(sampler, (), Event(), None)

    return speeds(options, start_reply)


def mlx_lm(options):
    import mlx.core as mx

    if emulates_gpu():
        mx.set_default_device(mx.cpu)
    from mlx_lm import load
    from mlx_lm.generate import generate_step

    model, prompt = load(options.mlx_lm)[0], mx.array(prompt_of(options))
    return speeds(options, lambda: generate_step(prompt, model, max_tokens=options.reply + 1))


def llama_cpp(options):
    """llama-bench does not sample, which the other sides do."""

    def speed(prompt, reply, depth):
        sizes = ["-p", prompt, "-n", reply, "-d", depth, "-r", options.rounds]
        command = [options.llama_bench, "-m", options.gguf, "-ngl", 999, "-o", "json", *sizes]
        (result,) = json.loads(subprocess.check_output([*map(str, command)]))
        return statistics.median(result["samples_ts"])

    return speed(options.prompt, 0, 0), speed(0, options.reply, options.prompt)


def apart(side, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(side, *arguments).result()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-m", "--model", required=True, help="an installed model")
    parser.add_argument("--mlx-lm", metavar="FOLDER", help="what `mlx_lm.convert -q` wrote")
    parser.add_argument("--llama-bench", metavar="PROGRAM", default="llama-bench")
    parser.add_argument("--gguf", metavar="FILE", help="the model for llama.cpp")
    parser.add_argument("--prompt", type=int, default=512, help="tokens to read")
    parser.add_argument("--reply", type=int, default=128, help="tokens to write after them")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    model = ModelLibrary(data_folder()).require_installed(options.model, "chat")
    if not 0 < options.prompt < model.record.facts.context - options.reply:
        parser.error("the prompt and the reply must fit in the model's context")
    if not (found := look_for_gpu()).passed:
        raise SystemExit(found.finding)
    sides = {
        "Rushlight, GPU": (rushlight, options, model.files, "gpu"),
        "Rushlight, CPU": (rushlight, options, model.files, "cpu"),
    }
    if options.mlx_lm:
        sides["mlx-lm"] = mlx_lm, options
    if options.gguf:
        sides["llama.cpp"] = llama_cpp, options
    print(f"{model.name} on {found.finding}; {platform.platform()}\n")
    print(f"| Tokens a second | Prefill {options.prompt} | Decode {options.reply} | Our ratio |")
    print("|---|---|---|---|")
    ours = None
    for name, side in sides.items():
        prefill, decode = apart(*side)
        ours = ours or (prefill, decode)
        ratios = f"{ours[0] / prefill:.2f}, {ours[1] / decode:.2f}"
        print(f"| {name} | {prefill:,.1f} | {decode:,.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except RushlightError as error:
        raise SystemExit(str(error)) from None
