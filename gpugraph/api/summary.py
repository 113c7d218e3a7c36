"""`tf.summary`."""

from gpugraph.api import _namespaces
from gpugraph.summaries.events import FileWriter as FileWriter, FileWriterCache as FileWriterCache
from gpugraph.summaries.ops import (
    audio as audio, histogram as histogram, image as image, merge as merge, merge_all as merge_all, scalar as scalar,
    tensor_summary as tensor_summary, text as text,
)

Event: _namespaces.Proto
SessionLog: _namespaces.Proto
Summary: _namespaces.Proto
SummaryDescription: _namespaces.Proto
TaggedRunMetadata: _namespaces.Proto

_namespaces.complete(__name__)
