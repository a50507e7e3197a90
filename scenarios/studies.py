"""The schema of what-if studies: sweeps, searches, robustness checks and a wanted precision."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, model_validator

from auctionlab.scenarios.section import Count, Number, Positive, Section, Share, Whole, mistake, suggest

MOST_POINTS = 1000
METRICS = (
    "revenue",
    "welfare",
    "liquid_welfare",
    "surplus",
    "impressions",
    "clicks",
    "conversions",
    "gmv",
    "requests",
    "bid_ratio",
    "ctr",
    "rpm",
    "objective",
)
GROUP_METRICS = ("spend", "value", "bid_ratio")
Changes = dict[str, Any]


def check_metric(scenario: Any, metric: str, *keys: str | int) -> None:
    """A metric is the market's, or a group's such as ``shops.value``."""
    known = [*METRICS, *(f"{group}.{name}" for group in scenario.advertisers for name in GROUP_METRICS)]
    if metric not in known:
        raise mistake(f"unknown metric '{metric}'. {suggest(metric, known)}", *keys)


class Range(Section):
    low: Number
    high: Number
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.high <= self.low:
            raise mistake(f"must be above low, {self.low:g}.", "high")
        if self.log and self.low <= 0:
            raise mistake("must be above 0 on a log scale.", "low")
        return self

    def at(self, along: float, digits: int = 12) -> float:
        """The value a share of the way from low to high."""
        if self.log:
            value = self.low * (self.high / self.low) ** along
        else:
            value = round(
                self.low + (self.high - self.low) * along, digits - _magnitude(self.high - self.low)
            )
        return min(max(float(f"{value:.{digits}g}") if self.log else value, self.low), self.high)


def _magnitude(number: float) -> int:
    return math.floor(math.log10(number)) + 1


class Steps(Range):
    steps: Annotated[Whole, Field(ge=2, le=MOST_POINTS)]

    def values(self) -> list[float]:
        return [self.at(step / (self.steps - 1)) for step in range(self.steps)]


def _list_or(span: type[Range]) -> PlainValidator:
    def read(value: Any) -> Any:
        if isinstance(value, Mapping):
            return span.model_validate(value)
        if not (isinstance(value, list) and value):
            raise mistake(f"expected a list of values, or a mapping of {', '.join(span.model_fields)}.")
        if any(value.count(item) > 1 for item in value[:MOST_POINTS]):
            raise mistake("lists a value twice. Remove one.")
        return value

    return PlainValidator(read)


_AS_WRITTEN = PlainSerializer(lambda value: value.model_dump() if isinstance(value, Range) else value)


class Sweep(Section):
    """Arms from every combination in `grid`, and from each of `points`."""

    grid: dict[str, Annotated[Any, _list_or(Steps), _AS_WRITTEN]] = {}
    points: list[Annotated[Changes, Field(min_length=1)]] = []

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        count = math.prod(map(len, self._axes())) * bool(self.grid) + len(self.points)
        if not 0 < count <= MOST_POINTS:
            raise mistake(f"a sweep has 1 to {MOST_POINTS:,} points, and this one has {count:,}.")
        return self

    def _axes(self) -> list[list[Any]]:
        return [axis.values() if isinstance(axis, Steps) else axis for axis in self.grid.values()]

    def arms(self) -> dict[str, Changes]:
        grid = [dict(zip(self.grid, values, strict=True)) for values in product(*self._axes())]
        return {arm_name(point): point for point in [*grid, *self.points] if point}


def _grid_or_points(value: Any) -> Any:
    if isinstance(value, list):
        return {"points": value}
    is_bare_grid = isinstance(value, Mapping) and not value.keys() & Sweep.model_fields.keys()
    return {"grid": value} if is_bare_grid else value


AnySweep = Annotated[Sweep, BeforeValidator(_grid_or_points)]


def as_typed(value: Any) -> str:
    """A scenario's value, as it would be typed."""
    if isinstance(value, Mapping):
        return (
            "{" + ", ".join(f"{k}: {as_typed(item)}" for k, item in value.items() if item is not None) + "}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(as_typed, value))}]"
    if isinstance(value, bool | None):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def arm_name(changes: Changes) -> str:
    return ", ".join(f"{key}={as_typed(value)}" for key, value in changes.items())


class Guardrail(Section):
    """Bounds on a relative long-run effect: ``{min: -0.01}`` allows a fall of 1%."""

    min: Annotated[Number, Field(ge=-1)] | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.min is None and self.max is None:
            raise mistake("set min, max or both. {min: -0.01} allows a fall of 1%.")
        if self.min is not None and self.max is not None and self.max < self.min:
            raise mistake(f"must not be below min, {self.min:g}.", "max")
        return self


class Search(Section):
    maximize: str | None = None
    minimize: str | None = None
    over: Annotated[
        dict[str, Annotated[Any, _list_or(Range), _AS_WRITTEN]], Field(min_length=1, max_length=12)
    ]
    guardrails: dict[str, Guardrail] = {}
    evaluations: Annotated[Whole, Field(ge=2, le=MOST_POINTS)] = 20

    @property
    def metric(self) -> str:
        return self.minimize or self.maximize or "revenue"

    def corners(self) -> list[Changes]:
        """Settings that between them hold each listed value and each end of a range."""
        axes = [[a.low, a.high] if isinstance(a, Range) else a for a in self.over.values()]
        rows = range(max(map(len, axes)))
        return [
            {key: axis[row % len(axis)] for key, axis in zip(self.over, axes, strict=True)} for row in rows
        ]

    def check(self, scenario: Any) -> None:
        if self.maximize and self.minimize:
            raise mistake("a search has one aim. Remove maximize or minimize.", "minimize")
        check_metric(scenario, self.metric, "minimize" if self.minimize else "maximize")
        for metric in self.guardrails:
            check_metric(scenario, metric, "guardrails", metric)


class Robustness(Section):
    """Other markets in which to ask the same question."""

    metric: str = "revenue"
    market_draws: Annotated[Whole, Field(ge=0, le=200)] = 3
    value_shares: Annotated[list[Share], Field(max_length=50)] = [0.25, 0.75]
    slowdowns: Annotated[list[Annotated[Whole, Field(ge=2)]], Field(max_length=50)] = [4]
    other_rules: bool = True
    cases: Annotated[dict[str, Changes], Field(max_length=200)] = {}

    def check(self, scenario: Any) -> None:
        check_metric(scenario, self.metric, "metric")
        if not (scenario.variants or scenario.search):
            raise mistake("there is no conclusion to check. Add a variant or a search.")


AnyRobustness = Annotated[
    Robustness | None,
    BeforeValidator(lambda value: ({} if value else None) if isinstance(value, bool) else value),
]


class Precision(Section):
    """Replications are added until each long-run effect is known to within ± `half_width`."""

    metric: str = "revenue"
    half_width: Annotated[Positive, Field(le=1)]
    max_replications: Annotated[Count, Field(le=10_000)] = 200

    def check(self, scenario: Any) -> None:
        check_metric(scenario, self.metric, "metric")
        if self.max_replications < max(2, scenario.replications):
            message = f"must be at least 2, and at least replications, {scenario.replications}."
            raise mistake(message, "max_replications")
