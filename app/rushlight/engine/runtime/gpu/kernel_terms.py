"""ExecuTorch's operators as terms. Those that touch a cache are in `reading.py`."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from rushlight.engine.pte.records import TensorSpec, Value
from rushlight.engine.runtime.gpu.failures import Untranslatable, require
from rushlight.engine.runtime.gpu.terms import StoredArray, StoredMatrix, Term, TermGraph

# Each one's operation, and how many of its arguments that takes.
_DIRECT = {
    "aten::sym_size.int": ("size", 2),
    "executorch_prim::add.Scalar": ("sum", 2),
    "executorch_prim::sub.Scalar": ("difference", 2),
    "executorch_prim::mul.Scalar": ("product", 2),
    "executorch_prim::sym_max.Scalar": ("larger", 2),
    "executorch_prim::et_view.default": ("reshape", 2),
    "aten::view_copy.out": ("reshape", 2),
    "aten::unsqueeze_copy.out": ("unsqueeze", 2),
    "aten::squeeze_copy.dims_out": ("squeeze", 2),
    "aten::expand_copy.out": ("expand", 2),
    "aten::select_copy.int_out": ("select", 3),
    "aten::embedding.out": ("take", 2),
    "aten::mul.out": ("multiply", 2),
    "aten::mul.Scalar_out": ("multiply", 2),
    "aten::ge.Scalar_out": ("at_least", 2),
    "aten::lt.Scalar_out": ("below", 2),
    "aten::bitwise_and.Tensor_out": ("and", 2),
    "aten::where.self_out": ("where", 3),
    "aten::mean.out": ("mean", 3),
    "llama::fast_hadamard_transform.out": ("hadamard", 1),
}
_COPIES = ("aten::alias_copy.out", "aten::clone.out", "dim_order_ops::_clone_dim_order.out")
_CASTS = ("aten::_to_copy.out", "dim_order_ops::_to_dim_order_copy.out")
_TABLES = ("quantized_decomposed::embedding_byte", "quantized_decomposed::embedding_4bit")


def kernel_term(
    graph: TermGraph, name: str, arguments: Sequence[Any], results: Sequence[Value]
) -> list[Term]:
    """A term for each of the results, or for the first ones if no graph uses the rest."""
    specs = [each for each in results if isinstance(each, TensorSpec)]
    shape = specs[0].shape if specs else ()

    def one(operation: str, *operands: Any) -> list[Term]:
        return [graph.add(operation, *operands, shape=shape)]

    if name in _DIRECT:
        operation, count = _DIRECT[name]
        return one(operation, *arguments[:count])
    call: list[Any] = [name, *arguments]
    match call:
        case _, x, *_ if name in _COPIES:
            return [x]
        case _, x, *_ if name in _CASTS:
            return one("cast", x, specs[0].dtype)
        case _, table, scales, None, _, _, ids, *_ if name.startswith(_TABLES):
            return one("dequantized_rows", _table(graph, name, table, scales), ids)
        case "aten::add.out" | "aten::sub.out", x, y, 1:
            return one("add" if name == "aten::add.out" else "subtract", x, y)
        case "aten::full.out", sizes, value:
            return one("full", sizes, value, specs[0].dtype)
        case "aten::scalar_tensor.out", value:
            return one("full", (), value, specs[0].dtype)
        case "aten::arange.start_out", start, end, step:
            return one("range", start, end, step, specs[0].dtype)
        case "aten::_local_scalar_dense", x:
            return [_first_of_input(graph, x)]
        case "aten::slice_copy.Tensor_out", x, axis, start, end, 1:
            return [graph.slice(x, axis, start, end, shape[axis])]
        case "aten::split_with_sizes_copy.out", x, sizes, axis:
            ends = zip(accumulate(sizes), sizes, strict=True)
            return [graph.slice(x, axis, end - size, end, size) for end, size in ends]
        case "aten::permute_copy.out", x, order:
            return [graph.permute(x, order)]
        case "aten::cat.out", parts, axis:
            return [parts[0]] if len(parts) == 1 else one("join", axis % len(shape), *parts)
        case "aten::index.Tensor_out", table, (Term() as ids,):
            return one("take", table, ids)
        case "aten::gelu.out", x, "none":
            return one("gelu", x)
        case "aten::native_layer_norm.out", x, (_,), weight, bias, epsilon:
            return one("layer_norm", x, weight, bias, epsilon)
    raise Untranslatable(f"it uses {name}")


def _table(graph: TermGraph, name: str, table: Term, scales: Term) -> Term:
    require(table.operation == scales.operation == "constant", "it computes its embedding table")
    (values,), (factors,), (rows, width) = table.arguments, scales.arguments, table.shape
    groups = StoredArray(factors.data, factors.dtype, (rows, *(scales.shape[1:] or (1,))))
    if "4bit" in name:
        stored = StoredMatrix(values.data, rows, 2 * width, "high nibble first", groups)
    else:
        require(values.dtype == "int8", f"its embedding table is {values.dtype}")
        stored = StoredMatrix(values.data, rows, width, "bytes", groups)
    return graph.add("matrix", stored)


def _first_of_input(graph: TermGraph, x: Term) -> Term:
    """The position is known before the call. Any other number would need an evaluation."""
    while True:
        match x:
            case Term("input", (number,)):
                return graph.add("first", number)
            case Term("select", (base, axis, index)) if index == 0 or base.shape[axis] == 1:
                x = base
            case Term("unsqueeze" | "squeeze" | "reshape", (base, _)):
                x = base
            case _:
                raise Untranslatable("it needs the value of a tensor in the middle of a call")
