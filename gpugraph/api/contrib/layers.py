"""`tf.contrib.layers`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.addons.slim.layers import (
    bias_add as bias_add, convolution as convolution, convolution1d as convolution1d, convolution2d as convolution2d,
    convolution2d_transpose as convolution2d_transpose, convolution3d as convolution3d,
    convolution3d_transpose as convolution3d_transpose, elu as elu, fully_connected as fully_connected,
    linear as linear, relu as relu, relu6 as relu6, separable_convolution2d as separable_convolution2d,
)
from gpugraph.addons.slim.norms import (
    batch_norm as batch_norm, group_norm as group_norm, instance_norm as instance_norm, layer_norm as layer_norm,
)
from gpugraph.addons.slim.ops import (
    avg_pool2d as avg_pool2d, avg_pool3d as avg_pool3d, dropout as dropout, flatten as flatten,
    max_pool2d as max_pool2d, max_pool3d as max_pool3d, maxout as maxout, one_hot_encoding as one_hot_encoding,
    softmax as softmax, unit_norm as unit_norm,
)
from gpugraph.addons.slim.scopes import repeat as repeat, stack as stack
from gpugraph.addons.slim.training import (
    OPTIMIZER_CLS_NAMES as OPTIMIZER_CLS_NAMES, OPTIMIZER_SUMMARIES as OPTIMIZER_SUMMARIES,
    optimize_loss as optimize_loss,
)
from gpugraph.variables import initializers as _initializers
from gpugraph.variables.initializers import xavier_initializer as xavier_initializer
from gpugraph.variables.regularizers import (
    apply_regularization as apply_regularization, l1_l2_regularizer as l1_l2_regularizer,
    l1_regularizer as l1_regularizer, l2_regularizer as l2_regularizer, sum_regularizer as sum_regularizer,
)

conv1d = convolution1d
conv2d = convolution2d
conv2d_transpose = convolution2d_transpose
conv3d = convolution3d
conv3d_transpose = convolution3d_transpose
separable_conv2d = separable_convolution2d
variance_scaling_initializer = _initializers.contrib_variance_scaling
xavier_initializer_conv2d = xavier_initializer

if _typing.TYPE_CHECKING:
    from gpugraph.addons.feature_column.contrib_factories import (
        bucketized_column as bucketized_column, crossed_column as crossed_column, embedding_column as embedding_column,
        one_hot_column as one_hot_column, real_valued_column as real_valued_column,
        shared_embedding_columns as shared_embedding_columns,
        sparse_column_with_hash_bucket as sparse_column_with_hash_bucket,
        sparse_column_with_integerized_feature as sparse_column_with_integerized_feature,
        sparse_column_with_keys as sparse_column_with_keys,
        sparse_column_with_vocabulary_file as sparse_column_with_vocabulary_file,
        weighted_sparse_column as weighted_sparse_column,
    )
    from gpugraph.addons.feature_column.contrib_models import (
        check_feature_columns as check_feature_columns,
        create_feature_spec_for_parsing as create_feature_spec_for_parsing,
        infer_real_valued_columns as infer_real_valued_columns,
        input_from_feature_columns as input_from_feature_columns,
        joint_weighted_sum_from_feature_columns as joint_weighted_sum_from_feature_columns,
        make_place_holder_tensors_for_base_features as make_place_holder_tensors_for_base_features,
        parse_feature_columns_from_examples as parse_feature_columns_from_examples,
        parse_feature_columns_from_sequence_examples as parse_feature_columns_from_sequence_examples,
        sequence_input_from_feature_columns as sequence_input_from_feature_columns,
        transform_features as transform_features,
        weighted_sum_from_feature_columns as weighted_sum_from_feature_columns,
    )
    from gpugraph.addons.slim.encoders import (
        bow_encoder as bow_encoder, embed_sequence as embed_sequence,
        embedding_lookup_unique as embedding_lookup_unique,
        safe_embedding_lookup_sparse as safe_embedding_lookup_sparse,
    )
    from gpugraph.addons.slim.gdn import GDN as GDN, gdn as gdn
    from gpugraph.addons.slim.ops import (
        dense_to_sparse as dense_to_sparse, images_to_sequence as images_to_sequence, scale_gradient as scale_gradient,
        sequence_to_images as sequence_to_images,
    )
    from gpugraph.addons.slim.rare_layers import (
        convolution2d_in_plane as conv2d_in_plane, convolution2d_in_plane as convolution2d_in_plane,
        legacy_fully_connected as legacy_fully_connected, legacy_linear as legacy_linear, legacy_relu as legacy_relu,
        spatial_softmax as spatial_softmax,
    )
    from gpugraph.addons.slim.recomputation import (
        RevBlock as RevBlock, recompute_grad as recompute_grad, rev_block as rev_block,
    )
    from gpugraph.addons.slim.summaries import (
        summarize_activation as summarize_activation, summarize_activations as summarize_activations,
        summarize_collection as summarize_collection, summarize_tensor as summarize_tensor,
        summarize_tensors as summarize_tensors,
    )
    from gpugraph.ops.sparse.crosses import DEFAULT_HASH_KEY as SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY

_namespaces.complete(__name__)
