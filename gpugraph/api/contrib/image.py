"""`tf.contrib.image`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.image.matching import (
        bipartite_match as bipartite_match, connected_components as connected_components,
    )
    from gpugraph.ops.image.transforms import (
        angles_to_projective_transforms as angles_to_projective_transforms, compose_transforms as compose_transforms,
        flat_transforms_to_matrices as flat_transforms_to_matrices,
        matrices_to_flat_transforms as matrices_to_flat_transforms, rotate as rotate, transform as transform,
        translate as translate, translations_to_projective_transforms as translations_to_projective_transforms,
    )
    from gpugraph.ops.image.warps import (
        dense_image_warp as dense_image_warp, interpolate_spline as interpolate_spline,
        sparse_image_warp as sparse_image_warp,
    )

_namespaces.complete(__name__)
