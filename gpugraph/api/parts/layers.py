from gpugraph.networks import (
    conv_layers,
    core_layers,
    layer,
    layer_arguments,
    losses,
    metrics,
    metrics_binary,
    metrics_ranking,
    metrics_streaming,
    norm_layers,
    pool_layers,
    slim_layers,
    slim_losses,
    slim_norms,
    slim_ops,
    slim_scopes,
    slim_training,
    slim_variables,
    weighting,
)
from gpugraph.ops import cond, segments
from gpugraph.training import global_step, warm_starting
from gpugraph.variables import initializers, regularizers


def _named(module, names):
    return {name: getattr(module, name) for name in names.split()}


_BASE = _named(layer, "Layer InputSpec")
_CORE = _named(core_layers, "Dense Dropout Flatten dense dropout flatten")
_CONVOLUTIONAL = _named(
    conv_layers,
    "Conv1D Conv2D Conv3D Conv2DTranspose Conv3DTranspose SeparableConv1D SeparableConv2D "
    "conv1d conv2d conv3d conv2d_transpose conv3d_transpose separable_conv1d separable_conv2d",
)
_POOLING = _named(
    pool_layers,
    "MaxPooling1D MaxPooling2D MaxPooling3D AveragePooling1D AveragePooling2D AveragePooling3D "
    "max_pooling1d max_pooling2d max_pooling3d average_pooling1d average_pooling2d average_pooling3d",
)
_NORMALIZATION = _named(norm_layers, "BatchNormalization batch_normalization")
_LAYERS = _BASE | _CORE | _CONVOLUTIONAL | _POOLING | _NORMALIZATION

_LOSSES = _named(
    losses,
    "Reduction absolute_difference add_loss compute_weighted_loss cosine_distance get_losses get_regularization_loss "
    "get_regularization_losses get_total_loss hinge_loss huber_loss log_loss mean_pairwise_squared_error "
    "mean_squared_error sigmoid_cross_entropy softmax_cross_entropy sparse_softmax_cross_entropy",
)

_SLIM_LOSSES = _named(losses, "add_loss get_losses get_regularization_losses get_total_loss") | _named(
    slim_losses,
    "absolute_difference compute_weighted_loss cosine_distance hinge_loss log_loss mean_squared_error "
    "sigmoid_cross_entropy softmax_cross_entropy sparse_softmax_cross_entropy",
)

_METRICS = {
    **_named(metrics, "mean mean_tensor percentage_below accuracy mean_per_class_accuracy mean_iou"),
    **_named(metrics, "mean_absolute_error mean_relative_error mean_squared_error root_mean_squared_error"),
    **_named(metrics, "mean_cosine_distance"),
    **_named(
        metrics_binary,
        "auc precision recall true_positives true_negatives false_positives false_negatives precision_at_thresholds "
        "recall_at_thresholds true_positives_at_thresholds true_negatives_at_thresholds false_positives_at_thresholds "
        "false_negatives_at_thresholds sensitivity_at_specificity specificity_at_sensitivity",
    ),
    **_named(metrics_ranking, "precision_at_k recall_at_k average_precision_at_k precision_at_top_k recall_at_top_k"),
    "sparse_precision_at_k": metrics_ranking.precision_at_k,
    "sparse_average_precision_at_k": metrics_ranking.average_precision_at_k,
}
_STREAMING = {
    **{name: each for name, each in vars(metrics_streaming).items() if name.startswith("streaming_")},
    **_named(metrics_streaming, "accuracy aggregate_metrics aggregate_metric_map"),
    "f1_score": metrics_binary.f1_score,
    "confusion_matrix": segments.confusion_matrix,
}

