"""Writes the sweep's references from transformers: `python -m tests.reference.sweep_references ID`.

With no id, it writes the stock runtime's operators.
"""

import sys
from pathlib import Path

import numpy as np

from rushlight.engine.files import read_tokenizer_config
from rushlight.engine.tokenizer import Tokenizer
from rushlight.lab.evaluation.reference import Reference
from rushlight.lab.evaluation.sketch import normalized, sketch_of
from rushlight.lab.evaluation.texts import cut_windows
from rushlight.lab.sweep.traits import probe_text, read_traits
from rushlight.models.catalogue.registry import Catalogue
from rushlight.models.store.documents import write_document
from rushlight.paths import bundled
from tests.reference.stock import StockFile

FOLDER = bundled("resources") / "sweep"


def write_reference(model_id):
    import torch
    from huggingface_hub import hf_hub_download
    from transformers import AutoModelForCausalLM

    repo = Catalogue([bundled("registry")]).models[model_id][1].checkpoint
    model = AutoModelForCausalLM.from_pretrained(repo, dtype=torch.bfloat16).eval()
    # One layer at a time in float32, so that a large model fits in memory.
    for layer in model.model.layers:
        layer.register_forward_pre_hook(lambda module, _: module.float() and None)
        layer.register_forward_hook(lambda module, *_: module.to("meta") and None)
    for part in (model.model.embed_tokens, model.model.norm, model.lm_head):
        part.float()
    folder = Path(hf_hub_download(repo, "tokenizer.json")).parent
    config = read_tokenizer_config(folder)
    tokenizer = Tokenizer(folder, config.chat_template)
    (ids,) = cut_windows(tokenizer, probe_text())
    with torch.no_grad():
        logits = model(torch.tensor([ids[:-1]]), use_cache=False).logits[0].numpy()
    reference = Reference([ids], sketch_of(normalized(np.array(logits))), model=model_id)
    (FOLDER / "references" / f"{model_id}.npz").write_bytes(reference.to_bytes())
    write_document(FOLDER / "references" / f"{model_id}.json", read_traits(tokenizer, config))


def stock_operators():
    from executorch.runtime import Runtime  # noqa: I001
    from executorch.kernels import quantized  # noqa: F401
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401

    return sorted(Runtime.get().operator_registry.operator_names)


def stock_loads(paths):
    """For each file, whether the stock runtime loads every method."""

    def loads(path):
        try:
            file = StockFile(path)
            for name in file.method_names:
                file.method(name)
        except RuntimeError:
            return False
        return True

    return [loads(path) for path in paths]


if __name__ == "__main__":
    for name in sys.argv[1:]:
        write_reference(name)
    if not sys.argv[1:]:
        (FOLDER / "phone-operators.txt").write_text("\n".join([*stock_operators(), ""]))
