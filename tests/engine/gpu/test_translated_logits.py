"""Translated files against transformers, the stock runtime and the CPU path."""

from threading import Event

import numpy as np
import pytest

from rushlight.engine.embedding.text_encoder import TextEncoder
from rushlight.engine.files import ModelFiles
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.method import GpuMethod
from rushlight.engine.runtime.gpu.program import load_gpu_program
from rushlight.engine.runtime.gpu.support import why_untranslatable
from rushlight.engine.runtime.program import load_program
from rushlight.engine.runtime.runner import SequenceRunner
from rushlight.models.install.exporting import Export
from rushlight.models.progress import Reporter
from tests.support import embedding_cases
from tests.support.architectures import CONFIGS, EACH, PIECES, TOKENS, recorded_logits
from tests.support.measures import logits_after, mean_kl
from tests.support.media_files import picture
from tests.support.reading import distance, prompt_of, read
from tests.support.stand_ins import CHUNK, PROMPTS, REPLY
from tests.support.tiny import PROGRAMS, RECORDED

ON_THE_CPU = ("qwen3.5", "gemma4", "gemma4-omni")


class Likeliest:
    def sample(self, logits):
        return int(logits.argmax())


def greedy(program, prompt, count):
    runner = SequenceRunner(program)
    read(runner, prompt)
    return list(runner.generate(Likeliest(), (), Event(), count))[:-1]


@pytest.mark.parametrize("name", CONFIGS)
def test_float32_gives_the_logits_of_transformers(built, name):
    pieces = PIECES if name in ("llama", "mistral-window", "lfm2") else PIECES[:8]
    logits = logits_after(load_gpu_program(built(name)), pieces)
    np.testing.assert_allclose(logits, recorded_logits()[name][: len(pieces)], atol=3e-4)


@pytest.mark.parametrize("name", [*EACH, "smolvlm"])
def test_float32_gives_the_greedy_tokens_of_the_cpu(built, name):
    expected = greedy(load_program(built(name)), TOKENS[:12], 24)
    assert greedy(load_gpu_program(built(name)), TOKENS[:12], 24) == expected


@pytest.mark.parametrize("precision", ["int8", "int4"])
@pytest.mark.parametrize("name", EACH)
def test_quantized_files_are_as_close_to_transformers_as_on_the_cpu(built, name, precision):
    path, expected = built(name, precision), recorded_logits()[name][:8]
    cpu, gpu = (logits_after(load(path), PIECES[:8]) for load in (load_program, load_gpu_program))
    assert mean_kl(expected, gpu) < 1.1 * mean_kl(expected, cpu)
    assert mean_kl(cpu, gpu) < 0.004


@pytest.mark.parametrize("name", ["llama", "lfm"])
def test_float_exports_give_the_stock_runtimes_greedy_tokens(name):
    tokens = np.load(RECORDED / "stock-greedy.npz")[f"{name} tokens"].tolist()
    assert greedy(load_gpu_program(PROGRAMS / f"{name}.pte"), tokens[:-48], 48) == tokens[-48:]


@pytest.mark.parametrize("name", [name for name in PROMPTS if name not in ON_THE_CPU])
def test_the_published_forms_give_the_stock_runtimes_logits(name):
    runner = SequenceRunner(load_gpu_program(PROGRAMS / "stand-ins" / f"{name}.pte"), CHUNK)
    rows = [read(runner, prompt_of(runner, PROMPTS[name]))]
    for token in REPLY:
        runner.force(token)
        rows.append(runner.logits.copy())
    expected = np.load(RECORDED / "stock-stand-ins.npz")[name]
    possible = np.isfinite(expected)
    np.testing.assert_array_equal(np.array(rows)[~possible], expected[~possible])
    # The stock runtime rounds each linear layer's input to int8, and we do not.
    assert distance(np.array(rows)[possible], expected[possible]) < 0.04


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        *(("lfm-vl", 1e-5), ("exports/fused", 1e-5)),
        *(("published-0.11", 0.04), ("exports/optimum-8da4w", 0.04), ("exports/split", 0.04)),
    ],
)
def test_other_exports_give_the_logits_of_the_cpu(name, tolerance):
    loads, path = (load_program, load_gpu_program), PROGRAMS / f"{name}.pte"
    cpu, gpu = (logits_after(load(path), PIECES[:5]) for load in loads)
    assert distance(gpu, cpu) < tolerance


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_picture_gives_the_logits_of_transformers(built, precision):
    path = built("smolvlm", precision)
    assert not why_untranslatable(ProgramFile(path), "vision_encoder")
    program, expected = load_gpu_program(path), recorded_logits()["smolvlm picture"]
    logits = program.forward([*program.media.ids(picture(), Event()), *PIECES[0]], 0)
    assert distance(logits, expected) < (1e-5 if precision == "float32" else 0.04)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-5), ("int8", 0.02)])
@pytest.mark.parametrize("name", embedding_cases.TINY)
def test_the_embedder_gives_the_vectors_of_sentence_transformers(
    tmp_path, name, precision, tolerance
):
    source = embedding_cases.write_embedder(tmp_path / "bert", **embedding_cases.TINY[name])
    (export := Export(source, tmp_path / "built", precision, None, None)).run(Reporter())
    encoder = TextEncoder(ModelFiles(export.program, tmp_path / "built"), GpuMethod)
    expected = embedding_cases.recorded()[name]
    expected = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose([*encoder.embed(embedding_cases.TEXTS)], expected, atol=tolerance)
