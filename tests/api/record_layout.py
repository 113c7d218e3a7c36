"""Records where TensorFlow 1.15.5 keeps its objects: `../tf1/bin/python tests/api/record_layout.py`.

It imports each inner module and compares what it finds with the public names, by identity. The formats of the two files
are described in gpugraph/api/_inner/layout.py and raw_ops.py.
"""

import collections
import functools
import importlib
import inspect
import keyword
import re
from pathlib import Path

import tensorflow as tf
import tensorflow_core
from tensorflow.python.framework import op_def_registry, ops

OUTPUT = Path(__file__).resolve().parents[2] / "gpugraph" / "api" / "_inner"
PACKAGE = Path(tensorflow_core.__file__).parent
LEFT_OUT = re.compile(
    r"_test$|_test_base$|benchmark$|\.(kernel_tests|benchmarks?|tests?|testdata|examples|api)\.|\._|\.setup$"
    r"|^python\.(autograph|tpu|tools\.api|debug\.examples|keras\.(applications|distribute))\b"
    r"|^contrib\.(eager|tpu|cluster_resolver|tensor_forest|boosted_trees|autograph|lite|keras|cloud|bigtable|distribute"
    r"|ignite|kafka|kinesis|hadoop|tensorrt|timeseries|constrained_optimization)\b"
)
LATE = re.compile(r"(keras|estimator|distribute|compat|tpu|lite)\b")  # the other spellings of an object go first
NOT_PUBLIC = {"contrib", "python", "core", "compiler", "tools", "examples", "raw_ops", "v1", "v2", "pywrap_tensorflow"}
NOT_IN_V2 = {"applications", "autograph", "lite", "tpu", "xla"}
RAW_OPS = {id(getattr(tf.raw_ops, name)) for name in dir(tf.raw_ops) if name[0].isupper()}
PLAIN = (str, bytes, int, float, tuple, frozenset, set, dict, list, type(None))


def path_of(module):
    match = re.match(r"tensorflow(?:_core)?\.(?:_api\.v1\.?)?(.*)", module.__name__)
    return match and match.group(1)


def members(module):
    for name in dir(module):
        try:
            value = getattr(module, name)
        except Exception:
            continue
        is_noise = name.startswith("__") or name.endswith("_eager_fallback") or type(value).__name__ == "_Feature"
        if not is_noise and not (name[0].isupper() and id(value) in RAW_OPS):
            yield name, value


def is_theirs(value):
    """Whether it is a function, a class or an instance that TensorFlow made, so that its identity means something."""
    value = value.func if isinstance(value, functools.partial) else value
    return (getattr(value, "__module__", None) or "").startswith("tensorflow") and not inspect.ismodule(value)


def is_package(module):
    return hasattr(module, "__path__") or path_of(module) == "contrib.slim.nets"


def is_borrowed(module, value):
    """Whether a module only imports the value for its own use: it is another library's, or a decorator of the API."""
    if not is_theirs(value):
        is_message = hasattr(value, "DESCRIPTOR")
        return not (isinstance(value, PLAIN) or is_message or module.__name__.endswith("flags"))
    home = (value.func if isinstance(value, functools.partial) else value).__module__
    return home.startswith("tensorflow.python.util.") and not is_package(module) and ".util." not in module.__name__


def key_of(name, value):
    if is_theirs(value):
        return id(value)
    return (name, repr(value)) if isinstance(value, PLAIN) else (name, id(value))


def inner_modules():
    files = sorted(each for top in ("python", "core", "contrib") for each in (PACKAGE / top).rglob("*.py"))
    for file in files:
        path = ".".join(file.relative_to(PACKAGE).with_suffix("").parts).replace(".__init__", "")
        if not LEFT_OUT.search(path):
            try:
                yield path, importlib.import_module("tensorflow." + path)
            except (Exception, SystemExit) as error:
                print("left out", path, type(error).__name__)


def public_names(modules):
    """For each object, its places in `tf` and in `tf.contrib`; and each module that contrib shows under a new path."""
    places, shown = collections.defaultdict(list), {}
    queue = collections.deque([("", tf), ("contrib", modules["contrib"])])
    queue.extend((path, module) for path, module in modules.items() if re.fullmatch(r"contrib\.\w+", path))
    queue.extend((path, modules[path]) for path in ("contrib.slim.nets", "contrib.tensorboard.plugins.projector"))
    seen = set()
    while queue:
        path, module = queue.popleft()
        if path in seen:
            continue
        seen.add(path)
        for name, value in members(module):
            below = (path + "." + name).lstrip(".")
            if name.startswith("_"):
                continue
            if not inspect.ismodule(value):
                if path.startswith("contrib") and is_borrowed(module, value):
                    continue
                places[key_of(name, value)].append((path, name))
            elif name in NOT_PUBLIC or LEFT_OUT.search(below) or not path_of(value):
                continue
            elif not path.startswith("contrib"):
                queue.extend([(below, value)] if below.count(".") < 3 else [])
            elif is_package(module) and re.match(r"contrib\.\w+\.|python\.util\.nest$", path_of(value)):
                queue.append((below, value))
                shown[below] = value
    return places, shown


