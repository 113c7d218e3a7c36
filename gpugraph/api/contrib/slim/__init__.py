"""`tf.contrib.slim`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.api.contrib import losses as losses, metrics as metrics
from gpugraph.api.contrib.layers import *
from gpugraph.addons.slim.scopes import (
    add_arg_scope as add_arg_scope, arg_scope as arg_scope, arg_scoped_arguments as arg_scoped_arguments,
    current_arg_scope as current_arg_scope, has_arg_scope as has_arg_scope,
)
from gpugraph.addons.slim.variables import (
    add_model_variable as add_model_variable, assign_from_values as assign_from_values,
    assign_from_values_fn as assign_from_values_fn, filter_variables as filter_variables,
    get_local_variables as get_local_variables, get_model_variables as get_model_variables,
    get_trainable_variables as get_trainable_variables, get_unique_variable as get_unique_variable,
    get_variable_full_name as get_variable_full_name, get_variables as get_variables,
    get_variables_by_name as get_variables_by_name, get_variables_by_suffix as get_variables_by_suffix,
    get_variables_to_restore as get_variables_to_restore, global_variable as global_variable,
    local_variable as local_variable, model_variable as model_variable, variable as variable,
)
from gpugraph.training.global_step import (
    assert_global_step as assert_global_step, create_global_step as create_global_step,
    get_global_step as get_global_step, get_or_create_global_step as get_or_create_global_step,
)
from gpugraph.training.saving.warm_starting import (
    assign_from_checkpoint as assign_from_checkpoint, assign_from_checkpoint_fn as assign_from_checkpoint_fn,
)

if _typing.TYPE_CHECKING:
    from gpugraph.addons.slim.ops import pool as pool
    from gpugraph.addons.slim.scopes import arg_scope_func_key as arg_scope_func_key
    from gpugraph.addons.slim.summaries import (
        summarize_biases as summarize_biases, summarize_variables as summarize_variables,
        summarize_weights as summarize_weights,
    )
    from gpugraph.addons.slim.training import adaptive_clipping_fn as adaptive_clipping_fn
    from gpugraph.addons.slim.variables import (
        VariableDeviceChooser as VariableDeviceChooser, assert_or_get_global_step as assert_or_get_global_step,
        zero_initializer as zero_initializer,
    )
    from gpugraph.api.contrib.slim import layers as layers, learning as learning, utils as utils
    from gpugraph.ops.sparse.crosses import sparse_feature_cross as sparse_feature_cross

_namespaces.complete(__name__)
