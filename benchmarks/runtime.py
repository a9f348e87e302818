"""Rushlight beside ExecuTorch's stock runtime and llama.cpp, in interleaved rounds of one run.

Needs the `export` extra. Run from the project's root: python -m benchmarks.runtime
"""

import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks import sides
from benchmarks.chart import bar_chart, figure
from benchmarks.subjects import HEADLINE_MODELS, QWEN_SHAPED, Peer, subject
from rushlight.engine.pte.delegates import plan_delegates
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.state import find_state
from tests.reference.float_model import sample_chat_logits
from tests.reference.stock import in_child
from tests.support.measures import mean_kl
from tests.support.sample_chat import pieces_of

# In this order, the long prefill leaves the cache at the depth of the decode that follows it.
MEASURES = {
    "prefill_512": "Prefill 512",
    "decode_0": "Decode at 0",
    "prefill_2048": "Prefill 2,048",
    "decode_2048": "Decode at 2,048",
}
STOCK_CHUNK, LLAMA_CHUNK = 512, 512


def bandwidth(threads):
    """Bytes a second that `threads` read from memory, each from an array of its own."""
    arrays = [np.ones(64_000_000, np.int64) for _ in range(threads)]
    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(7):
            began = perf_counter()
            list(pool.map(np.max, arrays))
            times.append(perf_counter() - began)
    return sum(array.nbytes for array in arrays) / min(times)


def bytes_per_step(path, depth):
    """Every linear layer as the file holds it, and a 16-bit cache."""
    file = ProgramFile(path)
    method = file.methods["forward"]
    stages = (stage for plan in plan_delegates(file, method) for stage in plan.linear)
    layers = (layer for stage in stages for layer in stage.layers)
    cache = sum(2 * c.shape[2] * c.shape[3] for c in find_state(file, method).caches)
    return sum(layer.weights.size + layer.scales.size for layer in layers) + depth * cache


def start_sides(model, peer, threads, with_stock):
    started = [sides.Side("Rushlight", None, model.files)]
    if peer:
        started += (
            sides.Side("llama.cpp", LLAMA_CHUNK, peer.driver, peer.gguf(model), threads, on)
            for on in (True, False)
        )
    if with_stock:
        started.append(sides.Side("stock", STOCK_CHUNK, model.files.program))
    return started


def measure(started, rounds):
    """By measure and side: each round's speed. llama.cpp's faster attention counts for each."""
    for side in started:
        side.speed("prefill_64")
    runs = {name: [[] for _ in started] for name in MEASURES}
    for _ in range(rounds):
        for name, by_side in runs.items():
            for side, results in zip(started, by_side, strict=True):
                results.append(side.speed(name))
    speeds = {name: {} for name in MEASURES}
    for name, by_side in runs.items():
        for side, results in zip(started, by_side, strict=True):
            known = speeds[name].get(side.name, results)
            speeds[name][side.name] = max(known, results, key=statistics.median)
    return speeds


def report(model, started, speeds, bytes_per_s, with_kl):
    names = list(speeds["decode_0"])
    print(f"\n| {model.name} | {' | '.join([*names, *(f'÷ {name}' for name in names[1:])])} |")
    print("|---" * (2 * len(names)) + "|")
    for name, by_side in speeds.items():
        ours, *others = by_side.values()
        cells = [
            f"{figure(statistics.median(r))} ({figure(min(r))}–{figure(max(r))})"
            for r in by_side.values()
        ]
        cells += (f"{statistics.median(np.divide(ours, other)):.2f}" for other in others)
        print(f"| {MEASURES[name]} | {' | '.join(cells)} |")

    def row(title, layout, value_of):
        best = (min(value_of(side) for side in started if side.name == name) for name in names)
        print(f"| {title} | {' | '.join(format(value, layout) for value in best)} |")

    row("Import and load, s", ".2f", lambda side: side.load_s)
    row("Memory after load, MB", ",.0f", lambda side: side.loaded_mb)
    row("Peak memory, MB", ",.0f", lambda side: side.run(sides.peak_megabytes))
    if with_kl and model.name != QWEN_SHAPED:
        tokens, exact = in_child(sample_chat_logits, model.checkpoint)
        pieces = pieces_of(tokens)
        row(
            "KL from float32",
            ".3f",
            lambda side: mean_kl(exact, side.run(sides.logits_for, pieces)),
        )
    for depth in (0, 2048):
        speed = statistics.median(speeds[f"decode_{depth}"]["Rushlight"])
        limit = bytes_per_s / bytes_per_step(model.files.program, depth)
        print(
            f"Decode at {depth:,} is {speed / limit:.0%} of the limit of {figure(limit)} tokens/s."
        )


def main():
    # Each side's process imports this module, and the stock one must not meet our binding.
    from rushlight.engine.cores import thread_count

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=HEADLINE_MODELS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--llama-cpp", nargs=2, type=Path, metavar=("SOURCE", "LIBRARIES"))
    parser.add_argument("--no-stock", action="store_true", help="It takes most of the time.")
    parser.add_argument("--no-kl", action="store_true", help="It takes minutes on a large model.")
    parser.add_argument("--work", type=Path, default=Path("build/bench"), help="For made files.")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    peer = options.llama_cpp and Peer(*options.llama_cpp, options.work.resolve())
    bytes_per_s, medians = bandwidth(thread_count()), {}
    print(f"{thread_count()} threads read {bytes_per_s / 1e9:.1f} GB/s.")
    print(f"Tokens a second: the median (lowest–highest) of {options.rounds} rounds.")
    for name in options.models:
        model = subject(name, options.work)
        started = start_sides(model, peer, thread_count(), not options.no_stock)
        speeds = measure(started, options.rounds)
        report(model, started, speeds, bytes_per_s, not options.no_kl)
        for side in started:
            side.close()
        medians[name.replace(":built-", " ").replace(":", " ")] = {
            MEASURES[key]: {side: statistics.median(results) for side, results in by_side.items()}
            for key, by_side in speeds.items()
        }
    (options.work / "speed.svg").write_text(bar_chart(medians), encoding="utf-8")
    print(f"\nThe chart is {options.work / 'speed.svg'}.")


if __name__ == "__main__":
    main()
