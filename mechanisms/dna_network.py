"""DNA's set encoder and rank score, and their training."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays
from auctionlab.common.keys import key
from auctionlab.mechanisms import ad_networks
from auctionlab.mechanisms.ad_networks import IDENTITY_SIZE, RETRAINING_SHARE, Identity, silent
from auctionlab.mechanisms.auctions import Catalog
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.mechanisms.min_max import active_lines
from auctionlab.mechanisms.next_score import click_bonus
from auctionlab.mechanisms.pilot_sample import PilotSample, describe, objective_in
from auctionlab.prediction.networks import repeatable, train
from auctionlab.scenarios.options.rank_scores import DnaOptions

_ENCODER = (128, 32, 16)
_OWN_FEATURES = 6
_RATE = 6e-3
_PROFILES_PER_STEP, _AUCTIONS_EACH, _ADS_PER_STEP = 32, 24, 1024
_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 0.3, 0.04
_ORDER_LOSS_ENDS = 0.3
_FIRST_RESERVE = 0.6
"""In typical bids. A reserve of 0 is a flat spot of revenue, which training would not leave."""
_CONTENDERS = 3
"""How many ads beyond the slots take part in the relaxed sort."""
_LEAST_BID_SHARE = 0.01
"""The score must rise with the bid, even under an objective that ignores revenue."""


@dataclass(frozen=True)
class Terms:
    """Profiles × candidates. Each ad is measured in its own typical worth, so one network fits all."""

    inputs: tuple[Array, ...]
    weight: Array
    """pCTR × the objective per click at a typical bid, where the market's average is 1."""
    gain: Array
    """Turns a bid into a share of that objective per click."""
    bonus_share: Array
    """The share that is not revenue."""
    spread: Array


def terms(catalog: Catalog, weights: Arrays) -> Terms:
    ads, objective = describe(catalog, weights), objective_in(weights)
    bonus = click_bonus(catalog, objective).T
    worth = objective.revenue * ads.typical_bid + bonus
    worth = np.where(worth > 0, worth, _LEAST_BID_SHARE * ads.typical_bid)
    gain = np.maximum(objective.revenue / worth, _LEAST_BID_SHARE / ads.typical_bid)
    weight = catalog.pctr.T * worth
    weight /= weights["typical_worth"]
    own = np.stack([bonus / worth, np.log(weight.clip(1e-3, 1e3))], axis=-1)
    features = np.concatenate([own, ads.features], axis=-1, dtype=np.float32)
    tables = (np.ascontiguousarray(table, np.float32) for table in (weight, gain, bonus / worth, ads.spread))
    return Terms((features, ads.advertisers, ads.groups), *tables)


class RankNetwork(nn.Module):
    """Gives each ad's lines from bid-free features of it and of its rivals. No bid reaches it."""

    def __init__(self, options: DnaOptions, habits: Arrays, catalog: Catalog) -> None:
        super().__init__()
        wide, narrow, summary = _ENCODER
        inputs = _OWN_FEATURES + catalog.user_features.shape[1] + IDENTITY_SIZE
        self.identity = Identity(habits)
        self.encode = nn.Sequential(nn.Linear(inputs, wide), nn.ReLU(), nn.Linear(wide, narrow), nn.ReLU())
        self.summarize = nn.Sequential(nn.Linear(narrow, summary), nn.ELU())
        self.shared = silent(inputs + narrow + summary, 2)
        self.by_line = silent(inputs + narrow + summary, options.groups * options.lines)
        # Lines start as tangents to a nearly straight curve, so that each is close to being needed.
        by_group, by_line = (torch.linspace(-1, 1, n + 2)[1:-1] for n in (options.groups, options.lines))
        self.log_slopes = nn.Parameter(0.3 * (by_group[:, None] + by_line))
        knees = 0.1 * (by_group[:, None] ** 2 - by_line**2)
        self.offsets = nn.Parameter((1 - self.slopes().detach() + knees).flatten())

    def slopes(self) -> Tensor:
        return self.log_slopes.clamp(-4, 4).exp()

    def forward(self, features: Tensor, advertisers: Tensor, groups: Tensor) -> Tensor:
        """On the last axis: a factor on the whole score, then every line's intercept."""
        own = torch.cat([features, self.identity(advertisers, groups)], dim=-1)
        encoded = self.encode(own)
        rivals = (encoded.sum(dim=1, keepdim=True) - encoded) / max(1, encoded.shape[1] - 1)
        context = torch.cat([own, encoded, self.summarize(rivals)], dim=-1)
        log_factor, shift = self.shared(context).split(1, dim=-1)
        bonus_share = features[..., :1]
        untrained = bonus_share / 4 - _FIRST_RESERVE * (1 - bonus_share)
        intercepts = untrained + shift + self.offsets + self.by_line(context) / 4
        # Only ratios between ads matter. Left free, their common level would rise just to sharpen the sort.
        log_factor = log_factor - log_factor.mean(dim=1, keepdim=True)
        return torch.cat([(log_factor / 2).tanh().mul(2).exp(), intercepts], dim=-1)


