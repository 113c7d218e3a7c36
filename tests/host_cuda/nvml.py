"""Stand-ins for pynvml's queries. As in NVML, cards are in bus order and CUDA_VISIBLE_DEVICES hides none."""

import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import TypeVar

from .cards import CUDA_VERSION, DRIVER_VERSION, Card, in_bus_order
from .ledger import Ledger

T = TypeVar("T")


class Nvml:
    """Each method named as in pynvml replaces that function. A handle is the Card itself."""

    def __init__(self, cards: list[Card], ledger: Ledger) -> None:
        import pynvml

        self._pynvml = pynvml
        self._cards = in_bus_order(cards)
        self._ledger = ledger
        self._users = 0

    def install(self) -> None:
        for name in dir(self):
            if name.startswith("nvml"):
                setattr(self._pynvml, name, getattr(self, name))
        # Every other function of pynvml starts by looking up its symbol.
        self._pynvml._nvmlGetFunctionPointer = lambda name: self._ledger.fail(f"{name} is not emulated")

    def _answer(self, value: T) -> T:
        if not self._users:
            raise self._pynvml.NVMLError(self._pynvml.NVML_ERROR_UNINITIALIZED)
        return value

    def _find(self, matches: Callable[[Card], bool]) -> Card:
        for card in self._answer(self._cards):
            if matches(card):
                return card
        raise self._pynvml.NVMLError(self._pynvml.NVML_ERROR_NOT_FOUND)

    def nvmlInit(self) -> None:
        self._users += 1

    def nvmlShutdown(self) -> None:
        self._users = self._answer(self._users - 1)

    def nvmlSystemGetDriverVersion(self) -> str:
        return self._answer(DRIVER_VERSION)

    def nvmlSystemGetCudaDriverVersion(self) -> int:
        return self._answer(CUDA_VERSION)

    nvmlSystemGetCudaDriverVersion_v2 = nvmlSystemGetCudaDriverVersion

    def nvmlDeviceGetCount(self) -> int:
        return self._answer(len(self._cards))

    def nvmlDeviceGetHandleByIndex(self, index: int) -> Card:
        if not 0 <= index < self.nvmlDeviceGetCount():
            raise self._pynvml.NVMLError(self._pynvml.NVML_ERROR_INVALID_ARGUMENT)
        return self._cards[index]

    def nvmlDeviceGetHandleByPciBusId(self, bus_id: str | bytes) -> Card:
        return self._find(lambda card: card.has_bus_id(os.fsdecode(bus_id)))

    def nvmlDeviceGetHandleByUUID(self, uuid: str | bytes) -> Card:
        return self._find(lambda card: card.uuid == os.fsdecode(uuid))

    def nvmlDeviceGetIndex(self, card: Card) -> int:
        return self._answer(self._cards.index(card))

    def nvmlDeviceGetName(self, card: Card) -> str:
        return self._answer(card.name)

    def nvmlDeviceGetUUID(self, card: Card) -> str:
        return self._answer(card.uuid)

    def nvmlDeviceGetCudaComputeCapability(self, card: Card) -> tuple[int, int]:
        return self._answer(card.compute_capability)

    def nvmlDeviceGetMemoryInfo(self, card: Card) -> SimpleNamespace:
        return self._answer(SimpleNamespace(total=card.memory, free=card.free_memory, used=card.allocated))

    def nvmlDeviceGetPciInfo(self, card: Card) -> SimpleNamespace:
        return self._answer(
            SimpleNamespace(busId=f"0000{card.bus_id}", busIdLegacy=card.bus_id, domain=0, bus=card.bus, device=0)
        )
