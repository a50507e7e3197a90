"""MIAA's mu and lambda networks (AAM), and their training through a softmax over lists (DSM)."""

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
from auctionlab.mechanisms.feed import bid_free_gains, lists_of
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.mechanisms.pilot_sample import PilotSample, describe, objective_in
from auctionlab.prediction.networks import repeatable, train
from auctionlab.scenarios.options.feeds import MiaaOptions

_AD_FEATURES = 4
_RATE = 4e-3
_LISTS_PER_STEP, _AUCTIONS_EACH = 768, 24
_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 0.1, 0.01
_MOST_MU = 4
_LEAST_REVENUE_SHARE = 0.02
_OUT = -1e4


@dataclass(frozen=True)
class Terms:
    """Tables are profiles × candidates × positions, with money measured in each profile's `unit`."""

    inputs: tuple[Array, ...]
    unit: Array
    """What the profile's average candidate typically bids for the first position's impression."""
    rates: Array
    """A list's pCTR, so that a bid times it is in units."""
    gains: Array
    """What a list adds to the objective besides revenue, over revenue's weight."""
    revenue_weight: float
    """1, but for an objective that all but ignores revenue."""


def terms(catalog: Catalog, weights: Arrays) -> Terms:
    ads, objective, lists = describe(catalog, weights), objective_in(weights), lists_of(catalog)
    pctr = lists.ad_pctr.T
    typical = pctr * ads.typical_bid[..., None]
    unit = typical[..., 0].mean(axis=1)
    unit = np.where(unit > 0, unit, ads.typical_bid.mean())
    gains = bid_free_gains(catalog, objective).T / unit[:, None, None]
    per_revenue = max(objective.revenue, _LEAST_REVENUE_SHARE * float(abs(gains).mean())) or 1
    gains, typical = gains / per_revenue, typical / unit[:, None, None]

    # Each item's pCTR and expected GMV in the list: the ad first, then the organic items in their order.
    ad_gmv = (lists.ad_pcvr * catalog.order_values[catalog.sponsors[0]]).T[..., None, None]
    item_pctr = np.concatenate([pctr[..., None], lists.organic_pctr.T], axis=-1)
    item_gmv = np.concatenate(
        [pctr[..., None] * ad_gmv, lists.organic_pctr.T * lists.organic_gmv.T[:, None, None]], axis=-1
    )
    shares = (items / items.sum(axis=-1, keepdims=True).clip(min=1e-30) for items in (item_pctr, item_gmv))
    positions = np.broadcast_to(np.eye(len(catalog.slots)), item_pctr.shape)
    list_features = np.concatenate([np.stack([typical, gains], -1), *shares, positions], -1, dtype=np.float32)
    inputs = (ads.features, list_features, ads.advertisers, ads.groups)
    rates = (pctr / unit[:, None, None]).astype(np.float32)
    return Terms(inputs, unit, rates, list_features[..., 1], objective.revenue / per_revenue)


