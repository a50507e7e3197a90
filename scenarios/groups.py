"""The schema of a group of advertisers."""

from typing import Annotated, Literal, Self

from pydantic import Field, SerializeAsAny, model_validator

from auctionlab.scenarios.distributions import Quantity, can_be_zero, drawn_per_request
from auctionlab.scenarios.forces import BudgetResponse, Entry, Exit
from auctionlab.scenarios.options.bidders import BidderOptions, PacingOptions, ShadingOptions
from auctionlab.scenarios.registry import chosen
from auctionlab.scenarios.section import Count, NonNegative, Positive, Section, Whole, mistake

MOST_ADVERTISERS = 100_000
TARGETS = ("target_roas", "target_cpa", "target_cpc")
QUANTITIES = ("value", "order_value", "daily_budget", "quality", *TARGETS)
_DEFAULT_RULES = {"utility": ShadingOptions(type="best_response"), "value": PacingOptions(type="dual")}


class Group(Section):
    count: Annotated[Whole, Field(ge=0, le=MOST_ADVERTISERS)] = 1
    names: list[Annotated[str, Field(min_length=1)]] | None = None
    role: Literal["retailer", "brand"] | None = None
    objective: Literal["utility", "value"] = "utility"
    value: Quantity
    order_value: Quantity | None = None
    daily_budget: Quantity | None = None
    target_roas: Quantity | None = None
    target_cpa: Quantity | None = None
    target_cpc: Quantity | None = None
    quality: Quantity = 1
    bidder: Annotated[SerializeAsAny[BidderOptions], chosen("bidder")] | None = None
    reacts_every: Count = 1
    value_noise: Annotated[NonNegative, Field(le=2)] = 0
    multipliers: Literal["one", "per_segment"] = "one"
    required_return: Positive = 1
    entry: Entry | None = None
    exit: Exit | None = None
    budget_response: BudgetResponse | None = None

    @property
    def rule(self) -> BidderOptions:
        """The bidding rule: the one named, or the default for the objective."""
        return self.bidder or _DEFAULT_RULES[self.objective]

    @model_validator(mode="after")
    def _quantities_fit(self) -> Self:
        if self.names is not None and len(self.names) != self.count:
            raise mistake(
                f"lists {len(self.names)} names, but count is {self.count}. Give one each.", "names"
            )
        for name in QUANTITIES:
            quantity = getattr(self, name)
            if drawn_per_request(quantity) and name != "value":
                raise mistake("only value can be drawn per request. Remove this key.", name, "per")
            if isinstance(quantity, list) and (len(quantity) != self.count or not quantity):
                raise mistake(
                    f"lists {len(quantity)} numbers, but count is {self.count}. Give one each.", name
                )
        return self

    @model_validator(mode="after")
    def _goals_fit(self) -> Self:
        targets = [name for name in TARGETS if getattr(self, name) is not None]
        if targets and self.objective == "utility":
            raise mistake(
                "a utility maximizer has no target. Set objective: value, or remove it.", targets[0]
            )
        if len(targets) > 1:
            raise mistake(f"a group has one target, and {targets[0]} is set too. Remove one.", targets[1])
        if targets and can_be_zero(getattr(self, targets[0])):
            raise mistake("must be above 0.", targets[0])
        if self.rule.objective not in (None, self.objective):
            raise mistake(
                f"{self.rule.type} pursues objective: {self.rule.objective}, and this group's is "
                f"{self.objective}. Change the objective or the bidder.",
                "bidder",
            )
        if self.budget_response and self.daily_budget is None:
            raise mistake("there is no budget to move. Set daily_budget.", "budget_response")
        if self.multipliers == "per_segment" and self.rule.type in ("truthful", "fixed"):
            raise mistake(
                f"{self.rule.type} learns no multipliers. Choose an adaptive bidder.", "multipliers"
            )
        return self


def advertiser_name(group: str, index: int) -> str:
    return f"{group}-{index + 1}"
