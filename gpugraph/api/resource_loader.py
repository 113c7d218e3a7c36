"""`tf.resource_loader`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.platform.modules import (
        get_data_files_path as get_data_files_path, get_path_to_datafile as get_path_to_datafile,
        get_root_dir_with_all_resources as get_root_dir_with_all_resources, load_resource as load_resource,
        readahead_file_path as readahead_file_path,
    )

_namespaces.complete(__name__)
