"""Each arm's policy as the first replication opens, and saving the mechanisms that ask for it."""

from collections.abc import Mapping
from functools import cache

from auctionlab.common import progress
from auctionlab.common.errors import InputError
from auctionlab.mechanisms.learned import LearnedMechanism
from auctionlab.scenarios.schedule import on_day
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.simulator.market import Market
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.retraining import MechanismRetraining
from auctionlab.studies.replication import warmed_up


def opening_policies(arms: Mapping[str, Scenario]) -> dict[str, Policy]:
    """The policies of day 0. The market is warmed up only if a mechanism learns from it."""
    arms = dict(arms)
    _refuse_shared_files(arms)
    founding = Policy.founding(arms[BASELINE])

    @cache
    def warm() -> Market:
        with progress.task("Warming up", arms[BASELINE].warmup_days) as advance:
            return warmed_up(arms[BASELINE], 0, lambda: advance(1))

    policies = {}
    for name, scenario in arms.items():
        if MechanismRetraining.is_named(scenario):
            market = warm().fork()
            market.follow(scenario)
            market.open_round()
            policies[name] = market.policy
        else:
            policies[name] = Policy.founding(on_day(scenario, 0), founding)
        mechanism = policies[name].mechanism
        if isinstance(mechanism, LearnedMechanism) and mechanism.options.save:
            mechanism.save(mechanism.options.save)
    return policies


def _refuse_shared_files(arms: Mapping[str, Scenario]) -> None:
    writers: dict[str, str] = {}
    for name, scenario in arms.items():
        path = getattr(scenario.mechanism, "save", None)
        if path and writers.setdefault(path, name) != name:
            raise InputError(
                f"mechanism.save: the arms {writers[path]} and {name} would both write {path}. "
                "Give the variant a file of its own, or mechanism.save: null."
            )
