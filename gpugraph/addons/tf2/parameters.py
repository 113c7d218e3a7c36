"""The functions that TensorFlow 2 kept, with their parameters in another order or under other names."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from gpugraph.autodiff.gradients import gradients
from gpugraph.autodiff.hessians import hessians
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.inputs.parsing import decoding, examples
from gpugraph.networks import embeddings
from gpugraph.networks.metrics.confusion_matrices import confusion_matrix
from gpugraph.ops import strings
from gpugraph.ops.array import blocks, core, filling, gathering, padding, selecting, shapes, sorting
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.image import boxes, detection
from gpugraph.ops.math import reductions, segments
from gpugraph.ops.nn import convolution, cross_entropy, normalization
from gpugraph.ops.random import sampling
from gpugraph.ops.sparse import layout, serialization, structure

Result = TypeVar("Result")


def restated(function: Callable[..., Result], parameters: str, **values: object) -> Callable[..., Result]:
    """`function` with only these parameters, in this order. `new=old` renames one.

    `values` are new defaults, or for a parameter that is left out, what it is always given.
    """
    known = inspect.signature(function).parameters
    old_names = {new: old or new for new, _, old in (word.partition("=") for word in parameters.split())}
    signature = inspect.Signature(
        [known[old].replace(name=new, default=values.get(old, known[old].default)) for new, old in old_names.items()]
    )

    def call(*args: Any, **kwargs: Any) -> Result:
        given = signature.bind(*args, **kwargs).arguments
        return function(**values | {old_names[name]: value for name, value in given.items()})

    call.__name__ = call.__qualname__ = function.__name__
    call.__doc__ = function.__doc__
    vars(call)["__signature__"] = signature
    return call


convert_to_tensor_v2 = restated(convert_to_tensor, "value dtype dtype_hint name")

boolean_mask_v2 = restated(selecting.boolean_mask, "tensor mask axis name")
depth_to_space_v2 = restated(blocks.depth_to_space, "input block_size data_format name")
space_to_depth_v2 = restated(blocks.space_to_depth, "input block_size data_format name")
gather_v2 = restated(gathering.gather, "params indices validate_indices axis batch_dims name")
gather_nd_v2 = restated(gathering.gather_nd, "params indices batch_dims name")
ones_like_v2 = restated(filling.ones_like, "input=tensor dtype name")
zeros_like_v2 = restated(filling.zeros_like, "input=tensor dtype name")
pad_v2 = restated(padding.pad, "tensor paddings mode constant_values name")
shape_v2 = restated(shapes.shape, "input out_type name")
size_v2 = restated(shapes.size, "input out_type name")
transpose_v2 = restated(shapes.transpose, "a perm conjugate name")

reduce_all_v2 = restated(reductions.reduce_all, "input_tensor axis keepdims name", keepdims=False)
reduce_any_v2 = restated(reductions.reduce_any, "input_tensor axis keepdims name", keepdims=False)
reduce_logsumexp_v2 = restated(reductions.reduce_logsumexp, "input_tensor axis keepdims name", keepdims=False)
reduce_max_v2 = restated(reductions.reduce_max, "input_tensor axis keepdims name", keepdims=False)
reduce_mean_v2 = restated(reductions.reduce_mean, "input_tensor axis keepdims name", keepdims=False)
reduce_min_v2 = restated(reductions.reduce_min, "input_tensor axis keepdims name", keepdims=False)
reduce_prod_v2 = restated(reductions.reduce_prod, "input_tensor axis keepdims name", keepdims=False)
reduce_sum_v2 = restated(reductions.reduce_sum, "input_tensor axis keepdims name", keepdims=False)
argmax_v2 = restated(reductions.argmax, "input axis output_type name")
argmin_v2 = restated(reductions.argmin, "input axis output_type name")
count_nonzero_v2 = restated(reductions.count_nonzero, "input axis keepdims dtype name")
confusion_matrix_v2 = restated(confusion_matrix, "labels predictions num_classes weights dtype name")
in_top_k_v2 = restated(sorting.in_top_k, "targets predictions k name")
random_poisson_v2 = restated(sampling.random_poisson, "shape lam dtype seed name")

cond_for_tf_v2 = restated(cond, "pred true_fn false_fn name", strict=True)
tuple_v2 = restated(core.gated_tuple, "tensors control_inputs name")
while_loop_v2 = restated(
    while_loop,
    "cond body loop_vars shape_invariants parallel_iterations back_prop swap_memory maximum_iterations name",
    return_same_structure=True,
)
functional_while_loop = restated(
    while_loop,
    """cond body loop_vars shape_invariants parallel_iterations maximum_iterations name return_same_structure
    back_prop""",
    return_same_structure=True,
)
gradients_v2 = restated(
    gradients,
    "ys xs grad_ys name gate_gradients aggregation_method stop_gradients unconnected_gradients",
    colocate_gradients_with_ops=True,
)
hessians_v2 = restated(hessians, "ys xs gate_gradients aggregation_method name", colocate_gradients_with_ops=True)

assert_equal_v2 = restated(assertions.assert_equal, "x y message summarize name")
assert_none_equal_v2 = restated(assertions.assert_none_equal, "x y summarize message name")
assert_greater_v2 = restated(assertions.assert_greater, "x y message summarize name")
assert_greater_equal_v2 = restated(assertions.assert_greater_equal, "x y message summarize name")
assert_less_v2 = restated(assertions.assert_less, "x y message summarize name")
assert_less_equal_v2 = restated(assertions.assert_less_equal, "x y message summarize name")
assert_near_v2 = restated(assertions.assert_near, "x y rtol atol message summarize name")
assert_negative_v2 = restated(assertions.assert_negative, "x message summarize name")
assert_non_negative_v2 = restated(assertions.assert_non_negative, "x message summarize name")
assert_positive_v2 = restated(assertions.assert_positive, "x message summarize name")
assert_non_positive_v2 = restated(assertions.assert_non_positive, "x message summarize name")
assert_rank_v2 = restated(assertions.assert_rank, "x rank message name")
assert_rank_at_least_v2 = restated(assertions.assert_rank_at_least, "x rank message name")
assert_rank_in_v2 = restated(assertions.assert_rank_in, "x ranks message name")
assert_scalar_v2 = restated(assertions.assert_scalar, "tensor message name")
verify_tensor_all_finite_v2 = restated(assertions.verify_tensor_all_finite, "x message name")

depthwise_conv2d_v2 = restated(convolution.depthwise_conv2d, "input filter strides padding data_format dilations name")
separable_conv2d_v2 = restated(
    convolution.separable_conv2d, "input depthwise_filter pointwise_filter strides padding data_format dilations name"
)
embedding_lookup_v2 = restated(embeddings.embedding_lookup, "params ids max_norm name", partition_strategy="div")
embedding_lookup_sparse_v2 = restated(
    embeddings.embedding_lookup_sparse, "params sp_ids sp_weights combiner max_norm name", partition_strategy="div"
)
safe_embedding_lookup_sparse_v2 = restated(
    embeddings.safe_embedding_lookup_sparse,
    "embedding_weights sparse_ids sparse_weights combiner default_id max_norm name",
)
sigmoid_cross_entropy_with_logits_v2 = restated(cross_entropy.sigmoid_cross_entropy_with_logits, "labels logits name")
sufficient_statistics_v2 = restated(normalization.sufficient_statistics, "x axes shift keepdims name")
weighted_moments_v2 = restated(normalization.weighted_moments, "x axes frequency_weights keepdims name")

crop_and_resize_v2 = restated(
    detection.crop_and_resize, "image boxes box_indices crop_size method extrapolation_value name"
)
draw_bounding_boxes_v2 = restated(boxes.draw_bounding_boxes, "images boxes colors name")

decode_csv_v2 = restated(
    decoding.decode_csv, "records record_defaults field_delim use_quote_delim na_value select_cols name"
)
parse_example_v2 = restated(examples.parse_example, "serialized features example_names name")
parse_single_example_v2 = restated(examples.parse_single_example, "serialized features example_names name")

serialize_sparse_v2 = restated(serialization.serialize_sparse, "sp_input out_type name")
serialize_many_sparse_v2 = restated(serialization.serialize_many_sparse, "sp_input out_type name")
sparse_concat_v2 = restated(structure.sparse_concat, "axis sp_inputs expand_nonconcat_dims name")
sparse_split_v2 = restated(layout.sparse_split, "sp_input num_split axis name")
sparse_segment_sum_v2 = restated(segments.sparse_segment_sum, "data indices segment_ids num_segments name")
sparse_segment_mean_v2 = restated(segments.sparse_segment_mean, "data indices segment_ids num_segments name")
sparse_segment_sqrt_n_v2 = restated(segments.sparse_segment_sqrt_n, "data indices segment_ids num_segments name")

reduce_join_v2 = restated(strings.reduce_join, "inputs axis keepdims separator name")
string_length_v2 = restated(strings.length, "input unit name")
substr_v2 = restated(strings.substr, "input pos len unit name")
