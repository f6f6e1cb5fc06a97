"""The 256 bits that every random part of a key is derived from."""

import hashlib
import secrets
from dataclasses import dataclass, field
from math import prod

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from graphward.core.arrays import Array
from graphward.core.seeds import stream


@dataclass(frozen=True)
class Secret:
    """The source of every random part of a key.

    Draws for different purposes are independent, and none gives away another. `uniform` and
    `normal` are SHAKE-256 output, so they stay the same in every NumPy release. Whatever is ranked
    among decoys comes from these two.

    Attributes:
        value: The 256 secret bits.
    """

    value: bytes = field(repr=False)

    @classmethod
    def draw(cls, seed: int | None, purpose: str) -> "Secret":
        if seed is None:
            return cls(secrets.token_bytes(32))
        return cls(stream(seed, "secret", purpose).bytes(32))

    def derive(self, purpose: str, length: int) -> bytes:
        return hashlib.shake_256(self.value + purpose.encode()).digest(length)

    def uniform(self, purpose: str, *shape: int) -> Array:
        words = np.frombuffer(self.derive(purpose, 4 * prod(shape)), dtype="<u4")
        return ((words + 0.5) / 2**32).reshape(shape)

    def normal(self, purpose: str, *shape: int) -> Array:
        return ndtri(self.uniform(purpose, *shape))

    def rng(self, purpose: str) -> Generator:
        return np.random.default_rng(int.from_bytes(self.derive(purpose, 32), "big"))


PUBLIC = Secret(b"")  # for draws that must be the same for every key
