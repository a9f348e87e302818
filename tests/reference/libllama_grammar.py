"""llama.cpp's grammar through ctypes, over a vocabulary of single characters."""

import ctypes as c
import os
import struct
import tempfile
from pathlib import Path

import numpy as np

from tests.reference.libllama import _CANDIDATE, _Array

_END = 256
# Spelled in bytes, these would meet a shortcut in llama.cpp: `[^é]` refuses the first byte of è.
_WHOLE = "éè"


class _ModelParameters(c.Structure):
    _fields_ = [("bytes", c.c_uint8 * 72)]
    # In build b9222 the flags follow five pointers, three integers and two more pointers.
    VOCAB_ONLY = 64


def _string(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def _byte_vocabulary():
    """The smallest GGUF file that loads: no tensors, and tokens for the bytes and a few more."""
    tokens = [f"<0x{byte:02X}>" for byte in range(256)] + ["</s>", "<s>", "<unk>", *_WHOLE]
    text, array, int32, uint32 = (struct.pack("<I", kind) for kind in (8, 9, 5, 4))
    count = struct.pack("<Q", len(tokens))
    kinds = np.array([6] * 256 + [3, 3, 2] + [1] * len(_WHOLE), "<i4").tobytes()
    entries = {
        "general.architecture": text + _string("llama"),
        "tokenizer.ggml.model": text + _string("llama"),
        "tokenizer.ggml.tokens": array + text + count + b"".join(map(_string, tokens)),
        "tokenizer.ggml.token_type": array + int32 + count + kinds,
        **{
            f"tokenizer.ggml.{name}_token_id": uint32 + struct.pack("<I", _END + offset)
            for offset, name in enumerate(("eos", "bos", "unknown"))
        },
    }
    head = b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries))
    return head + b"".join(_string(key) + value for key, value in entries.items())


class LibLlamaGrammar:
    def __init__(self):
        self._library = library = c.CDLL(os.environ["LIBLLAMA"])
        library.llama_model_default_params.restype = _ModelParameters
        for name in ("model_load_from_file", "model_get_vocab", "sampler_init_grammar"):
            getattr(library, f"llama_{name}").restype = c.c_void_p
        parameters = library.llama_model_default_params()
        parameters.bytes[parameters.VOCAB_ONLY] = 1
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "bytes.gguf")
            path.write_bytes(_byte_vocabulary())
            model = library.llama_model_load_from_file(bytes(path), parameters)
        assert model, "libllama did not load the vocabulary"
        self._vocabulary = c.c_void_p(library.llama_model_get_vocab(c.c_void_p(model)))

    def verdicts(self, grammar, sentences):
        """A digit for each sentence, 1 if it is accepted. None if the grammar is refused."""
        digits = ""
        for sentence in sentences:
            made = self._library.llama_sampler_init_grammar(
                self._vocabulary, grammar.encode(), b"root"
            )
            if not made:
                return None
            stage = c.c_void_p(made)
            tokens = [_END + 3 + _WHOLE.index(s) if s in _WHOLE else ord(s) for s in sentence]
            digits += "01"[all(self._step(stage, token) for token in (*tokens, _END))]
            self._library.llama_sampler_free(stage)
        return digits

    def _step(self, stage, token):
        candidate = np.array([(token, 0, 0)], _CANDIDATE)
        self._library.llama_sampler_apply(stage, c.byref(_Array(candidate.ctypes.data, 1, -1, 0)))
        if allowed := bool(np.isfinite(candidate["logit"][0])):
            self._library.llama_sampler_accept(stage, token)
        return allowed
