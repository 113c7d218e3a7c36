"""`tf.manip`."""

from gpugraph.api import _namespaces
from gpugraph.ops.blocks import batch_to_space_nd as batch_to_space_nd, space_to_batch_nd as space_to_batch_nd
from gpugraph.ops.filling import tile as tile
from gpugraph.ops.gathering import gather_nd as gather_nd, scatter_nd as scatter_nd
from gpugraph.ops.reordering import reverse as reverse, roll as roll
from gpugraph.ops.shapes import reshape as reshape

_namespaces.complete(__name__)
