"""The schema of joint auctions: which retailers and brands sponsor an ad together."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SerializeAsAny

from auctionlab.scenarios.section import Count, Money, Rate, Section, Share, Whole, mistake, suggest

ROLES = ("retailer", "brand")
"""By side: an ad's first sponsor is its retailer, and its second its brand."""
MOST_PAIRS = 250_000


class Bundles(Section):
    """Every retailer with every brand, in every request. The other types narrow that down."""

    type: str
    solo: bool = False
    """Whether a retailer that is in no bundle of a request competes in it alone."""

    def pair_count(self, scenario: Any) -> int:
        """At most how many bundles can be candidates."""
        return role_count(scenario, "retailer") * role_count(scenario, "brand")

    def solo_roles(self) -> tuple[str, ...]:
        return ROLES[:1] if self.solo else ()

    def check(self, scenario: Any) -> None:
        """Raise `mistake` if these bundles cannot work in the scenario that holds them."""


class Unbundled(Bundles):
    """No bundles: retailers advertise alone, and with `brands` so do brands."""

    solo: bool = True
    brands: bool = False

    def pair_count(self, scenario: Any) -> int:
        return 0

    def solo_roles(self) -> tuple[str, ...]:
        return super().solo_roles() + (ROLES[1:] if self.brands else ())


class Listed(Bundles):
    pairs: Annotated[
        list[Annotated[list[str], Field(min_length=2, max_length=2)]], Field(max_length=MOST_PAIRS)
    ]
    """Each is a retailer and a brand. A group's name stands for all of its members."""

    def pair_count(self, scenario: Any) -> int:
        sizes = {name: group.count for name, group in scenario.advertisers.items()}
        listed = sum(sizes.get(retailer, 1) * sizes.get(brand, 1) for retailer, brand in self.pairs)
        return min(listed, super().pair_count(scenario))

    def check(self, scenario: Any) -> None:
        groups = scenario.advertisers
        group_of = {name: group for group in groups.values() for name in group.names or ()} | groups
        for index, pair in enumerate(self.pairs):
            for side, name in enumerate(pair):
                if not scenario.names_advertisers(name):
                    known = [n for n, group in groups.items() if group.role == ROLES[side]]
                    fix = suggest(name, [*known, *(f"{n}-1" for n in known)])
                    raise mistake(f"no group or advertiser has this name. {fix}", "pairs", index, side)
                if group_of.get(name, groups.get(name.rpartition("-")[0])).role != ROLES[side]:
                    message = f"{name} is not a {ROLES[side]}. Write each pair as [retailer, brand]."
                    raise mistake(message, "pairs", index, side)


class UniformCount(Bundles):
    """In each request the number of bundles is uniform from none to all, and so is which they are."""


class Bernoulli(Bundles):
    """In each request each pair is a bundle with chance `p`."""

    p: Share


class Formed(Bundles):
    """Retailers and brands propose partnerships, keep those that pay and drop the rest."""

    most_partners: Count = 3
    first_partners: Annotated[Whole, Field(ge=0)] = 1
    proposal_chance: Rate = 0.3
    trial_days: Count = 2
    upkeep: Money = 0
    least_share: Share = 0.25
    memory_days: Count = 10

    def check(self, scenario: Any) -> None:
        if self.first_partners > self.most_partners:
            raise mistake(f"is above most_partners ({self.most_partners}). Lower it.", "first_partners")


TYPES: dict[str, type[Bundles]] = {
    "all": Bundles,
    "listed": Listed,
    "uniform_count": UniformCount,
    "bernoulli": Bernoulli,
    "formed": Formed,
    "none": Unbundled,
}


def _read_bundles(value: Any) -> Any:
    if isinstance(value, Bundles):
        return value
    data = {"type": value} if isinstance(value, str) else value
    if isinstance(data, list):
        raise mistake("a list of bundles is written {type: listed, pairs: [[retailer, brand], ...]}.")
    if not isinstance(data, Mapping) or "type" not in data:
        raise mistake(f"expected a name, or a mapping with 'type' and its options: {', '.join(TYPES)}.")
    name = str(data["type"])
    if name not in TYPES:
        where = () if isinstance(value, str) else ("type",)
        raise mistake(f"unknown type of bundles '{name}'. {suggest(name, TYPES)}", *where)
    return TYPES[name].model_validate(data)


AnyBundles = Annotated[SerializeAsAny[Bundles], BeforeValidator(_read_bundles)]


def bundles_in(scenario: Any) -> Bundles | None:
    """The bundles that reach the auction: a mechanism for single ads sets the scenario's aside."""
    stated: Bundles | None = scenario.bundles
    return stated and getattr(scenario.mechanism, "bundles", stated)


def role_count(scenario: Any, role: str | None) -> int:
    return sum(group.count for group in scenario.advertisers.values() if group.role == role)


def ad_count(scenario: Any) -> int:
    """At most how many ads can be candidates at the start."""
    bundles = bundles_in(scenario)
    if bundles is None:
        return int(scenario.advertiser_count)
    alone = sum(role_count(scenario, role) for role in (None, *bundles.solo_roles()))
    return alone + bundles.pair_count(scenario)


def check_bundles(scenario: Any) -> None:
    roles = {name: group.role for name, group in scenario.advertisers.items() if group.role}
    if scenario.bundles is None:
        if roles:
            message = f"needs the key bundles, which says who pairs with whom: {', '.join(TYPES)}."
            raise mistake(message, "advertisers", next(iter(roles)), "role")
        return
    for role in ROLES[: 1 if isinstance(scenario.bundles, Unbundled) else 2]:
        if role not in roles.values():
            raise mistake(f"no group has role: {role}. Give one that role, or remove bundles.", "bundles")
    if role_count(scenario, "retailer") * role_count(scenario, "brand") > MOST_PAIRS:
        raise mistake(f"retailers × brands is over {MOST_PAIRS:,}. Lower either count.", "bundles")
