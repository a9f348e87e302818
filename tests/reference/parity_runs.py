"""Runs of SmolLM2-135M on the stock runtime, sound or with a planted cause, as parity records."""

import itertools
import random

import numpy as np

from tests.reference.stock import StockFile
from tests.support.measures import cut
from tests.support.phone import Template, draw

VARIANTS = ("built-int4", "built-int8")
END_ID, TOP_LOGITS = 2, 5
_LONG = "a long reply"
_MOST_TOKENS = {_LONG: 384, "end id ignored": 200}

_TOPICS = {
    "calibration": "tides, chess, bread, volcanoes, bicycles, sleep, the Moon, taxes, bees, jazz, "
    "glass, rivers, vaccines, maps, coffee, bridges",
    "trial": "rainbows, football, cheese, earthquakes, trains, memory, Mars, banks, whales, opera, "
    "paper, deserts, batteries, clocks, tea, castles, magnets, forests, poetry, passwords",
}
_FORMS = (
    "Explain {} to a child.",
    "Write a short story about {}.",
    "Give me three facts about {}.",
    "What do people often get wrong about {}?",
    "Write an email that invites a friend to a talk on {}.",
    "I have an exam on {} tomorrow and have not started. What should I study first, and why?",
)
_BRIEF = "Say hello to a friend who likes {}, in one short sentence."
_GREEDY, _USUAL = {"temperature": 0}, {"temperature": 0.2, "topP": 0.9}
_SETTINGS = (_GREEDY, _USUAL, {}, _GREEDY | {"repetitionPenalty": 1.1}, {"temperature": 0.6})
# What the record states, and what the run used instead.
_MIX_UPS = {
    "sampled, not greedy": (_GREEDY, {}),
    "the library's defaults": (_USUAL, {}),
    "an unstated penalty": (_GREEDY, _GREEDY | {"repetitionPenalty": 1.3}),
    "greedy, not sampled": ({}, _GREEDY),
    "another seed": ({}, {}),
}
FAULTS = {
    "noise": ("another chunk size",),
    "prompt": ("missing BOS", "doubled BOS", "no template", "no system prompt"),
    "settings": tuple(_MIX_UPS),
    "end_token": ("end id ignored",),
    "divergence": ("other weights", "stuck position", "overwritten cache"),
}


class Bench:
    def __init__(self, folders):
        self.files = {name: StockFile(folders[name] / "model.pte") for name in VARIANTS}
        self.template = Template(folders[VARIANTS[0]])
        # The calibration and the trial were recorded on one thread.
        from executorch.extension.pybindings.portable_lib import _unsafe_reset_threadpool

        _unsafe_reset_threadpool(1)

    def read(self, variant, tokens, chunk):
        for index, piece in enumerate(cut(tokens, chunk)):
            logits = self.files[variant].forward(piece, index * chunk)
        return logits

    def forced(self, variant, prompt, tokens, chunk):
        """The logits before each of `tokens`."""
        rows = [self.read(variant, prompt, chunk)]
        for index, token in enumerate(tokens[:-1]):
            rows.append(self.files[variant].forward([token], len(prompt) + index))
        return np.array(rows)

    def case(self, part, cause, fault, number):
        dice = random.Random(f"{part} {cause} {number}")
        variant, seed = VARIANTS[number % 2], dice.randrange(2**32)
        messages = self._chat(dice, part, fault)
        stated, used = _MIX_UPS.get(fault) or [dice.choice(_SETTINGS)] * 2
        if cause == "settings" or dice.random() < 0.5:
            stated = stated | {"seed": seed + 1000 * (fault == "another seed") & 0xFFFFFFFF}
        prompt, chunk = self._prompt(messages, fault), dice.choice([3, 7, 16])
        ran = VARIANTS[(number + (fault == "other weights")) % 2]
        tokens, tops = self._write(ran, prompt, chunk, used, seed, fault)
        shown = tokens[:-1] if tokens[-1] == END_ID else tokens
        record = {
            "model": f"smollm2-135m:{variant}",
            "messages": messages,
            "settings": stated,
            "reply": self.template.decode(shown),
            "prompt_tokens": prompt,
            "tokens": tokens,
            "top_logits": tops,
        }
        return {"cause": cause, "fault": fault, "record": record}

    def _chat(self, dice, part, fault):
        topic, earlier = dice.sample(_TOPICS[part].split(", "), 2)
        form = _BRIEF if fault == "end id ignored" else dice.choice(_FORMS)
        turns = []
        if fault == "no system prompt" or dice.random() < 0.3:
            turns.append(("system", "You are a patient teacher. Answer in plain words."))
        if dice.random() < 0.25:
            turns += [("user", f"I am reading about {earlier}."), ("assistant", "How can I help?")]
        turns.append(("user", form.format(topic)))
        return [{"role": role, "content": content} for role, content in turns]

    def _prompt(self, messages, fault):
        if fault == "no template":
            return self.template.encode(messages[-1]["content"])
        messages = messages[fault == "no system prompt" :]
        tokens = self.template.encode(self.template.render(messages, True))
        return {"missing BOS": tokens[1:], "doubled BOS": tokens[:1] + tokens}.get(fault, tokens)

    def _write(self, variant, prompt, chunk, config, seed, fault):
        file, logits = self.files[variant], self.read(variant, prompt, chunk)
        tokens, tops, limit = [], [], _MOST_TOKENS.get(fault, 32)
        while len(tokens) < limit:
            best = np.argpartition(-logits, TOP_LOGITS)[:TOP_LOGITS]
            tops.append([[int(token), round(float(logits[token]), 3)] for token in best])
            tokens.append(draw(logits, tokens, config, seed))
            if tokens[-1] == END_ID and fault != "end id ignored":
                break
            if tokens[-1] == END_ID:
                limit = min(limit, len(tokens) + 12)
            if fault == "overwritten cache" and len(tokens) == 8:
                file.forward(random.Random(seed).choices(range(100, 9000), k=len(prompt)), 0)
            step = 0 if fault == "stuck position" else len(tokens) - 1
            logits = file.forward(tokens[-1:], len(prompt) + step)
        return tokens, tops

    def long_cases(self, part, count):
        """Sound runs, since a flaw in the account of noise adds up over a reply."""
        return [self.case(part, "noise", _LONG, 1000 + number) for number in range(count)]

    def cases(self, part, counts):
        for cause, count in counts.items():
            faults = itertools.cycle(FAULTS[cause])
            # Each fault meets both variants before the next takes over.
            pairs = (fault for fault in faults for _ in VARIANTS)
            for number, fault in enumerate(itertools.islice(pairs, count)):
                yield self.case(part, cause, fault, number)
