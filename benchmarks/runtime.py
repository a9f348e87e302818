"""Our runtime beside ExecuTorch's stock Python runtime: one file, interleaved rounds, one run.

Each side lives in a process of its own, since their bindings cannot share one, and is timed by
the same loops. Needs the `export` extra.
"""

import argparse
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from time import perf_counter

import numpy as np
import psutil

from rushlight.cli.models import pull_with_progress
from rushlight.engine.contract import read_contract
from rushlight.engine.program_file import ProgramFile
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder

QWEN_VOCABULARY = 151_936
DECODE_STEPS = 64
# Chunks that the stock runtime is tried with; its best result counts.
STOCK_CHUNKS = (128, 512, 2047)
TARGETS = {"prefill_512": 2.0, "prefill_2048": 2.0, "decode_0": 1.0, "decode_2048": 1.4}

program = None  # In a side's process, its loaded program.


def load(side, path):
    """Seconds to import and load, and the resident megabytes afterwards."""
    global program
    began = perf_counter()
    if side == "stock":
        from tests.reference.stock import StockFile

        program = StockFile(path)
        program.method("forward")
    else:
        from rushlight.engine.program import load_program

        program = load_program(path)
    return perf_counter() - began, psutil.Process().memory_info().rss / 1e6


def prefill(length, chunk):
    tokens = np.random.RandomState(0).randint(1000, size=length).tolist()
    began = perf_counter()
    for start in range(0, length, chunk):
        program.forward(tokens[start : start + chunk], start)
    return length / (perf_counter() - began)


def decode(depth):
    program.forward([1], depth)
    began = perf_counter()
    for step in range(DECODE_STEPS):
        program.forward([step], depth + 1 + step)
    return DECODE_STEPS / (perf_counter() - began)


def default_chunk():
    from rushlight.engine.runner import Runner

    return Runner(program).chunk


def sampling_seconds(changes):
    from rushlight.engine import _native
    from rushlight.engine.sampling import SamplingOptions

    random, times = np.random.RandomState(0), []
    sampler = _native.Sampler(SamplingOptions(**changes), 0, [], QWEN_VOCABULARY, 8192)
    sampler.accept(random.randint(1000, size=2048).tolist())
    for _ in range(300):
        logits = random.normal(0, 3, QWEN_VOCABULARY).astype(np.float32)
        began = perf_counter()
        sampler.sample(logits)
        times.append(perf_counter() - began)
    return statistics.median(times)


def compare(path, rounds):
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as ours, ProcessPoolExecutor(1, spawn) as stock:
        sides = {"ours": ours, "stock": stock}

        def on(side, function, *arguments):
            return sides[side].submit(function, *arguments).result()

        loads = {side: on(side, load, side, path) for side in sides}
        bound = read_contract(ProgramFile(path)).chunk
        tried = {
            min(chunk, bound): on("stock", prefill, 2048, min(chunk, bound))
            for chunk in STOCK_CHUNKS
        }
        chunks = {"ours": on("ours", default_chunk), "stock": max(tried, key=tried.get)}
        on("ours", prefill, 512, chunks["ours"])
        speeds = {name: {side: [] for side in sides} for name in TARGETS}
        for _ in range(rounds):
            for name, by_side in speeds.items():
                kind, size = name.split("_")
                for side, results in by_side.items():
                    call = (
                        (prefill, int(size), chunks[side])
                        if kind == "prefill"
                        else (decode, int(size))
                    )
                    results.append(on(side, *call))
        penalties = {"repeat_penalty": 1.1, "dry_multiplier": 0.8, "xtc_probability": 0.5}
        sampling = {
            "defaults": on("ours", sampling_seconds, {}),
            "penalties, DRY and XTC on": on("ours", sampling_seconds, penalties),
        }

    print(
        f"Chunks: ours {chunks['ours']}, stock {chunks['stock']}. "
        f"Median (lowest-highest) of {rounds} rounds.\n"
    )
    print("| | Ours | Stock | Ratio | Target |\n|---|---|---|---|---|")
    for name, by_side in speeds.items():
        cells = [
            f"{statistics.median(r):.0f} ({min(r):.0f}-{max(r):.0f})" for r in by_side.values()
        ]
        ratio = statistics.median(a / b for a, b in zip(*by_side.values(), strict=True))
        print(
            f"| {name}, tokens/s | {' | '.join(cells)} | {ratio:.2f} | at least {TARGETS[name]} |"
        )
    (our_s, our_mb), (stock_s, stock_mb) = loads.values()
    print(f"| Import and load, s | {our_s:.2f} | {stock_s:.2f} | {our_s / stock_s:.2f} | |")
    print(
        f"| Resident after load, MB | {our_mb:.0f} | {stock_mb:.0f} | "
        f"{our_mb / stock_mb:.2f} | at most 0.33 |\n"
    )
    step = 1 / statistics.median(speeds["decode_0"]["ours"])
    for name, seconds in sampling.items():
        print(
            f"Sampling {QWEN_VOCABULARY:,} logits, {name}: {seconds * 1e6:.0f} us, "
            f"{seconds / step:.1%} of a decode step (target: under 2%)"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=["smollm2-135m:built-int8", "smollm2-135m:built-int4"]
    )
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.models:
        print(f"\n{name}")
        compare(
            pull_with_progress(ModelLibrary(data_folder()), name).files.program, arguments.rounds
        )


if __name__ == "__main__":
    main()
