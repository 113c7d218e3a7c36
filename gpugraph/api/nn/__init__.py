"""`tf.nn`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.networks.embeddings import (
    embedding_lookup as embedding_lookup, embedding_lookup_sparse as embedding_lookup_sparse,
)
from gpugraph.networks.losses.sampled import nce_loss as nce_loss, sampled_softmax_loss as sampled_softmax_loss
from gpugraph.networks.rnn.bidirectional import (
    bidirectional_dynamic_rnn as bidirectional_dynamic_rnn, static_bidirectional_rnn as static_bidirectional_rnn,
)
from gpugraph.networks.rnn.recurrence import dynamic_rnn as dynamic_rnn, static_rnn as static_rnn
from gpugraph.ops.array.blocks import (
    depth_to_space as depth_to_space, space_to_batch as space_to_batch, space_to_depth as space_to_depth,
)
from gpugraph.ops.array.sorting import in_top_k as in_top_k, top_k as top_k
from gpugraph.ops.math.elementary import sigmoid as sigmoid, tanh as tanh
from gpugraph.ops.nn.activations import (
    bias_add as bias_add, crelu as crelu, dropout as dropout, elu as elu, l2_loss as l2_loss,
    l2_normalize as l2_normalize, leaky_relu as leaky_relu, log_softmax as log_softmax, relu as relu, relu6 as relu6,
    relu_layer as relu_layer, selu as selu, softmax as softmax, softplus as softplus, softsign as softsign,
    xw_plus_b as xw_plus_b,
)
from gpugraph.ops.nn.convolution import (
    atrous_conv2d as atrous_conv2d, conv1d as conv1d, conv2d as conv2d, conv3d as conv3d, convolution as convolution,
    depthwise_conv2d as depthwise_conv2d, depthwise_conv2d_native as depthwise_conv2d_native,
    separable_conv2d as separable_conv2d,
)
from gpugraph.ops.nn.cross_entropy import (
    log_poisson_loss as log_poisson_loss, sigmoid_cross_entropy_with_logits as sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits as softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2 as softmax_cross_entropy_with_logits_v2,
    sparse_softmax_cross_entropy_with_logits as sparse_softmax_cross_entropy_with_logits,
    weighted_cross_entropy_with_logits as weighted_cross_entropy_with_logits,
)
from gpugraph.ops.nn.ctc import (
    ctc_beam_search_decoder as ctc_beam_search_decoder, ctc_beam_search_decoder_v2 as ctc_beam_search_decoder_v2,
    ctc_greedy_decoder as ctc_greedy_decoder, ctc_loss as ctc_loss,
)
from gpugraph.ops.nn.dilation import with_space_to_batch as with_space_to_batch
from gpugraph.ops.nn.normalization import (
    batch_norm_with_global_normalization as batch_norm_with_global_normalization,
    batch_normalization as batch_normalization, fused_batch_norm as fused_batch_norm,
    local_response_normalization as local_response_normalization, moments as moments,
    normalize_moments as normalize_moments, sufficient_statistics as sufficient_statistics,
    weighted_moments as weighted_moments, zero_fraction as zero_fraction,
)
from gpugraph.ops.nn.patches import max_pool_with_argmax as max_pool_with_argmax
from gpugraph.ops.nn.pooling import (
    avg_pool as avg_pool, avg_pool1d as avg_pool1d, avg_pool3d as avg_pool3d, avg_pool_v2 as avg_pool_v2,
    max_pool as max_pool, max_pool1d as max_pool1d, max_pool2d as max_pool2d, max_pool3d as max_pool3d,
    max_pool_v2 as max_pool_v2, pool as pool,
)
from gpugraph.ops.nn.transposed_convolution import (
    atrous_conv2d_transpose as atrous_conv2d_transpose, conv1d_transpose as conv1d_transpose,
    conv2d_backprop_filter as conv2d_backprop_filter, conv2d_backprop_input as conv2d_backprop_input,
    conv2d_transpose as conv2d_transpose, conv3d_transpose as conv3d_transpose,
    depthwise_conv2d_native_backprop_filter as depthwise_conv2d_native_backprop_filter,
    depthwise_conv2d_native_backprop_input as depthwise_conv2d_native_backprop_input,
)
from gpugraph.ops.random.candidates import (
    all_candidate_sampler as all_candidate_sampler, compute_accidental_hits as compute_accidental_hits,
    fixed_unigram_candidate_sampler as fixed_unigram_candidate_sampler,
    learned_unigram_candidate_sampler as learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler as log_uniform_candidate_sampler,
    uniform_candidate_sampler as uniform_candidate_sampler,
)

if _typing.TYPE_CHECKING:
    from gpugraph.api.nn import rnn_cell as rnn_cell
    from gpugraph.networks.embeddings import safe_embedding_lookup_sparse as safe_embedding_lookup_sparse
    from gpugraph.networks.losses.scaling import (
        compute_average_loss as compute_average_loss, scale_regularization_loss as scale_regularization_loss,
    )
    from gpugraph.networks.rnn.raw import raw_rnn as raw_rnn
    from gpugraph.networks.rnn.recurrence import static_state_saving_rnn as static_state_saving_rnn
    from gpugraph.networks.smooth_activations import swish as swish
    from gpugraph.ops.nn.ctc_dense import ctc_loss_v2 as ctc_loss_v2
    from gpugraph.ops.nn.ctc_labels import (
        collapse_repeated as collapse_repeated, ctc_unique_labels as ctc_unique_labels,
    )
    from gpugraph.ops.nn.fractional_pooling import (
        fractional_avg_pool as fractional_avg_pool, fractional_max_pool as fractional_max_pool,
    )
    from gpugraph.ops.nn.morphology import dilation2d as dilation2d, erosion2d as erosion2d
    from gpugraph.ops.nn.transposed_convolution import (
        conv3d_backprop_filter as conv3d_backprop_filter, conv3d_backprop_filter as conv3d_backprop_filter_v2,
        conv_transpose as conv_transpose,
    )
    from gpugraph.ops.quantization.integers import (
        quantized_avg_pool as quantized_avg_pool, quantized_conv2d as quantized_conv2d,
        quantized_max_pool as quantized_max_pool, quantized_relu_x as quantized_relu_x,
    )

avg_pool2d = avg_pool
depthwise_conv2d_backprop_filter = depthwise_conv2d_native_backprop_filter
depthwise_conv2d_backprop_input = depthwise_conv2d_native_backprop_input
lrn = local_response_normalization

_namespaces.complete(__name__)
