"""A Session's side of the device layer: its devices and its state."""

from __future__ import annotations

import copy
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backends import discovery
from ..backends.base import Backend
from ..backends.cpu import native
from ..backends.cpu.backend import CpuBackend
from ..interpreter.plan import Access, Plan
from ..interpreter.state import State, StateView
from ..ir.errors import StepFailed
from ..ir.program import Origin, Program
from ..kernels import KERNELS
from ..passes.copy_insertion import own_fetches, protect_reads
from ..passes.memory_spaces import HOST, Devices, Residence
from ..passes.placement import Placer, all_on, all_steps
from ..passes.transfers import route
from ..support import signals
from ..support.caches import own_bytes
from ..support.options import CompileMode, Options
from ..support.threads import default_threads
from .executor import Executor

if TYPE_CHECKING:
    from ..backends.cuda.backend import GpuBackend

# From the feeds to the fetches, in the Program's order. Raises StepFailed. Any number of threads may call it at once.
Run = Callable[[Sequence[Any]], list[Any]]

_MAX_GPU_SCRATCH = 128 << 20
_STEP_BYTES = 2000  # about what a planned step and its bound kernel take


class Executable:
    """A Program that is ready to `run`."""

    def __init__(self, run: Run, plan: Plan) -> None:
        self.run, self._plan = run, plan
        steps = [step for _, step in all_steps(plan.program)]
        nested = [each for step in steps for each in step.attrs.values() if isinstance(each, Program)]
        constants = [array for program in (plan.program, *nested) for array in program.constants.values()]
        self._fixed_bytes = len(steps) * _STEP_BYTES + own_bytes(constants)

    @property
    def nbytes(self) -> int:
        """About the memory that it keeps, which grows as its steps are compiled."""
        return self._fixed_bytes + self._plan.hotness.nbytes + self._plan.compiled.nbytes


