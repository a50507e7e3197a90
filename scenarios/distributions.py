"""Quantities: a number, a list with one number per advertiser, or a distribution."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, TypeAdapter, model_validator

from auctionlab.scenarios.section import MOST_MONEY, Money, Number, Section, mistake, suggest

if TYPE_CHECKING:
    from auctionlab.common.arrays import Array

Scale = Annotated[Number, Field(gt=0, le=MOST_MONEY)]


class Distribution(Section):
    """A distribution of non-negative numbers, drawn through its quantile function."""

    dist: str
    per: Literal["advertiser", "request"] = "advertiser"

    def quantile(self, share: Array) -> Array:
        """The value below which each `share` (strictly between 0 and 1) of draws falls."""
        raise NotImplementedError

    def average(self) -> float:
        import numpy as np

        return float(self.quantile((np.arange(2**16) + 0.5) / 2**16).mean())


class Uniform(Distribution):
    low: Money
    high: Money

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.high < self.low:
            raise mistake(f"high ({self.high:g}) is below low ({self.low:g}). Swap them.", "high")
        return self

    def quantile(self, share: Array) -> Array:
        return self.low + (self.high - self.low) * share

    def average(self) -> float:
        return (self.low + self.high) / 2


class Lognormal(Distribution):
    """`mean` and `sd` are of the value itself, not of its logarithm."""

    mean: Scale
    sd: Money

    def quantile(self, share: Array) -> Array:
        import numpy as np
        from scipy.special import ndtri

        log_variance = math.log1p((self.sd / self.mean) ** 2)
        return self.mean * np.exp(math.sqrt(log_variance) * ndtri(share) - log_variance / 2)

    def average(self) -> float:
        return self.mean


class Normal(Distribution):
    """A normal distribution, truncated to lie between `low` and `high`."""

    mean: Money
    sd: Scale
    low: Money = 0
    high: Money | None = None

    @model_validator(mode="after")
    def _holds_the_mean(self) -> Self:
        high = math.inf if self.high is None else self.high
        if not (self.low <= self.mean <= high and self.low < high):
            raise mistake("the mean must lie between low and high, and low must be below high.", "mean")
        return self

    def quantile(self, share: Array) -> Array:
        from scipy.special import ndtr, ndtri

        below = ndtr((self.low - self.mean) / self.sd)
        within = (1 if self.high is None else ndtr((self.high - self.mean) / self.sd)) - below
        return (self.mean + self.sd * ndtri(below + within * share)).clip(self.low, self.high)


class Exponential(Distribution):
    mean: Scale

    def quantile(self, share: Array) -> Array:
        import numpy as np

        return -self.mean * np.log1p(-share)

    def average(self) -> float:
        return self.mean


class Quantiles(Distribution):
    """Any shape, given as evenly spaced quantiles from the least value to the greatest."""

    values: Annotated[list[Money], Field(min_length=2, max_length=10_000)]

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if any(later < earlier for earlier, later in pairwise(self.values)):
            raise mistake("quantiles must not decrease. Sort them.", "values")
        return self

    def quantile(self, share: Array) -> Array:
        import numpy as np

        return np.asarray(np.interp(share, np.linspace(0, 1, len(self.values)), self.values))


DISTRIBUTIONS: dict[str, type[Distribution]] = {
    family.__name__.lower(): family for family in (Uniform, Lognormal, Normal, Exponential, Quantiles)
}
_NUMBER: TypeAdapter[float] = TypeAdapter(Money)
_NUMBERS: TypeAdapter[list[float]] = TypeAdapter(list[Money])


def _read_quantity(value: Any) -> Any:
    if isinstance(value, Distribution):
        return value
    if isinstance(value, list | tuple):
        return _NUMBERS.validate_python(value)
    if not isinstance(value, Mapping):
        return _NUMBER.validate_python(value)
    if "dist" not in value:
        raise mistake(f"'dist' is missing. Name the distribution: {', '.join(DISTRIBUTIONS)}.")
    name = str(value["dist"])
    if name not in DISTRIBUTIONS:
        raise mistake(f"unknown distribution '{name}'. {suggest(name, DISTRIBUTIONS)}", "dist")
    return DISTRIBUTIONS[name].model_validate(value)


def _write_quantity(value: Any, info: Any) -> Any:
    return value.model_dump(exclude_unset=info.exclude_unset) if isinstance(value, Distribution) else value


Quantity = Annotated[
    float | list[float] | Distribution, PlainValidator(_read_quantity), PlainSerializer(_write_quantity)
]


def drawn_per_request(quantity: object) -> bool:
    return isinstance(quantity, Distribution) and quantity.per == "request"


def can_be_zero(quantity: Quantity) -> bool:
    """Whether a quantity is 0 for some advertiser with more than vanishing chance."""
    if isinstance(quantity, Uniform):
        return quantity.high == 0
    if isinstance(quantity, Quantiles):
        return quantity.values[1] == 0
    return quantity == 0 or (isinstance(quantity, list) and 0 in quantity)
