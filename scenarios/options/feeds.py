"""Options of the mechanisms that put one ad into a feed."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from auctionlab.scenarios.options.learned import LearnedOptions
from auctionlab.scenarios.options.mechanisms import MechanismOptions, PositionOptions
from auctionlab.scenarios.registry import built_in
from auctionlab.scenarios.section import Count, mistake

_BASELINES = "mechanisms.feed_baselines"


class FeedOptions(MechanismOptions):
    fills_feeds: ClassVar[bool] = True

    def check(self, scenario: Any) -> None:
        if scenario.page.feed is None:
            raise mistake(f"{self.type} puts an ad among organic items. Describe them in page.feed.")
        super().check(scenario)


@built_in("dynamic_position", f"{_BASELINES}:DynamicPosition", "Feed: GSP, then the best predicted position.")
class GspThenPlaceOptions(FeedOptions, PositionOptions):
    pass


@built_in("fixed_position", f"{_BASELINES}:FixedPosition", "Feed: GSP, with the ad always in one position.")
class FixedPositionOptions(GspThenPlaceOptions):
    position: Count = 2

    def check(self, scenario: Any) -> None:
        super().check(scenario)
        if self.position > len(scenario.page.slots):
            raise mistake(f"the page has positions 1 to {len(scenario.page.slots)}.", "position")


@built_in(
    "optimal", f"{_BASELINES}:Optimal", "Feed: the best truthful mechanism. An oracle: it reads true rates."
)
@built_in("ias", f"{_BASELINES}:Ias", "Feed: virtual value plus weighted GMV, on separable CTRs.")
@built_in("score_weighted_vcg", f"{_BASELINES}:ScoreWeightedVcg", "Feed: virtual value × CTR, blind to GMV.")
class VirtualFeedOptions(FeedOptions):
    prior: Literal["scenario", "bids"] = "scenario"

    @property
    def is_oracle(self) -> bool:
        return self.type == "optimal"


@built_in(
    "miaa", "mechanisms.miaa:Miaa", "Feed: a learned affine maximizer picks the ad, position and price."
)
class MiaaOptions(FeedOptions, LearnedOptions):
    steps: Annotated[Count, Field(le=1_000_000)] = 2500
    width: Annotated[Count, Field(le=512)] = 64
    sees_identity: bool = True
