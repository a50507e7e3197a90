"""How much memory a scenario will need, so that one that cannot fit is refused before any work."""

import os
from typing import Any

from auctionlab.scenarios.section import mistake

_DEFAULT_GB = 16.0


def memory_parts(scenario: Any) -> list[tuple[float, str, tuple[str, ...]]]:
    """Each large use of memory: its bytes, what it grows with, and the key to blame."""
    days, users, experiment = scenario.days, scenario.users, scenario.experiment
    entering = sum(group.entry.per_day for group in scenario.advertisers.values() if group.entry)
    advertisers = scenario.advertiser_count + entering * (scenario.warmup_days + days)
    arms = 1 + len(scenario.arm_changes) + (scenario.search.evaluations if scenario.search else 0)
    runs = arms * (scenario.precision.max_replications if scenario.precision else scenario.replications)
    markets = 3 + (3 * len(experiment.designs) if experiment else 0)
    waits = users.conversion_delay.max_days * scenario.rounds_per_day if users.conversion_delay else 1
    tallies = 2 * len(experiment.designs) if experiment else 0
    late = 24 * len(experiment.lengths) if experiment and users.conversion_delay else 0
    return [
        (600 * advertisers * days * runs, "advertisers × days × replications × arms", ("replications",)),
        (450 * days * scenario.rounds_per_day * runs, "rounds × replications × arms", ("rounds_per_day",)),
        (
            (40 + 24 * min(arms, 9)) * scenario.candidate_count * scenario.profile_count,
            "candidates × users.profiles",
            ("traffic", "candidates"),
        ),
        (
            40 * advertisers * waits * (markets + min(arms - 1, 8)),
            "advertisers × the rounds in max_days",
            ("users", "conversion_delay"),
        ),
        (
            users.count * (8 * markets * bool(users.fatigue) + (56 + late) * tallies),
            "users",
            ("users", "count"),
        ),
    ]


def check_memory(scenario: Any) -> None:
    parts = memory_parts(scenario)
    needed = sum(size for size, _, _ in parts) / 1e9
    try:
        allowed = float(os.environ.get("AUCTIONLAB_MEMORY_GB") or _DEFAULT_GB)
    except ValueError:
        raise mistake("AUCTIONLAB_MEMORY_GB must be a plain number, such as 32.") from None
    if needed > allowed:
        _, cause, keys = max(parts)
        message = f"this needs about {needed:,.0f} GB of memory, and the limit is {allowed:g}."
        raise mistake(f"{message} Most goes to {cause}. Lower that, or raise AUCTIONLAB_MEMORY_GB.", *keys)
