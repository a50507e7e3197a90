"""The contract of a mechanism."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from auctionlab.common.arrays import Array
from auctionlab.common.digests import digest
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.outcome import Allocation
from auctionlab.scenarios.distributions import Quantity
from auctionlab.scenarios.objective import Objective
from auctionlab.scenarios.options.mechanisms import MechanismOptions
from auctionlab.scenarios.schema import Scenario

Tables = TypeVar("Tables")


@dataclass(frozen=True)
class Pilot:
    """Unreported auctions for a mechanism to learn from."""

    catalog: Catalog
    draw: Callable[[int, int], tuple[Auctions, Array]]
    """``draw(requests, batch)`` gives auctions and their bids. Each batch number is fresh."""
    values: Mapping[str, Quantity]
    """Each group's value per conversion, as the scenario states it."""
    seed: int
    objective: Objective = field(default_factory=Objective)
    bidding: tuple[Array, ...] = ()
    """Empty where bids are truthful. Where they are logged, the advertisers' state behind them."""

    def content(self) -> str:
        """A digest of all that can be learned from this pilot."""
        auctions, bids = self.draw(min(1024, 1 + 2**22 // max(1, len(self.catalog.ads))), 0)
        beliefs = [part for name, part in vars(self.catalog).items() if name != "derived"]
        return digest(beliefs, self.values, self.seed, self.objective, self.bidding, auctions.profiles, bids)


class Mechanism:
    """Decides who is shown and who pays. A simple mechanism writes only `clear`."""

    Options: ClassVar[type[MechanismOptions]] = MechanismOptions
    cost: ClassVar[float] = 1
    """Roughly how many times slower than GSP it clears. Bid landscapes use smaller samples to match."""

    def __init__(self, options: Any) -> None:
        self.options = options

    def fit(self, pilot: Pilot) -> None:
        """Learn from pilot auctions. This is the only step that may change the mechanism."""

    def basis(self, scenario: Scenario) -> dict[str, Any]:
        """What `fit` rests on. A variant or scheduled change that moves any of it gets a new fit."""
        return {
            "task": (scenario.mechanism, scenario.page, scenario.objective, scenario.bundles),
            "rates": (scenario.prediction, scenario.users.response, scenario.traffic.candidates),
            "groups": {
                name: (group.count, group.value, group.order_value, group.quality)
                for name, group in scenario.advertisers.items()
            },
        }

    def prepare(self, auctions: Auctions) -> Any:
        """Do the work that needs no bids. The result may be cleared at many different bids."""
        return auctions

    def clear(self, prepared: Any, bids: Array) -> Allocation:
        """Fill the pages and set prices per click, each request by itself.

        `bids` is float32, sides × candidates × requests, per click, and must not be changed. An ad
        whose bids sum to 0 is not in the auction.
        """
        raise NotImplementedError

    def rivals(self, prepared: Any, bids: Array) -> Array | None:
        """Optionally, the few candidates (× requests, −1 for none) that can matter to any one ad.

        Counterfactuals then clear each ad against those alone.
        """
        return None

    def tables(self, catalog: Catalog, build: Callable[[Catalog], Tables]) -> Tables:
        """What `build` makes of a catalog, computed once: for work that depends on the profile alone."""
        slot = (self, build.__name__)
        if slot not in catalog.derived:
            catalog.derived[slot] = build(catalog)
        return catalog.derived[slot]

    def __deepcopy__(self, memo: Any) -> "Mechanism":
        return self
