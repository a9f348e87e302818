"""What to export, and the tensors and metadata that follow from it."""

import json
from dataclasses import dataclass
from typing import Literal

from rushlight.errors import RushlightError
from rushlight.models.architecture import Architecture
from rushlight.models.packing import GROUP_SIZE

Precision = Literal["int8", "int4", "float32"]

_SUPPORTED = {
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_type": "default",
    "partial_rotary_factor": 1.0,
}


@dataclass(frozen=True)
class Recipe:
    """`context` is the cache's capacity, and `chunk` the most tokens that one call takes."""

    precision: Precision = "int8"
    context: int = 8192
    chunk: int = 2047

    def check(self, architecture: Architecture) -> None:
        """Refuse now what the exporter would fail on, or get silently wrong, minutes later."""
        if not 3 <= self.chunk < self.context:
            raise RushlightError(
                f"The chunk must be at least 3 and below the context ({self.context}), "
                f"not {self.chunk}."
            )
        for field, supported in _SUPPORTED.items():
            if (value := getattr(architecture, field)) != supported:
                raise RushlightError(f"Cannot export a model whose {field} is {value}.")
        if self.precision == "int4":
            for weight in weights_of(architecture):
                if weight.role == "linear" and weight.shape[1] % GROUP_SIZE:
                    raise RushlightError(
                        f"int4 needs rows that divide into groups of {GROUP_SIZE}, but those of "
                        f"{weight.checkpoint_name} have {weight.shape[1]} values. Use int8."
                    )


@dataclass(frozen=True)
class Weight:
    """One tensor, under its names in the checkpoint and in ExecuTorch's Llama module."""

    checkpoint_name: str
    module_name: str
    role: Literal["embedding", "linear", "norm"]
    shape: tuple[int, ...]


def weights_of(architecture: Architecture) -> list[Weight]:
    """Every learned tensor of the model."""
    hidden, inner = architecture.hidden_size, architecture.intermediate_size
    queries = architecture.num_attention_heads * architecture.head_dim
    keys = architecture.num_key_value_heads * architecture.head_dim
    table = (architecture.vocab_size, hidden)
    embedding = "model.embed_tokens.weight"
    output = embedding if architecture.tie_word_embeddings else "lm_head.weight"
    per_layer = [
        ("input_layernorm", "attention_norm", (hidden,)),
        ("self_attn.q_proj", "attention.wq", (queries, hidden)),
        ("self_attn.k_proj", "attention.wk", (keys, hidden)),
        ("self_attn.v_proj", "attention.wv", (keys, hidden)),
        ("self_attn.o_proj", "attention.wo", (hidden, queries)),
        ("post_attention_layernorm", "ffn_norm", (hidden,)),
        ("mlp.gate_proj", "feed_forward.w1", (inner, hidden)),
        ("mlp.down_proj", "feed_forward.w2", (hidden, inner)),
        ("mlp.up_proj", "feed_forward.w3", (inner, hidden)),
    ]
    return [
        Weight(embedding, "tok_embeddings.weight", "embedding", table),
        *(
            Weight(
                f"model.layers.{layer}.{theirs}.weight",
                f"layers.{layer}.{ours}.weight",
                "linear" if len(shape) == 2 else "norm",
                shape,
            )
            for layer in range(architecture.num_hidden_layers)
            for theirs, ours, shape in per_layer
        ),
        Weight("model.norm.weight", "norm.weight", "norm", (hidden,)),
        Weight(output, "output.weight", "linear", table),
    ]


def metadata_methods(architecture: Architecture, recipe: Recipe) -> dict[str, object]:
    """The constant methods of a published file, by name."""
    methods: dict[str, object] = {
        # One above the real bound, as in the published files.
        "get_max_seq_len": recipe.chunk + 1,
        "get_max_context_len": recipe.context,
        "get_eos_ids": list(architecture.eos_token_id),
        "get_vocab_size": architecture.vocab_size,
        "get_n_layers": architecture.num_hidden_layers,
        "use_kv_cache": True,
        "use_sdpa_with_kv_cache": True,
        "enable_dynamic_shape": True,
        "get_model_schema": _model_schema(architecture.vocab_size, recipe.chunk),
    }
    if architecture.bos_token_id is not None:
        methods["get_bos_id"] = architecture.bos_token_id
    return methods


def _model_schema(vocabulary: int, chunk: int) -> str:
    def tensor(dtype: str, *shape: object) -> dict[str, object]:
        return {"kind": "Tensor", "dtype": dtype, "shape": shape}

    one = {"kind": "constant", "value": 1}
    tokens = {"kind": "range", "range": {"min": 1, "max": chunk, "step": 1}}
    forward = {
        "inputs": [tensor("int64", one, tokens), tensor("int64", one)],
        "outputs": [tensor("float32", one, {"kind": "constant", "value": vocabulary})],
        "runtimeConstraints": [],
    }
    return json.dumps({"forward": forward})
