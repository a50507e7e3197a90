"""Retailers and brands: advertisers who choose with whom they sponsor an ad."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from auctionlab.agents.advertiser import Advertiser
from auctionlab.agents.roster import Member
from auctionlab.scenarios.bundles import Formed

if TYPE_CHECKING:
    from mesa import Model


@dataclass
class Partnership:
    """One partner's view of a bundle."""

    days: int = 0
    gain: float = 0.0
    """Per day, lately: its surplus from the bundle, or the value if that is what it maximizes."""


class Sponsor(Advertiser):
    def __init__(self, model: "Model", advertiser_id: int, member: Member) -> None:
        super().__init__(model, advertiser_id, member)
        self.partners: dict[int, Partnership] = {}
        self.shunned_until: dict[int, int] = {}
        """For each partner that it dropped, the day from which it would try again."""

    def record(self, partner: int, gain: float, terms: Formed) -> None:
        partnership = self.partners[partner]
        partnership.days += 1
        partnership.gain += (gain - partnership.gain) / min(partnership.days, terms.trial_days)

    def disappointments(self, terms: Formed) -> list[int]:
        """The partners whose trial is over, and who do not pay their upkeep or fall far short of the best."""
        tried = {partner: own.gain for partner, own in self.partners.items() if own.days >= terms.trial_days}
        least = terms.least_share * max(tried.values(), default=0)
        return [partner for partner, gain in tried.items() if gain <= terms.upkeep or gain < least]

    def would_take(self, other: "Sponsor", terms: Formed, day: int) -> bool:
        is_new = other.unique_id not in self.partners and self.shunned_until.get(other.unique_id, day) <= day
        return is_new and len(self.partners) < terms.most_partners

    def propose(self, other: "Sponsor", terms: Formed, day: int) -> None:
        if self.would_take(other, terms, day) and other.would_take(self, terms, day):
            self.partners[other.unique_id], other.partners[self.unique_id] = Partnership(), Partnership()

    def drop(self, other: "Sponsor", until: int) -> None:
        self.partners.pop(other.unique_id, None)
        other.partners.pop(self.unique_id, None)
        self.shunned_until[other.unique_id] = until


class Retailer(Sponsor):
    """Sells the product. It can also advertise alone."""


class Brand(Sponsor):
    """Makes the product, and pays towards a retailer's ad for it."""


BY_ROLE: dict[str | None, type[Advertiser]] = {None: Advertiser, "retailer": Retailer, "brand": Brand}
