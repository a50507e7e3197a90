"""Options of the response models, which decide what users really do."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from auctionlab.scenarios.registry import Choice, built_in
from auctionlab.scenarios.section import Number, Share, mistake

Spread = Annotated[Number, Field(ge=0, le=2)]
MeanRate = Annotated[Number, Field(ge=1e-6, le=0.9)]


class ResponseOptions(Choice):
    kind: ClassVar[str] = "response"

    ctr: Share
    cvr: Share
    hidden_cause: Annotated[Number, Field(ge=-0.9, le=0.9)] = 0
    neighbours: Annotated[Number, Field(ge=0, le=10)] = 0

    def check(self, scenario: Any) -> None:
        if self.neighbours and scenario.page.feed:
            raise mistake(
                "a feed has its own neighbour effect, under page.feed. Remove this key.", "neighbours"
            )


@built_in("constant", "simulator.responses:Constant", "Every user and ad has the same CTR and CVR.")
class ConstantOptions(ResponseOptions):
    ctr: Share = 1
    cvr: Share = 1


@built_in("structural", "simulator.responses:Structural", "A formula over user and ad traits. Synthetic.")
@built_in(
    "learned", "simulator.learned_response:Learned", "A network fitted to a log of the structural formula."
)
class StructuralOptions(ResponseOptions):
    ctr: MeanRate = 0.03
    cvr: Annotated[Number, Field(ge=1e-6, le=1)] = 0.05
    """At 1 every click converts, so that `value` is per click."""
    user_sd: Spread = 0.4
    ad_sd: Spread = 0.35
    match_sd: Spread = 0.5
    correlation: Annotated[Number, Field(ge=-1, le=1)] = 0.3
