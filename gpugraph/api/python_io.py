"""`tf.python_io`."""

from gpugraph.api import _namespaces
from gpugraph.inputs.record_files import (
    TFRecordCompressionType as TFRecordCompressionType, TFRecordOptions as TFRecordOptions,
    TFRecordWriter as TFRecordWriter, tf_record_iterator as tf_record_iterator,
)

_namespaces.complete(__name__)