class Runtime:
    """Devices, and the variables on them. Raises ValueError for options that do not fit the machine."""

    def __init__(self, options: Options) -> None:
        self.options = options = replace(options, threads=options.threads or default_threads())
        self._state = State()
        cleanup = ExitStack()
        # A Session that is dropped without being closed must give its memory back too.
        self._finalizer = weakref.finalize(self, cleanup.close)
        self._finalizer.atexit = False
        self._gpus: dict[str, GpuBackend] = {}
        for index, card in enumerate(discovery.choose_cards(options)):
            from ..backends.cuda import backend

            gpu = backend.GpuBackend(index, card, options)
            cleanup.callback(gpu.close)
            self._gpus[gpu.name] = gpu
        cleanup.callback(self._state.clear)
        self.backends: list[Backend] = [*map(CpuBackend, range(options.cpu_count)), *self._gpus.values()]
        self._by_name = {each.name: each for each in self.backends}
        self._placer = Placer(self.backends, options)
        if options.log_device_placement:
            lines = "".join(f"\n{name} -> {discovery.describe(gpu.card)}" for name, gpu in self._gpus.items())
            print(f"Device mapping:{lines or ' no known devices.'}")

    @property
    def gpus(self) -> list[GpuBackend]:
        return list(self._gpus.values())

    def view(self, options: Options, key_of: Callable[[str], str]) -> Runtime:
        """A Runtime on the same devices and variables. `key_of` turns its name for a variable into this one's."""
        view = copy.copy(self)
        view.options, view._state = options, StateView(self._state, key_of)
        view._finalizer = weakref.finalize(view, view._state.clear)
        view._finalizer.atexit = False
        view._placer = Placer(self.backends, options)
        view._placer.homes, view._placer.lock = self._placer.homes, self._placer.lock
        return view

    def drop(self, variables: Sequence[str]) -> None:
        """Take some variables' values away. No plan that was made before may run again."""
        self._state.drop(variables)

    def is_initialized(self, variable: str) -> bool:
        """Whether a variable has a value. Once it has, it keeps one."""
        return self._state.variable(variable).array is not None

    def compile(self, program: Program, *, interpreted: bool = False) -> Executable:
        """Place a Program and make it ready to run; if `interpreted`, without the JIT."""
        if missing := [step for _, step in all_steps(program) if step.op not in KERNELS]:
            kinds = ", ".join(sorted({step.op for step in missing}))
            raise StepFailed(NotImplementedError(f"gpugraph has no kernel for: {kinds}"), missing[0].origin)
        program = own_fetches(protect_reads(self._place(program)), self.backends[0].name)
        used = {step.device for step in program.steps} if self._gpus else ()
        gpus = [gpu for name, gpu in self._gpus.items() if name in used]
        # A GPU has one stream and one arena, so its runs take turns.
        access = Access.EXCLUSIVE if gpus else Access.needed_by(program)
        options = replace(self.options, compile_mode=CompileMode.OFF) if interpreted else self.options
        plan = Plan(program, self._by_name, self._state, options, access)
        executor = Executor(plan)
        run: Run = executor.run
        if program.feeds and sys.modules.get("cupy"):
            run = _taking_device_feeds(run, [self._gpus.get(device) for device in _upload_targets(program)])
        if gpus:
            run = _settling(run, self.gpus)
        if access is not Access.NONE:
            lock = self._state.lock
            locked: Callable[..., list[Any]] = lock.shared if access is Access.SHARED else lock.exclusive
            run = partial(locked, run)
        return Executable(run if executor.holds_signals else signals.holding(run), plan)

    def _place(self, program: Program) -> Program:
        host = self.backends[0].name
        if self._placer.check_requests(program.nodes):
            return all_on(program, host)
        with self._placer.lock:
            of_node = self._placer.assign(program)
        scratch_bytes = min([_MAX_GPU_SCRATCH, *(gpu.gpu.pool.cap // 16 for gpu in self.gpus)])
        used = set(of_node.values())
        devices = Devices(of_node, host, [name for name in self._gpus if name in used], scratch_bytes)
        residence = Residence(program, devices, [HOST] * len(program.feeds))
        return route(residence, [HOST] * len(program.fetches), self._by_name, is_nested=False)

    def visit(
        self, variables: Sequence[str], function: Callable[[Iterator[np.ndarray]], Any], *, to_change: bool = False
    ) -> Any:
        """Call `function` with some variables' values, which no run changes meanwhile, nor reads if `to_change`.

        A value on a GPU is downloaded only when the iterator reaches it.
        """

        def call() -> Any:
            arrays = [self._state.variable(name).read() for name in variables]
            gpus = [self._gpus.get(self._placer.homes.get(name, "")) for name in variables]
            return function(gpu.to_host(array) if gpu else array for gpu, array in zip(gpus, arrays, strict=True))

        return (self._state.lock.exclusive if to_change or self._gpus else self._state.lock.shared)(call)

    def adopt(self, values: Mapping[Origin, np.ndarray]) -> None:
        """Make host arrays, which the caller gives away, the values of some variables, all at once."""
        signals.held(self._state.lock.exclusive, self._adopt, values)

    def _adopt(self, values: Mapping[Origin, np.ndarray]) -> None:
        with self._placer.lock:
            homes = self._placer.assign_variables({node: array.dtype.hasobject for node, array in values.items()})
        for node, array in values.items():
            storage = self._state.variable(node.name)
            if gpu := self._gpus.get(homes[node.name]):
                try:
                    array = gpu.from_host(array, storage.array)
                except MemoryError as error:
                    raise StepFailed(error, node, gpu.name) from error
            if array is storage.array:
                continue
            if storage.dependents and array.shape == storage.array.shape:  # a copy spares tracing everything again
                storage.array[...] = array
            else:
                storage.replace(array)

    def close(self) -> None:
        """Give back the variables' memory and, if no other Session is open, the GPUs'."""
        self._state.lock.exclusive(self._finalizer)  # lets a run in another thread finish
        native.release_memory()


def _upload_targets(program: Program) -> list[str]:
    """For each feed, the GPU that alone needs its values, or ""."""
    targets: dict[int, set[str]] = {feed: set() for feed in program.feeds}
    for step in program.steps:
        needs_only_shapes = KERNELS[step.op].shape_only and "/device:GPU:" in step.device
        for value in targets.keys() & step.uses[len(step.inputs) * needs_only_shapes :]:
            targets[value].add(step.device if step.op == "Upload" else "")
    return [devices.pop() if len(devices) == 1 else "" for devices in targets.values()]


def _taking_device_feeds(run: Run, gpus: Sequence[GpuBackend | None]) -> Run:
    def run_with_device_feeds(feeds: Sequence[Any]) -> list[Any]:
        pairs = zip(feeds, gpus, strict=True)
        return run([x if type(x) is np.ndarray else gpu.accept(x) if gpu else x.get() for x, gpu in pairs])

    return run_with_device_feeds


def _settling(run: Run, gpus: Sequence[GpuBackend]) -> Run:
    """Makes a run that fails leave the GPUs idle, report its first failure, and hold no memory through its error."""

    def run_and_settle(feeds: Sequence[Any]) -> list[Any]:
        callers_error = sys.exception()
        try:
            return run(feeds)
        except BaseException as error:
            earlier = next(filter(None, [gpu.abandon() for gpu in gpus]), None)
            link: BaseException | None = error
            while link is not None and link is not callers_error:
                traceback.clear_frames(link.__traceback__)
                link = link.__context__
            if earlier and isinstance(error, StepFailed):
                raise earlier from None
            raise

    return run_and_settle
