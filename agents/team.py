"""Advertisers who bid alike, together with the rule that bids for them."""

from collections.abc import Hashable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from auctionlab.agents.bidder import Bidder, Feedback, Goals
from auctionlab.agents.segments import SegmentTilts
from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.common.keys import key, normals
from auctionlab.mechanisms.landscape import Landscape
from auctionlab.scenarios.groups import Group
from auctionlab.scenarios.section import Section

RESULTS = tuple(Feedback.__dataclass_fields__)[: tuple(Feedback.__dataclass_fields__).index("budget")]
"""The fields of `Feedback` that add up over rounds."""
_EXPECTED_VALUE = RESULTS.index("expected_value")


class Forecasts(Protocol):
    """What the platform tells those whose rule may ask."""

    def landscape(self, sponsors: Array, factors: Array, segments: int = 1) -> Landscape: ...

    def slot_prices(self, sponsors: Array) -> tuple[Array, Array]: ...

    @property
    def mover(self) -> int: ...


@dataclass
class Moment:
    """The market between two rounds. Arrays are by advertiser id."""

    round: int
    luck: int
    results: Array
    """The last round's `RESULTS`, fields × advertisers."""
    days: float
    budget: Array
    budget_left: Array
    day_left: float
    forecasts: Forecasts


def way_of_bidding(name: str, spec: Group) -> Hashable:
    """Equal for groups that can be one team."""
    if not spec.rule.implementation().serves_many_groups:
        return name
    return spec.rule.model_dump_json(), spec.objective, spec.multipliers, spec.reacts_every, spec.value_noise


class Team:
    """Hands a rule the feedback that it declared, and no more. It is named after its first group."""

    def __init__(self, name: str, spec: Group, ids: Array, goals: Goals, segments: int) -> None:
        self.name = name
        self.key = key("team", name)
        self.spec = spec
        self.ids = ids
        self.rule: Bidder = spec.rule.implementation()(spec.rule, goals)
        self.tilts = SegmentTilts(len(ids), segments) if spec.multipliers == "per_segment" else None
        self.belief = np.ones(len(ids))
        """Each advertiser's estimate of its value, over its real value."""
        self.unread = np.zeros((len(RESULTS), len(ids)))
        self.unread_days = 0.0

    def inherit(self, earlier: "Team") -> None:
        """Carry on from one of the teams that held these advertisers."""
        _, then, now = np.intersect1d(earlier.ids, self.ids, assume_unique=True, return_indices=True)
        self.belief[now], self.unread[:, now] = earlier.belief[then], earlier.unread[:, then]
        self.unread_days = earlier.unread_days
        move = _Move(then, len(earlier.ids), now, len(self.ids))
        if (self.spec.rule, self.spec.objective) == (earlier.spec.rule, earlier.spec.objective):
            self.rule = move.carry(earlier.rule, self.rule)
        if self.tilts and earlier.tilts:
            self.tilts = move.carry(earlier.tilts, self.tilts)

    def estimate_values(self, luck: int, day: int, keys: Array) -> None:
        sd = self.spec.value_noise
        errors = normals(key(luck, "value estimate", day), keys[self.ids]) if sd else np.zeros(len(self.ids))
        self.belief = np.exp(sd * errors - sd**2 / 2)

    def react(self, moment: Moment) -> None:
        rule, ids = self.rule, self.ids
        if rule.sees == "nothing":
            return
        results = moment.results.take(ids, axis=1)
        if self.spec.value_noise:
            results[_EXPECTED_VALUE] *= self.belief
        self.unread += results
        self.unread_days += moment.days
        if moment.round % self.spec.reacts_every:
            return
        own_key = key(moment.luck, self.key, moment.round)
        timing = (moment.day_left, self.unread_days, moment.round, own_key)
        feedback = Feedback(*self.unread, moment.budget[ids], moment.budget_left[ids], *timing)  # type: ignore[call-arg]
        self.unread, self.unread_days = np.zeros_like(self.unread), 0.0
        if rule.sees == "landscape" and (factors := rule.probes(moment.round)) is not None:
            feedback.landscape = moment.forecasts.landscape(ids, factors)
            feedback.landscape.value[:] *= self.belief
        elif rule.sees == "slot_prices":
            feedback.slots, prices = moment.forecasts.slot_prices(ids)
            feedback.slot_prices = prices / self.belief
        if rule.takes_turns:
            feedback.has_turn = ids == moment.forecasts.mover
        rule.update(feedback)
        if self.tilts and (factors := self.tilts.probes(moment.round)) is not None:
            self.tilts.update(moment.forecasts.landscape(ids, factors, self.tilts.log_tilt.shape[1]))

    def post_bids(self, multipliers: Array, participation: Array) -> None:
        """Write this team's rows of the market's multipliers (advertisers × segments) and participation."""
        own = self.rule.multiplier * self.belief
        if not 0 <= own.min() <= own.max() < 1e12:
            wrong = own[~((own >= 0) & (own < 1e12))][0]
            raise InputError(
                f"advertisers.{self.name}.bidder: {self.spec.rule.type} set a multiplier of {wrong}."
            )
        multipliers[self.ids] = own[:, None] * np.exp(self.tilts.log_tilt) if self.tilts else own[:, None]
        participation[self.ids] = self.rule.participation


@dataclass
class _Move:
    """Where the advertisers that two teams share stand in the earlier one and in the later."""

    then: Array
    count_then: int
    now: Array
    count_now: int

    def carry(self, old: Any, fresh: Any) -> Any:
        """A copy of `old`, in whose per-advertiser arrays any newcomers have their items of `fresh`."""
        if isinstance(old, Goals):
            return fresh
        if isinstance(old, np.ndarray) and old.shape[:1] == (self.count_then,):
            started = isinstance(fresh, np.ndarray) and fresh.shape == (self.count_now, *old.shape[1:])
            carried = (
                fresh.astype(old.dtype) if started else np.zeros((self.count_now, *old.shape[1:]), old.dtype)
            )
            carried[self.now] = old[self.then]
            return carried
        if (
            type(old) is type(fresh)
            and hasattr(old, "__dict__")
            and not isinstance(old, Section)
            and not callable(old)
        ):
            vars(fresh).update(
                {name: self.carry(part, vars(fresh).get(name)) for name, part in vars(old).items()}
            )
            return fresh
        return deepcopy(old)
