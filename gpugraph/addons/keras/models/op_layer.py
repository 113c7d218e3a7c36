"""The layer that stands for a plain op between the layers of a Model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import json_format

from gpugraph.formats import protos
from gpugraph.framework.attrs import attr_from_proto
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.op_def import OP_DEFS
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.layers.engine import BaseLayer

_PREFIX = "tf_op_layer_"


class TensorFlowOpLayer(BaseLayer):
    """Adds a copy of a node. `constants` has those of its inputs that are not the layer's, by their index."""

    def __init__(
        self,
        node_def: protos.NodeDef | dict[str, object],
        name: str,
        constants: Mapping[int, Operand] | Mapping[str, Operand] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=_PREFIX + name, **kwargs)
        self.node_def = json_format.ParseDict(node_def, protos.NodeDef()) if isinstance(node_def, dict) else node_def
        self.constants = {int(index): value for index, value in (constants or {}).items()}
        self.built = True

    def call(self, inputs: Sequence[Tensor]) -> Tensor | list[Tensor]:
        operands = list(inputs)
        for index, value in sorted(self.constants.items()):
            operands.insert(index, convert_to_tensor(value, self._declared_dtype(index)))
        attrs = {name: value for name, value in self.node_def.attr.items() if not name.startswith("_")}
        op = get_default_graph().create_op(self.node_def.op, operands, name=self.node_def.name, attrs=attrs)
        return op.outputs[0] if len(op.outputs) == 1 else list(op.outputs)

    def _declared_dtype(self, index: int) -> DType | None:
        """An input's dtype, which a number from a config has lost."""
        if isinstance(self.constants[index], Tensor):
            return None
        attrs = {name: attr_from_proto(value) for name, value in self.node_def.attr.items()}
        return [dtype for argument in OP_DEFS[self.node_def.op].inputs for dtype in argument.dtypes(attrs)][index]

    def get_config(self) -> dict[str, Any]:
        values = {at: constant_value(x) if isinstance(x, Tensor) else x for at, x in self.constants.items()}
        if any(value is None for value in values.values()):
            raise ValueError(f"Layer {self.name} has no config, since one of its inputs is no constant or layer's.")
        own = {"name": self.name.removeprefix(_PREFIX), "node_def": json_format.MessageToDict(self.node_def)}
        return {"trainable": self.trainable, "dtype": self.dtype, **own, "constants": values}
