"""The simulated cards, and which of them CUDA shows."""

import dataclasses
import functools
import os
import re
import threading

from .status import Status

CUDA_VERSION = 13000
DRIVER_VERSION = "580.65.06"


@dataclasses.dataclass(eq=False)
class Card:
    """One GPU. `memory` may be changed at any time; `allocated` is what cudaMalloc has handed out of it."""

    name: str
    uuid: str
    bus: int
    compute_capability: tuple[int, int]
    memory: int
    allocated: int = 0
    peers: set["Card"] = dataclasses.field(default_factory=set, repr=False)  # whose memory its kernels may touch

    @property
    def bus_id(self) -> str:
        return f"0000:{self.bus:02X}:00.0"

    @property
    def free_memory(self) -> int:
        return max(self.memory - self.allocated, 0)

    def has_bus_id(self, text: str) -> bool:
        """Whether `text` is this card's PCI address, in CUDA's spelling or NVML's."""
        return re.fullmatch(f"(0+:)?{self.bus:02X}:00\\.0", text, re.IGNORECASE) is not None


def make_cards(count: int, memory: int) -> list[Card]:
    """Cards in CUDA's default order, fastest first, which is the reverse of their order on the bus."""
    if count not in (1, 2):
        raise ValueError(f"one or two devices can be simulated, not {count}")
    return [
        Card("Simulated H100", "GPU-5a1c07e2-93b4-4d68-8f20-6c7d1e0b3a95", 0xAF, (9, 0), memory),
        Card("Simulated A100", "GPU-5b84f6d0-27ce-41a3-b95e-08f3c2a4d716", 0x3B, (8, 0), memory),
    ][:count]


def in_bus_order(cards: list[Card]) -> list[Card]:
    return sorted(cards, key=lambda card: card.bus)


def select_visible(cards: list[Card], setting: str | None) -> list[Card]:
    """Applies CUDA_VISIBLE_DEVICES: indices or unique UUID prefixes, up to the first entry that is neither."""
    if setting is None:
        return cards
    visible: list[Card] = []
    for entry in (text.strip() for text in setting.split(",")):
        if entry.isdecimal():
            matches = cards[int(entry) : int(entry) + 1]
        else:
            matches = [card for card in cards if entry.startswith("GPU-") and card.uuid.startswith(entry)]
        if len(matches) != 1:
            break
        if matches[0] in visible:  # a repeat spoils the whole list
            return []
        visible += matches
    return visible


class Devices:
    """CUDA's numbering of the cards, and each thread's current one."""

    def __init__(self, cards: list[Card]) -> None:
        self.cards = cards
        self._thread = threading.local()

    @functools.cached_property
    def _selected(self) -> list[Card]:
        by_bus = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
        return select_visible(
            in_bus_order(self.cards) if by_bus else self.cards, os.environ.get("CUDA_VISIBLE_DEVICES")
        )

    @property
    def visible(self) -> list[Card]:
        """The cards by CUDA's number. The environment is read once, at the first query."""
        if not self._selected:
            raise Status.NO_DEVICE.error()
        return self._selected

    def __getitem__(self, number: int) -> Card:
        if not 0 <= number < len(self.visible):
            raise Status.INVALID_DEVICE.error()
        return self.visible[number]

    def number(self, card: Card) -> int:
        return self.visible.index(card)

    @property
    def current(self) -> Card:
        return getattr(self._thread, "card", None) or self.visible[0]

    @current.setter
    def current(self, card: Card) -> None:
        self._thread.card = card
