"""Options of the mechanisms."""

from typing import Any, ClassVar

from auctionlab.scenarios.registry import Choice, built_in
from auctionlab.scenarios.section import Money, NonNegative, Share, Whole, mistake, suggest


class MechanismOptions(Choice):
    kind: ClassVar[str] = "mechanism"


@built_in("first_price", "mechanisms.position:FirstPrice", "Each winner pays its own bid.")
@built_in("vcg", "mechanisms.position:Vcg", "Each winner pays for the clicks it takes from others. Truthful.")
@built_in("gsp", "mechanisms.position:Gsp", "Each winner pays the lowest bid that keeps its slot.")
class PositionOptions(MechanismOptions):
    """Ads are ranked by ``boost × bid × pCTR ** squashing``."""

    reserve: Money = 0
    segment_reserves: dict[Whole, Money] = {}
    advertiser_reserves: dict[str, Money] = {}
    squashing: NonNegative = 1
    boosts: dict[str, NonNegative] = {}
    quality_floor: Share = 0

    def check(self, scenario: Any) -> None:
        for segment in self.segment_reserves:
            if not 0 <= segment < scenario.users.segments:
                last = scenario.users.segments - 1
                raise mistake(
                    f"segments run from 0 to {last}; see users.segments.", "segment_reserves", segment
                )
        for option in ("advertiser_reserves", "boosts"):
            for name in getattr(self, option):
                if not scenario.names_advertisers(name):
                    fix = suggest(name, scenario.advertisers)
                    raise mistake(f"no group or advertiser has this name. {fix}", option, name)
