"""Who the advertisers are: the traits that the scenario's seed gives each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from auctionlab.agents.bidder import Goals
from auctionlab.common.arrays import Array
from auctionlab.common.keys import derive_all, key, uniforms
from auctionlab.scenarios.distributions import Distribution, Quantity
from auctionlab.scenarios.groups import QUANTITIES, Group, advertiser_name
from auctionlab.scenarios.schema import Scenario

TREATED = ".treated"
"""Ends the name of the spec under which a group's members live while an experiment treats them."""


class Member(NamedTuple):
    """An advertiser's lasting identity. Those who enter during a run count down from −1."""

    group: str
    number: int
    label: str = ""
    """Its own name, where its group lists names."""

    @property
    def name(self) -> str:
        if self.number < 0:
            return advertiser_name(f"{self.group}-new", -self.number - 1)
        return self.label or advertiser_name(self.group, self.number)


def founders(scenario: Scenario) -> list[Member]:
    return [
        Member(name, number, group.names[number] if group.names else "")
        for name, group in scenario.advertisers.items()
        for number in range(group.count)
    ]


@dataclass(frozen=True, eq=False)
class Roster:
    """Arrays by advertiser id. An id is a place in `members`, and outlives its advertiser's stay."""

    members: tuple[Member, ...]
    specs: Mapping[str, Group]
    ids: Mapping[str, Array]
    """Each group's ids."""
    keys: Array
    value: Array
    """Per conversion: the mean, where it is drawn per request."""
    order_value: Array
    daily_budget: Array
    quality: Array
    maximizes_value: Array
    allowed_per_value: Array
    allowed_per_conversion: Array
    allowed_per_click: Array
    partners: Array | None = None
    """Where sponsors form their own bundles: today's, each as its retailer's id and its brand's."""

    def __len__(self) -> int:
        return len(self.members)

    def __deepcopy__(self, memo: Any) -> "Roster":
        return self

    @classmethod
    def draw(
        cls,
        seed: int,
        specs: Mapping[str, Group],
        members: Sequence[Member],
        treated: frozenset[Member] = frozenset(),
    ) -> "Roster":
        ids: dict[str, list[int]] = {name: [] for name in specs}
        for index, member in enumerate(members):
            ids[member.group + TREATED * (member in treated)].append(index)
        all_numbers = np.array([member.number for member in members], np.int64)
        keys = np.zeros(len(members), np.int64)
        maximizes_value = np.zeros(len(members), np.bool_)
        traits = {name: np.full(len(members), np.nan) for name in QUANTITIES}
        for name, spec in specs.items():
            own = ids[name]
            keys[own] = derive_all(key(seed, "advertiser", name.removesuffix(TREATED)), all_numbers[own])
            maximizes_value[own] = spec.objective == "value"
            for trait, numbers in traits.items():
                if (quantity := getattr(spec, trait)) is not None:
                    numbers[own] = _draw(quantity, trait, keys[own], all_numbers[own])
        per_conversion, per_click = np.nan_to_num(traits["target_cpa"]), np.nan_to_num(traits["target_cpc"])
        return cls(
            members=tuple(members),
            specs=dict(specs),
            ids={name: np.array(own, np.int64) for name, own in ids.items()},
            keys=keys,
            value=traits["value"],
            order_value=np.where(np.isnan(traits["order_value"]), traits["value"], traits["order_value"]),
            daily_budget=np.where(np.isnan(traits["daily_budget"]), np.inf, traits["daily_budget"]),
            quality=traits["quality"],
            maximizes_value=maximizes_value,
            allowed_per_value=(per_conversion + per_click == 0) / np.nan_to_num(traits["target_roas"], nan=1),
            allowed_per_conversion=per_conversion,
            allowed_per_click=per_click,
        )

    def has_role(self, role: str | None) -> Array:
        return np.array([self.specs[member.group].role == role for member in self.members], np.bool_)

    def goals(self, ids: Array | slice, typical_pcvr: Array) -> Goals:
        """`typical_pcvr` is by advertiser id, and only sets where a CPC bidder starts."""
        per_conversion = self.allowed_per_conversion[ids] + self.allowed_per_click[ids] / typical_pcvr[ids]
        value = np.where(self.value[ids] > 0, self.value[ids], np.inf)
        break_even = (self.allowed_per_value[ids] + per_conversion / value).clip(min=1e-9)
        return Goals(
            self.allowed_per_value[ids],
            self.allowed_per_conversion[ids],
            self.allowed_per_click[ids],
            break_even,
        )


def _draw(quantity: Quantity, trait: str, keys: Array, numbers: Array) -> Array | float:
    if isinstance(quantity, list):
        return np.array(quantity)[numbers % len(quantity)]
    if not isinstance(quantity, Distribution):
        return quantity
    return quantity.average() if quantity.per == "request" else quantity.quantile(uniforms(key(trait), keys))
