"""The state that every stand-in shares."""

from collections.abc import Callable

from .cards import Card, Devices
from .counting import Counting, nothing
from .ledger import Ledger
from .memory import Leases, Memory
from .streams import Handles, Scheduler


class Machine:
    def __init__(self, cards: list[Card], peer_access: bool) -> None:
        self.peer_access = peer_access
        self.is_adverse = False
        self.counting = Counting()
        self.ledger = Ledger()
        self.devices = Devices(cards)
        self.memory = Memory(self.ledger)
        self.leases = Leases(self.ledger)
        self.handles = Handles(self.ledger)
        self.scheduler = Scheduler(self.ledger, self.devices, self.memory, self.leases, self.handles)

    def unless_counting(self, run: Callable[[], object]) -> Callable[[], object]:
        """What work that is being issued will do: `run`, or nothing if it is only counted."""
        return nothing if self.counting.skips() else run
