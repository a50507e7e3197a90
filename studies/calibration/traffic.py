"""A log's days, its held-out period, and the traffic and users that it shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, fdtrc

from auctionlab.common.arrays import Array
from auctionlab.simulator.logged_requests import SECONDS_PER_DAY
from auctionlab.studies.calibration.log import Log
from auctionlab.studies.calibration.options import Notes

_HOUR = 3600
_MISSING_SHARE = 0.04
"""A first or last day is partial if it lacks the hours that bring this share of the other days' traffic."""
_ASSUMED_USERS, _MOST_USERS = 100_000, 5_000_000


@dataclass(frozen=True)
class Periods:
    cut: int
    """The first held-out request."""
    day: Array
    """Each request's day. A log without times is one day."""
    fitted_days: Array
    """The whole days before the cut."""
    held_out_days: Array

    @classmethod
    def of(cls, log: Log, share: float) -> "Periods":
        day = np.zeros(log.requests, np.int32) if log.seconds is None else log.seconds // SECONDS_PER_DAY
        whole = _whole_days(log, day)
        if len(whole) >= 2:
            kept = len(whole) - int(np.clip(round(share * len(whole)), 1, len(whole) - 1))
            return cls(int(np.searchsorted(day, whole[kept])), day, whole[:kept], whole[kept:])
        return cls(int(np.clip((1 - share) * log.requests, 2, log.requests - 2)), day, whole[:0], whole[:0])

    def daily(self, requests: Array, amounts: Array | None = None) -> Array:
        return np.bincount(self.day[requests], amounts, self.day[-1] + 1)


def _whole_days(log: Log, day: Array) -> Array:
    days = np.unique(day)
    if log.seconds is None or len(days) < 2:
        return days[:0]
    clock = log.seconds % SECONDS_PER_DAY

    def lacks(edge: int, outside: Array) -> bool:
        by_chance = 5 / np.count_nonzero(day == edge)
        return bool(outside[day != edge].mean() > max(_MISSING_SHARE, min(by_chance, 0.5)))

    return days[int(lacks(days[0], clock < clock[0])) : len(days) - lacks(days[-1], clock > clock[-1])]


def fit_traffic(log: Log, periods: Periods, notes: Notes) -> dict[str, Any]:
    """The scenario's `traffic`."""
    days = periods.fitted_days
    if log.seconds is None or not len(days):
        span = 0 if log.seconds is None else int(np.ptp(log.seconds))
        cause = "No column timestamp" if log.seconds is None else "Under two whole days"
        volume = (
            "the log's mean rate holds all day" if span else "the log is one day's traffic, in file order"
        )
        notes.assumed["traffic"] = f"{cause}: {volume}, with no daily shape and no day-level noise."
        return {"requests_per_day": log.requests * (SECONDS_PER_DAY / span if span else 1)}
    counts = np.bincount(periods.day)[days]
    traffic: dict[str, Any] = {"requests_per_day": counts.mean()}
    found = [f"{counts.mean():,.0f} requests a day"]
    hours = np.bincount(log.seconds[np.isin(periods.day, days)] % SECONDS_PER_DAY // _HOUR, minlength=24)
    if np.count_nonzero(hours) == 1:
        notes.assumed["daily shape"] = "The timestamps hold no time of day: traffic is even over the day."
    elif _chance_of_counts(hours, hours.mean(), 23) < 0.01:
        traffic["profile"] = (hours / hours.mean()).tolist()
        found.append("their shape by hour")
    expected, used = np.full(len(days), counts.mean()), 1
    weekday = (log.first_day.astype(int) + days + 3) % 7
    by_weekday = [counts[weekday == each] for each in range(7)]
    if (
        min(map(len, by_weekday)) >= 2
        and any(map(np.ptp, by_weekday))
        and _chance_of_means(by_weekday) < 0.05
    ):
        means = np.array([part.mean() for part in by_weekday])
        traffic |= {"requests_per_day": means.mean(), "weekly": (means / means.mean()).tolist()}
        expected, used = means[weekday], 7
        found.append("their shape by weekday")
    if len(days) < 3:
        notes.assumed["day-level noise"] = "Under three days to fit on: none."
    else:
        shock = day_shock(counts, expected, used)
        traffic |= {"shock": shock} if shock else {}
        notes.fitted["day-level noise"] = (
            f"Traffic varies by {shock['sd']:.1%} beyond chance."
            if shock
            else "Traffic varies by chance alone."
        )
    notes.fitted["traffic"] = f"{', '.join(found)}, from {len(days)} whole day{'s' * (len(days) > 1)}."
    return traffic


def day_shock(seen: Array, expected: Array, fitted_means: int = 1) -> dict[str, float] | None:
    """The day-level noise in counts beyond Poisson's, where a test at 5% finds any."""
    freedom = len(seen) - fitted_means
    if freedom < 2 or expected.min() <= 0 or _chance_of_counts(seen, expected, freedom) > 0.05:
        return None
    gaps = seen / expected - 1
    variance = gaps @ gaps / freedom - (1 / expected).mean()
    if variance <= 0:
        return None
    shock = {"sd": min(float(np.sqrt(np.log1p(variance))), 2)}
    persistence = gaps[1:] @ gaps[:-1] / (len(gaps) - 1) / variance
    if persistence > 2 / np.sqrt(len(gaps)):
        shock["persistence"] = min(float(persistence), 0.9)
    return shock


def _chance_of_counts(seen: Array, expected: Array | float, freedom: int) -> float:
    """Pearson's test. It and the next are written out, as scipy.stats takes a second to import."""
    return float(chdtrc(freedom, ((seen - expected) ** 2 / expected).sum()))


def _chance_of_means(groups: list[Array]) -> float:
    """A one-way analysis of variance."""
    whole, within = np.concatenate(groups), sum(len(group) * group.var() for group in groups)
    between, freedoms = len(whole) * whole.var() - within, (len(groups) - 1, len(whole) - len(groups))
    return float(fdtrc(*freedoms, between / freedoms[0] / (within / freedoms[1])))


def fit_users(log: Log, notes: Notes) -> dict[str, Any]:
    """The user base under which as many users would be seen, and two requests as often share one."""
    if log.users is None:
        notes.assumed["users"] = f"No column user_id: {_ASSUMED_USERS:,} users."
        return {"count": _ASSUMED_USERS}
    visits = np.bincount(log.users).astype(float)
    seen, total = len(visits), visits.sum()
    shared = (visits @ (visits - 1) + 0.5) / total**2
    shares = (np.arange(400) + 0.5) / 400

    def base(ratio: float) -> tuple[float, float, float]:
        slope = 2 / (1 + ratio)
        # Users per share of the traffic, as in the simulator's own draw of a visitor.
        density = slope + 2 * (1 - slope) * shares

        def unseen(count: float) -> float:
            return float(seen - count * np.mean(density * -np.expm1(-total / (count * density))))

        most = max(_MOST_USERS, seen)
        count = most if unseen(most) >= 0 else brentq(unseen, seen / 2, most)
        return abs(np.log(np.mean(1 / density) / count / shared)), count, ratio

    _, count, ratio = min(map(base, np.geomspace(1, 1000, 61)))
    notes.fitted["users"] = (
        f"{seen:,} were seen, of about {count:,.0f}. "
        f"The most active come {ratio:.3g} times as often as the least."
    )
    return {"count": min(max(round(count), 1), 100_000_000), "activity_ratio": min(ratio, 1000)}
