"""Which test design can carry which treatment, and treating only some advertisers."""

import numpy as np

from auctionlab.agents.roster import TREATED
from auctionlab.common.arrays import Array
from auctionlab.common.keys import uniforms
from auctionlab.scenarios.experiment import Design, Experiment
from auctionlab.scenarios.options.mechanisms import PositionOptions
from auctionlab.scenarios.resolved import differences
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.market import Market
from auctionlab.simulator.retraining import MechanismRetraining

_PER_REQUEST = ("mechanism", "prediction", "page", "objective", "users.response")
_PER_ADVERTISER = ("advertisers", "mechanism.reserve", "mechanism.advertiser_reserves", "mechanism.boosts")


def refusal(design: Design, experiment: Experiment, base: Scenario, treatment: Scenario) -> str | None:
    """Why a design cannot carry the treatment, if it cannot."""
    changed = list(differences(base, treatment))

    def outside(sections: tuple[str, ...]) -> str | None:
        return next(
            (key for key in changed if not any(f"{key}.".startswith(f"{s}.") for s in sections)), None
        )

    if design.type == "advertiser_split":
        return _advertiser_refusal(outside(_PER_ADVERTISER), base, treatment, experiment)
    if any(key.startswith("traffic.") and key != "traffic.candidates" for key in changed):
        return "The treatment changes how many requests arrive, which a comparison per request cannot see."
    if design.type == "budget_split":
        return None
    if key := outside(_PER_REQUEST):
        arms = "Treated and control users" if design.type == "user_split" else "Treated and control periods"
        return f"{arms} share one set of advertisers and one market, so {key} cannot differ between them."
    sees = {group.rule.implementation().sees for group in base.advertisers.values()}
    if design.type == "user_split" and "slot_prices" in sees:
        return "Balanced bidders need one set of slot prices, and a split of users gives two."
    own_model = base.prediction != treatment.prediction and (
        treatment.prediction.retraining or base.prediction.retraining
    )
    if own_model or (base.mechanism != treatment.mechanism and MechanismRetraining.is_named(treatment)):
        return "The arms would retrain on each other's traffic. Test fixed models, or split the budgets."
    return None


def _advertiser_refusal(
    shared_key: str | None, base: Scenario, treatment: Scenario, experiment: Experiment
) -> str | None:
    if shared_key:
        return f"Treated and control advertisers share their auctions, so {shared_key} cannot differ."
    if base.mechanism != treatment.mechanism and not isinstance(base.mechanism, PositionOptions):
        return f"{base.mechanism.type} has one reserve for all advertisers."
    make_up = [
        {name: (g.count, g.entry, g.role) for name, g in s.advertisers.items()} for s in (base, treatment)
    ]
    if make_up[0] != make_up[1]:
        return "The treatment changes who is in the market, so there is no fixed set of advertisers to split."
    if base.schedule:
        return "Scheduled changes apply to whole groups, and this design divides groups."
    if not 0 < round(experiment.share * base.advertiser_count) < base.advertiser_count:
        return (
            f"A share of {experiment.share:.0%} of {base.advertiser_count} advertisers leaves one arm empty."
        )
    return None


def chosen_advertisers(market: Market, advertisers: Array, share: float, assignment: int) -> Array:
    """Which of `advertisers` are treated: a fixed number of them, at random."""
    order = uniforms(assignment, market.population.roster.keys[advertisers]).argsort().argsort()
    return np.asarray(order < round(share * len(advertisers)))


def treat_advertisers(market: Market, treated: Array, treatment: Scenario) -> None:
    """Put the advertisers with the ids `treated` under the treatment's terms, and no others."""
    base, population = market.plan, market.population
    members = [population.roster.members[index] for index in treated]
    groups = dict(base.advertisers)
    for name, spec in treatment.advertisers.items():
        if spec != base.advertisers[name]:
            groups[name + TREATED] = spec.model_copy(update={"count": 0, "entry": None})
    population.treated = frozenset(member for member in members if member.group + TREATED in groups)
    mechanism, after = base.mechanism, treatment.mechanism
    if isinstance(mechanism, PositionOptions) and isinstance(after, PositionOptions) and mechanism != after:
        reserves = dict.fromkeys(base.advertisers, mechanism.reserve)
        reserves |= {
            name: max(floor, mechanism.reserve) for name, floor in mechanism.advertiser_reserves.items()
        }
        boosts = dict(mechanism.boosts)
        for member in members:
            own = after.advertiser_reserves
            reserves[member.name] = max(after.reserve, own.get(member.name, own.get(member.group, 0)))
            if after.boosts != mechanism.boosts:
                boosts[member.name] = after.boosts.get(member.name, after.boosts.get(member.group, 1))
        mechanism = mechanism.model_copy(
            update={"reserve": 0, "advertiser_reserves": reserves, "boosts": boosts}
        )
    market.follow(base.model_copy(update={"advertisers": groups, "mechanism": mechanism}))
