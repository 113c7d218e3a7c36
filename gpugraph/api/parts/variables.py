from gpugraph.ops import scatter, state
from gpugraph.training import global_step, moving_averages, optimizer, optimizers, schedules, slots
from gpugraph.variables import collections, initializers, registry, regularizers, scope, sharing, template, variable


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

_SCOPES = _named(scope, "AUTO_REUSE VariableScope get_variable_scope variable_scope variable_op_scope") | _named(
    sharing, "get_variable get_local_variable no_regularizer"
)
_INITIALIZER_CLASSES = _named(
    initializers,
    "Initializer Zeros Ones Constant RandomUniform RandomNormal TruncatedNormal UniformUnitScaling VarianceScaling "
    "GlorotUniform GlorotNormal Orthogonal Identity",
)
_INITIALIZERS = {
    "zeros": initializers.Zeros,
    "ones": initializers.Ones,
    "constant": initializers.Constant,
    "random_uniform": initializers.RandomUniform,
    "random_normal": initializers.RandomNormal,
    "truncated_normal": initializers.TruncatedNormal,
    "uniform_unit_scaling": initializers.UniformUnitScaling,
    "variance_scaling": initializers.VarianceScaling,
    "glorot_uniform": initializers.GlorotUniform,
    "glorot_normal": initializers.GlorotNormal,
    "orthogonal": initializers.Orthogonal,
}
_SUFFIXED_INITIALIZERS = {f"{name}_initializer": value for name, value in _INITIALIZERS.items()}
_PRESET_INITIALIZERS = _named(initializers, "he_normal he_uniform lecun_normal lecun_uniform")
_CONTRIB_INITIALIZERS = {
    "xavier_initializer": initializers.xavier_initializer,
    "xavier_initializer_conv2d": initializers.xavier_initializer,
    "variance_scaling_initializer": initializers.contrib_variance_scaling,
}
_REGULARIZERS = _named(
    regularizers, "l1_regularizer l2_regularizer l1_l2_regularizer sum_regularizer apply_regularization"
)
_OPTIMIZERS = {
    "gradient_descent": optimizers.GradientDescentOptimizer,
    "momentum": optimizers.MomentumOptimizer,
    "adam": optimizers.AdamOptimizer,
    "rmsprop": optimizers.RMSPropOptimizer,
    "adagrad": optimizers.AdagradOptimizer,
    "adadelta": optimizers.AdadeltaOptimizer,
    "ftrl": optimizers.FtrlOptimizer,
    "proximal_gradient_descent": optimizers.ProximalGradientDescentOptimizer,
    "proximal_adagrad": optimizers.ProximalAdagradOptimizer,
    "optimizer": optimizer.Optimizer,
}
_SCHEDULES = _named(
    schedules,
    "exponential_decay natural_exp_decay inverse_time_decay polynomial_decay cosine_decay cosine_decay_restarts "
    "linear_cosine_decay noisy_linear_cosine_decay piecewise_constant",
)
_GLOBAL_STEP = _named(global_step, "get_global_step create_global_step get_or_create_global_step assert_global_step")

EXPORTS = {
    "": _STATE | _VARIABLES | _RESOURCES | _SCOPES | _SUFFIXED_INITIALIZERS | _named(template, "make_template"),
    "initializers": _INITIALIZERS
    | _PRESET_INITIALIZERS
    | {
        "identity": initializers.Identity,
        "variables": collections.variables_initializer,
        "global_variables": collections.global_variables_initializer,
        "local_variables": collections.local_variables_initializer,
    },
    "train": {each.__name__: each for each in _OPTIMIZERS.values()}
    | _SCHEDULES
    | _GLOBAL_STEP
    | {
        "global_step": global_step.global_step,
        "piecewise_constant_decay": schedules.piecewise_constant,
        "ExponentialMovingAverage": moving_averages.ExponentialMovingAverage,
    },
    "contrib.layers": _CONTRIB_INITIALIZERS | _REGULARIZERS,
    "contrib.layers.python.layers.initializers": _CONTRIB_INITIALIZERS,
    "contrib.layers.python.layers.regularizers": _REGULARIZERS,
    "contrib.framework": _GLOBAL_STEP,
    "python.ops.state_ops": _STATE,
    "python.ops.variables": _VARIABLES | {"VariableV1": variable.Variable, "RefVariable": variable.Variable},
    "python.ops.resource_variable_ops": {"ResourceVariable": variable.ResourceVariable},
    "python.ops.variable_scope": _SCOPES | _RESOURCES | {"variable": variable.Variable},
    "python.ops.init_ops": _INITIALIZER_CLASSES
    | _SUFFIXED_INITIALIZERS
    | _PRESET_INITIALIZERS
    | {"identity_initializer": initializers.Identity},
    "python.ops.template": _named(template, "Template make_template"),
    "python.training.learning_rate_decay": _SCHEDULES,
    "python.training.moving_averages": _named(moving_averages, "ExponentialMovingAverage assign_moving_average"),
    "python.training.slot_creator": _named(slots, "create_slot create_slot_with_initializer create_zeros_slot"),
    "python.training.training_util": _GLOBAL_STEP | {"global_step": global_step.global_step},
    **{f"python.training.{module}": {each.__name__: each} for module, each in _OPTIMIZERS.items()},
}
