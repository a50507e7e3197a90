"""Options of the revenue-optimal auction."""

from typing import Literal

from auctionlab.scenarios.options.mechanisms import PositionOptions
from auctionlab.scenarios.registry import built_in


@built_in("myerson", "mechanisms.myerson:Myerson", "The truthful auction that earns most from known priors.")
class MyersonOptions(PositionOptions):
    """Ads are ranked by virtual value × pCTR. The levers of a position auction apply on top."""

    prior: Literal["scenario", "bids"] = "scenario"
    """Each group's value distribution: as the scenario states it, or fitted to the pilot's bids."""
