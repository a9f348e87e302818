"""A checkpoint to a `.pte`, by the steps of ExecuTorch's `export_llama` for XNNPACK."""

from pathlib import Path
from typing import Any

import torch

# In this order, or the quantized embedding is left without its out variant.
import executorch.runtime  # isort: skip
import executorch.kernels.quantized  # noqa: F401  # isort: skip
from executorch.examples.models.llama.llama_transformer import construct_transformer
from executorch.examples.models.llama.model_args import ModelArgs
from executorch.examples.models.llama.source_transformation.custom_kv_cache import (
    replace_kv_cache_with_custom_kv_cache,
)
from executorch.examples.models.llama.source_transformation.quantize import (
    get_quant_embedding_transform,
    get_quant_weight_transform,
)
from executorch.examples.models.llama.source_transformation.sdpa import (
    replace_sdpa_with_custom_op,
)
from executorch.extension.llm.export.builder import DType, LLMEdgeManager
from executorch.extension.llm.export.partitioner_lib import get_xnnpack_partitioner

from rushlight.export.recipe import Recipe, metadata_methods, weights_of
from rushlight.models.checkpoint import Checkpoint
from rushlight.models.packing import GROUP_SIZE

# A group size of 0 means one scale a row.
_LINEAR_MODES = {"int8": ("8da8w", 0), "int4": ("8da4w", GROUP_SIZE)}


def export_program(checkpoint: Checkpoint, recipe: Recipe, output: Path) -> None:
    """Write `checkpoint` to `output` in the form of a published text model."""
    recipe.check(checkpoint.architecture)
    builder = LLMEdgeManager(
        model=_load_module(checkpoint, recipe),
        modelname=output.stem,
        max_seq_len=recipe.chunk + 1,
        dtype=DType.fp32,
        use_kv_cache=True,
        enable_dynamic_shape=True,
        example_inputs=(torch.tensor([[0, 1, 2]]), {"input_pos": torch.tensor([0])}),
        metadata=metadata_methods(checkpoint.architecture, recipe),
    )
    builder.source_transform(_source_transforms(recipe)).export().run_canonical_optimizations()
    # Quantized linear layers first, then whatever else XNNPACK can take.
    partitioners = [get_xnnpack_partitioner(quantized_only) for quantized_only in (True, False)]
    builder.to_edge_transform_and_lower(partitioners).to_executorch()
    unfinished = output.with_name(output.name + ".part")
    with unfinished.open("wb") as file:
        builder.export_program.write_to_file(file)
    unfinished.replace(output)


def _load_module(checkpoint: Checkpoint, recipe: Recipe) -> Any:
    architecture = checkpoint.architecture
    arguments = ModelArgs(
        dim=architecture.hidden_size,
        hidden_dim=architecture.intermediate_size,
        n_layers=architecture.num_hidden_layers,
        n_heads=architecture.num_attention_heads,
        n_kv_heads=architecture.num_key_value_heads,
        head_dim=architecture.head_dim,
        vocab_size=architecture.vocab_size,
        norm_eps=architecture.rms_norm_eps,
        rope_theta=architecture.rope_theta,
        use_hf_rope=True,
        max_seq_len=recipe.chunk + 1,
        max_context_len=recipe.context,
        use_kv_cache=True,
        use_sdpa_with_kv_cache_op=True,
        enable_dynamic_shape=True,
    )
    with torch.device("meta"):
        module = construct_transformer(arguments)
    state = {
        weight.module_name: torch.from_numpy(checkpoint.read(weight.checkpoint_name, weight.shape))
        for weight in weights_of(architecture)
    }
    module.load_state_dict(state, strict=False, assign=True)
    # The tables that an install computes, so that a filled graph equals this file.
    tables = architecture.rotary_tables(recipe.context)
    module.rope.freqs_cos, module.rope.freqs_sin = map(torch.from_numpy, tables)
    return module.eval()


def _source_transforms(recipe: Recipe) -> list[Any]:
    attention = [replace_sdpa_with_custom_op, replace_kv_cache_with_custom_kv_cache]
    if recipe.precision == "float32":
        return attention
    mode, group_size = _LINEAR_MODES[recipe.precision]
    # Plain rounding instead of HQQ's search, because numpy can repeat it to the bit.
    return [
        get_quant_embedding_transform("8,0", quantize_with_hqq=False),
        get_quant_weight_transform(mode, group_size, DType.fp32, quantize_with_hqq=False),
        *attention,
    ]
