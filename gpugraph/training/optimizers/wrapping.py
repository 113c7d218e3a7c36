"""The base of the optimizers that leave the updates to another."""

from __future__ import annotations

from typing import Any

from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.lineage import SharedBase
from gpugraph.training.types import GradsAndVars
from gpugraph.variables.variable import Variable


class OptimizerWrapper(Optimizer, metaclass=SharedBase):
    """Its gradients and slots are those of `opt`."""

    def __init__(self, opt: Optimizer, use_locking: bool, name: str) -> None:
        super().__init__(use_locking, name)
        self._opt = opt

    def compute_gradients(self, *args: Any, **kwargs: Any) -> GradsAndVars:
        return self._opt.compute_gradients(*args, **kwargs)

    def get_slot(self, *args: Any, **kwargs: Any) -> Variable | None:
        return self._opt.get_slot(*args, **kwargs)

    def get_slot_names(self, *args: Any, **kwargs: Any) -> list[str]:
        return self._opt.get_slot_names(*args, **kwargs)

    def variables(self) -> list[Variable]:
        return self._opt.variables()
