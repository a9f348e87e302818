"""What a chat turn costs beyond the model, and how long its user waits.

Run from the project's root: python -m benchmarks.turn
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from threading import Event, Timer
from time import perf_counter

import numpy as np

from rushlight.chat.messages import Message, TextDelta, TurnRequest
from rushlight.chat.session import Chat
from rushlight.cli.models import pull_with_progress
from rushlight.engine import _native
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.sampling import SamplingOptions
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from tests.support.sample_chat import SAMPLE_CHAT

QWEN_VOCABULARY = 151_936
TOKENS = 64
QUESTION = Message("user", "List twenty cities as JSON, each with a name and a sentence about it.")
CITY = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "about": {"type": "string"}},
    "required": ["name", "about"],
    "additionalProperties": False,
}
JSON_GRAMMAR = r"""
root ::= "[" gap object ("," gap object){19} gap "]"
value ::= object | list | text | "-"? [0-9]+ ("." [0-9]+)? | "true" | "false" | "null"
object ::= "{" gap (text ": " value ("," gap text ": " value)* gap)? "}"
list ::= "[" gap (value ("," gap value)* gap)? "]"
text ::= "\"" ([^"\\\x00-\x1F] | "\\" ["\\nt])* "\""
gap ::= ("\n" " "{0,8} | " ")?
"""


def reply_to(chat, request):
    *_, reply = chat.respond(request, Event())
    return reply


def endless(chat, tokens):
    banned = tuple(chat.model.end_ids)
    return TurnRequest(
        (QUESTION,), SamplingOptions(seed=1, max_tokens=tokens, banned_tokens=banned)
    )


def raw_speed(chat, prompt, options):
    runner = chat.runner
    list(runner.prefill(prompt[runner.reuse(prompt) :], Event()))
    sampler, began = chat.model.make_sampler(options, 1, prompt), perf_counter()
    list(runner.generate(sampler, (), Event(), TOKENS))
    return (TOKENS - 1) / (perf_counter() - began)


def overheads(chat, rounds):
    """Each kind of turn against the raw runner, which runs just before and just after it."""
    plain = endless(chat, TOKENS)
    schema = json.dumps({"type": "array", "items": CITY, "minItems": 20})
    requests = {
        "A whole turn": plain,
        "Under a JSON schema": replace(plain, output_format=OutputFormat("schema", schema)),
        "Under a GBNF grammar": replace(plain, output_format=OutputFormat("grammar", JSON_GRAMMAR)),
    }
    prompt, ratios = reply_to(chat, plain).prompt_tokens, {name: [] for name in requests}
    before = raw_speed(chat, prompt, plain.sampling)
    for _ in range(rounds):
        for name, request in requests.items():
            speed = reply_to(chat, request).timings.decode_tokens_per_s
            after = raw_speed(chat, prompt, plain.sampling)
            ratios[name].append(2 * speed / (before + after))
            before = after
    for name, found in ratios.items():
        print(f"{name}: {statistics.median(found):.1%} of the raw runner's {before:.0f} tokens/s")
    return 1 / before


def python_per_token(chat):
    program, inside = chat.runner.program, [0.0]
    forward = program.forward

    def timed(tokens, position):
        began = perf_counter()
        logits = forward(tokens, position)
        inside[0] += perf_counter() - began
        return logits

    program.forward = timed
    events = chat.respond(endless(chat, 2000), Event())
    outside = [perf_counter() - inside[0] for event in events if isinstance(event, TextDelta)]
    del program.forward
    steps = [(later - earlier) * 1e6 for earlier, later in pairwise(outside)]
    early, late = statistics.median(steps[:200]), statistics.median(steps[-200:])
    print(f"Outside the model, each token: {early:.0f} µs at first, {late:.0f} µs after 2,000")


def sampling(step_s):
    everything = {"repeat_penalty": 1.1, "dry_multiplier": 0.8, "xtc_probability": 0.5}
    for name, changes in (("defaults", {}), ("with penalties, DRY and XTC", everything)):
        dice, times = np.random.RandomState(0), []
        sampler = _native.Sampler(SamplingOptions(**changes), 0, [], QWEN_VOCABULARY, 8192)
        sampler.accept(dice.randint(1000, size=2048).tolist())
        for _ in range(300):
            logits = dice.normal(0, 3, QWEN_VOCABULARY).astype(np.float32)
            began = perf_counter()
            sampler.sample(logits)
            times.append(perf_counter() - began)
        took = statistics.median(times)
        print(
            f"Sampling {QWEN_VOCABULARY:,} logits, {name}: {took * 1e6:.0f} µs, "
            f"{took / step_s:.1%} of a decode step"
        )


def long_chat():
    text = " ".join(message.content for message in SAMPLE_CHAT)
    turns = [
        (Message("user", f"Part {n}: {text}"), Message("assistant", "Noted.")) for n in range(12)
    ]
    messages = (*(message for turn in turns for message in turn), Message("user", "Sum it up."))
    return TurnRequest(messages, SamplingOptions(seed=1, max_tokens=16))


def reopening(files):
    with tempfile.TemporaryDirectory() as folder:
        replies, closing = [], []
        for _ in range(2):
            chat = Chat.load(files, Path(folder))
            replies.append(reply_to(chat, long_chat()))
            began = perf_counter()
            chat.close()
            closing.append(perf_counter() - began)
    read, restored = (reply.timings.first_token_s for reply in replies)
    print(
        f"First token of a chat of {len(replies[0].prompt_tokens):,} tokens: {read:.2f} s read, "
        f"{restored:.3f} s restored, {read / restored:.0f} times sooner; saving took "
        f"{closing[0]:.2f} s; same reply: {replies[0].tokens == replies[1].tokens}"
    )


def stopping(chat):
    """Stops at random moments all through a long prompt, which goes on where it was stopped."""
    dice, waits, runner = random.Random(0), [], chat.runner
    prompt = chat.model.tokenizer.encode("word " * 4000)
    runner.reset()
    while unread := prompt[len(runner.tokens) :]:
        cancel, delay = Event(), dice.uniform(0.02, 0.2)
        Timer(delay, cancel.set).start()
        began = perf_counter()
        list(runner.prefill(unread, cancel))
        waits.append((perf_counter() - began - delay) * 1e3)
    print(
        f"A stop during prefill: {statistics.median(waits):.0f} ms, "
        f"and {max(waits):.0f} ms at worst of {len(waits)}"
    )


def whole_process(name, rounds):
    command = [sys.executable, "-m", "rushlight", "chat", "-m", name, "--temperature", "0"]
    times = []
    for _ in range(rounds):
        began = perf_counter()
        subprocess.run(
            [*command, "What is the capital of France?"], check=True, capture_output=True
        )
        times.append(perf_counter() - began)
    print(
        f"`rushlight chat` with one question, as a whole process: {statistics.median(times):.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--rounds", type=int, default=25)
    options = parser.parse_args()
    files = pull_with_progress(ModelLibrary(data_folder()), options.model).files
    chat = Chat.load(files)
    chat.speculator.enabled = False  # The raw runner has no drafts either.
    sampling(overheads(chat, options.rounds))
    python_per_token(chat)
    stopping(chat)
    chat.close()
    reopening(files)
    whole_process(options.model, 7)


if __name__ == "__main__":
    main()