class AuctionNetwork(nn.Module):
    """No bid reaches it, and `mu` does not see the list."""

    def __init__(self, options: MiaaOptions, habits: Arrays, catalog: Catalog) -> None:
        super().__init__()
        width, ad = options.width, _AD_FEATURES + catalog.user_features.shape[1] + IDENTITY_SIZE
        self.identity = Identity(habits)
        self.mu = nn.Sequential(nn.Linear(ad, width), nn.ReLU(), silent(width, 1))
        self.encode = nn.Sequential(
            nn.Linear(ad + 2 + 3 * len(catalog.slots), width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.boost = silent(width, 4)
        self.no_ad = nn.Sequential(nn.Linear(width, width), nn.ReLU(), silent(width, 1))

    def forward(self, features: Tensor, lists: Tensor, advertisers: Tensor, groups: Tensor) -> Tensor:
        """On the last axis: each ad's mu, then each of its lists' lambda less that of the page with no ad."""
        ad = torch.cat([features, self.identity(advertisers, groups)], dim=-1)
        mu = _MOST_MU * (self.mu(ad).clamp(-8, 8) - np.log(_MOST_MU - 1)).sigmoid()
        typical, gain = lists[..., 0], lists[..., 1]
        encoded = self.encode(
            torch.cat([ad[:, :, None].expand(-1, -1, lists.shape[2], -1), lists.asinh()], -1)
        )
        free, per_bid, per_gain, floor = self.boost(encoded).unbind(-1)
        boosts = free / 4 + per_bid * typical + (1 + per_gain) * gain
        # The learned reserve: no ad is worth at least the best list at a low bid of each candidate's.
        reserve = (boosts + mu * typical * (0.3 + floor)).amax(dim=(1, 2)).relu()
        no_ad = reserve + self.no_ad(encoded.mean(dim=(1, 2)))[:, 0] / 4
        return torch.cat([mu, boosts - no_ad[:, None, None]], dim=-1)


def trained(options: MiaaOptions, pilot: Pilot, start: Arrays | None) -> Arrays:
    catalog, sample = pilot.catalog, PilotSample(pilot)
    known = sample.habits(options.sees_identity)
    own = terms(catalog, known)
    steps = options.steps if start is None else -(-options.steps // RETRAINING_SHARE)
    profiles = max(8, _LISTS_PER_STEP // (len(catalog.ads) * len(catalog.slots)))
    with repeatable(key(pilot.seed, "miaa")):
        network = AuctionNetwork(options, known, catalog)
        if start is not None:
            ad_networks.inherit(network, known, start)

        def loss_at(step: int) -> Tensor:
            stage = ad_networks.stage(step, steps, start is not None)
            temperature = _FIRST_TEMPERATURE * (_LAST_TEMPERATURE / _FIRST_TEMPERATURE) ** stage
            return -_reward(network, own, *sample.batch(profiles, _AUCTIONS_EACH), temperature)

        train(network, loss_at, steps, _RATE if start is None else _RATE / 2, "Training miaa")
    return known | ad_networks.weights_of(network)


def _reward(network: AuctionNetwork, own: Terms, profiles: Array, bids: Array, temperature: float) -> Tensor:
    """The objective when lists are drawn by a softmax of their worth.

    That draw is itself an affine maximizer, whose best worth is a log-sum-exp. Charging its own truthful
    price leaves training nothing to gain from the relaxation.
    """
    outputs = network(*ad_networks.tensors(own.inputs, profiles))
    rates, gains = ad_networks.tensors((own.rates, own.gains), profiles)
    # Candidates × positions × profiles × auctions, so that sums run over long rows.
    mu, boosts = outputs[..., 0].T[..., None], outputs[..., 1:].permute(1, 2, 0)[..., None]
    placed = torch.from_numpy(bids).permute(2, 0, 1).contiguous()
    offers = placed[:, None] * rates.permute(1, 2, 0)[..., None]
    boosts = (boosts + _OUT * (placed[:, None] == 0)) / temperature
    worth = mu[:, None] * offers / temperature + boosts
    by_ad = _log_sum_exp(worth, 1)
    everything = _log_sum_exp(nn.functional.pad(by_ad, (0, 0, 0, 0, 0, 1)), 0)
    chances = (worth - everything).clamp(min=-30).exp()
    pivots = _log_sum_exp(torch.stack([_others(by_ad), _log_sum_exp(boosts, 1)]), 0)
    revenue = (chances * offers).sum(dim=1) - temperature * (everything - pivots) / mu
    rest = (chances * gains.permute(1, 2, 0)[..., None]).sum(dim=1)
    unit = torch.from_numpy(own.unit[profiles] / own.unit.mean()).float()
    return ((own.revenue_weight * revenue + rest).sum(dim=0) * unit[:, None]).mean()


def _others(by_ad: Tensor) -> Tensor:
    """For each ad, the log-sum-exp over the other ads and the page with none."""
    is_best = torch.zeros_like(by_ad, dtype=torch.bool).scatter(0, by_ad.argmax(dim=0, keepdim=True), True)
    with_none = nn.functional.pad(by_ad, (0, 0, 0, 0, 0, 1))
    everything = _log_sum_exp(with_none, 0)
    # Taking the best ad's term out of the sum would leave only rounding, so that one is summed afresh.
    without_best = _log_sum_exp(nn.functional.pad(by_ad.masked_fill(is_best, _OUT), (0, 0, 0, 0, 0, 1)), 0)
    shares = (by_ad - everything).clamp(-30, np.log(0.75)).exp()
    return torch.where(is_best, without_best, everything + (-shares).log1p())


def _log_sum_exp(terms: Tensor, dim: int) -> Tensor:
    """Tiny terms are raised a little, since arithmetic on denormal numbers is very slow."""
    most = terms.detach().amax(dim=dim, keepdim=True)
    return (terms - most).clamp(min=-30).exp().sum(dim=dim).log() + most.squeeze(dim)
