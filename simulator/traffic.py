"""Who arrives, and when: Poisson arrivals of persistent users, shaped by hour, weekday and shocks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.common.keys import derive, derive_all, generator, key, uniforms, unit
from auctionlab.scenarios.forces import Shock
from auctionlab.scenarios.schema import Scenario

# A made-up but typical day, by hour: quiet before dawn, level by day, busiest in the evening.
DAILY_SHAPE = (5, 3, 2, 2, 2, 3, 5, 8, 10, 12, 13, 13, 13, 13, 13, 13, 13, 13, 14, 16, 17, 16, 13, 9)
_USER = key("user")


@dataclass(frozen=True)
class Requests:
    keys: Array
    users: Array
    profiles: Array

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: Array | slice) -> "Requests":
        return Requests(self.keys[which], self.users[which], self.profiles[which])


@dataclass(frozen=True)
class UserBase:
    count: int
    profiles: int
    activity_ratio: float
    are_logged: bool = False
    """Whether the profiles are logged requests, which all come equally often."""

    @classmethod
    def of(cls, scenario: Scenario) -> "UserBase":
        users = scenario.users
        return cls(users.count, scenario.profile_count, users.activity_ratio, bool(scenario.fitted))

    def requests(self, keys: Array) -> Requests:
        """The user and profile behind each request's key."""
        users, profiles = _visitors(keys, self.count, self.profiles, 2 / (1 + self.activity_ratio))
        if self.are_logged:
            # They are stored user by user, so the draw that picks the user keeps its requests alike.
            profiles = (uniforms(_USER, keys) * self.profiles).astype(np.int32)
        return Requests(keys, users, profiles)


@dataclass(frozen=True)
class Audience:
    """One side of a random split of the users."""

    key: int
    treated_share: float
    treated: bool = True
    budget_share: float = 1
    """Its part of every budget, where it is a market of its own."""

    def holds(self, users: Array) -> Array:
        return _on_side(self.key, self.treated_share, self.treated, users)


@kernel
def _on_side(split: int, treated_share: float, treated: bool, users: Array) -> Array:
    held = np.empty(len(users), np.bool_)
    for i in range(len(users)):
        held[i] = (unit(derive(split, users[i])) < treated_share) == treated
    return held


class DayShock:
    """A day-level factor, driven by a standard normal AR(1) series."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.day: int | None = None
        self.today = 0.0
        self.yesterday: float | None = None

    def factor(self, shock: Shock | None, luck: int, day: int) -> float:
        if shock is None:
            return 1.0
        if self.day is not None and day != self.day:
            self.yesterday = self.today
        self.day, self.today = day, generator(luck, self.name, day).standard_normal()
        if self.yesterday is not None:
            self.today = shock.persistence * self.yesterday + np.sqrt(1 - shock.persistence**2) * self.today
        return float(np.exp(shock.sd * self.today - shock.sd**2 / 2))


class Traffic:
    """Today's arrivals, round by round."""

    def __init__(self) -> None:
        self._volume_shock = DayShock("traffic shock")
        self._conversion_shock = DayShock("conversion shock")

    def plan_day(self, scenario: Scenario, luck: int, request_luck: int, day: int) -> None:
        traffic = scenario.traffic
        self.users = UserBase.of(scenario)
        self.shares = round_shares(traffic.profile, scenario.rounds_per_day)
        """Each round's expected share of the day's requests."""
        self.shares_left = self.shares[::-1].cumsum()[::-1]
        self.conversion_factor = self._conversion_shock.factor(scenario.users.conversion_shock, luck, day)
        volume = traffic.requests_per_day * self._volume_shock.factor(traffic.shock, luck, day)
        if traffic.weekly:
            volume *= traffic.weekly[day % 7] / np.mean(traffic.weekly)
        self.counts = generator(luck, request_luck, "arrivals", day).poisson(volume * self.shares)
        self._round_keys = derive_all(key(luck, request_luck, "requests", day), np.arange(len(self.shares)))

    def activity(self) -> Array:
        """Each user's expected share of the requests."""
        slope, below = 2 / (1 + self.users.activity_ratio), np.linspace(0, 1, self.users.count + 1)
        return np.diff(2 * below / (slope + np.sqrt(slope**2 + 4 * (1 - slope) * below)))

    def blocks(self, round_of_day: int, size: int) -> Iterator[Requests]:
        count, stream = self.counts[round_of_day], self._round_keys[round_of_day]
        # Equal blocks, since a short last one would cost as much overhead as a full one.
        size = -(-count // max(1, round(count / size))) or 1
        at_once = size * max(1, 2**15 // size)
        for first in range(0, count, at_once):
            requests = self.users.requests(derive_all(stream, np.arange(first, min(first + at_once, count))))
            for start in range(0, len(requests), size):
                yield requests[start : start + size]


def round_shares(profile: str | list[float], rounds: int) -> Array:
    """Spread weights for equal parts of the day over the day's rounds."""
    weights = {"flat": [1], "daily": DAILY_SHAPE}[profile] if isinstance(profile, str) else profile
    cumulative = np.append(0, np.cumsum(weights)) / np.sum(weights)
    return np.diff(np.interp(np.linspace(0, 1, rounds + 1), np.linspace(0, 1, len(cumulative)), cumulative))


@kernel
def _visitors(keys: Array, count: int, profile_count: int, slope: float) -> tuple[Array, Array]:
    """Users with low numbers come most often. Profiles are dealt out to them in turn."""
    users, profiles = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    for r in range(len(keys)):
        u = unit(derive(keys[r], _USER))
        user = min(np.floor(count * u * (slope + (1 - slope) * u)), count - 1.0)
        users[r] = user
        profiles[r] = user - np.floor(user / profile_count) * profile_count
    return users, profiles
