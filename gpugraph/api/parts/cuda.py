from gpugraph.session import device_lib

_TEST = {
    name: getattr(device_lib, name)
    for name in (
        "gpu_device_name",
        "is_built_with_cuda",
        "is_built_with_gpu_support",
        "is_built_with_rocm",
        "is_gpu_available",
    )
}
EXPORTS = {
    "test": _TEST,
    "python.platform.test": _TEST,
    "python.client.device_lib": {"list_local_devices": device_lib.list_local_devices},
}
