"""What the research cells share."""

from __future__ import annotations

from typing import Any

from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collection, get_collection
from gpugraph.framework.tensor import TensorLike
from gpugraph.networks.rnn.cells import RNNCell
from gpugraph.ops.array import joining
from gpugraph.variables.scope import get_variable_scope
from gpugraph.variables.sharing import get_variable


class SizedCell(RNNCell):
    """A cell whose constructor works out its sizes."""

    _state_size: Any
    _output_size: Any

    @property
    def state_size(self) -> Any:
        return self._state_size

    @property
    def output_size(self) -> Any:
        return self._output_size


def sharded_matrix(name: str, shape: list[int], dtype: DType, num_shards: int) -> TensorLike:
    """A matrix whose rows are spread over the variables `name_0`, `name_1` and so on. They are joined only once."""
    if num_shards > shape[0]:
        raise ValueError(f"A matrix of shape {shape} cannot be cut into {num_shards} shards.")
    rows, left_over = divmod(shape[0], num_shards)
    shards = [get_variable(f"{name}_{at}", [rows + (at < left_over), *shape[1:]], dtype) for at in range(num_shards)]
    if num_shards == 1:
        return shards[0]
    for joined in get_collection(GraphKeys.CONCATENATED_VARIABLES):
        if joined.name == f"{get_variable_scope().name}/{name}/concat:0":
            return joined
    joined = joining.concat(shards, 0, name=f"{name}/concat")
    add_to_collection(GraphKeys.CONCATENATED_VARIABLES, joined)
    return joined
