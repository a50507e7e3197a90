"""The schema of the forces that move a market. Each is off until a scenario names it."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from auctionlab.scenarios.section import NonNegative, Number, Positive, Section, Share, Whole, mistake


class Shock(Section):
    """A day-level multiplier with mean 1, whose logarithm is an AR(1) process."""

    sd: Annotated[NonNegative, Field(le=2)]
    persistence: Annotated[Number, Field(ge=0, le=0.99)] = 0


class ConversionDelay(Section):
    """The time from a click to its conversion: Weibull, and exponential when `shape` is 1."""

    mean_days: Annotated[Positive, Field(le=90)]
    shape: Annotated[Number, Field(ge=0.3, le=10)] = 1
    max_days: Annotated[Positive, Field(le=365)] = 30


class Fatigue(Section):
    """Each ad seen adds to a user's fatigue, which fades. Fatigue cuts clicks and visits."""

    clicks: NonNegative = 0
    visits: NonNegative = 0
    half_life_days: Positive = 7
    poor_ad_weight: NonNegative = 1

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if not self.model_fields_set & {"clicks", "visits"}:
            raise mistake("fatigue needs an effect. Set clicks, visits or both, such as clicks: 0.01.")
        return self


class Entry(Section):
    """New advertisers join a group as a Poisson process, faster while its members do well."""

    per_day: Annotated[NonNegative, Field(le=1000)]
    sensitivity: Annotated[NonNegative, Field(le=20)] = 0


class Exit(Section):
    """Advertisers leave at random, and more often while they earn less than they require."""

    daily_chance: Share
    sensitivity: Annotated[NonNegative, Field(le=20)] = 0


class BudgetResponse(Section):
    """Budgets follow returns: ``daily_budget × (return / required return) ** elasticity``."""

    elasticity: Annotated[NonNegative, Field(le=10)]
    half_life_days: Positive = 3
    limit: Annotated[Number, Field(ge=1)] = 4


class ScheduledChange(Section):
    """Keys that are replaced from the start of `day`, and put back at the start of `until`."""

    day: Annotated[Whole, Field(ge=0)]
    until: Whole | None = None
    set: Annotated[dict[str, Any], Field(min_length=1)]

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.until is not None and self.until <= self.day:
            raise mistake(f"must be after day {self.day}: it is the first day without the change.", "until")
        return self

    def holds_on(self, day: int) -> bool:
        return self.day <= day and (self.until is None or day < self.until)
