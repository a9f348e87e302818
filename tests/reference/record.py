"""Remakes the tiny programs, and what the stock runtime, transformers and libllama answer.

`python -m tests.reference.record [PART...]` remakes only the named parts. What loads our binding
is imported by the parts that need it, since the stock runtime cannot share a process with that.
"""

import json
import sys
from unittest import mock

import numpy as np

from tests.reference.float_model import sample_chat_logits
from tests.reference.libllama import LibLlama
from tests.reference.libllama_grammar import LibLlamaGrammar
from tests.reference.phone_session import phone_session
from tests.reference.stock import StockFile, in_child, run_calls
from tests.support import (
    grammar_cases,
    media_cases,
    operator_cases,
    sampler_cases,
    tool_cases,
)
from tests.support.exports import EXPORT_LLM, OPTIMUM, PIECES
from tests.support.measures import cut, log_softmax
from tests.support.tiny import EXPORTS, PROGRAMS, RECORDED, TINY_MODELS, random_tokens


def sampler():
    library = LibLlama()
    steps = [library.steps(sampler_cases.make_case(seed)) for seed in range(400)]
    np.savez_compressed(RECORDED / "libllama.npz", steps=steps)


def programs():
    from tests.reference import delegate_programs, half_programs, small_programs, tiny_models

    delegate_programs.export_all(PROGRAMS)
    half_programs.export("half")
    small_programs.export_all(PROGRAMS)
    tiny_models.export_all(PROGRAMS)


def operators():
    outputs = run_calls(PROGRAMS / "operators.pte", operator_cases.calls(seed=0, count=24))
    samples = [operator_cases.sample_of(output[0]) for output in outputs]
    np.savez_compressed(RECORDED / "stock-operators.npz", samples=samples)


def greedy():
    recorded = {}
    for name in TINY_MODELS:
        file, per_token = StockFile(PROGRAMS / f"{name}.pte"), name == "published-0.10"
        tokens = random_tokens(150 if per_token else 300)
        for index, piece in enumerate(cut(tokens, 24)):
            logits = file.forward(piece, index * 24, position_per_token=per_token)
        recorded[f"{name} logits"] = logits
        for _ in range(48):
            tokens.append(int(logits.argmax()))
            logits = file.forward(tokens[-1:], len(tokens) - 1)
        recorded[f"{name} tokens"] = tokens
    np.savez_compressed(RECORDED / "stock-greedy.npz", **recorded)


def exports():
    """optimum-executorch's files are remade apart: see `optimum_exports.py`."""
    from tests.reference import export_llm_options

    for name in EXPORT_LLM:
        export_llm_options.export(name)


def export_logits():
    recorded, starts = {}, np.cumsum([0, *map(len, PIECES)])
    for name in (*EXPORT_LLM, *OPTIMUM):
        file = StockFile(
            EXPORTS / f"{name}.pte", EXPORTS / "weights.ptd" if name == "split" else None
        )
        recorded[name] = [
            file.forward(piece, start, position_per_token=name in OPTIMUM)
            for piece, start in zip(PIECES, starts, strict=False)
        ]
    np.savez_compressed(RECORDED / "stock-exports.npz", **recorded)


def grammars():
    library = LibLlamaGrammar()
    _write_json("libllama-grammars", [library.verdicts(*c) for c in grammar_cases.all_cases()])


def prompts():
    from tests.support import prompt_cases

    if not prompt_cases.templates_folder():
        print("RUSHLIGHT_TEST_TEMPLATES is not set, so the recorded prompts stay as they are.")
        return
    plain, with_tools = {}, {}
    for family, template in prompt_cases.PublishedTemplates().items():
        plain[family] = []
        for chat, thinking in prompt_cases.CASES:
            messages = [
                {"role": m.role, "content": m.content}
                | ({"reasoning_content": m.reasoning} if m.reasoning else {})
                for m in prompt_cases.CHATS[chat]
            ]
            plain[family].append(_prompt_digest(*template, messages, enable_thinking=thinking))
        with_tools[family] = [
            _prompt_digest(*template, messages, tools=tools)
            for messages, tools in tool_cases.transformers_chats(family)
        ]
    _write_json("transformers-prompts", plain)
    _write_json("transformers-tool-prompts", with_tools)


def _prompt_digest(source, bos, eos, messages, **variables):
    from transformers.utils import chat_template_utils as rendering

    from tests.support import prompt_cases

    variables |= {"bos_token": bos, "eos_token": eos}
    with mock.patch.object(rendering, "datetime", prompt_cases.FixedClock):
        (prompt,), _ = rendering.render_jinja_template(
            [messages],
            chat_template=source,
            add_generation_prompt=True,
            **{name: value for name, value in variables.items() if value is not None},
        )
    return prompt_cases.digest(prompt)


def _write_json(name, value):
    (RECORDED / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")


def perplexity():
    from tests.reference.perplexity import transformers_perplexity
    from tests.support.real_models import cached_checkpoint

    _write_json("transformers-perplexity", transformers_perplexity(cached_checkpoint()))


def smollm2():
    from tests.support.real_models import cached_checkpoint

    tokens, logits = sample_chat_logits(cached_checkpoint())
    best = np.argsort(-logits)[:, :32]
    log_probabilities = np.take_along_axis(log_softmax(logits), best, 1).astype(np.float32)
    np.savez_compressed(
        RECORDED / "transformers-smollm2.npz",
        tokens=tokens,
        best=best.astype(np.int32),
        log_probabilities=log_probabilities,
    )


def media():
    from tests.reference import media_logits, media_models

    for name in media_cases.CASES:
        media_models.export(name)
    np.savez_compressed(RECORDED / "media-logits.npz", **media_logits.record())


def stand_ins():
    from tests.reference.stand_ins import recording, state_sizes

    recording.remake()
    state_sizes.export_all(PROGRAMS / "state-sizes")


def embeddings():
    from tests.reference.embeddings import record_all

    record_all()


def architectures():
    from tests.reference.architectures import record_all

    record_all()


def whisper():
    from tests.reference.whisper import transformers_answers

    np.savez_compressed(RECORDED / "transformers-whisper.npz", **transformers_answers())


def smolvlm():
    from tests.reference.smolvlm import record_smolvlm

    np.savez_compressed(RECORDED / "transformers-smolvlm.npz", **record_smolvlm())


if __name__ == "__main__":
    tiny = programs, operators, greedy, phone_session, media, stand_ins, architectures, embeddings
    real = smollm2, perplexity, smolvlm, whisper
    for part in (sampler, grammars, prompts, *tiny, exports, export_logits, *real):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print("Recording:", part.__name__, flush=True)
            in_child(part)
