"""Independent random streams, so that no part of a run shifts another part's draws."""

import hashlib

import numpy as np
from numpy.random import Generator

from graphward.core.errors import InputError


def stream(seed: int | None, *purpose: str | int) -> Generator:
    """The stream of `seed` for one purpose. Without a seed, the operating system's entropy."""
    if seed is None:
        return np.random.default_rng()
    if seed < 0:
        raise InputError(f"The seed is {seed}. Use a whole number from 0 up.")
    name = hashlib.sha256(repr(tuple(map(str, purpose))).encode()).digest()
    return np.random.default_rng([int(seed), int.from_bytes(name[:16], "big")])


def draw_seed(rng: Generator) -> int:
    return int(rng.integers(2**63))
