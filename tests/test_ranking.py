"""The ranking kernel, against a plain sort."""

from types import SimpleNamespace

import numpy as np
import pytest

from auctionlab.mechanisms.ranking import rank


@pytest.mark.parametrize("candidates", [1, 3, 4, 9, 30])
@pytest.mark.parametrize("depth", [1, 4, 5, 11])
def test_rank_finds_the_highest_scores_and_their_distinct_candidates(candidates, depth):
    """Whole scores give ties and ads that are out, and 300 requests end in a part of a tile."""
    draws = np.random.default_rng(0)
    scores = draws.integers(-2, 12, (candidates, 300)).astype(np.float32)
    order, top = rank(SimpleNamespace(keys=draws.integers(2**62, size=300), rows=None), scores, depth)

    padded = np.pad(scores.clip(min=0), [(0, depth), (0, 0)])
    np.testing.assert_array_equal(top, -np.sort(-padded, axis=0)[:depth])
    np.testing.assert_array_equal(order < 0, top == 0)
    np.testing.assert_array_equal(np.take_along_axis(padded, order, axis=0), top)
    assert all(len(set(page[page >= 0])) == (page >= 0).sum() for page in order.T)
