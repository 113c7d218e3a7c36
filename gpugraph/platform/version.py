"""gpugraph's own version, and that of the TensorFlow it stands in for, which is the one that programs compare."""

GPUGRAPH_VERSION = "0.1.0"

VERSION = "1.15.5"
GIT_VERSION = f"gpugraph-{GPUGRAPH_VERSION}"
GRAPH_DEF_VERSION_MIN_CONSUMER = 0
GRAPH_DEF_VERSION_MIN_PRODUCER = 0
COMPILER_VERSION = "none"  # gpugraph has no compiled part
CXX11_ABI_FLAG = 0
MONOLITHIC_BUILD = 0
