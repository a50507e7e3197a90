"""Options of DNA and its baselines, whose rank scores are fitted to the scenario's objective."""

from typing import Annotated, Any

from pydantic import Field

from auctionlab.scenarios.options.learned import LearnedOptions
from auctionlab.scenarios.registry import built_in
from auctionlab.scenarios.section import Count, Money, NonNegative, Number, mistake

MOST_LINES = 120_000_000


class RankScoreOptions(LearnedOptions):
    def check(self, scenario: Any) -> None:
        if scenario.bundles:
            raise mistake(f"{self.type} takes ads with one sponsor. For bundles, use myerson or jregnet.")
        super().check(scenario)


@built_in("squashed_gsp", "mechanisms.tuned:SquashedGsp", "GSP with its squashing and reserve tuned.")
class SquashedOptions(RankScoreOptions):
    """A parameter that is left out is tuned."""

    reserve: Money | None = None
    squashing: NonNegative | None = None


@built_in("ugsp", "mechanisms.tuned:Ugsp", "GSP on bid × pCTR plus tuned multiples of pCTR and pCVR.")
class UgspOptions(RankScoreOptions):
    """A parameter that is left out is tuned."""

    reserve: Money | None = None
    pctr_weight: Number | None = None
    pcvr_weight: Number | None = None


@built_in("dna", "mechanisms.dna:Dna", "Deep Neural Auction: GSP on a learned rank score.")
class DnaOptions(RankScoreOptions):
    steps: Annotated[Count, Field(le=1_000_000)] = 1500
    groups: Annotated[Count, Field(le=32)] = 5
    lines: Annotated[Count, Field(le=64)] = 20
    sees_identity: bool = True

    def check(self, scenario: Any) -> None:
        super().check(scenario)
        if self.groups * self.lines * scenario.candidate_count * scenario.profile_count > MOST_LINES:
            raise mistake(
                f"groups × lines × traffic.candidates × users.profiles is over {MOST_LINES:,}. Lower one."
            )
