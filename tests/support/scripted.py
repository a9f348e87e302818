"""A fake program that plays given replies, behind the real chat, tokenizer and sampler."""

import tempfile
from pathlib import Path

import numpy as np

from rushlight.chat.session import Chat
from rushlight.engine.files import read_tokenizer_config
from rushlight.engine.model import LanguageModel
from rushlight.engine.pte.contract import Contract
from rushlight.engine.tokenizer import Tokenizer
from tests.support.tiny import CHATML, END_ID, VOCABULARY, write_tokenizer


class ScriptedProgram:
    """Answers each prompt with the next of `replies`; the last one repeats.

    `before_call(tokens, position)` runs inside every call: it may block, set a flag or raise.
    `calls` records the calls of all sequences, and `cache` holds the tokens of the last to run.
    """

    rewind, media, weights_memory = "position", None, 1_000_000
    depends_on_chunks, most_rows, is_quantized, head = False, 1, False, None

    def __init__(self, tokenizer, replies, *, context=4096, chunk=32, before_call=None):
        self.contract = Contract(
            kind="text",
            decoder="forward",
            chunk=chunk,
            context=context,
            vocabulary=VOCABULARY,
            end_ids=(END_ID,),
            position_per_token=False,
            modalities=("text",),
            has_schema=True,
        )
        self.tokenizer, self.replies, self.before_call = tokenizer, list(replies), before_call
        self.calls = []
        self.running = ScriptedSequence(self)
        # How many replies are used up, and whether a sequence has begun to decode the next.
        self._played, self._begun = 0, False

    @property
    def cache(self):
        return self.running.cache

    def new_sequence(self):
        return ScriptedSequence(self)

    def forward(self, tokens, position):
        sequence = self.running
        if self.before_call:
            self.before_call(tokens, position)
        self.calls.append((list(tokens), position))
        decoding = position == len(sequence.cache) and list(tokens) == [sequence.offered]
        sequence.cache[position:] = tokens
        if decoding:
            self._begun |= sequence.reply_number == self._played
        else:
            if self._begun and len(self.replies) > 1:
                del self.replies[0]
                self._played += 1
            self._begun, sequence.reply_number = False, self._played
            sequence.script = [*self.tokenizer.encode(self.replies[0]), END_ID]
        sequence.offered = sequence.script.pop(0) if sequence.script else END_ID
        logits = np.zeros(VOCABULARY, np.float32)
        logits[sequence.offered] = 1e6
        return logits


class ScriptedSequence:
    """What a runner holds: its own cache and place in a reply. A token takes 1,000 bytes."""

    def __init__(self, program):
        self._program = program
        self.cache, self.script, self.offered, self.reply_number = [], [], None, None

    def __getattr__(self, name):
        return getattr(self._program, name)

    @property
    def memory(self):
        return 1000 * len(self.cache)

    def forward(self, tokens, position):
        self._program.running = self
        return self._program.forward(tokens, position)

    def copy_from(self, other, positions):
        self.cache[:] = other.cache[:positions]

    def reset(self):
        self.cache.clear()
        self.offered = None

    def allow_half_cache(self, allowed):
        self._program.half_cache = allowed


def scripted_chat(
    *replies,
    template=CHATML,
    end_tokens=(),
    added=(),
    bos=None,
    tool_format=None,
    **program_options,
):
    """A Chat whose `program` attribute is its ScriptedProgram. A token is about one byte.

    A continued reply takes the next of `replies` as its continuation, and so does each round of
    tool calls. `added` are further markers that get a token of their own.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_tokenizer(Path(scratch), template, added, bos)
        config = read_tokenizer_config(folder)
        tokenizer = Tokenizer(folder, template)
    program = ScriptedProgram(tokenizer, replies, **program_options)
    chat = Chat(LanguageModel(program, tokenizer, config, end_tokens), tool_format)
    chat.program = program
    return chat
