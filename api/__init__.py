"""auctionlab: simulate an ad market whose advertisers react.

>>> import auctionlab
>>> results = auctionlab.run("quickstart")
>>> results.effects
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from auctionlab.agents.bidder import Bidder as Bidder
    from auctionlab.agents.bidder import Feedback as Feedback
    from auctionlab.auditing import audit as audit
    from auctionlab.calibrating import calibrate as calibrate
    from auctionlab.catalogue import choices as choices
    from auctionlab.common.errors import InputError as InputError
    from auctionlab.folders import load_results as load_results
    from auctionlab.folders import save as save
    from auctionlab.mechanisms.auctions import Auctions as Auctions
    from auctionlab.mechanisms.mechanism import Mechanism as Mechanism
    from auctionlab.mechanisms.outcome import Outcome as Outcome
    from auctionlab.mechanisms.position import winning_bids as winning_bids
    from auctionlab.mechanisms.ranking import rank as rank
    from auctionlab.planning import plan as plan
    from auctionlab.prediction.fitted import FittedModel as FittedModel
    from auctionlab.prediction.fitted import load_model as load_model
    from auctionlab.prediction.frames import NoSignalWarning as NoSignalWarning
    from auctionlab.prediction.frames import fit_model as fit_model
    from auctionlab.prediction.predictor import Predictor as Predictor
    from auctionlab.running import run as run
    from auctionlab.scenarios.loader import load_scenario as load_scenario
    from auctionlab.scenarios.plugins import load_plugins as load_plugins
    from auctionlab.scenarios.plugins import register as register
    from auctionlab.scenarios.schema import Scenario as Scenario
    from auctionlab.simulator.market import Market as Market
    from auctionlab.studies.checks import check_bidder as check_bidder
    from auctionlab.studies.checks import check_mechanism as check_mechanism
    from auctionlab.studies.request_log import LogOptions as LogOptions
    from auctionlab.studies.results import Results as Results

# Imported on first use, so that checking a scenario loads neither Mesa, Numba nor torch.
_MODULES = {
    "Auctions": "mechanisms.auctions",
    "Bidder": "agents.bidder",
    "Feedback": "agents.bidder",
    "FittedModel": "prediction.fitted",
    "InputError": "common.errors",
    "LogOptions": "studies.request_log",
    "Market": "simulator.market",
    "Mechanism": "mechanisms.mechanism",
    "NoSignalWarning": "prediction.frames",
    "Outcome": "mechanisms.outcome",
    "Predictor": "prediction.predictor",
    "Results": "studies.results",
    "Scenario": "scenarios.schema",
    "audit": "auditing",
    "calibrate": "calibrating",
    "check_bidder": "studies.checks",
    "check_mechanism": "studies.checks",
    "choices": "catalogue",
    "fit_model": "prediction.frames",
    "load_model": "prediction.fitted",
    "load_plugins": "scenarios.plugins",
    "load_results": "folders",
    "load_scenario": "scenarios.loader",
    "plan": "planning",
    "rank": "mechanisms.ranking",
    "register": "scenarios.plugins",
    "run": "running",
    "save": "folders",
    "winning_bids": "mechanisms.position",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("auctionlab")
    if name not in _MODULES:
        raise AttributeError(f"module 'auctionlab' has no attribute '{name}'")
    return getattr(import_module(f"auctionlab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
