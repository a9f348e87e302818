"""Runs on ExecuTorch's stock runtime, sound or with a planted fault, as parity records.

The prompts are transformers', and the sampler is the tests' transcription of the phone's.
"""

import json
import random

import numpy as np

from tests.reference.stock import StockFile
from tests.support.phone import draw

_TOPICS = (
    "rainbows, football, cheese, earthquakes, trains, memory, Mars, banks, whales, opera, paper, "
    "deserts, batteries, clocks, tea, castles, magnets, forests, poetry, passwords, tides, chess, "
    "bread, volcanoes, bicycles, sleep, taxes, bees, jazz, glass, rivers, vaccines, maps, coffee"
)
_FORMS = (
    "Explain {} to a child.",
    "Write a short story about {}.",
    "Give me three facts about {}.",
    "What do people often get wrong about {}?",
    "Write an email that invites a friend to a talk on {}.",
    "I have an exam on {} tomorrow. What should I study first, and why?",
)
_BRIEF = "Say hello to a friend who likes {}, in one short sentence."
_TEACHER = "You are a patient teacher. Answer in plain words."
_OTHER_SYSTEM_PROMPTS = {
    "the usual system prompt": ["You are a helpful assistant."],
    "an unknown system prompt": ["Be brief.", "You are the assistant of a travel app.", "Be kind."],
}
_GREEDY, _USUAL = {"temperature": 0}, {"temperature": 0.2, "topP": 0.9}
_SETTINGS = (_GREEDY, _GREEDY, _GREEDY, _USUAL, {}, _GREEDY | {"repetitionPenalty": 1.1})
# What the record states, and what the run used instead.
_MIX_UPS = {
    "sampled, not greedy": (_GREEDY, {}),
    "an unstated penalty": (_GREEDY, _GREEDY | {"repetitionPenalty": 1.3}),
    "greedy, not sampled": ({}, _GREEDY),
    "another seed": ({}, {}),
}
_TOP_LOGITS, _PAST_THE_END = 5, 8


def plant(folders, runs, length):
    """`folders` has each variant's files. A run is its path, seed, variant and fault."""
    planter = _Planter(folders, length)
    for path, seed, variant, fault in runs:
        record = planter.record(random.Random(seed), variant, fault)
        path.write_text(json.dumps(record), encoding="utf-8")


class _Planter:
    def __init__(self, folders, length):
        from executorch.extension.pybindings.portable_lib import _unsafe_reset_threadpool
        from transformers import AutoTokenizer

        _unsafe_reset_threadpool(1)
        self._files = {name: StockFile(folder / "model.pte") for name, folder in folders.items()}
        self._tokenizer = AutoTokenizer.from_pretrained(next(iter(folders.values())))
        self._length, self._end = length, self._tokenizer.eos_token_id

    def record(self, dice, variant, fault):
        messages, seed = _chat(dice, fault), dice.randrange(2**31)
        stated, used = _MIX_UPS.get(fault) or [dice.choice(_SETTINGS)] * 2
        if fault == "another seed" or dice.random() < 0.5:
            stated = stated | {"seed": seed + 1000 * (fault == "another seed")}
        ran = variant
        if fault == "another variant":
            ran = next(name for name in self._files if name != variant)
        prompt = self._prompt(dice, messages, fault)
        tokens, tops = self._write(dice, self._files[ran], prompt, used, seed, fault)
        ended = tokens[-1] == self._end
        if fault == "an early end":
            cut = dice.randrange(len(tokens) // 3, max(len(tokens) - 3, len(tokens) // 3 + 1))
            tokens, tops, ended = tokens[:cut], tops[:cut], True
        reply = self._tokenizer.decode(tokens[:-1] if tokens[-1:] == [self._end] else tokens)
        if fault == "an echoed prompt":
            reply = self._text(messages).removeprefix(self._text(messages, opening=False)) + reply
        return {
            "model": variant,
            "messages": messages,
            "settings": stated,
            "thinking": False,
            "reply": reply,
            "ended": ended,
            "prompt_tokens": prompt,
            "tokens": tokens,
            "top_logits": tops,
        }

    def _text(self, messages, opening=True):
        return self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=opening, enable_thinking=False
        )

    def _prompt(self, dice, messages, fault):
        if fault == "no system prompt" or fault in _OTHER_SYSTEM_PROMPTS:
            messages = [message for message in messages if message["role"] != "system"]
        if fault in _OTHER_SYSTEM_PROMPTS:
            system = dice.choice(_OTHER_SYSTEM_PROMPTS[fault])
            messages = [{"role": "system", "content": system}, *messages]
        text = messages[-1]["content"] if fault == "no template" else self._text(messages)
        tokens = self._tokenizer.encode(text, add_special_tokens=False)
        return {"a missing BOS": tokens[1:], "a doubled BOS": tokens[:1] + tokens}.get(
            fault, tokens
        )

    def _write(self, dice, file, prompt, config, seed, fault):
        chunk = dice.choice([7, 16, 128])
        for start in range(0, len(prompt), chunk):
            logits = file.forward(prompt[start : start + chunk], start)
        tokens, tops = [], []
        limit = self._length * {"sound, and long": 4, "an ignored end id": 3}.get(fault, 1)
        while len(tokens) < limit:
            best = np.argpartition(-logits, _TOP_LOGITS)[:_TOP_LOGITS]
            tops.append([[int(token), round(float(logits[token]), 3)] for token in best])
            tokens.append(draw(logits, tokens, config, seed))
            if tokens[-1] == self._end:
                if fault != "an ignored end id":
                    break
                limit = min(limit, len(tokens) + _PAST_THE_END)
            if fault == "an overwritten cache" and len(tokens) == 8:
                file.forward(dice.choices(range(100, 9000), k=min(len(prompt), 128)), 0)
            step = 0 if fault == "a stuck position" else len(tokens) - 1
            logits = file.forward(tokens[-1:], len(prompt) + step)
        return tokens, tops


def _chat(dice, fault):
    topic, earlier = dice.sample(_TOPICS.split(", "), 2)
    form = _BRIEF if fault == "an ignored end id" else dice.choice(_FORMS)
    turns = [("system", _TEACHER)] if fault == "no system prompt" or dice.random() < 0.3 else []
    if dice.random() < 0.25:
        turns += [("user", f"I am reading about {earlier}."), ("assistant", "How can I help?")]
    turns.append(("user", form.format(topic)))
    return [{"role": role, "content": content} for role, content in turns]
