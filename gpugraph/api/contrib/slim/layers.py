"""`tf.contrib.slim.layers`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.addons.slim.layers import (
    bias_add as bias_add, convolution as convolution, convolution1d as convolution1d, convolution2d as convolution2d,
    convolution2d_transpose as convolution2d_transpose, convolution3d as convolution3d,
    convolution3d_transpose as convolution3d_transpose, elu as elu, fully_connected as fully_connected,
    linear as linear, relu as relu, relu6 as relu6, separable_convolution2d as separable_convolution2d,
)
from gpugraph.addons.slim.norms import batch_norm as batch_norm, layer_norm as layer_norm
from gpugraph.addons.slim.ops import (
    avg_pool2d as avg_pool2d, avg_pool3d as avg_pool3d, dropout as dropout, flatten as flatten,
    max_pool2d as max_pool2d, max_pool3d as max_pool3d, maxout as maxout, one_hot_encoding as one_hot_encoding,
    softmax as softmax, unit_norm as unit_norm,
)
from gpugraph.addons.slim.scopes import repeat as repeat, stack as stack

conv1d = convolution1d
conv2d = convolution2d
conv2d_transpose = convolution2d_transpose
conv3d = convolution3d
conv3d_transpose = convolution3d_transpose
separable_conv2d = separable_convolution2d

if _typing.TYPE_CHECKING:
    from gpugraph.addons.slim.gdn import GDN as GDN, gdn as gdn
    from gpugraph.addons.slim.ops import (
        dense_to_sparse as dense_to_sparse, images_to_sequence as images_to_sequence, pool as pool,
        scale_gradient as scale_gradient, sequence_to_images as sequence_to_images,
    )
    from gpugraph.addons.slim.rare_layers import (
        convolution2d_in_plane as conv2d_in_plane, convolution2d_in_plane as convolution2d_in_plane,
        legacy_fully_connected as legacy_fully_connected, legacy_linear as legacy_linear, legacy_relu as legacy_relu,
        spatial_softmax as spatial_softmax,
    )

_namespaces.complete(__name__)
