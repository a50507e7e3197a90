"""The contract of a bidding rule, and all that a rule may know."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.mechanisms.landscape import Landscape
from auctionlab.scenarios.options.bidders import BidderOptions


@dataclass(frozen=True)
class Goals:
    """What a group's advertisers want, one number each.

    The three allowances add up to the most that an advertiser is willing to pay for what it got.
    A ROAS target of 2 allows 0.5 per unit of value, and a utility maximizer allows 1.
    """

    allowed_per_value: Array
    allowed_per_conversion: Array
    allowed_per_click: Array
    break_even: Array
    """The multiplier at which a typical bid equals the allowance for its click."""

    def __len__(self) -> int:
        return len(self.break_even)

    def allowance(self, value: Array, conversions: Array, clicks: Array) -> Array:
        per_result = self.allowed_per_value * value + self.allowed_per_conversion * conversions
        return per_result + self.allowed_per_click * clicks


@dataclass
class Feedback:
    """Each advertiser's own results since its last update. "Expected" is by the platform's predictions."""

    auctions: Array
    """Auctions entered."""
    blocked: Array
    """Auctions missed because the budget did not cover the bid."""
    impressions: Array
    top_impressions: Array
    """Those in the first slot."""
    expected_clicks: Array
    expected_spend: Array
    expected_conversions: Array
    expected_value: Array
    clicks: Array
    spend: Array
    conversions: Array
    """Conversions that came in, from clicks of any age."""
    conversions_due: Array
    """How many the predictions said would come in."""
    even_spend: Array
    """The spend that would have used up what was left of the budget evenly by the day's end."""
    budget: Array
    """Today's budget: infinite where there is none."""
    budget_left: Array
    day_left: float
    """The share of today's traffic that is forecast still to come."""
    days: float
    """The time that these results cover, in days' worth of traffic."""
    round: int
    """The coming round, counted from the end of the warm-up."""
    key: int
    """A key for any random choice that the rule makes now."""
    landscape: Landscape | None = None
    """For a rule whose `sees` is "landscape", when `probes` asked for one."""
    slot_prices: Array | None = None
    """For a rule whose `sees` is "slot_prices": slots × advertisers, as multiples of the truthful bid."""
    slots: Array | None = None
    """The slots' CTR factors, beside `slot_prices`."""
    has_turn: Array | None = None
    """For a rule that `takes_turns`: true for one such advertiser in the whole market, drawn each round."""


class Bidder:
    """Sets the multipliers of a group's advertisers. Each bids its multiplier × value × predicted CVR.

    Keep what a rule learns in arrays with one item per advertiser on the first axis, and entrants
    will be added to them.
    """

    Options: ClassVar[type[BidderOptions]] = BidderOptions
    sees: ClassVar[Literal["nothing", "results", "landscape", "slot_prices"]] = "results"
    takes_turns = False
    serves_many_groups: ClassVar[bool] = False
    """Whether groups that bid alike may share one instance, which saves its cost in every round."""

    def __init__(self, options: Any, goals: Goals) -> None:
        self.options = options
        self.goals = goals
        self.multiplier = np.ones(len(goals))
        self.participation = np.ones(len(goals))
        """The chance of entering each auction."""
        self.start()

    def start(self) -> None:
        """Set the first multipliers and any state."""

    def probes(self, round: int) -> Array | None:
        """The factors (tries × advertisers) of today's bids at which to see the landscape now, if any."""
        return None

    def update(self, feedback: Feedback) -> None:
        """Set `multiplier` for the coming round."""
        raise NotImplementedError

    def restart_accounts(self) -> None:
        """Forget past gains and losses, as the arms part."""
