"""`tf.data`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.inputs.datasets.dataset import Dataset as Dataset, DatasetSpec as DatasetSpec
from gpugraph.inputs.datasets.definitions import AUTOTUNE as AUTOTUNE
from gpugraph.inputs.datasets.files import (
    FixedLengthRecordDataset as FixedLengthRecordDataset, TFRecordDataset as TFRecordDataset,
    TextLineDataset as TextLineDataset,
)
from gpugraph.inputs.datasets.iterators import (
    Iterator as Iterator, make_initializable_iterator as make_initializable_iterator,
    make_one_shot_iterator as make_one_shot_iterator,
)
from gpugraph.inputs.datasets.structure import (
    get_output_classes as get_output_classes, get_output_shapes as get_output_shapes,
    get_output_types as get_output_types,
)

if _typing.TYPE_CHECKING:
    from gpugraph.api.data import experimental as experimental
    from gpugraph.inputs.datasets.options import Options as Options

_namespaces.complete(__name__)
