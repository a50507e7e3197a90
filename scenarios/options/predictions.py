"""Options of the platform's CTR and CVR predictions."""

from typing import Annotated, ClassVar

from pydantic import Field

from auctionlab.scenarios.registry import Choice, built_in
from auctionlab.scenarios.section import Whole


class PredictionOptions(Choice):
    kind: ClassVar[str] = "prediction"


@built_in("oracle", "simulator.beliefs:Oracle", "The platform knows the true rates.")
class OracleOptions(PredictionOptions):
    pass


@built_in("esmm", "prediction.esmm:Esmm", "Two towers trained on all logged impressions.")
class TrainedOptions(PredictionOptions):
    """Options of any model that learns from the platform's log."""

    pilot_requests: Annotated[Whole, Field(ge=100, le=10**12)] = 20_000_000
