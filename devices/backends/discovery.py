"""Which GPUs can be used, and if none, why not. Nothing is asked of the machine until a Session or a user asks."""

from __future__ import annotations

import functools
import logging
import os
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..support.options import Options
from .cuda import probing
from .cuda.probing import Card, Driver, Unusable

if TYPE_CHECKING:
    import cupy

_OLDEST_FOR_CUDA_12, _OLDEST_FOR_CUDA_13 = (5, 0), (7, 5)  # compute capabilities that NVRTC compiles for
_lock = threading.Lock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@dataclass
class Survey:
    """What was found. CUDA reads its environment once, so this holds for the rest of the process."""

    driver: Driver | None = None
    cards: list[Card] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # for each GPU that is not used, or for all of them
    works: dict[Card, bool] = field(default_factory=dict)  # the cards that have been tried
    has_warned: bool = False
    process: int = field(default_factory=os.getpid)

    def reject(self, names: str, problem: Unusable, remedy: str = "") -> None:
        """Note why some cards cannot be used, and what to do. The first such note is also a warning."""
        self.reasons.append(f"{names} cannot be used: {problem}. {remedy or _what_to_install(self)}")
        if not self.has_warned:
            self.has_warned = True
            logging.getLogger("tensorflow").warning("%s Running without it.", self.reasons[-1])


def survey() -> Survey:
    """The machine's GPUs."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is not None and setting.strip() in ("", "-1"):
        return Survey(reasons=[_hidden_by(setting)])
    with _lock:
        found = _survey()
        if found.cards and found.process != os.getpid():
            names, found.cards = ", ".join(card.name for card in found.cards), []
            found.has_warned = False
            found.reject(
                names,
                Unusable("this process was forked after its parent had started CUDA"),
                "Fork before the first Session or device query, or use multiprocessing's start method 'spawn'.",
            )
        return found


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


def as_gpu_array(value: object, dtype: np.dtype) -> cupy.ndarray:
    """An object with the CUDA array interface, as the GPU backend's kind of array."""
    try:
        from .cuda.foreign import as_cupy
    except ImportError as error:
        raise TypeError(f"it is on a GPU, and CuPy cannot be imported ({error})") from None
    return as_cupy(value, dtype)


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


def _what_to_install(found: Survey) -> str:
    """The oldest card decides as much as the driver: one for CUDA 13 still runs cards that its compiler refuses."""
    driver = found.driver
    capabilities = [*(driver.compute_capabilities if driver else ()), *(c.compute_capability for c in found.cards)]
    supported = [each for each in capabilities if each >= _OLDEST_FOR_CUDA_12]
    if capabilities and not supported:
        return "CuPy needs a card of compute capability 5.0 or more."
    if driver and driver.cuda_major < 12:
        return f"Driver {driver.version} is too old: install one for CUDA 12 or later."
    has_old_card = any(each < _OLDEST_FOR_CUDA_13 for each in supported)
    major = 13 if driver and driver.cuda_major >= 13 and not has_old_card else 12
    advice = f"`pip install 'cupy-cuda{major}x[ctk]>=14.2,<15'` installs CuPy and the CUDA libraries for this machine."
    if has_old_card:
        advice = f"Below compute capability 7.5, only CUDA 12 works. {advice}"
    if major == 12:  # where both are installed, CuPy loads the libraries of CUDA 13
        advice += " First uninstall CuPy for CUDA 13 and its nvidia-* libraries, if any, or use a new environment."
    return advice


def describe(card: Card) -> str:
    """A card as TF's logs and device lists describe it."""
    major, minor = card.compute_capability
    place = f"pci bus id: {card.bus_id.lower()}"
    return f"device: {card.ordinal}, name: {card.name}, {place}, compute capability: {major}.{minor}"
