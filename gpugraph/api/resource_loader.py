"""`tf.resource_loader`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.platform.modules import readahead_file_path as readahead_file_path
    from gpugraph.platform.modules import load_resource as load_resource
    from gpugraph.platform.modules import get_root_dir_with_all_resources as get_root_dir_with_all_resources
    from gpugraph.platform.modules import get_path_to_datafile as get_path_to_datafile
    from gpugraph.platform.modules import get_data_files_path as get_data_files_path

_namespaces.complete(__name__)
