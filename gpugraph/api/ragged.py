"""`tf.ragged`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.ragged.alignment import map_flat_values as map_flat_values
    from gpugraph.ops.ragged.factories import (
        constant as constant, constant_value as constant_value, placeholder as placeholder, ragged_range as range,
    )
    from gpugraph.ops.ragged.partitions import (
        row_splits_to_segment_ids as row_splits_to_segment_ids, segment_ids_to_row_splits as segment_ids_to_row_splits,
    )
    from gpugraph.ops.ragged.selecting import (
        boolean_mask as boolean_mask, stack_dynamic_partitions as stack_dynamic_partitions,
    )
    from gpugraph.ops.ragged.shaping import stack as stack
    from gpugraph.ops.ragged.values import RaggedTensorValue as RaggedTensorValue

_namespaces.complete(__name__)
