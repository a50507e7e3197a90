"""Options of JRegNet, and of its two baselines for ads with one sponsor."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from auctionlab.scenarios.bundles import Bundles, Unbundled
from auctionlab.scenarios.options.learned import LearnedOptions
from auctionlab.scenarios.registry import built_in
from auctionlab.scenarios.section import Count, Number, mistake

MOST_SLOTS = 10
_TARGET = "mechanisms.jregnet:JRegNet"


@built_in("jregnet", _TARGET, "Networks that fill the page and charge both sponsors, at a small regret.")
class JRegNetOptions(LearnedOptions):
    regret: Annotated[Number, Field(gt=0, le=0.5)] = 0.004
    """The regret that training allows, summed over sponsors, as a share of revenue."""
    steps: Annotated[Count, Field(le=1_000_000)] = 4000
    width: Annotated[Count, Field(le=1024)] = 48
    layers: Annotated[Count, Field(le=8)] = 3

    def check(self, scenario: Any) -> None:
        super().check(scenario)
        if len(scenario.page.slots) > MOST_SLOTS:
            raise mistake(f"{self.type} fills at most {MOST_SLOTS} slots. Shorten page.slots.", "type")


@built_in("regretnet", _TARGET, "JRegNet's networks with retailers alone, or in a market without bundles.")
class RegretNetOptions(JRegNetOptions):
    bundles: ClassVar[Bundles] = Unbundled(type="none")


@built_in("iregnet", _TARGET, "JRegNet's networks with retailers and brands each bidding for its own ad.")
class IRegNetOptions(JRegNetOptions):
    bundles: ClassVar[Bundles] = Unbundled(type="none", brands=True)
