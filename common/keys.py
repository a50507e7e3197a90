"""Keyed randomness: a draw depends on what it is for, never on when it is made."""

from hashlib import blake2b
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array, inline, kernel

u64 = np.uint64


def key(*parts: int | str) -> int:
    """A 64-bit key for a purpose, such as ``key(seed, "arrivals", day)``."""
    text = repr([part if isinstance(part, str) else int(part) for part in parts])
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


def generator(*parts: int | str) -> np.random.Generator:
    """A NumPy generator whose stream belongs to one purpose."""
    return np.random.default_rng(key(*parts) % 2**64)


@inline
def derive(parent: Any, child: Any) -> Any:
    """The key of `child` under `parent`, by the SplitMix64 generator (Steele, Lea and Flood)."""
    x = u64(parent) + u64(child) * u64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u64(27))) * u64(0x94D049BB133111EB)
    return np.int64(x ^ (x >> u64(31)))


@inline
def unit(bits: Any) -> float:
    """A key as a uniform number strictly between 0 and 1."""
    return (float(np.int64(u64(bits) >> u64(12))) + 0.5) * 2.0**-52


@kernel
def derive_all(parent: int, children: Array) -> Array:
    """One key for each child (an index or another key) under `parent`."""
    keys = np.empty(len(children), np.int64)
    for i in range(len(children)):
        keys[i] = derive(parent, children[i])
    return keys


@kernel
def uniforms(purpose: int, entities: Array) -> Array:
    """One uniform number for each entity's key."""
    draws = np.empty(len(entities))
    for i in range(len(entities)):
        draws[i] = unit(derive(entities[i], purpose))
    return draws


def normals(purpose: int, entities: Array) -> Array:
    """One standard normal number for each entity's key."""
    from scipy.special import ndtri

    return np.asarray(ndtri(uniforms(purpose, entities)))
