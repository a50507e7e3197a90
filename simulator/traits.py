"""The traits of user profiles and of ads, from which their response follows."""

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.keys import derive_all, generator, key, normals

TASTES = 4
CLICKINESS, BUYING = 0, 1
TASTE = slice(2, 2 + TASTES)
"""A user's tastes, and the direction in which an ad draws clicks."""
PRODUCT = slice(2 + TASTES, 2 + 2 * TASTES)
"""A second direction, for what the ad sells."""
_TOPICS = 64
_TOPIC_PULL = 2.0


def profile_traits(seed: int, profiles: int) -> Array:
    return _standard_normal(derive_all(key(seed, "profile"), np.arange(profiles)), TASTE.stop)


def profile_segments(traits: Array, segments: int) -> Array:
    """Equal shares of the profiles, from those least likely to buy to those most likely."""
    return (traits[:, BUYING].argsort().argsort() * segments // len(traits)).astype(np.int32)


def profile_histories(seed: int, traits: Array, mean_length: float) -> tuple[Array, Array]:
    """Topics that each profile clicked, by its tastes: codes from 1, and where each list starts."""
    draws = generator(seed, "histories")
    topics = ad_traits(derive_all(key(seed, "topics"), np.arange(_TOPICS)))[:, TASTE]
    appeal = np.exp(_TOPIC_PULL * traits[:, TASTE] @ topics.T, dtype=float)
    lengths = draws.negative_binomial(2, 2 / (2 + mean_length), len(traits))
    counts = draws.multinomial(lengths, appeal / appeal.sum(axis=1, keepdims=True))
    return np.repeat(np.nonzero(counts)[1] + 1, counts[counts > 0]), np.append(0, lengths.cumsum())


def ad_traits(keys: Array) -> Array:
    traits = _standard_normal(keys, PRODUCT.stop)
    for direction in (TASTE, PRODUCT):
        traits[:, direction] /= np.linalg.norm(traits[:, direction], axis=1, keepdims=True)
    return traits


def _standard_normal(keys: Array, count: int) -> Array:
    return np.stack([normals(key("trait", trait), keys) for trait in range(count)], axis=1).astype(np.float32)
