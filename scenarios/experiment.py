"""The schema of an A/B test to plan."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from auctionlab.scenarios.section import (
    Count,
    NonNegative,
    Number,
    Positive,
    Section,
    Whole,
    mistake,
    suggest,
)

DesignType = Literal["user_split", "budget_split", "advertiser_split", "switchback"]
Metric = Literal["revenue", "welfare", "surplus", "impressions", "clicks", "conversions", "gmv", "ctr", "rpm"]
"""What an analyst can read from a test's own events."""


class Design(Section):
    type: DesignType
    name: str | None = None
    block_hours: Annotated[Positive, Field(le=24 * 28)] | None = None
    washout_hours: NonNegative | None = None

    @property
    def label(self) -> str:
        return self.name or self.type

    @property
    def splits_users(self) -> bool:
        return self.type in ("user_split", "budget_split")

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        for option in ("block_hours", "washout_hours"):
            if getattr(self, option) is not None and self.type != "switchback":
                raise mistake(f"only a switchback has blocks, and this is a {self.type}.", option)
        return self

    def block_rounds(self, rounds_per_day: int) -> int:
        """Six hours unless stated, or the fewest whole rounds that cover them."""
        return math.ceil((self.block_hours or 6) * rounds_per_day / 24 - 1e-9)

    def washout_rounds(self, rounds_per_day: int) -> int:
        return round((self.washout_hours or 0) * rounds_per_day / 24)


NamedDesign = Annotated[
    Design, BeforeValidator(lambda v: v if isinstance(v, Mapping | Design) else {"type": v})
]


class Experiment(Section):
    treatment: str | None = None
    metric: Metric = "revenue"
    guardrails: list[Metric] = []
    share: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    designs: Annotated[list[NamedDesign], Field(min_length=1, max_length=50)] = [
        Design(type=name) for name in get_args(DesignType)
    ]
    days: Annotated[list[Annotated[Count, Field(le=1000)]], Field(min_length=1, max_length=60)] = [7, 14, 28]
    trials: Annotated[Whole, Field(ge=2, le=100_000)] = 200
    cuped: bool = False
    real_requests_per_day: Annotated[Positive, Field(le=1e15)] | None = None

    @field_validator("days", mode="before")
    @classmethod
    def _one_or_more(cls, days: Any) -> Any:
        return days if isinstance(days, list) else [days]

    @property
    def lengths(self) -> list[int]:
        return sorted(set(self.days))

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys([self.metric, *self.guardrails]))

    def treatment_in(self, scenario: Any) -> str:
        return self.treatment or next(iter(scenario.variants))

    def check(self, scenario: Any) -> None:
        if not scenario.variants:
            raise mistake(
                "the treatment is a variant, and there is none. Add one under variants.", "treatment"
            )
        if self.treatment is None and len(scenario.variants) > 1:
            raise mistake(f"name the variant to test: {', '.join(scenario.variants)}.", "treatment")
        if self.treatment_in(scenario) not in scenario.variants:
            raise mistake(
                f"no variant has this name. {suggest(self.treatment, scenario.variants)}", "treatment"
            )
        if "gmv" in self.metrics and scenario.page.feed:
            message = "organic sales are not drawn one by one, so on a feed a test's noise in gmv is unknown."
            raise mistake(
                f"{message} Use auctionlab run for its effect.",
                "metric" if self.metric == "gmv" else "guardrails",
            )
        if self.cuped and not scenario.warmup_days:
            raise mistake("CUPED reads the days before the test. Set warmup_days to 1 or more.", "cuped")
        if (self.real_requests_per_day or math.inf) < scenario.traffic.requests_per_day:
            message = "is below traffic.requests_per_day. Simulate the real traffic itself instead."
            raise mistake(message, "real_requests_per_day")
        labels = [design.label for design in self.designs]
        for index, design in enumerate(self.designs):
            if design.label in labels[:index]:
                raise mistake(f"two designs are called {design.label}. Give one a name.", "designs", index)
            _check_blocks(design, scenario.rounds_per_day, index)


def _check_blocks(design: Design, rounds_per_day: int, index: int) -> None:
    for option in ("block_hours", "washout_hours"):
        rounds = (getattr(design, option) or 0) * rounds_per_day / 24
        if abs(rounds - round(rounds)) > 1e-6:
            message = f"must be a whole number of rounds, which last {24 / rounds_per_day:g} hours."
            raise mistake(message, "designs", index, option)
    if design.washout_rounds(rounds_per_day) >= design.block_rounds(rounds_per_day):
        raise mistake(
            "must be shorter than a block, or nothing is measured.", "designs", index, "washout_hours"
        )
