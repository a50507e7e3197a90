"""Options of the platform's CTR and CVR predictions."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from auctionlab.scenarios.registry import Choice, built_in
from auctionlab.scenarios.section import Count, NonNegative, Number, Section, Share, Whole, mistake

MOST_HISTORY_ITEMS = 20_000_000
MOST_LOGGED_IMPRESSIONS = 100_000_000
Bias = Annotated[Number, Field(ge=0.01, le=100)]
Noise = Annotated[Number, Field(ge=0, le=3)]
Requests = Annotated[Whole, Field(ge=100, le=10**12)]
Weight = Annotated[NonNegative, Field(le=10_000)]
Dropout = Annotated[Number, Field(ge=0, le=0.9)]
Feature = Literal["user_traits", "ad_traits", "user_id", "ad_id"]
_TOWERS = "prediction.model:TowerModel"


class Retrain(Section):
    """The platform logs its live traffic, and learns from it on a schedule."""

    every_days: Count = 7
    window_days: Annotated[Count, Field(le=365)] = 14
    logged_per_day: Annotated[Whole, Field(ge=100)] = 200_000
    explore: Share = 0.02


class PredictionOptions(Choice):
    kind: ClassVar[str] = "prediction"

    ctr_bias: Bias = 1
    cvr_bias: Bias = 1
    ctr_noise: Noise = 0
    cvr_noise: Noise = 0
    calibrate: bool = True
    calibrate_ads: bool = True

    @property
    def retraining(self) -> Retrain | None:
        return None

    def check(self, scenario: Any) -> None:
        if scenario.page.feed and (self.ctr_bias != 1 or self.ctr_noise):
            message = (
                "on a feed, clicks are predicted for whole lists, which take no injected error. Remove it."
            )
            raise mistake(message, "ctr_noise" if self.ctr_noise else "ctr_bias")


@built_in("oracle", "simulator.beliefs:Oracle", "The platform knows the true rates.")
class OracleOptions(PredictionOptions):
    pass


class PredictorOptions(PredictionOptions):
    """Options of any model that learns from the platform's log."""

    pilot_requests: Requests = 20_000_000
    calibration_requests: Requests = 20_000_000
    features: Annotated[list[Feature], Field(min_length=1)] = ["user_traits", "ad_traits", "ad_id"]
    history: Annotated[NonNegative, Field(le=200)] = 0
    retrain: Retrain | None = None

    @property
    def retraining(self) -> Retrain | None:
        return self.retrain

    def check(self, scenario: Any) -> None:
        super().check(scenario)
        if self.history * scenario.profile_count > MOST_HISTORY_ITEMS:
            message = f"history × users.profiles is over {MOST_HISTORY_ITEMS:,}. Lower either."
            raise mistake(message, "history")
        if self.retrain:
            daily = min(self.retrain.logged_per_day, scenario.traffic.requests_per_day)
            if daily * self.retrain.window_days * len(scenario.page.slots) > MOST_LOGGED_IMPRESSIONS:
                message = (
                    f"logged_per_day × window_days × slots is over {MOST_LOGGED_IMPRESSIONS:,}. Lower one."
                )
                raise mistake(message, "retrain")


@built_in("clicks_only", _TOWERS, "A CVR network of its own, trained on clicks alone.")
@built_in("joint", _TOWERS, "CVR trained on clicks, on embeddings that it shares with CTR.")
class TowerOptions(PredictorOptions):
    """Options of every built-in network."""

    pooling: Literal["mean", "attention"] = "mean"
    position: Literal["known", "learned"] = "known"
    width: Annotated[Count, Field(ge=2, le=1024)] = 32
    embedding_size: Annotated[Count, Field(le=256)] = 4
    regularization: Weight = 10
    conversion_weight: Annotated[Weight, Field(gt=0)] = 1
    learning_rate: Annotated[Number, Field(gt=0, le=0.1)] = 0.01
    batch_size: Annotated[Count, Field(le=2**20)] = 1024
    steps: Annotated[Count, Field(le=1_000_000)] | None = None
    ensemble: Annotated[Count, Field(le=20)] = 1
    device: Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")] = "cpu"


class Focal(Section):
    gamma: Annotated[NonNegative, Field(le=5)] = 2
    alpha: Annotated[Number, Field(gt=0, lt=1)] = 0.5


@built_in("esmm", _TOWERS, "CTR and CTR × CVR, both trained on all impressions.")
class EsmmOptions(TowerOptions):
    focal: Focal | None = None


@built_in("ips", _TOWERS, "CVR trained on clicks, each weighted by the inverse of its predicted chance.")
@built_in("doubly_robust", _TOWERS, "Imputed conversions on all impressions, corrected on the clicks.")
class PropensityOptions(TowerOptions):
    most_weight: Annotated[Number, Field(ge=1)] = 10


@built_in("ukd", _TOWERS, "A click-adaptive teacher labels unclicked impressions for a wary student.")
class UkdOptions(TowerOptions):
    distillation: Weight = 0.5
    adversary: Weight = 0.01
    uncertainty: Weight = 100
    dropout: Dropout = 0.2


class PageOptions(TowerOptions):
    pooling: Literal["mean", "attention"] = "attention"


@built_in("pal", _TOWERS, "A shallow network of the page multiplies CTR in training, and is then dropped.")
class PalOptions(PageOptions):
    pass


@built_in("pridropout", _TOWERS, "A shallow network of the page adds to the log odds, under dropout.")
class PriDropOutOptions(PageOptions):
    dropout: Dropout = 0.5


@built_in("clid", _TOWERS, "A teacher sees the whole page, and is distilled by shares of the page's clicks.")
@built_in("pointwise", _TOWERS, "CLID's teacher, distilled by log loss on each impression.")
@built_in("listnet", _TOWERS, "CLID's teacher, distilled by a softmax over the page.")
@built_in("listmle", _TOWERS, "CLID's teacher, distilled by the likelihood of its order of the page.")
class DistillationOptions(PageOptions):
    distillation: Weight = 1
