"""Which GPUs can be used, and if none, why not. Nothing is asked of the machine until a Session or a user asks."""

from __future__ import annotations

import functools
import logging
import os
import threading
from dataclasses import dataclass, field

from .cuda import probing
from .cuda.probing import Card, Driver, Unusable
from .options import Options

_lock = threading.Lock()


@dataclass
class Survey:
    """What was found. CUDA reads its environment once, so this holds for the rest of the process."""

    driver: Driver | None = None
    cards: list[Card] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # for each GPU that is not used, or for all of them
    works: dict[Card, bool] = field(default_factory=dict)  # the cards that have been tried
    has_warned: bool = False

    def reject(self, names: str, problem: Unusable) -> None:
        """Note why some cards cannot be used, and what to do. The first such note is also a warning."""
        self.reasons.append(f"{names} cannot be used: {problem}. {_remedy(self.driver)}")
        if not self.has_warned:
            self.has_warned = True
            logging.getLogger("tensorflow").warning("%s Running without it.", self.reasons[-1])


def survey() -> Survey:
    """The machine's GPUs."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is not None and setting.strip() in ("", "-1"):
        return Survey(reasons=[_hidden_by(setting)])
    with _lock:
        return _survey()


@functools.cache
def _survey() -> Survey:
    found = Survey(probing.find_driver())
    names = ", ".join(found.driver.card_names) if found.driver else ""
    if not (found.driver or probing.may_have_cuda()):
        found.reasons.append("No NVIDIA driver was found.")
        return found
    try:
        found.cards = probing.find_cards()
    except Unusable as problem:
        if names:
            found.reject(names, problem)
        else:
            found.reasons.append(f"{problem}.")
        return found
    if not found.cards:
        if setting := os.environ.get("CUDA_VISIBLE_DEVICES"):
            found.reasons.append(_hidden_by(setting))
        elif names:
            found.reject(names, Unusable("CUDA finds no device"))
        else:
            found.reasons.append("CUDA finds no device.")
    return found


def choose_cards(options: Options) -> list[Card]:
    """The working cards that a Session with these options gets, as GPU:0, GPU:1 and so on."""
    if options.max_gpus == 0 or not (found := survey()).cards:
        return []
    if not 0 <= options.memory_fraction <= 1:
        raise ValueError(f"per_process_gpu_memory_fraction is {options.memory_fraction}; it must be from 0 to 1.")
    chosen: list[Card] = []
    for card in _listed(found.cards, options.visible_device_list):
        if len(chosen) != options.max_gpus and _works(found, card):
            chosen.append(card)
    return chosen


def expected_cap(card: Card, options: Options) -> int:
    """The bytes of a chosen card that a Session opened now could use."""
    from .cuda.gpu import shared_gpu

    return shared_gpu(card).expected_cap(options.memory_fraction)


def free_memory(card: Card) -> int:
    """The bytes that are free on a chosen card now, as CUDA sees it."""
    from .cuda.gpu import shared_gpu

    return shared_gpu(card).free_memory()


def free_memory_by_nvml(card: Card) -> int:
    """The bytes that are free on a card now, as nvidia-smi shows it."""
    return probing.free_memory(card)


def _listed(cards: list[Card], visible_device_list: str) -> list[Card]:
    if not visible_device_list:
        return cards
    entries = [entry.strip() for entry in visible_device_list.split(",")]
    for entry in entries:
        if not entry.isdecimal():
            raise ValueError(f"Could not parse entry in 'visible_device_list': '{entry}' in '{visible_device_list}'")
        if int(entry) >= len(cards):
            raise ValueError(
                f"'visible_device_list' listed an invalid GPU id '{entry}' but visible device count is {len(cards)}"
            )
    listed = [cards[int(entry)] for entry in entries]
    if len(set(listed)) < len(listed):
        raise ValueError(f"visible_device_list contained a duplicate entry: {visible_device_list}")
    return listed


def _works(found: Survey, card: Card) -> bool:
    with _lock:
        if card not in found.works:
            try:
                probing.try_card(card)
                found.works[card] = True
            except Unusable as problem:
                found.works[card] = False
                found.reject(f"{card.name} at {card.bus_id}", problem)
        return found.works[card]


def _hidden_by(setting: str) -> str:
    return f"CUDA_VISIBLE_DEVICES={setting!r} shows no GPU."


def _remedy(driver: Driver | None) -> str:
    if driver and driver.cuda_major < 12:
        return f"Driver {driver.version} is too old: install one for CUDA 12 or later."
    wheel = "cupy-cuda13x" if driver and driver.cuda_major >= 13 else "cupy-cuda12x"
    return f"`pip install '{wheel}[ctk]>=14.2,<15'` installs CuPy and the CUDA libraries for this driver."


def describe(card: Card) -> str:
    """A card as TF's logs and device lists describe it."""
    major, minor = card.compute_capability
    place = f"pci bus id: {card.bus_id.lower()}"
    return f"device: {card.ordinal}, name: {card.name}, {place}, compute capability: {major}.{minor}"
