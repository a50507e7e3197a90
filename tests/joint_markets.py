"""Small joint markets."""

from markets import mixed, textbook, uniform

from auctionlab.scenarios.changes import with_changes
from auctionlab.scenarios.loader import load_scenario
from auctionlab.simulator.policy import Policy


def paper(retailers=3, brands=5, slots=(0.5, 0.3, 0.15), changes=None):
    """Truthful sponsors with values U[0, 1], and bundles drawn per request."""
    own = {"bidder": "truthful", "value": uniform()}
    market = {
        "page.slots": list(slots),
        "advertisers": {
            "retailers": own | {"role": "retailer", "count": retailers},
            "brands": own | {"role": "brand", "count": brands},
        },
        "bundles": "uniform_count",
    }
    return with_changes(textbook(market), changes or {})


def lively(changes=None):
    """Adapting sponsors of both objectives, budgets that bind, and users who differ."""
    roles = {"advertisers.shops.role": "retailer", "advertisers.autos.role": "brand"}
    return with_changes(mixed(roles | {"bundles": {"type": "formed", "solo": True}}), changes or {})


def policy_of(scenario):
    return Policy.founding(load_scenario(scenario))
