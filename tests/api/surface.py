"""Describes the public names. `python -m tests.api.surface` rewrites public_names.txt and docs/names.md."""

import functools
import importlib
import inspect
import pkgutil
import re
import textwrap
from pathlib import Path

from gpugraph import api
from gpugraph.api._inner import layout

PINNED = Path(__file__).with_name("public_names.txt")
PAGE = Path(__file__).parents[2] / "docs" / "names.md"
INTRODUCTION = """\
# Supported names

`python -m tests.api.surface` writes this page from the code. `gpugraph check PATH` compares a program with it.
Every name is also under `tf.compat.v1`.
"""
INNER = """\
## Inner modules

The modules below `tensorflow.python`, `tensorflow.core` and `tensorflow.contrib` import by their paths in TensorFlow
1.15.5. Each has those of the names above that it has there. `tf.raw_ops` and the `gen_*_ops` modules have a builder for
each op, and the `*_pb2` modules have the messages. These names have no public spelling:

| Module | Names |
|---|---|
"""


def public_modules(package=api):
    yield package.__name__
    for _, name, _ in pkgutil.iter_modules(package.__path__):
        if not name.startswith("_"):
            yield from public_modules(importlib.import_module(f"{package.__name__}.{name}"))


def inner_modules():
    """Those that have names of their own. The others have only public names, which are pinned elsewhere."""
    return sorted(f"gpugraph.api.{path}" for path, names in layout.supplied().items() if names)


def contents(name):
    module = importlib.import_module(name)
    names = dir(module) if "__file__" in vars(module) else sorted(layout.supplied()[name.removeprefix("gpugraph.api.")])
    members = ((each, getattr(module, each)) for each in names if not each.startswith("_"))
    if name == "gpugraph.api.flags":  # the others are absl's, and follow its version
        return {
            each: value for each, value in members if each == "FLAGS" or re.fullmatch(r"DEFINE_(string|bool)", each)
        }
    return {each: value for each, value in members if not inspect.ismodule(value)}


def spelled(module):
    return module.replace("gpugraph.api", "tf")


def is_ours(value):
    home = getattr(value, "__module__", None) or ""
    return home.startswith("gpugraph.") and home != "gpugraph.formats.protos"


def parameters(function):
    """The signature without annotations, and without what would differ from run to run."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r"<(?:function )?(?:[\w<>]+\.)*([\w<>]+)(?: object)? at 0x\w+>", r"<\1>", text)


def describe(name, value, listed):
    """`listed` has the members that came under an earlier class, and are not repeated under those that inherit them."""
    if isinstance(value, type) and is_ours(value):
        yield name + (parameters(value.__init__) if is_ours(value.__init__) else "")
        members = {key: each for base in reversed(value.__mro__) if is_ours(base) for key, each in vars(base).items()}
        for key in sorted(members):
            if not key.startswith("_") and not inspect.ismemberdescriptor(members[key]):
                owner = next(base for base in value.__mro__ if key in vars(base))
                if (owner, key) in listed:
                    continue
                listed.add((owner, key))
                member = inspect.getattr_static(value, key)
                is_method = isinstance(member, staticmethod | classmethod) or inspect.isfunction(member)
                yield f"{name}.{key}" + (parameters(getattr(value, key)) if is_method else "")
    elif isinstance(value, functools.partial) or (inspect.isfunction(value) and is_ours(value)):
        yield name + parameters(value)
    else:
        yield name


def pinned_lines():
    """A line for each name, with its parameters. A second name for a function or class only points to the first."""
    first_names, listed = {}, set()
    for module in dict.fromkeys((*public_modules(), "gpugraph.distribute", *inner_modules())):
        for key, value in contents(module).items():
            name = f"{spelled(module)}.{key}"
            if not callable(value) or first_names.setdefault(id(value), name) == name:
                yield from describe(name, value, listed)
            else:
                yield f"{name} = {first_names[id(value)]}"


def page():
    def listed(names):
        return textwrap.fill(", ".join(f"`{name}`" for name in names), 120, break_long_words=False)

    named = {spelled(module): contents(module) for module in (*public_modules(), "gpugraph.distribute")}
    sections = [f"## {module}\n\n{listed(names)}\n" for module, names in named.items() if names]
    rows = (
        f"| `{path}` | {', '.join(map('`{}`'.format, sorted(names)))} |"
        for path, names in sorted(layout.supplied().items())
    )
    sections.append(INNER + "\n".join(rows) + "\n")
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in pinned_lines()), encoding="utf-8")
    PAGE.write_text(page(), encoding="utf-8")
