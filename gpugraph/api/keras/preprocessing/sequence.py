"""`tf.keras.preprocessing.sequence`."""

from gpugraph.addons.keras.preprocessing.sequence import (
    TimeseriesGenerator as TimeseriesGenerator, make_sampling_table as make_sampling_table,
    pad_sequences as pad_sequences, skipgrams as skipgrams,
)
from gpugraph.api import _namespaces

_namespaces.complete(__name__)
