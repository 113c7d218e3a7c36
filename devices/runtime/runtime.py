"""A Session's side of the device layer: its devices and its state."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from ..backends.base import Backend
from ..backends.registry import PROVIDERS
from ..interpreter.state import State, StateView
from ..ir.dtypes import is_host_type
from ..ir.errors import OpFailed
from ..ir.program import Origin, Program
from ..kernels.resources import Resources
from ..passes.pipeline import placing_passes, run_passes, simplify
from ..passes.placement import Placer
from ..support import signals
from ..support.options import CompileMode, Options
from ..support.threads import default_threads
from .executable import Executable
from .functions import compile_function

Result = TypeVar("Result")


class Runtime:
    """Devices, and the variables on them. Raises ValueError for options that do not fit the machine."""

    def __init__(self, options: Options) -> None:
        self.options = replace(options, threads=options.threads or default_threads())
        self._state = State()
        cleanup = ExitStack()
        # A Session that is dropped without being closed must give its memory back too.
        self._finalizer = weakref.finalize(self, cleanup.close)
        self._finalizer.atexit = False
        self.backends: dict[str, Backend] = {}
        for provider in PROVIDERS:
            for backend in provider(self.options):
                cleanup.callback(backend.close)
                self.backends[backend.name] = backend
        cleanup.callback(self._state.clear)
        self.accelerators = [backend for backend in self.backends.values() if backend.is_accelerator]
        cpus = [name for name, backend in self.backends.items() if not backend.is_accelerator]
        self._placer = Placer(cpus, [backend.name for backend in self.accelerators], self.options)
        self._offer_compiler()
        if options.log_device_placement:
            lines = "".join(f"\n{backend.name} -> {backend.description}" for backend in self.accelerators)
            print(f"Device mapping:{lines or ' no known devices.'}")

    @property
    def resources(self) -> Resources:
        return self._state.resources

    def _offer_compiler(self) -> None:
        # Not a method: a pipeline's thread that held the Runtime would keep a dropped Session from being finalized.
        self.resources.compile_function = partial(
            compile_function, self.backends, self._state, self._placer, self.options
        )

    def view(self, options: Options, key_of: Callable[[str], str]) -> Runtime:
        """A Runtime on the same devices and variables. `key_of` turns its name for a variable into this one's."""
        view = copy.copy(self)
        view.options = options
        view._state = StateView(self._state, key_of)
        view._finalizer = weakref.finalize(view, view._state.clear)
        view._finalizer.atexit = False
        view._placer = self._placer.with_options(options)
        view._offer_compiler()
        return view

    def drop(self, variables: Sequence[str]) -> None:
        """Take some variables' values away. No plan that was made before may run again."""
        self._state.drop(variables)

    def is_initialized(self, variable: str) -> bool:
        """Whether a variable has a value. Once it has, it keeps one."""
        return self._state.variable(variable).array is not None

    def compile(self, program: Program, *, interpreted: bool = False) -> Executable:
        """Apply every pass to a Program, and make it ready to run; if `interpreted`, without the JIT."""
        program = run_passes(simplify(program), placing_passes(self._placer, self.options))
        options = replace(self.options, compile_mode=CompileMode.OFF) if interpreted else self.options
        return Executable(program, self.backends, self._state, options)

    def visit(self, variables: Sequence[str], function: Callable[[Iterator[np.ndarray]], Result]) -> Result:
        """Call `function` with some variables' values, which no run changes meanwhile.

        A value on an accelerator is downloaded only when the iterator reaches it.
        """

        def call() -> Result:
            arrays = [self._state.variable(name).read() for name in variables]
            homes = [self.backends[self._placer.homes.get(name, self._placer.host)] for name in variables]
            return function(home.to_host(array) for home, array in zip(homes, arrays, strict=True))

        lock = self._state.lock
        return lock.exclusive(call) if self.accelerators else lock.shared(call)

    def adopt(self, values: Mapping[Origin, np.ndarray]) -> None:
        """Make host arrays, which the caller gives away, the values of some variables, all at once."""
        signals.held(self._state.lock.exclusive, self._adopt, values)

    def _adopt(self, values: Mapping[Origin, np.ndarray]) -> None:
        with self._placer.lock:
            homes = self._placer.assign_variables({node: is_host_type(array.dtype) for node, array in values.items()})
        for node, array in values.items():
            storage = self._state.variable(node.name)
            try:
                placed = self.backends[homes[node.name]].from_host(array, storage.array)
            except MemoryError as error:
                raise OpFailed(error, node, homes[node.name]) from error
            if placed is storage.array:
                continue
            if storage.dependents and placed.shape == storage.read().shape:  # a copy spares tracing everything again
                storage.read()[...] = placed
            else:
                storage.replace(placed)

    def close(self) -> None:
        """Give back the variables' memory and, if no other Session is open, the accelerators'."""
        self.resources.close()  # first, since a run or a pipeline that waits must end
        self._state.lock.exclusive(self._finalizer)  # lets a run in another thread finish
