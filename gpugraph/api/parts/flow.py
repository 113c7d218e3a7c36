from gpugraph.autodiff import custom, gradients, hessians, rules
from gpugraph.ops import assertions, cases, cond, control_flow, functional, loops, printing, tensor_array

_GRADIENTS = {
    "gradients": gradients.gradients,
    "hessians": hessians.hessians,
    "AggregationMethod": gradients.AggregationMethod,
    "UnconnectedGradients": gradients.UnconnectedGradients,
    "custom_gradient": custom.custom_gradient,
}
_RULES = {
    "RegisterGradient": rules.RegisterGradient,
    "NotDifferentiable": rules.NotDifferentiable,
    "NoGradient": rules.NotDifferentiable,
}
_FLOW = {
    "cond": cond.cond,
    "case": cases.case,
    "switch_case": cases.switch_case,
    "while_loop": loops.while_loop,
    "Assert": assertions.Assert,
}
_SMART = {"smart_cond": cond.smart_cond, "smart_constant_value": cond.smart_constant_value}
_FUNCTIONAL = {name: getattr(functional, name) for name in ("map_fn", "scan", "foldl", "foldr")}
_ORDERED = {name: getattr(assertions, name) for name in ("is_non_decreasing", "is_strictly_increasing")}
_CHECKS = {
    **{name: value for name, value in vars(assertions).items() if name.startswith("assert_")},
    **_ORDERED,
    "is_numeric_tensor": assertions.is_numeric_tensor,
}
_NUMERICS = {"check_numerics": assertions.check_numerics}
_FINITE = {"verify_tensor_all_finite": assertions.verify_tensor_all_finite}
_ARRAY = {"TensorArray": tensor_array.TensorArray}

EXPORTS = {
    "": {
        **_GRADIENTS,
        **_RULES,
        **_FLOW,
        **_FUNCTIONAL,
        **_CHECKS,
        **_NUMERICS,
        **_FINITE,
        **_ARRAY,
        "Print": printing.Print,
        "print": printing.print_,
    },
    "debugging": {
        **_CHECKS,
        **_NUMERICS,
        "Assert": assertions.Assert,
        "assert_all_finite": assertions.verify_tensor_all_finite,
    },
    "math": _ORDERED,
    "strings": {"format": printing.string_format},
    "contrib.framework": _SMART,
    "python.framework.ops": _RULES,
    "python.framework.smart_cond": _SMART,
    "python.ops.array_ops": _NUMERICS,
    "python.ops.check_ops": _CHECKS,
    "python.ops.control_flow_ops": {**_FLOW, "switch": control_flow.switch, "merge": control_flow.merge},
    "python.ops.custom_gradient": {"custom_gradient": custom.custom_gradient},
    "python.ops.functional_ops": _FUNCTIONAL,
    "python.ops.gradients": _GRADIENTS,
    "python.ops.gradients_impl": _GRADIENTS,
    "python.ops.logging_ops": {"Print": printing.Print, "print_v2": printing.print_},
    "python.ops.map_fn": {"map_fn": functional.map_fn},
    "python.ops.numerics": _FINITE,
    "python.ops.tensor_array_ops": _ARRAY,
}
