"""Decode with drafts against decode without, and the same for llama.cpp's own speculation.

Run from the project's root: python -m benchmarks.drafts rewrite|model|chat|worst
"""

import argparse
import shlex
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

from benchmarks.draft_prompts import CHAT_AND_CODE, REWRITING, STORY
from benchmarks.llama_server import llama_server
from rushlight.chat.messages import Message, TurnRequest
from rushlight.chat.session import Chat
from rushlight.cli.models import pull_with_progress
from rushlight.engine.cores import thread_count
from rushlight.engine.runtime.drafts import speculation
from rushlight.engine.runtime.drafts.lookup import Lookup
from rushlight.lab.draft_bench import race
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from rushlight.service.requests import sampling_for

LARGE, MIDDLE, SMALL = "smollm3-3b:built-int4", "smollm2-1.7b:built-int8", "smollm2-135m:built-int8"
# The fastest of the few settings that were tried. By default it drafts at every step.
PEER_LOOKUP, PEER_DEFAULT = "--spec-type ngram-cache", "--spec-type draft-simple"
PEER_MODEL = f"{PEER_DEFAULT} --spec-draft-n-max 15 --spec-draft-p-min 0.5"
# Any token is as likely as any other, so the draft model's guess is all but always wrong.
AT_RANDOM = {"temperature": 100, "top_k": 0, "top_p": 1, "min_p": 0}


class WrongLookup(Lookup):
    """It searches as usual, and then offers, as a long match, tokens that are never written."""

    def __init__(self, tokens):
        super().__init__([0] * 32 + list(tokens))
        self._next, self._length = 0, 32

    def append(self, token):
        right = super().append(token)
        self._next, self._length = 0, 32
        return right


@dataclass(frozen=True)
class Case:
    title: str
    model: str
    prompts: dict
    sampling: dict
    draft: str = ""
    peer_flags: str = ""
    wrong: bool = False


ROWS = {
    "rewrite": [Case("Rewriting", LARGE, REWRITING, {"temperature": 0.7}, "", PEER_LOOKUP)],
    "model": [Case("With a draft", MIDDLE, CHAT_AND_CODE, {"temperature": 0.2}, SMALL, PEER_MODEL)],
    "chat": [Case("Lookup alone", LARGE, CHAT_AND_CODE, {}, "", PEER_LOOKUP)],
    "worst": [
        Case("Wrong lookup", LARGE, {"story": STORY}, {}, wrong=True),
        Case("Wrong lookup", SMALL, {"story": STORY}, {}, wrong=True),
        Case("Wrong draft", MIDDLE, {"story": STORY}, AT_RANDOM, SMALL, PEER_DEFAULT, wrong=True),
    ],
}


def gguf_of(name, work):
    """As `benchmarks.runtime` leaves it."""
    path = work / f"{name.partition(':')[0]}-Q{name[-1]}_0.gguf"
    if not path.exists():
        raise SystemExit(f"{path} is missing. `make bench` with --llama-cpp and {name} makes it.")
    return path


def start_peers(case, options, held):
    if not (options.llama_server and case.peer_flags):
        return []
    flags = shlex.split(options.peer_flags or case.peer_flags)
    if case.draft:
        flags += ["-md", gguf_of(case.draft, options.work)]
    started = (options.llama_server, gguf_of(case.model, options.work), thread_count())
    return [held.enter_context(llama_server(*started, each)) for each in ((), flags)]


def measure(case, options, held):
    library = ModelLibrary(data_folder())
    model = pull_with_progress(library, case.model)
    chat, peers = Chat.load(model.files), start_peers(case, options, held)
    if case.draft:
        chat.speculator.draft_with(Chat.load(pull_with_progress(library, case.draft).files).model)
    sampling = sampling_for(model, case.sampling | {"max_tokens": options.tokens})
    if case.wrong:
        sampling = replace(sampling, banned_tokens=tuple({0, *chat.model.end_ids}))
    for name, prompt in case.prompts.items():
        for seed in range(1, options.rounds + 1):
            seeded = replace(sampling, seed=seed)
            with patch.object(speculation, "Lookup", WrongLookup) if case.wrong else nullcontext():
                ours = race(chat, TurnRequest((Message("user", prompt),), seeded, thinking=False))
            theirs = [complete(ours.reply.prompt_tokens, seeded) for complete in peers]
            report(f"{case.title}, {model.display_name}, {name}", ours, theirs)


def report(title, ours, theirs):
    def speeds(plain, drafted):
        return f"{plain:.1f} → {drafted:.1f} | {drafted / plain:.3f}"

    cells = [title, len(ours.reply.tokens), speeds(ours.without_drafts, ours.with_drafts)]
    cells.append(ours.reply.timings.about_drafts)
    if theirs:
        cells.append(speeds(*(timings["predicted_per_second"] for timings in theirs)))
        cells.append(f"{theirs[1].get('draft_n_accepted', 0)} of {theirs[1].get('draft_n', 0)}")
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=ROWS)
    parser.add_argument("--rounds", type=int, default=1, help="Each has a seed of its own.")
    parser.add_argument("--tokens", type=int, default=160, help="The most in a reply.")
    parser.add_argument("--llama-server", type=Path, metavar="PROGRAM")
    parser.add_argument("--peer-flags", help="In place of the row's own, for its speculation.")
    parser.add_argument("--work", type=Path, default=Path("build/bench"), help="With the GGUFs.")
    options = parser.parse_args()
    print("| | Tokens | Tokens/s | Ratio | Drafts | llama.cpp | Ratio | Accepted |")
    print("|---" * 8 + "|")
    for case in ROWS[options.row]:
        with ExitStack() as held:
            measure(case, options, held)


if __name__ == "__main__":
    main()