def trained(options: DnaOptions, pilot: Pilot, start: Arrays | None) -> Arrays:
    catalog, sample = pilot.catalog, PilotSample(pilot)
    known = sample.habits(options.sees_identity)
    objective, ads = pilot.objective, describe(catalog, known)
    worth = catalog.pctr.T * (objective.revenue * ads.typical_bid + click_bonus(catalog, objective).T)
    known["typical_worth"] = np.array(worth.mean() if worth.any() else ads.typical_bid.mean())
    own = terms(catalog, known)
    steps = options.steps if start is None else -(-options.steps // RETRAINING_SHARE)
    profiles = int(np.clip(_ADS_PER_STEP // len(catalog.ads), 4, _PROFILES_PER_STEP))
    with repeatable(key(pilot.seed, "dna")):
        network = RankNetwork(options, known, catalog)
        if start is not None:
            ad_networks.inherit(network, known, start)

        def loss_at(step: int) -> Tensor:
            batch = sample.batch(profiles, _AUCTIONS_EACH * _PROFILES_PER_STEP // profiles)
            stage = ad_networks.stage(step, steps, start is not None)
            return _loss(network, own, *batch, torch.tensor(catalog.slots), stage, objective.revenue > 0)

        train(network, loss_at, steps, _RATE if start is None else _RATE / 2, "Training dna")
    return known | ad_networks.weights_of(network)


def neural_sort(scores: Tensor, places: int, temperature: Tensor | float) -> Tensor:
    """Log chances that each item takes each of the first places, … × places × items (Grover et al., 2019)."""
    distances = (scores[..., None] - scores[..., None, :]).abs().sum(dim=-1)
    scaling = scores.shape[-1] - 1 - 2 * torch.arange(places)
    logits = scaling[:, None] * scores[..., None, :] - distances[..., None, :]
    return (logits / temperature).log_softmax(dim=-1)


def _loss(
    network: RankNetwork, ads: Terms, profiles: Array, bids: Array, slots: Tensor, stage: float, paid: bool
) -> Tensor:
    temperature = _FIRST_TEMPERATURE * (_LAST_TEMPERATURE / _FIRST_TEMPERATURE) ** stage
    outputs, slopes = network(*ad_networks.tensors(ads.inputs, profiles)), network.slopes()
    intercepts = outputs[..., 1:].reshape(-1)
    tables = (ads.weight, ads.gain, ads.bonus_share, ads.spread)
    worth, gain, bonus, spread = (table.flatten() for table in ad_networks.tensors(tables, profiles))
    weight = worth * outputs[..., 0].flatten()

    def line(ad: Tensor, at: Tensor, inverse: bool) -> tuple[Tensor, Tensor]:
        """The slope and intercept that decide each entry. Only that line has a gradient."""
        table = intercepts.detach().numpy().reshape(-1, *slopes.shape)
        owners, points = (part.detach().expand_as(at).flatten().numpy() for part in (ad, at))
        index = torch.from_numpy(active_lines(slopes.detach().numpy(), table, owners, points, inverse))
        found = slopes.flatten().index_select(0, index % slopes.numel()), intercepts.index_select(0, index)
        return found[0].view_as(at), found[1].view_as(at)

    # From here on, rows are auctions and columns their best few ads, in rank order.
    everyone = torch.arange(len(worth)).view(len(profiles), 1, -1).expand(bids.shape).flatten(0, 1)
    x = torch.from_numpy(bids).flatten(0, 1) * gain[everyone]
    slope, intercept = line(everyone, x, False)
    scores = weight.view(len(profiles), 1, -1).expand(bids.shape).flatten(0, 1) * (slope * x + intercept)
    scores, best = scores.masked_fill(x == 0, -100).topk(min(x.shape[1], len(slots) + _CONTENDERS))
    ad, x = everyone.gather(1, best), x.gather(1, best)
    entered = worth[ad] * (x > 0)
    welfare = entered * (x + bonus[ad])

    # An empty slot is an item with the score 0: that is how the reserve is learned.
    with_empty = nn.functional.pad(scores, (0, len(slots)))
    sort_temperature = temperature / 2 * welfare.mean(dim=1).clamp(min=1e-3)[:, None, None]
    log_chances = neural_sort(with_empty, len(slots), sort_temperature)[..., : -len(slots)]
    target = (log_chances.exp() * slots[:, None] * (entered * bonus[ad])[:, None]).sum()

    if paid:
        # An ad's price in a slot comes from the score that would follow it there.
        place, rank = torch.arange(len(slots)), torch.arange(ad.shape[1])[:, None]
        levels = (
            with_empty.relu()[:, place + (place >= rank)]
            / weight.index_select(0, ad.flatten()).view_as(ad)[..., None]
        )
        slope, intercept = line(ad[..., None], levels, True)
        prices = ((levels - intercept) / slope).relu()
        jitter = (temperature * x * spread[ad].clamp(0.1, 0.6)).clamp(min=1e-6)
        this_or_better = ((x[..., None] - prices) / jitter[..., None]).sigmoid()
        chances = this_or_better.diff(dim=-1, prepend=torch.zeros_like(prices[..., :1]))
        target = target + (chances * prices * slots * entered[..., None]).sum()

    loss = -target / (len(x) * slots.sum())
    if stage < _ORDER_LOSS_ENDS:
        top_welfare, best_order = welfare.topk(min(len(slots), ad.shape[1]))
        among_ads = neural_sort(scores, best_order.shape[1], sort_temperature)
        cross_entropy = -(among_ads.gather(2, best_order[..., None])[..., 0] * (top_welfare > 0)).mean()
        loss = loss + 0.1 * (1 - stage / _ORDER_LOSS_ENDS) * cross_entropy
    return loss
