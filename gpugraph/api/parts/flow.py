from gpugraph.autodiff import gradients, rules
from gpugraph.ops import cond, control_flow, functional, loops, tensor_array

_GRADIENTS = {"gradients": gradients.gradients, "AggregationMethod": gradients.AggregationMethod}
_RULES = {
    "RegisterGradient": rules.RegisterGradient,
    "NotDifferentiable": rules.NotDifferentiable,
    "NoGradient": rules.NotDifferentiable,
}
_FLOW = {"cond": cond.cond, "while_loop": loops.while_loop}
_FUNCTIONAL = {name: getattr(functional, name) for name in ("map_fn", "scan", "foldl", "foldr")}

EXPORTS = {
    "": {
        **_GRADIENTS,
        **_RULES,
        **_FLOW,
        **_FUNCTIONAL,
        "TensorArray": tensor_array.TensorArray,
        "UnconnectedGradients": gradients.UnconnectedGradients,
    },
    "python.framework.ops": _RULES,
    "python.ops.control_flow_ops": {**_FLOW, "switch": control_flow.switch, "merge": control_flow.merge},
}
