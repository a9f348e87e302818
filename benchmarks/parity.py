"""Counts parity's right, wrong and undecided verdicts on runs with a planted cause.

    python -m benchmarks.parity FOLDER -m smollm2-135m --seed 2 --runs 152

The runs are made on the stock runtime, which needs the `export` extra, with every installed variant
of the model. They and their verdicts are kept in FOLDER, so the command goes on where it stopped.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from threading import Event

from benchmarks.planted_runs import plant
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from tests.reference.stock import in_child

# Each fault, with the verdicts that are true of it. Those that one model cannot have come last.
FAULTS = {
    "sound": {"match", "noise"},
    "an unknown system prompt": {"prompt", "prompt: system"},
    "an unstated penalty": {"settings", "settings: penalty"},
    "an echoed prompt": {"echo"},
    "sound, again": {"match", "noise"},
    "the usual system prompt": {"prompt", "prompt: system"},
    "sampled, not greedy": {"settings", "settings: temperature"},
    "an early end": {"early_end"},
    "a stuck position": {"divergence"},
    "no system prompt": {"prompt", "prompt: system"},
    "no template": {"prompt", "prompt: template"},
    "greedy, not sampled": {"settings", "settings: temperature"},
    "an overwritten cache": {"divergence"},
    "another seed": {"settings", "settings: seed"},
    "an ignored end id": {"end_token"},
    "sound, and long": {"match", "noise"},
    "a doubled BOS": {"prompt", "prompt: doubled_bos"},
    "a missing BOS": {"prompt", "prompt: missing_bos"},
    "another variant": {"variant", "divergence"},
}
# What each kind of record goes without. Text is the commonest, and the hardest.
EVIDENCE = (
    ("text", ("top_logits", "tokens", "prompt_tokens")),
    ("ids and logits", ()),
    ("text", ("top_logits", "tokens", "prompt_tokens")),
    ("ids", ("top_logits",)),
    ("logits", ("prompt_tokens",)),
)
OUTCOMES = ("right", "wrong", "undecided", "no effect")


def outcome_of(fault, found):
    cause, sound = found["cause"], fault.startswith("sound")
    if (f"{cause}: {found['mistake']}" if found["mistake"] else cause) in FAULTS[fault]:
        return "right"
    if cause == "undecided" or (cause == "unexplained" and not sound):
        return "undecided"
    return "no effect" if found["same_tokens"] else "wrong"


def judge(library, runs):
    from rushlight.chat.session import Chat
    from rushlight.lab.parity.record import read_record
    from rushlight.lab.parity.suspects import Suspects, variants_of
    from rushlight.lab.parity.verdict import judge_record

    for name in sorted({variant for _, _, variant, _ in runs}):
        model = library.require_installed(name)
        chat, suspects = Chat.load(model.files), Suspects(variants_of(library, model))
        for number, (path, _, variant, _) in enumerate(runs):
            if variant != name or path.with_suffix(".verdict").exists():
                continue
            without = EVIDENCE[number % len(EVIDENCE)][1]
            fields = {k: v for k, v in json.loads(path.read_bytes()).items() if k not in without}
            found = judge_record(chat, read_record(json.dumps(fields)), Event(), suspects=suspects)
            kept = {key: getattr(found, key) for key in ("cause", "mistake", "summary", "evidence")}
            kept["same_tokens"] = found.cause == "match" and "same tokens" in found.summary
            path.with_suffix(".verdict").write_text(json.dumps(kept), encoding="utf-8")


def print_counts(runs):
    counts = {}
    for number, (path, _, _, fault) in enumerate(runs):
        found = json.loads(path.with_suffix(".verdict").read_bytes())
        outcome, kind = outcome_of(fault, found), EVIDENCE[number % len(EVIDENCE)][0]
        for row in ((0, fault.partition(", a")[0]), (1, f"with {kind}"), (2, "all")):
            counts.setdefault(row, Counter())[outcome] += 1
        if outcome == "wrong":
            print(f"Wrong: {path.name}, {fault}, with {kind}: {found['summary']}")
    print(f"{'':28}", *(f"{outcome:>10}" for outcome in OUTCOMES))
    for (_, name), count in sorted(counts.items()):
        print(f"{name:28}", *(f"{count[outcome]:10}" for outcome in OUTCOMES))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-m", "--model", default="smollm2-135m")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--runs", type=int, default=152)
    parser.add_argument("--tokens", type=int, default=40, help="The length of most replies.")
    parser.add_argument("--plant-only", action="store_true")
    asked, library = parser.parse_args(), ModelLibrary(data_folder())
    entry = next(entry for entry in library.entries("chat") if entry.id == asked.model)
    names = sorted(variant.name for variant in entry.variants if variant.installed)
    folders = {name: library.require_installed(name).files.tokenizer_folder for name in names}
    config = json.loads((folders[names[0]] / "tokenizer_config.json").read_bytes())
    faults = [
        fault
        for fault in FAULTS
        if ("BOS" not in fault or config.get("bos_token"))
        and ("variant" not in fault or len(names) > 1)
    ]
    asked.folder.mkdir(parents=True, exist_ok=True)
    runs = []
    for number in range(asked.runs):
        seed = f"{asked.model}-{asked.seed}-{asked.tokens}-{number}"
        variant, fault = names[number % len(names)], faults[number % len(faults)]
        runs.append((asked.folder / f"{seed}.json", seed, variant, fault))
    if missing := [run for run in runs if not run[0].exists()]:
        in_child(plant, folders, missing, asked.tokens)
    if not asked.plant_only:
        judge(library, runs)
        print_counts(runs)


if __name__ == "__main__":
    main()
