"""The private members of TensorFlow's classes on which standalone Keras and other libraries lean.

They are no part of gpugraph's design, and it uses none of them, so they are added to the classes from here.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpugraph.devices import DeviceSpec
from gpugraph.formats import protos
from gpugraph.framework.graph import Graph
from gpugraph.framework.module import Module
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import Dimension, TensorShape
from gpugraph.ops.control_flow.contexts import ControlContext
from gpugraph.ops.math.arithmetic import div
from gpugraph.session.session import Session


def as_graph_element(obj: object) -> Tensor | None:
    """The tensor that a variable or a tensor stands for; None for anything else."""
    convert = getattr(obj, "_as_graph_element", None)
    return convert() if convert else None


def _apply_device_functions(graph: Graph, op: Any) -> None:
    """Tell a stand-in for an op which device the open `tf.device` blocks ask for, if they ask for one."""
    device = DeviceSpec()
    for request in reversed(graph._context.devices):
        if isinstance(request, DeviceSpec):  # a function would need a real op
            device = request.make_merged_spec(device)
    if device.to_string():
        op._set_device(device)


def _make_callable_from_options(session: Session, options: protos.CallableOptions) -> Callable[..., list[Any]]:
    """A function from the values of the feeds to those of the fetches. Connected tensors are computed beforehand."""
    feeds = list(options.feed)
    fetches = [list(options.fetch), list(options.target)]
    connections = {each.to_tensor: each.from_tensor for each in options.tensor_connection}
    run_options = options.run_options if options.HasField("run_options") else None

    def run(*values: Any, run_metadata: protos.RunMetadata | None = None) -> list[Any]:
        feed_dict = dict(zip(feeds, values, strict=True))
        if connections:
            feed_dict |= session.run(connections, feed_dict)
        return session.run(fetches, feed_dict, run_options, run_metadata)[0]

    return run


def _set_unless_it_is_so(module: Module, name: str, value: object) -> None:
    """A read-only property may be given the very object that it has, as Probability's layers do."""
    try:
        super(Module, module).__setattr__(name, value)
    except AttributeError:
        if getattr(module, name) is not value:
            raise


def _itself(handle: object) -> object:
    """There is no C API, so an object is its own handle."""
    return handle


_MEMBERS = (
    (Graph, "_apply_device_functions", _apply_device_functions),
    (Graph, "_c_graph", property(_itself)),
    (Graph, "_get_control_flow_context", lambda graph: graph._context.control),
    (Graph, "_version", Graph.version),
    (TensorLike, "__div__", lambda x, y: div(x, y)),  # these three are Python 2's, and libraries copy them
    (TensorLike, "__rdiv__", lambda x, y: div(y, x)),
    (Tensor, "__nonzero__", Tensor.__bool__),
    (Tensor, "_as_tf_output", _itself),
    (Tensor, "_op", property(lambda tensor: tensor.op)),
    (Dimension, "_value", property(lambda dimension: dimension.value)),
    (ControlContext, "AddValue", lambda context, val: context.capture(val)),
    (Module, "__setattr__", _set_unless_it_is_so),
    (Module, "_no_dependency", lambda module, value: value),  # attributes are never wrapped here
    (Session, "_make_callable_from_options", _make_callable_from_options),
    (TensorShape, "_dims", TensorShape.dims),
)


def install() -> None:
    """Add the members to their classes."""
    for kind, name, member in _MEMBERS:
        setattr(kind, name, member)
