from gpugraph.ops import (
    activations,
    blocks,
    convolution,
    cross_entropy,
    elementary,
    image_boxes,
    image_colours,
    image_files,
    image_geometry,
    image_resizing,
    normalization,
    pooling,
    random_ops,
    sorting,
    transposed_convolution,
)


def _named(module, names):
    return {name: getattr(module, name) for name in names.split()}


_SEEDS = _named(random_ops, "set_random_seed get_seed")
_RANDOM = {
    **_named(random_ops, "random_uniform random_normal truncated_normal random_shuffle multinomial"),
    "random_crop": image_geometry.random_crop,
}
_BLOCKS = _named(blocks, "space_to_batch_nd batch_to_space_nd space_to_depth depth_to_space")
_SORT = _named(sorting, "sort argsort")
_MATH_AND_NN = {
    **_named(activations, "softplus softsign softmax log_softmax l2_normalize"),
    **_named(sorting, "top_k in_top_k"),
    **_named(normalization, "zero_fraction"),
}
_NN = {
    **_MATH_AND_NN,
    **_named(elementary, "tanh sigmoid"),
    **_named(activations, "relu relu6 leaky_relu elu selu crelu swish bias_add xw_plus_b relu_layer l2_loss dropout"),
    **_named(cross_entropy, "softmax_cross_entropy_with_logits softmax_cross_entropy_with_logits_v2 log_poisson_loss"),
    **_named(cross_entropy, "sparse_softmax_cross_entropy_with_logits sigmoid_cross_entropy_with_logits"),
    **_named(cross_entropy, "weighted_cross_entropy_with_logits"),
    **_named(blocks, "with_space_to_batch space_to_depth depth_to_space"),
    **_named(convolution, "conv1d conv2d conv3d convolution atrous_conv2d"),
    **_named(convolution, "depthwise_conv2d depthwise_conv2d_native separable_conv2d"),
    **_named(transposed_convolution, "conv1d_transpose conv2d_transpose conv3d_transpose atrous_conv2d_transpose"),
    **_named(transposed_convolution, "conv2d_backprop_input conv2d_backprop_filter"),
    **_named(transposed_convolution, "depthwise_conv2d_native_backprop_input depthwise_conv2d_native_backprop_filter"),
    "depthwise_conv2d_backprop_input": transposed_convolution.depthwise_conv2d_native_backprop_input,
    "depthwise_conv2d_backprop_filter": transposed_convolution.depthwise_conv2d_native_backprop_filter,
    **_named(pooling, "pool max_pool max_pool_v2 max_pool1d max_pool2d max_pool3d"),
    **_named(pooling, "avg_pool avg_pool_v2 avg_pool1d avg_pool3d"),
    "avg_pool2d": pooling.avg_pool,
    **_named(normalization, "moments weighted_moments sufficient_statistics normalize_moments"),
    **_named(normalization, "batch_normalization batch_norm_with_global_normalization fused_batch_norm"),
    **_named(normalization, "local_response_normalization"),
    "lrn": normalization.local_response_normalization,
}
_IMAGE_FILES = _named(image_files, "decode_jpeg decode_png decode_gif decode_bmp decode_image encode_jpeg")
_IMAGE = {
    **_IMAGE_FILES,
    "encode_png": image_files.encode_png,
    **_named(image_boxes, "draw_bounding_boxes sample_distorted_bounding_box"),
    **_named(image_colours, "convert_image_dtype per_image_standardization"),
    **_named(image_colours, "adjust_brightness adjust_contrast adjust_hue adjust_saturation adjust_gamma"),
    **_named(image_colours, "random_brightness random_contrast random_hue random_saturation"),
    **_named(image_colours, "rgb_to_hsv hsv_to_rgb rgb_to_grayscale grayscale_to_rgb"),
    **_named(image_geometry, "crop_to_bounding_box pad_to_bounding_box resize_image_with_crop_or_pad central_crop"),
    **_named(image_geometry, "flip_up_down flip_left_right random_flip_up_down random_flip_left_right"),
    **_named(image_geometry, "random_crop transpose rot90"),
    "transpose_image": image_geometry.transpose,
    "resize_with_crop_or_pad": image_geometry.resize_image_with_crop_or_pad,
    **_named(image_resizing, "ResizeMethod resize_images resize_image_with_pad"),
    **_named(image_resizing, "resize_bilinear resize_nearest_neighbor resize_bicubic resize_area"),
    "resize": image_resizing.resize_images,
}

EXPORTS = {
    "": {**_SEEDS, **_RANDOM, **_BLOCKS, **_SORT, "log_sigmoid": activations.log_sigmoid},
    "nn": _NN,
    "image": _IMAGE,
    "io": _IMAGE_FILES,
    "python.ops.image_ops": _IMAGE,
    "math": {**_MATH_AND_NN, "log_sigmoid": activations.log_sigmoid},
    "linalg": {"l2_normalize": activations.l2_normalize},
    "manip": _named(blocks, "space_to_batch_nd batch_to_space_nd"),
    "random": {
        **_SEEDS,
        **_named(random_ops, "truncated_normal multinomial categorical"),
        "uniform": random_ops.random_uniform,
        "normal": random_ops.random_normal,
        "shuffle": random_ops.random_shuffle,
    },
    "contrib.framework": _SORT,
    "python.framework.random_seed": _SEEDS,
    "python.ops.array_ops": _BLOCKS,
    "python.ops.math_ops": {"log_sigmoid": activations.log_sigmoid},
    "python.ops.nn": _NN,
    "python.ops.nn_impl": _NN,
    "python.ops.nn_ops": _NN,
    "python.ops.random_ops": {**_RANDOM, "categorical": random_ops.categorical},
    "python.ops.sort_ops": _SORT,
}
