"""`tf.config.threading`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.session.process_config import (
        get_inter_op_parallelism_threads as get_inter_op_parallelism_threads,
        get_intra_op_parallelism_threads as get_intra_op_parallelism_threads,
        set_inter_op_parallelism_threads as set_inter_op_parallelism_threads,
        set_intra_op_parallelism_threads as set_intra_op_parallelism_threads,
    )

_namespaces.complete(__name__)
