"""The schema of the platform's objective."""

from typing import Any, Self

from pydantic import model_validator

from auctionlab.scenarios.section import Money, NonNegative, Section, mistake


class Objective(Section):
    """The weights of a sum, in money: `clicks` and `orders` are what one of each is worth."""

    revenue: NonNegative = 1
    clicks: Money = 0
    orders: Money = 0
    gmv: NonNegative = 0

    def of(self, revenue: Any, clicks: Any, orders: Any, gmv: Any) -> Any:
        return self.revenue * revenue + self.clicks * clicks + self.orders * orders + self.gmv * gmv

    @model_validator(mode="after")
    def _weighs_something(self) -> Self:
        if not self.of(1, 1, 1, 1):
            raise mistake("at least one weight must be above 0.")
        return self
