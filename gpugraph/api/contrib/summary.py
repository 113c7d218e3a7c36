"""`tf.contrib.summary`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.summary import summary_writer_initializer_op as summary_writer_initializer_op
    from gpugraph.addons.summary import should_record_summaries as should_record_summaries
    from gpugraph.addons.summary import scalar as scalar
    from gpugraph.addons.summary import record_summaries_every_n_global_steps as record_summaries_every_n_global_steps
    from gpugraph.addons.summary import never_record_summaries as never_record_summaries
    from gpugraph.addons.summary import initialize as initialize
    from gpugraph.addons.summary import import_event as import_event
    from gpugraph.addons.summary import image as image
    from gpugraph.addons.summary import histogram as histogram
    from gpugraph.addons.summary import generic as generic
    from gpugraph.addons.summary import flush as flush
    from gpugraph.addons.summary import eval_dir as eval_dir
    from gpugraph.addons.summary import create_summary_file_writer as create_summary_file_writer
    from gpugraph.addons.summary import create_file_writer as create_file_writer
    from gpugraph.addons.summary import audio as audio
    from gpugraph.addons.summary import always_record_summaries as always_record_summaries
    from gpugraph.addons.summary import all_summary_ops as all_summary_ops
    from gpugraph.addons.summary import SummaryWriter as SummaryWriter
    from gpugraph.addons.summary import write_graph as graph

_namespaces.complete(__name__)
