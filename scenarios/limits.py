"""How much memory a scenario will need, so that one that cannot fit is refused before any work."""

import os
from typing import Any, NamedTuple

from auctionlab.scenarios.section import mistake

_DEFAULT_GB = 16.0


class Use(NamedTuple):
    size: float
    """In bytes, as measured from the peaks of real runs."""
    grows_with: str
    key: str
    """The key to blame."""
    in_each_worker: bool = True


def memory_uses(scenario: Any) -> list[Use]:
    users, experiment = scenario.users, scenario.experiment
    days = max(scenario.days, experiment.lengths[-1] if experiment else 0)
    entering = sum(group.entry.per_day for group in scenario.advertisers.values() if group.entry)
    advertisers = scenario.advertiser_count + entering * (scenario.warmup_days + days)
    arms = 1 + len(scenario.arm_changes) + (scenario.search.evaluations if scenario.search else 0)
    runs = arms * (scenario.precision.max_replications if scenario.precision else scenario.replications)
    designs = len(experiment.designs) if experiment else 0
    markets = 3 + 3 * designs
    waits = users.conversion_delay.max_days * scenario.rounds_per_day if users.conversion_delay else 1
    late = 24 * len(experiment.lengths) if experiment and users.conversion_delay else 0
    rounds, entries = days * scenario.rounds_per_day, scenario.candidate_count * scenario.profile_count
    return [
        Use(
            600 * advertisers * days * runs, "advertisers × days × replications × arms", "replications", False
        ),
        Use(450 * rounds * runs, "rounds × replications × arms", "rounds_per_day", False),
        Use(25_000 * advertisers, "advertisers", "advertisers"),
        Use((40 + 24 * min(arms, 9)) * entries, "candidates × users.profiles", "traffic.candidates"),
        Use(
            40 * advertisers * waits * (markets + min(arms - 1, 8)),
            "advertisers × the rounds in max_days",
            "users.conversion_delay",
        ),
        Use(
            users.count * (8 * markets * bool(users.fatigue) + 2 * designs * (56 + late)),
            "users",
            "users.count",
        ),
    ]


def check_memory(scenario: Any) -> None:
    uses = memory_uses(scenario)
    needed, allowed = sum(use.size for use in uses) / 1e9, _allowed_gb()
    if needed > allowed:
        raise mistake(
            f"this needs about {needed:,.0f} GB of memory, and the limit is {allowed:g}. "
            f"Most goes to {max(uses).grows_with}. Lower that, or raise AUCTIONLAB_MEMORY_GB.",
            *max(uses).key.split("."),
        )


def workers_that_fit(scenario: Any) -> float:
    """How many markets the limit has room for, beside the one that the main process holds."""
    uses = memory_uses(scenario)
    spare = 1e9 * _allowed_gb() - sum(use.size for use in uses)
    return spare / max(1, sum(use.size for use in uses if use.in_each_worker))


def _allowed_gb() -> float:
    try:
        return float(os.environ.get("AUCTIONLAB_MEMORY_GB") or _DEFAULT_GB)
    except ValueError:
        raise mistake("AUCTIONLAB_MEMORY_GB must be a plain number, such as 32.") from None
