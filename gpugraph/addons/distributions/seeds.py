"""Seeds for the several random ops of one sample, which must not share a stream."""

from __future__ import annotations

import hashlib

from gpugraph.addons.distributions.base import Stored


def gen_new_seed(seed: int | None, salt: str) -> int | None:
    """Another seed, which depends on `seed` and `salt`. None stays None."""
    if seed is None:
        return None
    return int(hashlib.md5(f"{seed}{salt}".encode(), usedforsecurity=False).hexdigest()[:8], 16) & 0x7FFFFFFF


class SeedStream:
    """Each call gives a new seed. Streams with different salts are independent, and one without a seed gives None."""

    original_seed = Stored[int | None]("The seed that it began with.")
    salt = Stored[str]("What sets it apart from other streams of that seed.")

    def __init__(self, seed: int | SeedStream | None, salt: str) -> None:
        self._original_seed = seed.original_seed if isinstance(seed, SeedStream) else seed
        self._salt = salt
        self._counter = 0

    def __call__(self) -> int | None:
        """The next seed."""
        self._counter += 1
        if self.original_seed is None:
            return None
        return int(hashlib.sha512(str((self.original_seed, self._counter, self.salt)).encode()).hexdigest(), 16)
