"""`slim.model_analyzer`: the sizes of a model's variables and of its ops' outputs."""

from __future__ import annotations

from collections.abc import Iterable

from gpugraph.framework.graph import Graph
from gpugraph.framework.tensor import TensorLike

_RULE = "-" * 9


def tensor_description(var: TensorLike) -> str:
    """A tensor's dtype and shape, such as "(float32 ?x2)"."""
    sizes = "<unknown>" if var.shape.dims is None else "x".join(map(str, var.shape.dims))
    return f"({var.dtype.name} {sizes})"


def _elements(tensor: TensorLike) -> int:
    return tensor.shape.num_elements() or 0


def analyze_ops(graph: Graph, print_info: bool = False) -> int:
    """The number of elements in all the outputs whose shapes are known."""
    sizes = {op: sum(map(_elements, op.outputs)) for op in graph.get_operations()}
    if print_info:
        print(_RULE, "Operations: name -> (type shapes) [size]", _RULE, sep="\n")
        for op, size in sizes.items():
            print(op.name, "\t->", ", ".join(map(tensor_description, op.outputs)), f"[{size}]")
    return sum(sizes.values())


def analyze_vars(variables: Iterable[TensorLike], print_info: bool = False) -> tuple[int, int]:
    """The number of elements in some variables, and that of their bytes."""
    sizes = [(each, _elements(each), _elements(each) * each.dtype.size) for each in variables]
    elements = sum(count for _, count, _ in sizes)
    total_bytes = sum(size for _, _, size in sizes)
    if print_info:
        print(_RULE, "Variables: name (type shape) [size]", _RULE, sep="\n")
        for variable, count, size in sizes:
            print(variable.name, tensor_description(variable), f"[{count}, bytes: {size}]")
        print(f"Total size of variables: {elements}")
        print(f"Total bytes of variables: {total_bytes}")
    return elements, total_bytes
