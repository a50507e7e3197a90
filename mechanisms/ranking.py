"""The best few candidates of each request, with ties broken by the request's key."""

from typing import Any

import numpy as np

from auctionlab.common.arrays import Array, inline, kernel
from auctionlab.mechanisms.auctions import Auctions

u32, i64 = np.uint32, np.int64
_TILE = 256
_ROW = _TILE + 8
"""Rows that stood a power of two apart would compete for the same few lines of the cache."""
_NO_ROWS = np.empty((0, 0), np.int32)
_FIRST, _SECOND = 0x7FEB352D, 0x846CA68B  # Wellons's "lowbias32" multipliers
_FIRST_INVERSE, _SECOND_INVERSE = pow(_FIRST, -1, 2**32), pow(_SECOND, -1, 2**32)


def rank(auctions: Auctions, scores: Array, depth: int) -> tuple[Array, Array]:
    """The candidates with the `depth` highest scores, and those scores, each depth × requests.

    A score of 0 or less is out. Where too few are left, the candidate is −1 and the score 0.
    """
    rows = _NO_ROWS if auctions.rows is None else auctions.rows
    return _rank(np.ascontiguousarray(scores, np.float32).view(np.int32), auctions.keys, rows, depth)


def tie_priorities(auctions: Auctions, order: Array) -> Array:
    """For each place in `order`: of two ads with one score, `rank` puts the higher priority first."""
    rows = order if auctions.rows is None else np.take_along_axis(auctions.rows, order, axis=0)
    return _priorities(rows, auctions.keys)


@kernel
def _priorities(rows: Array, keys: Array) -> Array:
    priorities = np.empty(rows.shape, np.int64)
    for place in range(len(rows)):
        for r in range(len(keys)):
            priorities[place, r] = _packed(0, rows[place, r], u32(keys[r]))
    return priorities


@inline
def _shuffle(x: Any) -> Any:
    x = u32(u32(x ^ (x >> u32(16))) * u32(_FIRST))
    return u32(u32(x ^ (x >> u32(15))) * u32(_SECOND))


@inline
def _unshuffle(x: Any) -> Any:
    x = u32(x * u32(_SECOND_INVERSE))
    x = u32(u32(x ^ (x >> u32(15)) ^ (x >> u32(30))) * u32(_FIRST_INVERSE))
    return u32(x ^ (x >> u32(16)))


@inline
def _packed(score_bits: Any, row: Any, salt: Any) -> Any:
    """Positive floats order as their bits do. Below those, a keyed shuffle of the row breaks ties."""
    return (i64(score_bits) << 32) | i64(_shuffle(u32(u32(row) + salt)))


@inline
def _ordered(a: Any, b: Any) -> Any:
    return max(a, b), min(a, b)


@inline
def _merge(band: Array, sinking: Array, size: int) -> None:
    """For each request, a bitonic merge keeps the best four of eight in order, and lets the rest sink."""
    for r in range(size):
        a, b = _ordered(sinking[r], sinking[_ROW + r])
        c, d = _ordered(sinking[2 * _ROW + r], sinking[3 * _ROW + r])
        (a, c), (b, d) = _ordered(a, c), _ordered(b, d)
        b, c = _ordered(b, c)
        d, sinking[r] = _ordered(d, band[r])
        c, sinking[_ROW + r] = _ordered(c, band[_ROW + r])
        b, sinking[2 * _ROW + r] = _ordered(b, band[2 * _ROW + r])
        a, sinking[3 * _ROW + r] = _ordered(a, band[3 * _ROW + r])
        (a, c), (b, d) = _ordered(a, c), _ordered(b, d)
        band[r], band[_ROW + r] = _ordered(a, b)
        band[2 * _ROW + r], band[3 * _ROW + r] = _ordered(c, d)


@kernel
def _rank(score_bits: Array, keys: Array, rows: Array, depth: int) -> tuple[Array, Array]:
    candidates, requests = score_bits.shape
    order = np.empty((depth, requests), np.int32)
    top_bits = np.empty((depth, requests), np.int32)
    # Each request's list is kept in bands of four places, which start on a line of the L1 cache.
    room = np.empty(((depth + 3) // 4 + 1) * 4 * _ROW + 8, np.int64)
    skipped = -np.int64(room.ctypes.data) % 64 // 8
    lists = room[skipped : skipped + len(room) - 8].reshape(-1, 4 * _ROW)
    sinking, bands, salts = lists[0], lists[1:], np.empty(_TILE, np.uint32)
    for start in range(0, requests, _TILE):
        size = min(_TILE, requests - start)
        bands[:] = 0
        for r in range(size):
            salts[r] = keys[start + r]
        for first in range(0, candidates, 4):
            for candidate in range(first, first + 4):
                packed = sinking[candidate % 4 * _ROW :]
                if candidate >= candidates:
                    packed[:size] = 0
                    continue
                bits = score_bits[candidate, start:]
                if len(rows):
                    own_rows = rows[candidate, start:]
                    for r in range(size):
                        packed[r] = _packed(bits[r], own_rows[r], salts[r])
                else:
                    for r in range(size):
                        packed[r] = _packed(bits[r], candidate, salts[r])
            for band in range(min(len(bands), first // 4 + 1)):
                _merge(bands[band], sinking, size)
        for place in range(depth):
            held_here = bands[place // 4, place % 4 * _ROW :]
            order_here, bits_here = order[place, start:], top_bits[place, start:]
            for r in range(size):
                bits_here[r] = held_here[r] >> 32
                row = np.int32(_unshuffle(u32(held_here[r])) - salts[r])
                order_here[r] = row if held_here[r] >> 32 else -1
    return (_positions(order, rows, score_bits) if len(rows) else order), top_bits.view(np.float32)


@kernel
def _positions(catalog_rows: Array, rows: Array, score_bits: Array) -> Array:
    """Where each catalog row stands among the candidates of a shortened block."""
    positions = np.full(catalog_rows.shape, -1, np.int32)
    for place in range(len(catalog_rows)):
        wanted, found = catalog_rows[place], positions[place]
        for candidate in range(len(rows)):
            row, bits = rows[candidate], score_bits[candidate]
            for r in range(len(wanted)):
                found[r] = candidate if (row[r] == wanted[r]) & (bits[r] > 0) else found[r]
    return positions
