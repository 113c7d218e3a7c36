from gpugraph.autodiff import gradients, rules
from gpugraph.ops import cond, control_flow

_GRADIENTS = {"gradients": gradients.gradients, "AggregationMethod": gradients.AggregationMethod}
_RULES = {
    "RegisterGradient": rules.RegisterGradient,
    "NotDifferentiable": rules.NotDifferentiable,
    "NoGradient": rules.NotDifferentiable,
}
_FLOW = {"cond": cond.cond}

EXPORTS = {
    "": {**_GRADIENTS, **_RULES, **_FLOW, "UnconnectedGradients": gradients.UnconnectedGradients},
    "python.framework.ops": _RULES,
    "python.ops.control_flow_ops": {**_FLOW, "switch": control_flow.switch, "merge": control_flow.merge},
}
