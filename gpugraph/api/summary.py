"""`tf.summary`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.summaries.events import FileWriter as FileWriter, FileWriterCache as FileWriterCache
from gpugraph.summaries.ops import (
    audio as audio, histogram as histogram, image as image, merge as merge, merge_all as merge_all, scalar as scalar,
    tensor_summary as tensor_summary, text as text,
)

if _typing.TYPE_CHECKING:
    from gpugraph.addons.summary import all_summary_ops as all_v2_summary_ops, initialize as initialize
    from gpugraph.formats.protos import (
        Event as Event, SessionLog as SessionLog, Summary as Summary, SummaryDescription as SummaryDescription,
        TaggedRunMetadata as TaggedRunMetadata,
    )
    from gpugraph.summaries.ops import get_summary_description as get_summary_description

_namespaces.complete(__name__)
