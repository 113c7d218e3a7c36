"""`tf.io`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.framework.graph_io.graph_util import write_graph as write_graph
from gpugraph.inputs.file_patterns import matching_files as matching_files
from gpugraph.inputs.parsing.decoding import decode_csv as decode_csv, decode_raw as decode_raw
from gpugraph.inputs.parsing.examples import (
    FixedLenFeature as FixedLenFeature, FixedLenSequenceFeature as FixedLenSequenceFeature,
    SparseFeature as SparseFeature, VarLenFeature as VarLenFeature, parse_example as parse_example,
    parse_single_example as parse_single_example, parse_single_sequence_example as parse_single_sequence_example,
)
from gpugraph.inputs.queues.producers import match_filenames_once as match_filenames_once
from gpugraph.inputs.queues.queues import (
    PaddingFIFOQueue as PaddingFIFOQueue, QueueBase as QueueBase, RandomShuffleQueue as RandomShuffleQueue,
)
from gpugraph.inputs.record_files import (
    TFRecordCompressionType as TFRecordCompressionType, TFRecordOptions as TFRecordOptions,
    TFRecordWriter as TFRecordWriter, tf_record_iterator as tf_record_iterator,
)
from gpugraph.ops.image.codecs import (
    decode_bmp as decode_bmp, decode_gif as decode_gif, decode_jpeg as decode_jpeg, decode_png as decode_png,
    encode_jpeg as encode_jpeg,
)
from gpugraph.ops.strings import (
    decode_base64 as decode_base64, encode_base64 as encode_base64, read_file as read_file, write_file as write_file,
)

if _typing.TYPE_CHECKING:
    from gpugraph.api.io import gfile as gfile
    from gpugraph.inputs.parsing.conversions import (
        decode_compressed as decode_compressed, decode_json_example as decode_json_example,
    )
    from gpugraph.inputs.parsing.examples import parse_sequence_example as parse_sequence_example
    from gpugraph.inputs.parsing.messages import decode_proto as decode_proto, encode_proto as encode_proto
    from gpugraph.inputs.queues.queues import PriorityQueue as PriorityQueue
    from gpugraph.ops.image.codecs import (
        decode_and_crop_jpeg as decode_and_crop_jpeg, extract_jpeg_shape as extract_jpeg_shape,
    )
    from gpugraph.ops.image.files import decode_image as decode_image, is_jpeg as is_jpeg
    from gpugraph.ops.io.serialization import parse_tensor as parse_tensor, serialize_tensor as serialize_tensor
    from gpugraph.ops.sparse.serialization import (
        deserialize_many_sparse as deserialize_many_sparse, serialize_many_sparse as serialize_many_sparse,
        serialize_sparse as serialize_sparse,
    )

_namespaces.complete(__name__)
