"""Options of the bidding rules."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from auctionlab.scenarios.registry import Choice, built_in
from auctionlab.scenarios.section import NonNegative, Number, Positive, mistake

Multiplier = Annotated[Number, Field(ge=1e-6, le=1e6)]


class BidderOptions(Choice):
    kind: ClassVar[str] = "bidder"
    objective: ClassVar[str | None] = None
    """The only objective that the rule can pursue, if it has one."""


@built_in("truthful", "agents.static:Truthful", "Bids value × predicted CVR. Does not pace.")
class TruthfulOptions(BidderOptions):
    pass


@built_in("fixed", "agents.static:Fixed", "Bids a constant multiple of the truthful bid. Does not pace.")
class FixedOptions(BidderOptions):
    multiplier: Annotated[Number, Field(ge=0, le=1e6)]


@built_in(
    "no_regret", "agents.no_regret:NoRegret", "Utility: climbs by experiment, from its own results alone."
)
@built_in(
    "best_response",
    "agents.best_response:BestResponse",
    "Utility (the default): moves to the best point of its bid landscape.",
)
class ShadingOptions(BidderOptions):
    objective: ClassVar[str | None] = "utility"
    start: Multiplier = 1
    speed: Annotated[Positive, Field(le=10)] = 1


@built_in("balanced", "agents.balanced:Balanced", "Utility, under GSP: balanced bidding on slot prices.")
class BalancedOptions(BidderOptions):
    objective: ClassVar[str | None] = "utility"
    moves: Literal["one", "all"] = "one"

    def check(self, scenario: Any) -> None:
        if scenario.mechanism.type != "gsp":
            raise mistake(
                f"balanced bidding is defined for gsp, and the mechanism is {scenario.mechanism.type}. "
                "Use best_response, which works under any mechanism."
            )


@built_in("throttling", "agents.throttling:Throttling", "Value: meets its budget by skipping auctions.")
@built_in("dual", "agents.dual:Dual", "Value (the default): dual pacing of a budget and a target.")
class PacingOptions(BidderOptions):
    objective: ClassVar[str | None] = "value"
    start: Multiplier | None = None
    speed: Annotated[Positive, Field(le=10)] = 1


@built_in("pid", "agents.pid:Pid", "Value: PID control of a budget and a target.")
class PidOptions(BidderOptions):
    objective: ClassVar[str | None] = "value"
    start: Multiplier | None = None
    proportional: NonNegative = 0.05
    integral: NonNegative = 0.05
    derivative: NonNegative = 0.01


@built_in(
    "per_auction",
    "agents.per_auction:PerAuction",
    "Value: the most clicks with every price within its willingness to pay.",
)
class PerAuctionOptions(BidderOptions):
    objective: ClassVar[str | None] = "value"