_OPTIMIZING = _named(slim_training, "optimize_loss OPTIMIZER_CLS_NAMES OPTIMIZER_SUMMARIES")
_LEARNING = _named(slim_training, "create_train_op multiply_gradients clip_gradient_norms add_gradients_summaries")
_ARG_SCOPE = _named(slim_scopes, "arg_scope add_arg_scope current_arg_scope has_arg_scope arg_scoped_arguments")
_VARIABLES = (
    _named(
        slim_variables,
        "variable model_variable local_variable global_variable add_model_variable get_variables get_model_variables "
        "get_local_variables get_trainable_variables get_variables_by_name get_variables_by_suffix "
        "get_variables_to_restore get_unique_variable get_variable_full_name filter_variables assign_from_values "
        "assign_from_values_fn",
    )
    | _named(global_step, "get_global_step create_global_step get_or_create_global_step assert_global_step")
    | _named(warm_starting, "assign_from_checkpoint assign_from_checkpoint_fn")
)
_SLIM_CONVOLUTIONS = _named(
    slim_layers,
    "convolution1d convolution2d convolution3d convolution2d_transpose convolution3d_transpose separable_convolution2d",
)
_SLIM_LAYERS = {
    **_SLIM_CONVOLUTIONS,
    **{name.replace("convolution", "conv"): value for name, value in _SLIM_CONVOLUTIONS.items()},
    **_named(slim_layers, "convolution fully_connected bias_add"),
    **_named(slim_norms, "batch_norm layer_norm"),
    **_named(slim_ops, "max_pool2d max_pool3d avg_pool2d avg_pool3d dropout flatten softmax one_hot_encoding"),
    **_named(slim_ops, "unit_norm maxout"),
    **_named(slim_scopes, "repeat stack"),
    **_named(slim_layers, "linear relu relu6 elu"),
}
_SLIM_UTILS = {
    **_named(slim_scopes, "collect_named_outputs convert_collection_to_dict append_tensor_alias"),
    **_named(slim_scopes, "get_tensor_aliases gather_tensors_aliases"),
    **_named(slim_variables, "get_variable_collections"),
    **_named(slim_ops, "channel_dimension last_dimension two_element_tuple"),
    "smart_cond": cond.smart_cond,
}
_CONTRIB_LAYERS = {
    **_SLIM_LAYERS,
    **_OPTIMIZING,
    **_named(slim_layers, "embed_sequence"),
    **_named(slim_norms, "instance_norm group_norm"),
    **_named(regularizers, "l1_regularizer l2_regularizer l1_l2_regularizer sum_regularizer apply_regularization"),
    "xavier_initializer": initializers.xavier_initializer,
    "xavier_initializer_conv2d": initializers.xavier_initializer,
    "variance_scaling_initializer": initializers.contrib_variance_scaling,
}

EXPORTS = {
    "layers": _LAYERS,
    "losses": _LOSSES,
    "metrics": _METRICS,
    "keras.activations": layer_arguments.ACTIVATIONS,
    "keras.initializers": {
        **_named(initializers, "Initializer Zeros Ones Constant VarianceScaling Orthogonal Identity"),
        **_named(initializers, "he_normal he_uniform lecun_normal lecun_uniform"),
        **{
            name: getattr(initializers, name.title())
            for name in ("zeros", "ones", "constant", "orthogonal", "identity")
        },
        "glorot_normal": initializers.GlorotNormal,
        "glorot_uniform": initializers.GlorotUniform,
    },
    "contrib.framework": _ARG_SCOPE | _VARIABLES,
    "contrib.framework.python.ops": _ARG_SCOPE | _VARIABLES,
    "contrib.framework.python.ops.variables": _VARIABLES,
    "contrib.layers": _CONTRIB_LAYERS,
    "contrib.layers.python.layers.optimizers": _OPTIMIZING,
    "contrib.losses": _SLIM_LOSSES,
    "contrib.metrics": _STREAMING,
    "contrib.layers.python.layers": _CONTRIB_LAYERS,
    "contrib.layers.python.layers.layers": _SLIM_LAYERS,
    "contrib.layers.python.layers.utils": _SLIM_UTILS,
    "contrib.slim": _CONTRIB_LAYERS | _ARG_SCOPE | _VARIABLES,
    "contrib.slim.layers": _SLIM_LAYERS,
    "contrib.slim.learning": _LEARNING,
    "contrib.slim.losses": _SLIM_LOSSES,
    "contrib.slim.metrics": _STREAMING,
    "contrib.slim.python.slim.learning": _LEARNING,
    "contrib.slim.utils": _SLIM_UTILS,
    "python.layers.base": _BASE,
    "python.layers.convolutional": _CONVOLUTIONAL,
    "python.layers.core": _CORE,
    "python.layers.layers": _LAYERS,
    "python.layers.normalization": _NORMALIZATION,
    "python.layers.pooling": _POOLING,
    "python.layers.utils": {"smart_cond": cond.smart_cond, "constant_value": cond.smart_constant_value},
    "python.ops.losses.losses": _LOSSES,
    "python.ops.losses.losses_impl": _LOSSES,
    "python.ops.metrics": _METRICS,
    "python.ops.metrics_impl": _METRICS,
    "python.ops.weights_broadcast_ops": _named(weighting, "assert_broadcastable broadcast_weights"),
}
