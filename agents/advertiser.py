"""The advertiser as a Mesa agent: it decides, day by day, whether to stay and how much to commit."""

import math
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Self

import mesa

from auctionlab.agents.roster import Member
from auctionlab.scenarios.groups import Group

if TYPE_CHECKING:
    from mesa import Model

_DEFAULT_HALF_LIFE_DAYS = 3
_IMMUTABLE = (int, float, Member, type(None))


class Advertiser(mesa.Agent):
    def __init__(self, model: "Model", advertiser_id: int, member: Member) -> None:
        super().__init__(model)
        # Mesa's own counter restarts in a copied model, and would keep every model alive.
        self.unique_id = advertiser_id
        mesa.Agent._ids.pop(model, None)
        self.member = member
        self.has_left = False
        self.budget_factor = 1.0
        self.recent_value = 0.0
        self.recent_spend = 0.0

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Each fork of a market copies every agent, and the general way is several times slower."""
        twin = memo[id(self)] = object.__new__(type(self))
        for name, part in vars(self).items():
            setattr(twin, name, part if isinstance(part, _IMMUTABLE) else deepcopy(part, memo))
        return twin

    def recast(self, kind: type["Advertiser"]) -> "Advertiser":
        """This advertiser in another role, with its history but no partners."""
        self.remove()
        agent = kind(self.model, self.unique_id, self.member)
        agent.has_left, agent.budget_factor = self.has_left, self.budget_factor
        agent.recent_value, agent.recent_spend = self.recent_value, self.recent_spend
        return agent

    def satisfaction(self, spec: Group) -> float:
        """Recent value per unit of spend, over the return that the advertiser requires, within 1/10 to 10."""
        if self.recent_spend == 0:
            return 10.0 if self.recent_value > 0 else 1.0
        return min(max(self.recent_value / self.recent_spend / spec.required_return, 0.1), 10.0)

    def review_day(self, spec: Group, value: float, spend: float, luck: float) -> None:
        """React to a finished day. `luck` is a uniform draw."""
        response = spec.budget_response
        keep = 0.5 ** (1 / (response.half_life_days if response else _DEFAULT_HALF_LIFE_DAYS))
        self.recent_value = keep * self.recent_value + value
        self.recent_spend = keep * self.recent_spend + spend
        satisfaction = self.satisfaction(spec)
        if response:
            wanted = min(max(satisfaction**response.elasticity, 1 / response.limit), response.limit)
            self.budget_factor = math.exp(keep * math.log(self.budget_factor) + (1 - keep) * math.log(wanted))
        if spec.exit:
            self.has_left = luck < spec.exit.daily_chance * satisfaction**-spec.exit.sensitivity
