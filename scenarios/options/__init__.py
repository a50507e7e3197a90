"""The options of every built-in choice. Importing a module here registers its names."""

from auctionlab.scenarios.options import bidders, mechanisms, predictions, responses

__all__ = ["bidders", "mechanisms", "predictions", "responses"]
