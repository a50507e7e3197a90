"""What a calibration is told, and the notes that it keeps of what it fitted and assumed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from auctionlab.common.errors import InputError
from auctionlab.common.sheets import Spelling
from auctionlab.scenarios.options.mechanisms import PositionOptions
from auctionlab.scenarios.section import suggest

IDS = ("request_id", "user_id", "advertiser_id")
NUMBERS = ("position", "bid", "pctr", "pcvr", "price", "conversion_value")
FLAGS = ("clicked", "converted")
COLUMNS = (*IDS, "timestamp", *NUMBERS, *FLAGS)
MECHANISMS = ("gsp", "vcg", "first_price")
PRICE_UNITS = ("click", "impression", "thousand")


@dataclass(frozen=True)
class Options:
    mechanism: PositionOptions
    objective: str
    columns: Mapping[str, str]
    ignore: Sequence[str]
    categories: Sequence[str]
    price_per: str
    held_out: float
    replay: bool
    seed: int
    spelling: Spelling

    def __post_init__(self) -> None:
        for ours in self.columns:
            _one_of("column", ours, COLUMNS)
        _one_of("objective", self.objective, ("utility", "value"))
        _one_of("price-per", self.price_per, PRICE_UNITS)
        if self.spelling.decimal not in (None, ".", ","):
            raise InputError(f"--decimal {self.spelling.decimal}: the mark is a point or a comma.")
        if not 0.01 <= self.held_out <= 0.9:
            raise InputError(f"--held-out {self.held_out}: give a share of the log from 0.01 to 0.9.")
        try:
            ZoneInfo(self.spelling.timezone or "UTC")
        except (KeyError, ValueError, OSError):
            raise InputError(f"--timezone {self.spelling.timezone}: name one such as Europe/Paris.") from None


def logging_mechanism(given: str | Mapping[str, Any]) -> PositionOptions:
    """The mechanism that produced a log: a name, or a mapping that adds its reserve or squashing."""
    data = dict(given) if isinstance(given, Mapping) else {"type": given}
    _one_of("mechanism", str(data.get("type")), MECHANISMS)
    for key in data:
        _one_of("mechanism", key, ("type", "reserve", "squashing"))
    try:
        return PositionOptions(**data)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"--mechanism: {problem['loc'][0]}: {problem['msg']}") from None


def _one_of(option: str, word: str, known: Sequence[str]) -> None:
    if word not in known:
        raise InputError(f"--{option}: calibrate cannot take '{word}'. {suggest(word, known)}")


@dataclass
class Notes:
    """By topic, how each part of the market came about. Warnings say why not to trust it."""

    fitted: dict[str, str] = field(default_factory=dict)
    given: dict[str, str] = field(default_factory=dict)
    assumed: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
