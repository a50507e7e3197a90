"""ESMM (Ma et al., SIGIR 2018): CTR learns from clicks and CTR × CVR from conversions, on all impressions."""

import numpy as np
import torch
from torch import Tensor

from auctionlab.common.arrays import Array
from auctionlab.prediction.networks import load_or_train, repeatable, run_in_tiles, train
from auctionlab.prediction.predictor import Features, Log, Predictor
from auctionlab.prediction.towers import Towers

_BATCH = 1024
_MOST_STEPS = 1500
_MOST_EPOCHS = 20


class Esmm(Predictor):
    title = "Fitting the platform's ESMM"

    def fit(self, log: Log, seed: int) -> None:
        categories, numbers = torch.tensor(log.features.categories), torch.tensor(log.features.numbers)
        exposure = torch.tensor(log.exposure, dtype=torch.float32)
        events = np.stack([log.clicks, log.conversions], axis=1)
        shares = torch.tensor(events / log.impressions[:, None], dtype=torch.float32)
        weights = torch.tensor(log.impressions / log.impressions.mean(), dtype=torch.float32)
        clicks, conversions = events.sum(axis=0) + 0.5
        ctr, cvr = min(clicks / (log.impressions @ log.exposure), 0.99), min(conversions / clicks, 0.99)
        # Rare conversions would barely move the shared weights, or Adam, without this.
        task_weights = torch.tensor([1 / ctr, 1 / (ctr * cvr)], dtype=torch.float32)

        def loss_at(step: int) -> Tensor:
            rows = torch.randint(len(weights), (_BATCH,))
            rates = self.network(categories[rows], numbers[rows]).sigmoid()
            chances = (rates.cumprod(dim=1) * exposure[rows, None]).clamp(1e-12, 1 - 1e-6)
            losses = torch.nn.functional.binary_cross_entropy(chances, shares[rows], reduction="none")
            return (losses @ task_weights * weights[rows]).mean()

        steps = int(np.clip(min(_MOST_EPOCHS * len(weights), conversions * 40) // _BATCH, 20, _MOST_STEPS))
        with repeatable(seed):
            self.network = Towers((categories.amax(dim=0) + 1).tolist(), numbers.shape[1], [ctr, cvr]).float()
            load_or_train(
                self.network,
                ("esmm", log, seed),
                lambda: train(self.network, loss_at, steps, 0.01, self.title),
            )

    def predict(self, features: Features) -> tuple[Array, Array]:
        rates = run_in_tiles(lambda *row: self.network(*row).sigmoid(), features.categories, features.numbers)
        return rates[:, 0], rates[:, 1]
