"""PID control of a budget and a target."""

from auctionlab.agents.control import Controller, PidControl
from auctionlab.agents.dual import Dual
from auctionlab.scenarios.options.bidders import PidOptions


class Pid(Dual):
    """Watches the same two errors as dual pacing, each through a PID controller."""

    Options = PidOptions

    def controller(self) -> Controller:
        options = self.options
        return PidControl(len(self.goals), options.proportional, options.integral, options.derivative)
