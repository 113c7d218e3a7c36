"""`tf.contrib.framework`."""

import typing as _typing

from gpugraph.api import _namespaces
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
from gpugraph.framework.conversion import is_tensor as is_tensor
from gpugraph.ops.array.sorting import argsort as argsort, sort as sort
from gpugraph.ops.control_flow.cond import smart_cond as smart_cond, smart_constant_value as smart_constant_value
from gpugraph.training.global_step import (
    assert_global_step as assert_global_step, create_global_step as create_global_step,
    get_global_step as get_global_step, get_or_create_global_step as get_or_create_global_step,
)
from gpugraph.training.saving import checkpoint_reading as _checkpoint_reading, warm_starting as _warm_starting
from gpugraph.training.saving.warm_starting import (
    assign_from_checkpoint as assign_from_checkpoint, assign_from_checkpoint_fn as assign_from_checkpoint_fn,
)

if _typing.TYPE_CHECKING:
    from gpugraph.addons.framework.graphs import fuse_op as fuse_op, get_placeholders as get_placeholders
    from gpugraph.addons.framework.orthogonal import (
        ConvolutionDeltaOrthogonal as convolutional_delta_orthogonal,
        ConvolutionOrthogonal1D as convolutional_orthogonal_1d, ConvolutionOrthogonal2D as convolutional_orthogonal_2d,
        ConvolutionOrthogonal3D as convolutional_orthogonal_3d,
    )
    from gpugraph.addons.framework.tensors import (
        BoundedTensorSpec as BoundedTensorSpec, assert_scalar_int as assert_scalar_int, py_func as py_func,
        reduce_sum_n as reduce_sum_n, remove_squeezable_dimensions as remove_squeezable_dimensions,
        smart_case as smart_case, with_same_shape as with_same_shape, with_shape as with_shape,
    )
    from gpugraph.addons.slim.variables import (
        VariableDeviceChooser as VariableDeviceChooser, assert_or_get_global_step as assert_or_get_global_step,
        zero_initializer as zero_initializer,
    )
    from gpugraph.api.contrib.framework import nest as nest
    from gpugraph.platform.graph_internals import (
        get_graph_from_inputs as get_graph_from_inputs, get_name_scope as get_name_scope,
    )
    from gpugraph.variables.remapping import (
        load_and_remap_matrix_initializer as load_and_remap_matrix_initializer,
        load_embedding_initializer as load_embedding_initializer,
        load_linear_multiclass_bias_initializer as load_linear_multiclass_bias_initializer,
        load_variable_slot_initializer as load_variable_slot_initializer,
    )

init_from_checkpoint = _warm_starting.contrib_init_from_checkpoint
list_variables = _checkpoint_reading.contrib_list_variables
load_checkpoint = _checkpoint_reading.contrib_load_checkpoint
load_variable = _checkpoint_reading.contrib_load_variable

_namespaces.complete(__name__)
