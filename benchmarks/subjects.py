"""The models that the runtimes are compared on, each made once and kept in a work folder."""

import ctypes
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from rushlight.cli.models import pull_with_progress
from rushlight.engine.files import ModelFiles
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from tests.reference.stock import in_child
from tests.support.hub_cache import download_checkpoint

QWEN_SHAPED = "qwen-shaped:int4"
HEADLINE_MODELS = "smollm3-3b:built-int4", "smollm2-1.7b:built-int8"
_TOKENIZER = ["tokenizer.json", "tokenizer_config.json"]


@dataclass(frozen=True)
class Subject:
    name: str
    files: ModelFiles
    checkpoint: Path

    @property
    def bits(self):
        return int(self.name[-1])


def subject(name, work):
    library = ModelLibrary(data_folder())
    if name != QWEN_SHAPED:
        checkpoint = checkpoint_of(library, name)
        return Subject(name, pull_with_progress(library, name).files, checkpoint)
    checkpoint, exported = work / "qwen-shaped", work / "qwen-shaped-int4"
    if not (exported / "model.pte").exists():
        in_child(_write_qwen_shaped, checkpoint, checkpoint_of(library, "smollm2-135m"))
        export = "export", checkpoint, exported, "--precision", "int4"
        subprocess.run([sys.executable, "-m", "rushlight", *export], check=True, stdout=sys.stderr)
    return Subject(name, ModelFiles(exported / "model.pte", exported), checkpoint)


def checkpoint_of(library, name):
    """Its folder in the hub's cache, from which an install takes it too."""
    repo = library.catalogue.models[name.partition(":")[0]][1].checkpoint
    return Path(download_checkpoint(repo))


def _write_qwen_shaped(folder, tokenizer_folder):
    """Random weights in the shapes of Qwen 3 0.6B, but for 6 of its 28 layers."""
    import torch
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=151_936,
        hidden_size=1024,
        intermediate_size=3072,
        num_hidden_layers=6,
        num_attention_heads=16,
        num_key_value_heads=8,
        head_dim=128,
        tie_word_embeddings=True,
        max_position_embeddings=8192,
    )
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).to(torch.bfloat16).save_pretrained(folder)
    for name in _TOKENIZER:
        shutil.copyfile(tokenizer_folder / name, folder / name)


class Peer:
    """A build of llama.cpp: its source folder, and the folder that holds its libllama."""

    def __init__(self, source, libraries, work):
        self._source, self._work = source, work
        self.driver = work / "llama_peer.so"
        subprocess.run(
            [
                *("c++", "-O2", "-std=c++17", "-w", "-shared", "-fPIC", "-o", self.driver),
                Path(__file__).with_name("llama_peer.cpp"),
                *(f"-I{source / 'include'}", f"-I{source / 'ggml/include'}"),
                *(f"-L{libraries}", "-lllama", f"-Wl,-rpath,{libraries.resolve()}"),
            ],
            check=True,
        )

    def gguf(self, model, kind=None):
        """The same checkpoint through llama.cpp's own tools: by default, Q4_0 or Q8_0."""
        stem, kind = model.name.partition(":")[0], kind or f"Q{model.bits}_0"
        wide, narrow = self._work / f"{stem}.gguf", self._work / f"{stem}-{kind}.gguf"
        if narrow.exists():
            return narrow
        if not wide.exists():
            convert = self._source / "convert_hf_to_gguf.py", model.checkpoint, "--outfile", wide
            subprocess.run([sys.executable, *convert], check=True, capture_output=True)
        in_child(_quantize, self.driver, wide, narrow, kind)
        return narrow


def _quantize(driver, source, target, kind):
    if not ctypes.CDLL(str(driver)).peer_quantize(bytes(source), bytes(target), kind.encode()) & 1:
        raise SystemExit(f"llama.cpp cannot quantize {source}.")
