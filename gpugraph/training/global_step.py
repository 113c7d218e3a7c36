"""The variable that counts training steps."""

from __future__ import annotations

from gpugraph.framework import dtypes
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.ops.state.assignments import assign_add
from gpugraph.training.types import SessionLike
from gpugraph.variables.initializers import Zeros
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable, VariableAggregation

_READ_KEY = "global_step_read_op_cache"


def global_step(sess: SessionLike, global_step_tensor: TensorLike) -> int:
    """The step count in a Session."""
    return int(sess.run(global_step_tensor))


def get_global_step(graph: Graph | None = None) -> TensorLike | None:
    """The one member of the collection GLOBAL_STEP, or else the tensor `global_step:0`, or else None."""
    graph = graph or get_default_graph()
    members = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if len(members) > 1:
        raise ValueError(f"Multiple tensors in global_step collection: {members}")
    try:
        step = members[0] if members else graph.get_tensor_by_name("global_step:0")
    except KeyError:
        return None
    assert_global_step(step)
    return step


def create_global_step(graph: Graph | None = None) -> Variable:
    """Make the int64 variable `global_step`, which the graph must not have yet."""
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists.')
    with graph.as_default():
        return get_variable(
            GraphKeys.GLOBAL_STEP,
            [],
            dtypes.int64,
            Zeros(),
            trainable=False,
            collections=[GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP],
            aggregation=VariableAggregation.ONLY_FIRST_REPLICA,
        )


def get_or_create_global_step(graph: Graph | None = None) -> TensorLike:
    """The graph's global step, made now if there is none."""
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


def global_step_read(graph: Graph | None = None) -> Tensor | None:
    """A copy of the global step from before `increment_global_step` changes it; None if there is no global step."""
    graph = graph or get_default_graph()
    step = get_global_step(graph)
    if step is not None and not graph.get_collection(_READ_KEY):
        with graph.as_default(), graph.name_scope(f"{step.op.name}/"):
            graph.add_to_collection(_READ_KEY, (step.initialized_value() if isinstance(step, Variable) else step) + 0)
    return next(iter(graph.get_collection(_READ_KEY)), None)


def increment_global_step(increment: Operand, graph: Graph | None = None) -> Tensor:
    """Add to the global step, after `global_step_read` has been taken."""
    graph = graph or get_default_graph()
    step = get_global_step(graph)
    before = global_step_read(graph)
    if step is None or before is None:
        raise ValueError("There is no global step to increment: see tf.train.get_or_create_global_step.")
    with graph.as_default(), graph.name_scope(f"{step.op.name}/"), graph.control_dependencies([before]):
        return assign_add(step, increment)


def assert_global_step(global_step_tensor: TensorLike) -> None:
    """Raise a TypeError for anything but a scalar integer variable or tensor."""
    step = global_step_tensor
    if not isinstance(step, TensorLike):
        raise TypeError(f"The global step is {step}, which is neither a variable nor a tensor.")
    if not step.dtype.is_integer:
        raise TypeError(f"The global step counts in integers, but its dtype is {step.dtype}")
    if step.shape.is_fully_defined() and step.shape.rank:
        raise TypeError(f'Existing "global_step" is not scalar: {step.shape}')
