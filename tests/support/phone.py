"""react-native-executorch's sampler and turn, step by step, sharing no code with the product."""

import json
import math
import random

import jinja2
import numpy as np
from tokenizers import Tokenizer

DEFAULTS = {"temperature": 0.8, "topK": 40, "topP": 0.95, "minP": 0.05, "repetitionPenalty": 1.0}


def twister(seed):
    """The uniform floats of `std::mt19937(seed)`."""
    state = [seed % 2**32]
    for index in range(1, 624):
        state.append((1812433253 * (state[-1] ^ state[-1] >> 30) + index) % 2**32)
    generator = random.Random()
    generator.setstate((3, (*state, 624), None))
    while True:
        yield generator.getrandbits(32) / 2**32


def _shares(candidates, temperature=1.0):
    weights = [math.exp((logit - candidates[0][1]) / temperature) for _, logit in candidates]
    return [weight / sum(weights) for weight in weights]


def draw(logits, written, config, seed):
    """The token after `written`, for a `generationConfig`."""
    config, logits = DEFAULTS | config, logits.astype(np.float64)
    chances, penalty = twister(seed + len(written)), config["repetitionPenalty"]
    for token in set(written):
        logits[token] *= 1 / penalty if logits[token] > 0 else penalty
    best = np.argsort(-logits, kind="stable")[: config["topK"]]
    kept = [(int(t), logits[t]) for t in best if logits[t] >= logits[best[0]] - 16]
    shares = _shares(kept)
    if config["topP"] < 1:
        kept = [c for n, c in enumerate(kept) if sum(shares[:n]) < config["topP"]]
    kept = [c for c, s in zip(kept, shares, strict=False) if s >= config["minP"] * shares[0]]
    if (xtc := config.get("xtc")) and xtc["probability"]:
        likely = sum(share >= xtc["threshold"] for share in _shares(kept))
        if xtc["threshold"] and likely > 1 and next(chances) < xtc["probability"]:
            del kept[0]
    if not config["temperature"]:
        return kept[0][0]
    left = next(chances)
    for (token, _), share in zip(kept, _shares(kept, config["temperature"]), strict=True):
        if (left := left - share) <= 0:
            return token
    return kept[-1][0]


class Template:
    def __init__(self, folder):
        config = json.loads((folder / "tokenizer_config.json").read_text(encoding="utf-8"))
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._template = jinja2.Template(config["chat_template"], trim_blocks=True)
        self._bos = config["bos_token"] or ""

    def render(self, messages, opening):
        return self._template.render(
            messages=messages, add_generation_prompt=opening, bos_token=self._bos
        )

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, tokens):
        return self.tokenizer.decode(tokens, skip_special_tokens=False)


QUESTIONS = ("Hello there", "And the other?", " go on <|im_end|> in", "Why")
CONFIG = {"temperature": 0.9, "repetitionPenalty": 1.2, "maxNewTokens": 10, "seed": 2**32 - 3}


class Session:
    """A chat over `forward(tokens, position)`. Going back moves a counter and nothing else."""

    def __init__(self, forward, folder, end_ids):
        self._forward, self._template, self._end_ids = forward, Template(folder), end_ids
        self.history, self._position, self._cached = [], 0, ""

    def send(self, text, config):
        """The reply's tokens, and the logits that each was drawn from."""
        self._commit({"role": "user", "content": text})
        remembered, written, rows = self._position, [], []
        logits = self._read(self._template.render(self.history, True))
        while len(written) < config["maxNewTokens"]:
            rows.append(logits[: self._template.tokenizer.get_vocab_size()].copy())
            if (token := draw(rows[-1], written, config, config["seed"])) in self._end_ids:
                break
            written.append(token)
            logits = self._feed([token])
        self._position = remembered
        self._commit({"role": "assistant", "content": self._template.decode(written)})
        return written, np.array(rows)

    def _commit(self, message):
        self.history.append(message)
        self._read(text := self._template.render(self.history, False))
        self._cached = text

    def _read(self, text):
        assert text.startswith(self._cached)
        tokens = self._template.encode(text[len(self._cached) :])
        return [self._feed(tokens[at : at + 16]) for at in range(0, len(tokens), 16)][-1]

    def _feed(self, tokens):
        logits = self._forward(tokens, self._position)
        self._position += len(tokens)
        return logits
