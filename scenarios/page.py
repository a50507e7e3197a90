"""The schema of the page on which ads are shown: ad slots, or a feed."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from auctionlab.scenarios.distributions import Quantity, drawn_per_request
from auctionlab.scenarios.registry import entries
from auctionlab.scenarios.section import Number, Rate, Section, mistake

MOST_POSITIONS = 12
MOST_LIST_ENTRIES = 16_000_000
Effect = Annotated[Number, Field(ge=-2, le=2)]


class Feed(Section):
    """Organic items fill every position but the one that an ad may take."""

    organic_gmv: Quantity
    organic_ctr: Annotated[Number, Field(ge=1e-6, le=0.9)] = 0.03
    similarity: Effect = 0.3
    contrast: Effect = 0.15
    ad_drag: Annotated[Number, Field(ge=0, le=0.9)] = 0.05

    @field_validator("organic_gmv")
    @classmethod
    def _drawn_by_item(cls, gmv: Any) -> Any:
        if isinstance(gmv, list) or drawn_per_request(gmv):
            raise mistake("this is drawn once for each organic item. Give a number or a plain distribution.")
        return gmv


class Page(Section):
    slots: Annotated[list[Rate], Field(min_length=1, max_length=100)] = [1.0]
    feed: Feed | None = None

    @field_validator("slots")
    @classmethod
    def _best_first(cls, slots: list[float]) -> list[float]:
        if any(lower > upper for upper, lower in pairwise(slots)):
            raise mistake("a slot cannot draw more clicks than the one above it. List the best slot first.")
        return slots

    @model_validator(mode="after")
    def _feed_has_room(self) -> Self:
        if self.feed and not 2 <= len(self.slots) <= MOST_POSITIONS:
            message = (
                f"a feed has 2 to {MOST_POSITIONS} positions. List a factor for each, the ad's included."
            )
            raise mistake(message, "slots")
        return self

    def check(self, scenario: Any) -> None:
        """Raise `mistake` if a feed cannot work in the scenario that holds it."""
        if not self.feed:
            return
        if scenario.bundles:
            raise mistake("a feed takes ads with one sponsor. Remove bundles, or the feed.", "feed")
        mechanism = scenario.mechanism
        built_in = isinstance(entries("mechanism")[mechanism.type].target, str)
        if built_in and not getattr(mechanism, "fills_feeds", False):
            message = (
                f"{mechanism.type} fills ad slots, and cannot place an ad in a feed. Use fixed_position "
                "(which is GSP), dynamic_position, score_weighted_vcg, ias, miaa or optimal."
            )
            raise mistake(message, "feed")
        if len(self.slots) ** 2 * scenario.candidate_count * scenario.profile_count > MOST_LIST_ENTRIES:
            message = f"positions² × candidates × users.profiles is over {MOST_LIST_ENTRIES:,}. Lower one."
            raise mistake(message, "feed")