def v2_namespaces(path="compat.v2", module=tf.compat.v2):
    """Yields the path and module of `tf.compat.v2` and of each namespace below it."""
    yield path, module
    for name, value in members(module):
        if inspect.ismodule(value) and name not in NOT_PUBLIC | NOT_IN_V2 and name[0] != "_" and path.count(".") < 4:
            yield from v2_namespaces(path + "." + name, value) if value.__name__.startswith("tensorflow") else ()


def sections(modules, shown, places):
    everywhere = dict(shown, **modules)
    for path, module in sorted(everywhere.items()):
        lines = collections.defaultdict(list)
        for name, value in members(module):
            for source, other in sources(path, module, name, value, modules, places):
                lines[source].append(name if name == other else "{}={}".format(name, other))
        yield "[{}]\n".format(path) + "".join("{}: {}\n".format(key, " ".join(lines[key])) for key in sorted(lines))


def sources(path, module, name, value, modules, places):
    """Yields the other places of a module's member."""
    if inspect.ismodule(value):
        target = path_of(value)
        is_wanted = is_package(module) or name.startswith("gen_") or name == "flags"
        is_wanted = is_wanted and not path.startswith("compat.v2")
        if is_wanted and target in modules and target != path + "." + name and not name.startswith("_"):
            yield target.rpartition(".")[::2]
        return
    if path.endswith("_pb2"):
        is_message = hasattr(value, "DESCRIPTOR") or isinstance(value, int)
        if is_message and not name.startswith("_") and module.DESCRIPTOR.package in ("tensorflow", "tensorflow.error"):
            yield "@protos", name
        return
    own = getattr(value, "__name__", name)
    if is_borrowed(module, value) or (name.startswith("_") and name != own):
        return
    if id(value) in gradient_functions():
        yield "@gradients", gradient_functions()[id(value)]
        return
    raw = [("raw_ops", op_of(name))] if re.search(r"\.gen_\w+$", path) and op_of(name) else []
    found = places.get(key_of(name, value), [])
    core = [each for each in found if not each[0].startswith("contrib")]
    if core and (is_theirs(value) or not path.startswith("contrib") or name.isupper()):
        yield min(core, key=lambda each: (bool(LATE.match(each[0])), each[1] != name, len(each[0])))
        yield from raw
        return
    home = re.sub(r"^tensorflow(_core)?\.", "", getattr(value, "__module__", path)) if is_theirs(value) else path
    if (home, own) != (path, name) and getattr(modules.get(home), own, None) is value:
        yield home, own
        return
    if not is_theirs(value):  # a constant has no home, and its value may recur by chance in another library
        found = [each for each in found if each[0].split(".")[:2] == path.split(".")[:2]]
    yield from (each for each in found if each != (path, name))
    yield from raw


@functools.lru_cache(None)
def ops_by_spelling():
    return {name.lower().replace("_", ""): name for name in op_def_registry.get_registered_ops() if name[0] != "_"}


@functools.lru_cache(None)
def gradient_functions():
    registry = ops._gradient_registry
    return {id(registry.lookup(op)): op for op in sorted(registry.list(), reverse=True) if registry.lookup(op)}


def op_of(function_name):
    return None if function_name[0].isupper() else ops_by_spelling().get(function_name.lower().replace("_", ""))


def raw_signatures(modules):
    definitions = op_def_registry.get_registered_ops()
    lines = {}
    for path, module in modules.items():
        for name, function in members(module) if re.search(r"\.gen_\w+$", path) else ():
            op = op_of(name)
            if op in definitions and inspect.isfunction(function):
                lines[op] = "{}: {}\n".format(op, " ".join(parameters(function, definitions[op])))
    return [lines[op] for op in sorted(lines)]


def parameters(function, definition):
    inputs = [arg.name for arg in definition.input_arg]
    inferred = {name for arg in definition.input_arg for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
    theirs = inputs + [attr.name for attr in definition.attr if attr.name not in inferred]
    given = list(inspect.signature(function).parameters)[:-1]
    plain = [each[:-1] if keyword.iskeyword(each[:-1]) or each == "name_" else each for each in given]
    renamed = iter(each for each in theirs if each not in plain)
    for parameter, name in zip(given, plain):
        name = name if name in theirs else next(renamed)
        if name in inputs:
            yield "{}={}".format(parameter, inputs.index(name))
        else:
            yield parameter if parameter == name else "{}={}".format(parameter, name)


def main():
    modules = dict(inner_modules())
    places, shown = public_names(modules)
    shown.update(v2_namespaces())
    header = "# Written by tests/api/record_layout.py.\n"
    (OUTPUT / "layout.txt").write_text(header + "".join(sections(modules, shown, places)))
    (OUTPUT / "raw_ops.txt").write_text(header + "".join(raw_signatures(modules)))


if __name__ == "__main__":
    main()
