"""llama.cpp's own sampler stages through ctypes. The signatures are those of build b9222."""

import ctypes as c
import os

import numpy as np

from tests.support.sampler_cases import summary

_CANDIDATE = np.dtype([("id", "i4"), ("logit", "f4"), ("p", "f4")])
_WHOLE_HISTORY = 4096
# The one entry that takes DRY's breakers as token ids. It is C++, and takes vectors.
_DRY = "_Z30llama_sampler_init_dry_testingiffiiRKSt6vectorIS_IiSaIiEESaIS1_EE"


class _Array(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("size", c.c_size_t),
        ("selected", c.c_int64),
        ("sorted", c.c_bool),
    ]


def _vector(array):
    """libstdc++'s vector over a numpy array: begin, end and end of storage."""
    end = array.ctypes.data + array.nbytes
    return [array.ctypes.data, end, end]


class LibLlama:
    def __init__(self):
        if "LIBLLAMA" not in os.environ:
            raise SystemExit(
                "Set LIBLLAMA to the libllama.so of llama.cpp b9222; see docs/testing.md."
            )
        self._library = c.CDLL(os.environ["LIBLLAMA"])

    def steps(self, case):
        *filters, draw = stages = self._chain(case)
        for token in case.history:
            self._accept(stages, token)
        results = []
        for logits in case.logits:
            survivors, token = self._apply(filters, draw, logits)
            if len(survivors) == 1:
                # This build draws nothing for a lone candidate. Newer ones do, and so do we.
                self._apply([], draw, np.zeros(2))
            if case.options.temperature == 0:
                survivors = survivors[survivors["id"] == token]
            results.append(summary(token, survivors[["id", "logit"]].tolist()))
            self._accept(stages, token)
        for stage in stages:
            self._library.llama_sampler_free(stage)
        return results

    def _apply(self, filters, draw, logits):
        storage = np.zeros(len(logits), _CANDIDATE)
        storage["id"], storage["logit"] = np.arange(len(logits)), logits
        array = _Array(storage.ctypes.data, len(storage), -1, False)
        for stage in (*filters, draw):
            self._library.llama_sampler_apply(stage, c.byref(array))
        survivors = np.frombuffer(
            c.string_at(array.data, array.size * _CANDIDATE.itemsize), _CANDIDATE
        )
        return survivors, int(survivors["id"][array.selected])

    def _accept(self, stages, token):
        for stage in stages:
            self._library.llama_sampler_accept(stage, token)

    def _make(self, name, *arguments):
        function = self._library[name if name == _DRY else f"llama_sampler_init_{name}"]
        function.restype = c.c_void_p
        return c.c_void_p(
            function(*(c.c_float(a) if isinstance(a, float) else a for a in arguments))
        )

    def _chain(self, case):
        o, vocabulary = case.options, case.logits.shape[1]
        masked = set(o.banned_tokens)
        if o.allowed_tokens:
            masked |= set(range(vocabulary)) - set(o.allowed_tokens)
        biases = np.array([*((token, -np.inf) for token in masked), *o.logit_bias], "i4,f4")
        keep, seed = c.c_size_t(o.min_keep), c.c_uint32(o.seed)
        window = _WHOLE_HISTORY if o.repeat_last_n < 0 else o.repeat_last_n
        stages = [
            self._make("logit_bias", vocabulary, len(biases), c.c_void_p(biases.ctypes.data)),
            self._make(
                "penalties", window, o.repeat_penalty, o.frequency_penalty, o.presence_penalty
            ),
        ]
        if o.dry_multiplier and o.dry_penalty_last_n:
            # The entry refuses an empty list, so one breaker is a token that never occurs.
            breakers = [np.array(breaker, np.int32) for breaker in (*case.breakers, [vocabulary])]
            inner = np.array([_vector(breaker) for breaker in breakers], np.uint64)
            outer = np.array(_vector(inner), np.uint64)
            numbers = o.dry_multiplier, o.dry_base, o.dry_allowed_length, o.dry_penalty_last_n
            stages.append(self._make(_DRY, _WHOLE_HISTORY, *numbers, c.c_void_p(outer.ctypes.data)))
        return [
            *stages,
            self._make("top_k", o.top_k),
            self._make("top_p", o.top_p, keep),
            self._make("min_p", o.min_p, keep),
            self._make("xtc", o.xtc_probability, o.xtc_threshold, keep, seed),
            self._make("temp_ext", o.temperature, 0.0, 1.0),
            self._make("dist", seed),
        ]
