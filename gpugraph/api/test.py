"""`tf.test`."""

from unittest import mock as mock

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.platform.gradient_check import (
    compute_gradient as compute_gradient, compute_gradient_error as compute_gradient_error,
)
from gpugraph.platform.testing import TestCase as TestCase, get_temp_dir as get_temp_dir, main as main
from gpugraph.session.device_lib import (
    gpu_device_name as gpu_device_name, is_built_with_cuda as is_built_with_cuda,
    is_built_with_gpu_support as is_built_with_gpu_support, is_built_with_rocm as is_built_with_rocm,
    is_gpu_available as is_gpu_available,
)

if _typing.TYPE_CHECKING:
    from gpugraph.platform.benchmarks import Benchmark as Benchmark, benchmark_config as benchmark_config
    from gpugraph.platform.stubs import StubOutForTesting as StubOutForTesting
    from gpugraph.platform.testing import (
        assert_equal_graph_def as assert_equal_graph_def, test_src_dir_path as test_src_dir_path,
    )

_namespaces.complete(__name__)
