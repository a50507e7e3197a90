"""Random allocations, and drawing a page that gives each ad exactly its chance of each slot."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array, inline, kernel
from auctionlab.common.keys import derive, key, unit
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.mechanisms.outcome import Expectation, Outcome

_PAGE = key("page")
_WHOLE = 2**20
"""Chances are counted in whole parts of this, so that the decomposition is exact."""


@dataclass
class Chances:
    candidates: Array
    """The ads that have any chance, places × requests, or −1."""
    chances: Array
    """Requests × places × slots. Neither an ad's chances nor a slot's add up to more than 1."""
    prices_at: Callable[[Array], Array]
    """Given places (any number × requests, or −1), their prices per click, with sides as a first axis.

    A price holds in any slot, so a drawn page keeps the expected payments.
    """

    def expected(self, auctions: Auctions) -> Expectation:
        exposure = sum(self.chances[..., slot] * factor for slot, factor in enumerate(auctions.slots))
        pctr = np.take_along_axis(auctions.pctr, self.candidates, axis=0)
        every_place = np.indices(self.candidates.shape)[0]
        return Expectation(self.candidates, pctr * np.transpose(exposure), self.prices_at(every_place))

    def pages(self, auctions: Auctions) -> Outcome:
        places = draw_matchings(self.chances, auctions.keys)
        winners = np.where(places >= 0, np.take_along_axis(self.candidates, places, axis=0), -1)
        return Outcome(winners, self.prices_at(places))


@kernel
def draw_matchings(chances: Array, keys: Array) -> Array:
    """The place in each slot (slots × requests, or −1), by a Birkhoff-von Neumann decomposition.

    The chances are padded to a square whose rows and columns all add up to 1. Matchings are peeled off
    it, each with the weight of its least entry, until their weights pass the request's uniform draw.
    """
    requests, places, slots = chances.shape
    size = places + slots
    drawn = np.full((slots, requests), -1, np.int32)
    square = np.empty((size, size), np.int32)
    row_of, column_of, came_from, queue = np.empty((4, size), np.int32)
    for r in range(requests):
        _pad(chances[r], square)
        left = int(unit(derive(keys[r], _PAGE)) * _WHOLE)
        row_of[:] = column_of[:] = -1
        while True:
            for row in range(size):
                if column_of[row] < 0:
                    _augment(square, row, row_of, column_of, came_from, queue)
            weight = _WHOLE
            for row in range(size):
                weight = min(weight, square[row, column_of[row]])
            left -= weight
            if left < 0:
                break
            for row in range(size):
                square[row, column_of[row]] -= weight
                if square[row, column_of[row]] == 0:
                    row_of[column_of[row]] = -1
                    column_of[row] = -1
        for slot in range(slots):
            drawn[slot, r] = row_of[slot] if row_of[slot] < places else -1
    return drawn


@inline
def _pad(chances: Array, square: Array) -> None:
    """The chances, beside what each ad lacks of 1; below them what each slot lacks, and the transpose."""
    places, slots = chances.shape
    square[:] = 0
    for slot in range(slots):
        square[places + slot, slot] = _WHOLE
    for place in range(places):
        square[place, slots + place] = _WHOLE
        for slot in range(slots):
            # Chances in float32 can add up to just over 1.
            room = min(square[place, slots + place], square[places + slot, slot])
            parts = min(int(chances[place, slot] * _WHOLE), room) if chances[place, slot] > 0 else 0
            square[place, slot] = square[places + slot, slots + place] = parts
            square[place, slots + place] -= parts
            square[places + slot, slot] -= parts


@inline
def _augment(
    square: Array, start: int, row_of: Array, column_of: Array, came_from: Array, queue: Array
) -> None:
    """Match the row `start` along a shortest alternating path. Birkhoff's theorem says that one exists."""
    came_from[:] = -1
    queue[0], head, tail, free = start, 0, 1, -1
    while free < 0:
        row = queue[head]
        head += 1
        largest = 0
        for column in range(len(square)):
            # The largest free entry makes for heavy matchings, and so for few of them.
            parts = square[row, column] * (row_of[column] < 0)
            free, largest = (column, parts) if parts > largest else (free, largest)
        if free >= 0:
            came_from[free] = row
        for column in range(len(square) if free < 0 else 0):
            if square[row, column] > 0 and came_from[column] < 0:
                came_from[column], queue[tail] = row, row_of[column]
                tail += 1
    while free >= 0:
        row = came_from[free]
        row_of[free] = row
        column_of[row], free = free, column_of[row]
