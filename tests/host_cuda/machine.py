"""The state that every stand-in shares."""

from .cards import Card, Devices
from .ledger import Ledger
from .memory import Leases, Memory
from .streams import Handles, Scheduler


class Machine:
    def __init__(self, cards: list[Card], peer_access: bool) -> None:
        self.peer_access = peer_access
        self.ledger = Ledger()
        self.devices = Devices(cards)
        self.memory = Memory(self.ledger)
        self.leases = Leases()
        self.handles = Handles(self.ledger)
        self.scheduler = Scheduler(self.ledger, self.devices, self.memory, self.leases, self.handles)
