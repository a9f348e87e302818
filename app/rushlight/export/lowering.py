"""Modules to the methods of a `.pte`, with the settings of ExecuTorch's `export_llama`."""

from pathlib import Path
from typing import Any

import torch
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.sym_shape_eval_pass import ConstraintBasedSymShapeEvalPass
from executorch.extension.llm.export.export_passes import RemoveRedundantTransposes
from executorch.extension.llm.export.partitioner_lib import get_xnnpack_partitioner


def trace(module: Any, inputs: tuple[Any, ...], dynamic_shapes: Any = None) -> Any:
    def export(source: Any) -> Any:
        with torch.nn.attention.sdpa_kernel([torch.nn.attention.SDPBackend.MATH]), torch.no_grad():
            program = torch.export.export(
                source, inputs, dynamic_shapes=dynamic_shapes, strict=True
            )
            return program.run_decompositions({})

    # Without this pass, every call would copy the caches on their way to the attention.
    return export(RemoveRedundantTransposes()(export(module).module()).graph_module)


def lower(methods: dict[str, Any], constants: dict[str, object], output: Path) -> None:
    """Write the traced `methods`, and a method that returns each of `constants`."""
    edge = to_edge_transform_and_lower(
        methods,
        # Quantized linear layers first, then whatever else XNNPACK can take.
        partitioner=[get_xnnpack_partitioner(quantized_only) for quantized_only in (True, False)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False, _skip_dim_order=True),
        constant_methods=constants,
    )
    program = edge.to_executorch(
        ExecutorchBackendConfig(
            extract_delegate_segments=True,
            do_quant_fusion_and_const_prop=True,
            memory_planning_pass=MemoryPlanningPass(alloc_graph_input=False),
            sym_shape_eval_pass=ConstraintBasedSymShapeEvalPass(),
        )
    )
    unfinished = output.with_name(output.name + ".part")
    with unfinished.open("wb") as file:
        program.write_to_file(file)
    unfinished.replace(output)
