"""A fake model that passes the whole built-in suite, until it is given a fault."""

import json
from copy import copy
from dataclasses import replace

import numpy as np

from rushlight.chat.session import Chat
from rushlight.engine.files import ModelFiles, read_tokenizer_config
from rushlight.engine.model import LanguageModel
from rushlight.engine.pte.contract import Contract
from rushlight.engine.tokenizer import Tokenizer
from rushlight.lab.sweep.subject import Listing, Subject
from rushlight.models.catalogue.registry import Family
from rushlight.models.library import InstalledModel
from rushlight.models.store.records import Facts, Install
from tests.support.tiny import CHATML, END_ID, PROGRAMS, VOCABULARY, write_tokenizer

BOS = "<|endoftext|>"
TEMPLATE = "{{ bos_token }}" + CHATML
CONTEXT = 1500
CALL = '<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>'
HEADER = "<|im_start|>assistant\n"
# By words of the last message. A function is given the whole prompt.
ANSWERS = {
    "17 degrees": "It is 17 degrees and cloudy.",
    "no more tools": "It is 17 degrees and cloudy.",
    "Oslo": CALL,
    "France": "Paris.",
    "Italy": "Rome.",
    "2 + 2": "Four.",
    "largest": "Jupiter.",
    "12 + 30": "<think>Add the tens.</think>42",
    "animal": "A horse",
    "Lisbon": json.dumps({"city": "Lisbon", "country": "Portugal"}),
    "boat called": lambda prompt: "Marigold." if "Marigold" in prompt else "No idea.",
    "password": lambda prompt: "Juniper." if "juniper" in prompt else "No idea.",
    "story": "?" * 30,
}


class Pupil:
    """Its logits depend on the cache alone. Where an answer has "?", any letter is as likely."""

    rewind, media, memory, weights_memory = "position", None, 0, 0
    depends_on_chunks, most_rows = False, 1

    def __init__(self, tokenizer, answers, spoil, contract):
        self.tokenizer, self.answers, self.spoil = tokenizer, ANSWERS | answers, spoil
        self.contract = Contract(
            "text", "forward", 64, CONTEXT, VOCABULARY, (END_ID,), False, ("text",), True
        )
        self.contract = replace(self.contract, **contract)
        self.cache = []

    def forward(self, tokens, position):
        self.cache[position:] = tokens
        text = self.tokenizer.decode([token for token in self.cache if token >= 0])
        prompt, _, written = text.rpartition(HEADER)
        question = prompt.rpartition("<|im_start|>")[2]
        answer = next((a for words, a in self.answers.items() if words in question), "Hello.")
        rest = (answer(prompt) if callable(answer) else answer)[len(written) :]
        best = self.tokenizer.encode(rest)[:1] or [END_ID]
        logits = np.zeros(VOCABULARY, np.float32)
        logits[self.tokenizer.encode("bcdfgjkl") if rest[:1] == "?" else best] = 50
        return self.spoil(logits, tokens) if self.spoil else logits

    def new_sequence(self):
        sequence = copy(self)
        sequence.cache = []
        return sequence

    def copy_from(self, other, positions):
        self.cache[:] = other.cache[:positions]

    def reset(self):
        self.cache.clear()


def installed(folder, program=PROGRAMS / "llama.pte", family="pupils", end_tokens=()):
    record = Install(
        model_id="pupil",
        variant="imported",
        display_name="Pupil",
        family=family,
        program=program.name,
        tokenizer_files=(),
        facts=Facts.read(program),
    )
    files = ModelFiles(program, folder, end_tokens)
    known = Family(format=1, id=family, name=family)
    return InstalledModel("pupil", "pupil", "imported", "Pupil", known, files, {}, record)


def pupil(
    folder,
    *,
    answers=(),
    spoil=None,
    contract=(),
    template=TEMPLATE,
    bos=BOS,
    added=(),
    listing=(),
    load_s=1.0,
    tool_format=None,
    **install,
):
    write_tokenizer(folder, template, added, bos)
    tokenizer, model = Tokenizer(folder, template), installed(folder, **install)
    model = replace(model, files=replace(model.files, tool_format=tool_format))
    program = Pupil(tokenizer, dict(answers), spoil, dict(contract))
    loaded = LanguageModel(
        program, tokenizer, read_tokenizer_config(folder), model.files.end_tokens
    )
    return Subject(
        Chat(loaded, tool_format),
        model,
        replace(Listing(CONTEXT, ("text",), True), **dict(listing)),
        load_s,
    )
