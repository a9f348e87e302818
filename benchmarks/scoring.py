"""Scoring's speed beside prefill's, and a sketch's KL beside the whole vocabulary's.

python -m benchmarks.scoring [REFERENCE VARIANT]
"""

import sys
from time import perf_counter

import numpy as np

from rushlight.chat.session import Chat
from rushlight.engine.runtime.scoring import log_softmax, logits_along
from rushlight.lab.bench import measure_decode, measure_prefill
from rushlight.lab.evaluation.scores import score_windows
from rushlight.lab.evaluation.texts import builtin_text, cut_windows
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder

MODELS = "smollm2-135m:built-int8", "smollm2-135m:built-int4"


def main(names):
    library = ModelLibrary(data_folder())
    first, second = (Chat.load(library.require_installed(name).files) for name in names)
    window = cut_windows(first.model.tokenizer, builtin_text())[0]
    reference = score_windows(first.runner.program, [window], keep=True).reference
    measure_prefill(second, len(window))
    prefill, decode = measure_prefill(second, len(window)), measure_decode(second, 0)
    began = perf_counter()
    score = score_windows(second.runner.program, [window], reference)
    speed = score.tokens / (perf_counter() - began)
    print(f"Scoring: {speed:,.0f} tokens/s")
    print(f"{speed / prefill:.2f} x prefill's {prefill:,.0f}, {speed / decode:.1f} x decode's")
    theirs, ours = (
        np.concatenate([log_softmax(b) for b in logits_along(chat.runner.program, window[:-1])])
        for chat in (first, second)
    )
    whole = (np.exp(theirs) * (theirs - ours)).sum(axis=1).mean()
    print(f"KL: {score.kl:.5f} from the sketch, {whole:.5f} over the whole vocabulary")


if __name__ == "__main__":
    main(sys.argv[1:] or MODELS)
