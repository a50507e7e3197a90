"""Metrics against scikit-learn and hand-worked cases, and calibration against known distortions."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, ndcg_score, roc_auc_score

from auctionlab.prediction import metrics
from auctionlab.prediction.calibration import curved, fit_curve, group_factors, proven_factors


@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_scikit_learn_where_scores_tie(seed):
    draws = np.random.default_rng(seed)
    predicted = draws.integers(1, 9, (30, 14)) / 10
    labels = draws.random(predicted.shape) < predicted / 2
    labels[:, 0], labels[:, 1] = True, False
    groups, order = np.repeat(np.arange(30) * 7, 14), draws.permutation(predicted.size)
    flat = predicted.ravel()[order], labels.ravel()[order].astype(float), np.ones(predicted.size)
    found = metrics.scores(*flat, groups[order], groups[order])
    assert found["auc"] == pytest.approx(roc_auc_score(labels.ravel(), predicted.ravel()))
    assert found["gauc"] == pytest.approx(np.mean(list(map(roc_auc_score, labels, predicted))))
    assert found["ndcg"] == pytest.approx(ndcg_score(labels, predicted, k=10))
    assert found["log_loss"] == pytest.approx(log_loss(labels.ravel(), predicted.ravel()))


def test_counts_score_as_the_impressions_that_they_stand_for():
    found = metrics.scores(np.array([0.1, 0.5]), np.array([2.0, 12]), np.array([10.0, 30]), None, None)
    assert found["auc"] == pytest.approx((12 * 8 + 2 * 8 / 2 + 12 * 18 / 2) / (14 * 26))
    assert found["ece"] == pytest.approx(0.1)
    assert found["predicted_over_actual"] == pytest.approx(16 / 14)


def test_rows_with_one_outcome_have_no_auc():
    found = metrics.scores(np.array([0.1, 0.2]), np.zeros(2), np.ones(2), np.zeros(2), np.zeros(2))
    assert np.isnan([found[name] for name in ("auc", "gauc", "ndcg", "predicted_over_actual")]).all()


def test_a_curve_undoes_a_distortion_like_that_of_focal_loss():
    truth = np.geomspace(0.002, 0.1, 500)
    distorted, trials = (truth / (1 - truth)) ** (1 / 3), np.full(500, 1e5)
    distorted /= 1 + distorted
    assert curved(fit_curve(distorted, truth * trials, trials), distorted) == pytest.approx(truth, rel=0.01)


def test_a_group_is_corrected_as_far_as_its_events_warrant():
    groups, expected = np.arange(4), np.array([1e6, 1e4, 1e4, 100])
    seen = np.array([1e6, 1.5e4, 0.5e4, 115])
    assert group_factors(groups, seen, expected, 5) == pytest.approx([1, 1.495, 0.505, 1.075, 1], abs=1e-3)
    assert proven_factors(groups, seen, expected, 5) == pytest.approx([1, 1.5, 0.5, 1, 1], abs=1e-3)
