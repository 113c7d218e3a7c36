"""`tf.contrib.image`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.image.warps import sparse_image_warp as sparse_image_warp
    from gpugraph.ops.image.warps import interpolate_spline as interpolate_spline
    from gpugraph.ops.image.warps import dense_image_warp as dense_image_warp
    from gpugraph.ops.image.matching import connected_components as connected_components
    from gpugraph.ops.image.matching import bipartite_match as bipartite_match
    from gpugraph.ops.image.transforms import (
        translations_to_projective_transforms as translations_to_projective_transforms,
    )
    from gpugraph.ops.image.transforms import translate as translate
    from gpugraph.ops.image.transforms import transform as transform
    from gpugraph.ops.image.transforms import rotate as rotate
    from gpugraph.ops.image.transforms import matrices_to_flat_transforms as matrices_to_flat_transforms
    from gpugraph.ops.image.transforms import flat_transforms_to_matrices as flat_transforms_to_matrices
    from gpugraph.ops.image.transforms import compose_transforms as compose_transforms
    from gpugraph.ops.image.transforms import angles_to_projective_transforms as angles_to_projective_transforms

_namespaces.complete(__name__)
