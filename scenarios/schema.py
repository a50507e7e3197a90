"""The scenario: everything that a run depends on."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    PrivateAttr,
    SerializeAsAny,
    TypeAdapter,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from auctionlab.scenarios.advertiser_table import groups_or_table
from auctionlab.scenarios.bundles import AnyBundles, ad_count, check_bundles
from auctionlab.scenarios.experiment import Experiment
from auctionlab.scenarios.forces import ConversionDelay, Fatigue, ScheduledChange, Shock
from auctionlab.scenarios.groups import MOST_ADVERTISERS, Group
from auctionlab.scenarios.limits import check_memory
from auctionlab.scenarios.objective import Objective
from auctionlab.scenarios.options.fitted import FittedOptions
from auctionlab.scenarios.options.mechanisms import MechanismOptions, PositionOptions
from auctionlab.scenarios.options.predictions import EsmmOptions, PredictionOptions
from auctionlab.scenarios.options.responses import ResponseOptions, StructuralOptions
from auctionlab.scenarios.page import Page
from auctionlab.scenarios.registry import chosen
from auctionlab.scenarios.section import (
    Count,
    NonNegative,
    Number,
    Section,
    Whole,
    mistake,
    scenario_folder,
    suggest,
)
from auctionlab.scenarios.studies import AnyRobustness, AnySweep, Changes, Precision, Search

FORMAT = 1
BASELINE = "baseline"
STUDY_KEYS = ("sweep", "search", "robustness", "precision", "experiment")
MOST_TABLE_ENTRIES = 50_000_000


def _word_or(words: tuple[str, ...], other: Any, described: str) -> PlainValidator:
    """Accept one of a few words or a value of another type, with one clear error for neither."""

    def read(value: Any) -> Any:
        if not isinstance(value, str) or value.isdigit():
            return TypeAdapter(other).validate_python(value)
        if value not in words:
            raise mistake(f"expected {' or '.join(words)}, or {described}. {suggest(value, words)}")
        return value

    return PlainValidator(read)


Weights = Annotated[list[NonNegative], Field(min_length=1, max_length=1440)]


class Traffic(Section):
    requests_per_day: Annotated[Number, Field(gt=0, le=1e10)] = 100_000
    profile: Annotated[Any, _word_or(("flat", "daily"), Weights, "a list of weights")] = "flat"
    weekly: Annotated[list[NonNegative], Field(min_length=7, max_length=7)] | None = None
    shock: Shock | None = None
    candidates: Annotated[Any, _word_or(("all",), Count, "a number of ads")] = "all"

    @field_validator("profile", "weekly")
    @classmethod
    def _has_traffic(cls, weights: Any) -> Any:
        if isinstance(weights, list) and not any(weights):
            raise mistake("at least one weight must be above 0.")
        return weights


class Users(Section):
    count: Annotated[Count, Field(le=100_000_000)] = 100_000
    profiles: Annotated[Count, Field(le=1_000_000)] | None = None
    segments: Annotated[Count, Field(le=64)] = 4
    activity_ratio: Annotated[Number, Field(ge=1, le=1000)] = 10
    response: Annotated[SerializeAsAny[ResponseOptions], chosen("response")] = StructuralOptions(
        type="learned"
    )
    conversion_delay: ConversionDelay | None = None
    conversion_shock: Shock | None = None
    fatigue: Fatigue | None = None


class Scenario(Section):
    format: Literal[1] = 1
    name: str = "Untitled scenario"
    description: str = ""
    seed: Whole = 1
    warmup_days: Annotated[Whole, Field(ge=0, le=10_000)] = 10
    days: Annotated[Count, Field(le=10_000)] = 30
    rounds_per_day: Annotated[Count, Field(le=1440)] = 24
    replications: Annotated[Count, Field(le=10_000)] = 8
    traffic: Traffic = Traffic()
    page: Page = Page()
    users: Users = Users()
    prediction: Annotated[SerializeAsAny[PredictionOptions], chosen("prediction")] = EsmmOptions(type="esmm")
    advertisers: Annotated[dict[str, Group], Field(min_length=1), BeforeValidator(groups_or_table)]
    bundles: AnyBundles | None = None
    mechanism: Annotated[SerializeAsAny[MechanismOptions], chosen("mechanism")] = PositionOptions(type="gsp")
    objective: Objective = Objective()
    schedule: Annotated[list[ScheduledChange], Field(max_length=1000)] = []
    variants: Annotated[dict[str, dict[str, Any]], Field(max_length=1000)] = {}
    sweep: AnySweep | None = None
    search: Search | None = None
    robustness: AnyRobustness = None
    precision: Precision | None = None
    experiment: Experiment | None = None
    _folder: Path = PrivateAttr(default_factory=lambda: scenario_folder.get())

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._folder

    @property
    def arm_changes(self) -> dict[str, Changes]:
        """What each variant, and each point of the sweep, changes."""
        return self.variants | (self.sweep.arms() if self.sweep else {})

    @property
    def advertiser_count(self) -> int:
        return sum(group.count for group in self.advertisers.values())

    @property
    def fitted(self) -> FittedOptions | None:
        """Where the requests come from, in a market that was fitted to a log."""
        return self.users.response if isinstance(self.users.response, FittedOptions) else None

    @property
    def candidate_count(self) -> int:
        if self.fitted:
            return self.fitted.header.candidates
        wanted = self.traffic.candidates
        return ad_count(self) if wanted == "all" else min(wanted, ad_count(self))

    @property
    def profile_count(self) -> int:
        """By default, enough profiles for each ad to be a candidate in about 32."""
        if self.fitted:
            return self.fitted.header.requests
        needed = 32 * self.advertiser_count // max(1, self.candidate_count)
        return min(self.users.count, self.users.profiles or max(1024, min(needed, 16_384)))

    @property
    def first_long_run_day(self) -> int:
        return self.days // 2

    def names_advertisers(self, name: str) -> bool:
        """Whether `name` is a group, or an advertiser such as ``shops-3``."""
        if any(name in (spec.names or ()) for spec in self.advertisers.values()):
            return True
        group, _, number = name.rpartition("-")
        numbered = group in self.advertisers and not self.advertisers[group].names
        member = numbered and number.isdecimal() and str(int(number)) == number
        return name in self.advertisers or (member and 1 <= int(number) <= self.advertisers[group].count)

    @field_validator("format", mode="before")
    @classmethod
    def _known_format(cls, version: Any) -> Any:
        if version != FORMAT:
            raise mistake(f"this version of auctionlab reads format {FORMAT}. Upgrade auctionlab.")
        return version

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        for name in self.advertisers:
            if "." in name or not name:
                raise mistake("a group's name cannot be empty or hold a dot. Rename it.", "advertisers", name)
        listed = Counter(name for group in self.advertisers.values() for name in group.names or ())
        for name in (name for name, times in listed.items() if times > 1):
            raise mistake(f"two advertisers are named '{name}'. Rename one.", "advertisers")
        if BASELINE in self.variants:
            raise mistake("the scenario itself is the baseline. Rename this variant.", "variants", BASELINE)
        for name in self.variants.keys() & (self.sweep.arms() if self.sweep else {}):
            raise mistake("a point of the sweep has this name. Rename the variant.", "variants", name)
        return self

    @model_validator(mode="after")
    def _schedule_is_in_time(self) -> Self:
        for index, change in enumerate(self.schedule):
            if change.day >= self.days:
                message = f"the run's last day is {self.days - 1}. Move the change, or raise days."
                raise mistake(message, "schedule", index, "day")
        return self

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.advertiser_count > MOST_ADVERTISERS:
            raise mistake(f"a market holds at most {MOST_ADVERTISERS:,} advertisers.", "advertisers")
        if self.candidate_count * self.profile_count > MOST_TABLE_ENTRIES:
            message = f"candidates × users.profiles is over {MOST_TABLE_ENTRIES:,}. Lower either."
            raise mistake(message, "traffic", "candidates")
        check_memory(self)
        return self

    @model_validator(mode="after")
    def _choices_fit(self) -> Self:
        check_bundles(self)
        for key in STUDY_KEYS[1:]:
            if study := getattr(self, key):
                with _under(key):
                    study.check(self)
        if self.bundles:
            with _under("bundles"):
                self.bundles.check(self)
        with _under("page"):
            self.page.check(self)
        with _under("mechanism"):
            self.mechanism.check(self)
        with _under("prediction"):
            self.prediction.check(self)
        with _under("users", "response"):
            self.users.response.check(self)
        for name, group in self.advertisers.items():
            with _under("advertisers", name, "bidder"):
                group.rule.check(self)
        return self


@contextmanager
def _under(*keys: str) -> Iterator[None]:
    """Place a choice's mistake under the key that holds the choice."""
    try:
        yield
    except PydanticCustomError as error:
        raise mistake(error.message(), *keys, *(error.context or {}).get("keys", ())) from None
