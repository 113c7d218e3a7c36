from gpugraph.ops import scatter, state
from gpugraph.variables import collections, registry, variable


def _named(module: object, names: str) -> dict[str, object]:
    return {name: getattr(module, name) for name in names.split()}


_STATE = _named(state, "assign assign_add assign_sub count_up_to is_variable_initialized") | _named(
    scatter,
    "scatter_update scatter_add scatter_sub scatter_mul scatter_div scatter_min scatter_max "
    "scatter_nd_update scatter_nd_add scatter_nd_sub",
)
_VARIABLES = (
    _named(variable, "Variable VariableAggregation VariableSynchronization")
    | _named(
        collections,
        "global_variables local_variables trainable_variables model_variables moving_average_variables "
        "variables_initializer global_variables_initializer local_variables_initializer "
        "assert_variables_initialized report_uninitialized_variables",
    )
    | {
        "is_variable_initialized": state.is_variable_initialized,
        "all_variables": collections.global_variables,
        "initialize_variables": collections.variables_initializer,
        "initialize_all_variables": collections.global_variables_initializer,
        "initialize_local_variables": collections.local_variables_initializer,
    }
)
_RESOURCES = _named(registry, "enable_resource_variables disable_resource_variables resource_variables_enabled")

EXPORTS = {
    "": _STATE | _VARIABLES | _RESOURCES,
    "python.ops.state_ops": _STATE,
    "python.ops.variables": _VARIABLES | {"VariableV1": variable.Variable, "RefVariable": variable.Variable},
    "python.ops.resource_variable_ops": {"ResourceVariable": variable.ResourceVariable},
}
