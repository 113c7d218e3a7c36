"""`tf.keras.backend`."""

from gpugraph.addons.keras.backend import arithmetic as _arithmetic
from gpugraph.addons.keras.backend import sessions as _sessions
from gpugraph.addons.keras.backend.arithmetic import (
    argmax as argmax, argmin as argmin, batch_dot as batch_dot, clip as clip, cumprod as cumprod, cumsum as cumsum,
    dot as dot, mean as mean, prod as prod, sqrt as sqrt, std as std, var as var,
)
from gpugraph.addons.keras.backend.arrays import (
    batch_flatten as batch_flatten, cast as cast, concatenate as concatenate, expand_dims as expand_dims,
    flatten as flatten, foldl as foldl, foldr as foldr, gather as gather, map_fn as map_fn, one_hot as one_hot,
    permute_dimensions as permute_dimensions, repeat as repeat, repeat_elements as repeat_elements, reshape as reshape,
    resize_images as resize_images, resize_volumes as resize_volumes, reverse as reverse, shape as shape,
    spatial_2d_padding as spatial_2d_padding, spatial_3d_padding as spatial_3d_padding, squeeze as squeeze,
    stack as stack, temporal_padding as temporal_padding, tile as tile, transpose as transpose,
)
from gpugraph.addons.keras.backend.entropies import (
    binary_crossentropy as binary_crossentropy, categorical_crossentropy as categorical_crossentropy,
    ctc_batch_cost as ctc_batch_cost, ctc_decode as ctc_decode, ctc_label_dense_to_sparse as ctc_label_dense_to_sparse,
    sparse_categorical_crossentropy as sparse_categorical_crossentropy,
)
from gpugraph.addons.keras.backend.nn import (
    batch_normalization as batch_normalization, bias_add as bias_add, conv1d as conv1d, conv2d as conv2d,
    conv2d_transpose as conv2d_transpose, conv3d as conv3d, dropout as dropout, in_top_k as in_top_k,
    l2_normalize as l2_normalize, local_conv1d as local_conv1d, local_conv2d as local_conv2d,
    normalize_batch_in_training as normalize_batch_in_training, pool2d as pool2d, pool3d as pool3d,
    separable_conv2d as separable_conv2d, softmax as softmax,
)
from gpugraph.addons.keras.backend.recurrence import rnn as rnn
from gpugraph.addons.keras.backend.sessions import (
    batch_get_value as batch_get_value, batch_set_value as batch_set_value, clear_session as clear_session,
    function as function, get_session as get_session, get_value as get_value,
    manual_variable_initialization as manual_variable_initialization, set_session as set_session,
    set_value as set_value,
)
from gpugraph.addons.keras.backend.settings import (
    backend as backend, cast_to_floatx as cast_to_floatx, epsilon as epsilon, floatx as floatx, get_uid as get_uid,
    image_data_format as image_data_format, in_test_phase as in_test_phase, in_train_phase as in_train_phase,
    learning_phase as learning_phase, learning_phase_scope as learning_phase_scope, reset_uids as reset_uids,
    set_epsilon as set_epsilon, set_floatx as set_floatx, set_image_data_format as set_image_data_format,
    set_learning_phase as set_learning_phase, switch as switch,
)
from gpugraph.addons.keras.backend.tensors import (
    arange as arange, constant as constant, count_params as count_params, dtype as dtype, eye as eye,
    gradients as gradients, int_shape as int_shape, is_sparse as is_sparse,
    moving_average_update as moving_average_update, ndim as ndim, ones as ones, ones_like as ones_like,
    placeholder as placeholder, print_tensor as print_tensor, random_binomial as random_binomial,
    random_normal as random_normal, random_normal_variable as random_normal_variable, random_uniform as random_uniform,
    random_uniform_variable as random_uniform_variable, stop_gradient as stop_gradient, to_dense as to_dense,
    truncated_normal as truncated_normal, update as update, update_add as update_add, update_sub as update_sub,
    variable as variable, zeros as zeros, zeros_like as zeros_like,
)
from gpugraph.api import _namespaces
from gpugraph.framework.scopes import name_scope as name_scope
from gpugraph.networks.layers.activations import (
    elu as elu, hard_sigmoid as hard_sigmoid, relu as relu, softplus as softplus, softsign as softsign,
)
from gpugraph.ops.math.arithmetic import (
    abs as abs, maximum as maximum, minimum as minimum, round as round, sign as sign,
)
from gpugraph.ops.math.comparisons import (
    equal as equal, greater as greater, greater_equal as greater_equal, less as less, less_equal as less_equal,
    not_equal as not_equal,
)
from gpugraph.ops.math.elementary import (
    cos as cos, exp as exp, log as log, sigmoid as sigmoid, sin as sin, square as square, tanh as tanh,
)

all = _arithmetic.all_
any = _arithmetic.any_
eval = _sessions.eval_
max = _arithmetic.max_
min = _arithmetic.min_
pow = _arithmetic.pow_
sum = _arithmetic.sum_

_namespaces.complete(__name__)
