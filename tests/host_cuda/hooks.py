"""Redirects the functions of CuPy's compiled CUDA bindings to Python methods.

A Cython module exports its C functions as capsules in `__pyx_capi__`, each named by its signature, and other modules
copy the pointers when they are imported. So replacing the capsules first redirects all the rest of CuPy.
"""

import ctypes
import re
from collections.abc import Callable
from types import ModuleType
from typing import NoReturn

from .ledger import Ledger
from .toolchain import build_library

# These need no device.
_UNTOUCHED = {"check_status", "get_build_version"}
# What Cython takes for "an exception may be set", where it is not -1 for an int or a size_t and 0 for the rest.
_ERROR_VALUES = {"streamGetPriority": 0, "funcGetAttribute": -2}
_NUMBERS = {"int", "unsigned int", "size_t", "intptr_t", "uintmax_t", "float"}
_handlers: list[Callable] = []  # the trampolines own no references


def redirect(module: ModuleType, apis: list[object], ledger: Ledger) -> None:
    """Sends each function of `module` to the method of that name in one of `apis`; any other fails when called."""
    get_name = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(("PyCapsule_New", ctypes.pythonapi))
    exports = module.__pyx_capi__
    labels = {name: get_name(capsule) for name, capsule in sorted(exports.items()) if name not in _UNTOUCHED}
    trampolines = {name: _trampoline(name, ctypes.string_at(label).decode()) for name, label in labels.items()}
    library = ctypes.PyDLL(build_library('#include "trampolines.h"\n' + "".join(trampolines.values())))
    for name in filter(trampolines.get, trampolines):
        methods = [getattr(api, name) for api in apis if hasattr(api, name)]
        handler = methods[0] if methods else refusal(f"{module.__name__}.{name}", ledger)
        _handlers.append(handler)
        ctypes.c_void_p.in_dll(library, f"handler_{name}").value = id(handler)
        exports[name] = new_capsule(library[f"trampoline_{name}"], labels[name], None)
        setattr(module, name, handler)


def refusal(name: str, ledger: Ledger) -> Callable[..., NoReturn]:
    """A function that fails, for one that has no stand-in."""
    return lambda *arguments, **keywords: ledger.fail(f"{name} is not emulated")


def _trampoline(name: str, signature: str) -> str:
    """C++ for a function of this signature that calls a Python handler; nothing for variables and texture structs."""
    parts = re.fullmatch(r"(.+?) ?\((.*)\)", signature)
    if parts is None or not (parts[1] in _NUMBERS or parts[1].endswith("*")):
        return ""
    result = _c_type(parts[1])
    error_value = _ERROR_VALUES.get(name, -1 if result in ("int", "size_t") else 0)
    declared = [] if parts[2] == "void" else parts[2].split(", ")
    parameters = [f"{_c_type(text)} a{i}" for i, text in enumerate(declared)]
    passed = "".join(f", a{i}" for i, text in enumerate(declared) if not re.search("skip_dispatch|optional_args", text))
    call = f"call<{result}>(handler_{name}, {error_value}{passed}"
    body = f"return {call});"
    if "optional_args" in signature:
        optional = f"a{len(declared) - 1}"
        body = f"if ({optional} && {optional}->given) return {call}, {optional}->value); {body}"
    return f"""
extern "C" {{
PyObject* handler_{name};
{result} trampoline_{name}({", ".join(parameters)}) {{ {body} }}
}}"""


def _c_type(text: str) -> str:
    if "optional_args" in text:
        return "Optional*"
    if text.endswith("*"):
        return "PyObject*"
    return text if text in _NUMBERS else "int"  # enums, and Cython's dispatch flag
