"""Options of a market that was fitted to a log: its requests, its predictions and its bids."""

import json
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, PrivateAttr, model_validator

from auctionlab.scenarios.options.bidders import BidderOptions, Multiplier
from auctionlab.scenarios.options.predictions import PredictionOptions
from auctionlab.scenarios.options.responses import ResponseOptions
from auctionlab.scenarios.registry import built_in
from auctionlab.scenarios.section import FilePath, Share, mistake

FORMAT = 1


class Header(NamedTuple):
    """What a fitted file says of itself."""

    requests: int
    candidates: int
    """The most in any request."""
    names: list[str]
    days: int
    """0 for a sample of the requests. Otherwise the file holds these days in full, to be replayed."""
    users: int


def read_header(path: str) -> Header:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            description = json.loads(file.get_tensor("description").tobytes())
        if (version := description.pop("format")) == FORMAT:
            return Header(**description)
    except FileNotFoundError:
        raise mistake(
            f"{path} is missing. Keep it beside the scenario that calibrate wrote.", "file"
        ) from None
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        raise mistake(f"{path} is not a whole file from auctionlab calibrate.", "file") from None
    raise mistake(f"{path} has format {version}. Upgrade auctionlab, or calibrate again.", "file")


@built_in("fitted", "simulator.fitted_world:FittedWorld", "Requests and rates from auctionlab calibrate.")
class FittedOptions(ResponseOptions):
    file: FilePath
    ctr: Share = Field(1, exclude=True)
    cvr: Share = Field(1, exclude=True)
    _header: Header = PrivateAttr()

    @model_validator(mode="after")
    def _opens(self) -> Self:
        for name in sorted(self.model_fields_set - {"type", "file"}):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise mistake("a fitted response comes whole from its file. Remove this key.", name)
        self._header = read_header(self.file)
        return self

    @property
    def header(self) -> Header:
        return self._header

    def check(self, scenario: Any) -> None:
        users, traffic, header = scenario.users, scenario.traffic, self.header
        settled = {
            "traffic.candidates": traffic.candidates != "all",
            "users.profiles": users.profiles is not None,
            "bundles": scenario.bundles is not None or any(g.role for g in scenario.advertisers.values()),
            "page.feed": scenario.page.feed is not None,
        }
        if header.days:
            settled |= {
                "traffic.requests_per_day": traffic.requests_per_day != daily_requests(header),
                "traffic.weekly": traffic.weekly is not None,
                "traffic.shock": traffic.shock is not None,
                "users.count": users.count != header.users,
            }
        for key in (key for key, is_changed in settled.items() if is_changed):
            raise mistake(f"the log's own requests settle {key}, so it cannot be changed.")
        if scenario.prediction.type not in ("logged", "oracle"):
            raise mistake(
                f"a fitted market holds no features for {scenario.prediction.type} to learn from. "
                "Set prediction: logged, or oracle."
            )
        known = set(header.names)
        for group, spec in scenario.advertisers.items():
            for name in (name for name in spec.names or () if name not in known):
                raise mistake(
                    f"the log has no advertiser '{name}', which advertisers.{group}.names lists. "
                    "Correct it, or put newcomers in a group without names."
                )


def daily_requests(header: Header) -> float:
    """The mean of a replay's days, as its scenario states it."""
    return round(header.requests / header.days, 2)


@built_in("logged", "simulator.fitted_world:Logged", "A fitted market's pCTRs, as its log had them.")
class LoggedOptions(PredictionOptions):
    def check(self, scenario: Any) -> None:
        if not isinstance(scenario.users.response, FittedOptions):
            raise mistake("logged predictions need a market from auctionlab calibrate. Use esmm or oracle.")


@built_in("frozen", "agents.frozen:Frozen", "Each advertiser keeps a multiplier of its own. Does not pace.")
class FrozenOptions(BidderOptions):
    multipliers: Annotated[list[Multiplier], Field(min_length=1)]

    def check(self, scenario: Any) -> None:
        for group in scenario.advertisers.values():
            if group.bidder is self and group.count != len(self.multipliers):
                message = f"lists {len(self.multipliers)} numbers, but count is {group.count}. Give one each."
                raise mistake(message, "multipliers")
