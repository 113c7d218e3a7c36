from gpugraph.api import aliasing
from gpugraph.framework import graph, tensor_shape
from gpugraph.programs import app, compat, files, gfile, hparams, logs, mnist, mnist_files, modes, resources, version


def _named(module, names):
    return {name: getattr(module, name) for name in names.split()}


_FLAGS = "lazy:gpugraph.programs.flags:"
_APP = {"run": app.run, "flags": _FLAGS}
_VERSION = {
    **_named(version, "VERSION GIT_VERSION GRAPH_DEF_VERSION_MIN_CONSUMER GRAPH_DEF_VERSION_MIN_PRODUCER"),
    "GRAPH_DEF_VERSION": graph.GRAPH_DEF_VERSION,
}
_LOGGING = {
    **_named(logs, "DEBUG INFO WARN ERROR FATAL debug info warning error fatal log flush get_verbosity set_verbosity"),
    **_named(logs, "log_if log_every_n log_first_n"),
    "warn": logs.warning,
    "vlog": logs.log,
}
_GFILE = {
    **_named(gfile, "Copy DeleteRecursively Exists Glob IsDirectory ListDirectory MakeDirs MkDir Remove Rename"),
    **_named(gfile, "Stat Walk"),
    **dict.fromkeys(["GFile", "FastGFile", "Open"], files.GFile),
}
_COMPAT = {
    **_named(compat, "as_bytes as_text as_str_any path_to_str"),
    **_named(compat, "bytes_or_text_types integral_types real_types complex_types"),
    "as_str": compat.as_text,
}
_TEST = {
    **{name: f"lazy:gpugraph.programs.testing:{name}" for name in ("TestCase", "main", "get_temp_dir")},
    **{
        name: f"lazy:gpugraph.programs.gradient_check:{name}" for name in ("compute_gradient", "compute_gradient_error")
    },
    "mock": "lazy:unittest.mock:",
}
_MNIST = {
    **_named(mnist, "DataSet read_data_sets load_mnist extract_images extract_labels dense_to_one_hot"),
    "DEFAULT_SOURCE_URL": mnist_files.DEFAULT_SOURCE_URL,
}
EXPORTS = {
    "": {
        **_VERSION,
        "__version__": version.VERSION,
        "GPUGRAPH_VERSION": version.GPUGRAPH_VERSION,
        **_named(aliasing, "install_as_tensorflow load_ipython_extension"),
        **_named(modes, "executing_eagerly enable_eager_execution enable_v2_behavior"),
        **{
            f"disable_{feature}": modes.keep_v1_behavior
            for feature in ("eager_execution", "v2_behavior", "control_flow_v2", "v2_tensorshape", "tensor_equality")
        },
        "flags": _FLAGS,
        "get_logger": logs.get_logger,
    },
    "version": _VERSION,
    "app": _APP,
    "logging": _LOGGING,
    "gfile": _GFILE,
    "io.gfile": _named(files, "GFile copy exists glob isdir listdir makedirs mkdir remove rename rmtree stat walk"),
    "compat": {**_COMPAT, "v1": "lazy:gpugraph.api:", "dimension_value": tensor_shape.dimension_value},
    "test": _TEST,
    "examples.tutorials.mnist.input_data": {"read_data_sets": mnist.read_data_sets},
    "keras.datasets.mnist": {"load_data": mnist.load_data},
    "contrib.training": {"HParams": hparams.HParams},
    "contrib.training.python.training.hparam": {"HParams": hparams.HParams},
    "contrib.learn.datasets.mnist": _MNIST,
    "contrib.learn.python.learn.datasets.mnist": _MNIST,
    "contrib.learn.python.learn.datasets.base": {"Datasets": mnist.Datasets},
    "python.keras.datasets.mnist": {"load_data": mnist.load_data},
    "python.platform": {"flags": _FLAGS},
    "python.platform.app": _APP,
    "python.platform.gfile": _GFILE,
    "python.platform.tf_logging": _LOGGING,
    "python.platform.test": _TEST,
    "python.platform.googletest": {"main": _TEST["main"]},
    "python.framework.test_util": {"TensorFlowTestCase": _TEST["TestCase"]},
    "python.util.compat": _COMPAT,
    "python.ops.resources": _named(
        resources, "register_resource shared_resources local_resources initialize_resources"
    ),
    "python.lib.io.file_io": {
        **_named(files, "read_file_to_string write_string_to_file atomic_write_string_to_file"),
        "FileIO": files.GFile,
        "copy": gfile.Copy,
        "create_dir": gfile.MkDir,
        "delete_file": gfile.Remove,
        "delete_recursively": gfile.DeleteRecursively,
        "file_exists": gfile.Exists,
        "get_matching_files": gfile.Glob,
        "is_directory": gfile.IsDirectory,
        "list_directory": gfile.ListDirectory,
        "recursive_create_dir": gfile.MakeDirs,
        "rename": gfile.Rename,
        "stat": gfile.Stat,
        "walk": gfile.Walk,
    },
}
