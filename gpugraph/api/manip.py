"""`tf.manip`."""

from gpugraph.api import _namespaces
from gpugraph.ops.array.blocks import batch_to_space_nd as batch_to_space_nd, space_to_batch_nd as space_to_batch_nd
from gpugraph.ops.array.filling import tile as tile
from gpugraph.ops.array.gathering import gather_nd as gather_nd, scatter_nd as scatter_nd
from gpugraph.ops.array.reordering import reverse as reverse, roll as roll
from gpugraph.ops.array.shapes import reshape as reshape

_namespaces.complete(__name__)
