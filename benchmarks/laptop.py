"""What a laptop's user meets besides speed: loading, stopping, and another busy program.

Run from the project's root: python -m benchmarks.laptop
"""

import argparse
import random
import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Timer
from time import perf_counter

import psutil

from benchmarks.subjects import HEADLINE_MODELS, subject
from rushlight.engine.model import LanguageModel

LOADS, STOPS, ROUNDS, DECODE_S = 5, 9, 3, 1.5


def load_s(files):
    began = perf_counter()
    model = LanguageModel.load(files, on_progress=lambda _share: None)
    seconds = perf_counter() - began
    del model
    return seconds


def stop_s(runner, after_s):
    cancel, began = Event(), perf_counter()
    Timer(after_s, cancel.set).start()
    list(runner.prefill([1] * (runner.program.contract.context - len(runner.tokens)), cancel))
    return perf_counter() - began - after_s


def decode_speed(runner):
    runner.reset()
    began = perf_counter()
    while perf_counter() - began < DECODE_S:
        runner.force(1)
    return len(runner.tokens) / (perf_counter() - began)


@contextmanager
def busy_program(core):
    """On that core, or with None wherever the system puts it."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as program:
        try:
            if core is not None:
                psutil.Process(program.pid).cpu_affinity([core])
            yield
        finally:
            program.kill()


def spread(values, layout):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:{layout}} ({low:{layout}}–{high:{layout}})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=HEADLINE_MODELS[0])
    files = subject(parser.parse_args().model, Path("build/bench")).files
    load_s(files)
    print(f"A warm load: {spread([load_s(files) for _ in range(LOADS)], '.2f')} s")
    runner, dice = LanguageModel.load(files).new_runner(), random.Random(0)
    waits = [1000 * stop_s(runner, dice.uniform(0.2, 1.0)) for _ in range(STOPS)]
    print(f"A stop during prefill: {spread(waits, '.0f')} ms")
    cores = {"anywhere": None}
    if sys.platform != "darwin":
        cores["held to one core"] = psutil.Process().cpu_affinity()[0]
    for where, core in cores.items():
        shares = []
        for _ in range(ROUNDS):
            alone = decode_speed(runner)
            with busy_program(core):
                shares.append(decode_speed(runner) / alone)
        print(f"Decode beside a busy program, {where}: {spread(shares, '.0%')} of its speed")


if __name__ == "__main__":
    main()
